package ipmi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/machine"
)

var controls = map[fleet.Operation]chassis.ChassisControl{
	fleet.PowerOn:  chassis.ChassisControlPowerUp,
	fleet.Shutdown: chassis.ChassisControlSoftShutdown,
	fleet.Cut:      chassis.ChassisControlPowerDown,
}

// powerStatus is the first byte of the chassis status: IPMI 2.0, table 28-3.
type powerStatus byte

func (s powerStatus) state() providers.State {
	if s&1 != 0 {
		return providers.On
	}
	return providers.Off
}

// faults names what keeps the machine from coming on, or is empty.
func (s powerStatus) faults() string {
	var names []string
	for i, name := range []string{"a power overload", "an open interlock switch", "a fault in the main power supply", "a power control fault"} {
		if s&(2<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " and ")
}

// startWatch distinguishes a power fault that a start has caused from a fault that the BMC was already showing.
type startWatch struct {
	last, beforeStart  powerStatus
	isRead, isStarting bool
}

func (p *provider) Read(ctx context.Context, device fleet.Device) (providers.State, error) {
	var (
		state   providers.State
		guid    string
		guidErr error
	)
	err := p.withBMC(ctx, device, func(ctx context.Context, b *bmcClient) error {
		return b.inSession(ctx, func(ctx context.Context, s *session) error {
			began := time.Now()
			status, err := readStatus(ctx, s)
			if err != nil {
				return err
			}
			state, b.start.last, b.start.isRead = status.state(), status, true
			guid, guidErr = b.readGUID(ctx, s, 2*time.Since(began)+guidWait)
			return nil
		})
	})
	p.machines.Record(device, guid, cmp.Or(err, guidErr))
	return state, err
}

// StartFailure names a power fault that the BMC has begun to show since the start.
func (p *provider) StartFailure(ctx context.Context, device fleet.Device) (reason string) {
	_ = p.withBMC(ctx, device, func(_ context.Context, b *bmcClient) error {
		if faults := (b.start.last &^ b.start.beforeStart).faults(); b.start.isStarting && faults != "" {
			b.start.isStarting, reason = false, "the BMC reports "+faults+"; see its event log"
		}
		return nil
	})
	return reason
}

func (p *provider) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	control, ok := controls[op]
	if !ok {
		return fmt.Errorf("IPMI has no operation %q", op)
	}
	send := func(ctx context.Context, s *session) error { return switchPower(ctx, s, control) }
	return p.withBMC(ctx, device, func(ctx context.Context, b *bmcClient) error {
		b.start.beforeStart, b.start.isStarting = b.start.last, b.start.isRead && op == fleet.PowerOn
		err := b.inSession(ctx, send)
		if !errors.Is(err, errPrivilege) || !b.mayBecomeAdministrator() {
			return err
		}
		b.logout(ctx)
		b.level = types.PrivilegeLevelAdministrator
		asAdministrator := b.inSession(ctx, send)
		if !errors.Is(asAdministrator, providers.ErrRefused) {
			return asAdministrator
		}
		// The account is still good for reading.
		b.level = types.PrivilegeLevelOperator
		return err
	})
}

func readStatus(ctx context.Context, s *session) (powerStatus, error) {
	// A session starts at the user level, which should be enough to read.
	status, err := s.command(ctx, types.CommandGetChassisStatus)
	if errors.Is(err, types.CodeInsufficientPrivilege) {
		if err = s.raisePrivilege(ctx); err == nil {
			status, err = s.command(ctx, types.CommandGetChassisStatus)
		}
	}
	const mandatoryBytes = 3
	switch {
	case err != nil:
		return 0, err
	case len(status) < mandatoryBytes:
		return 0, errors.New("the chassis status is blank or cut short; reset the BMC if this lasts")
	}
	return powerStatus(status[0]), nil
}

func switchPower(ctx context.Context, s *session, control chassis.ChassisControl) error {
	// This also shows that a kept session is still alive. The control must not be sent again in a new session, where the BMC
	// could not recognise it as a resend.
	if err := s.raisePrivilege(ctx); err != nil {
		return err
	}
	before := s.link.sent
	_, err := s.command(ctx, types.CommandChassisControl, byte(control))
	code, answered := errors.AsType[types.CompletionCode](err)
	switch {
	case err == nil || s.link.sent == before:
		return err
	case !answered:
		return fmt.Errorf("%w: %w", providers.ErrUnconfirmed, err)
	case code == types.CodeProcessTimeout:
		return fmt.Errorf("%w: the BMC could not tell how it ended: %w", providers.ErrUnconfirmed, code)
	case code == types.CodeInsufficientPrivilege:
		return fmt.Errorf("%w; %w: give it the administrator privilege on the BMC's LAN channel", err, errPrivilege)
	}
	return err
}

const (
	// guidWait is how long a GUID may take, beyond twice what the chassis status took.
	guidWait = 250 * time.Millisecond
	// maxTimeouts is how many timeouts in a row show that a BMC ignores the command, and that packets were not just lost.
	maxTimeouts = 3
)

// guidHistory records how a BMC has responded to Get System GUID. It is reset when a login shows another GUID.
type guidHistory struct {
	loginGUID [16]byte
	answered  bool
	timeouts  int
}

// Identify returns the system GUID that the last Read was given.
func (p *provider) Identify(ctx context.Context, device fleet.Device) (string, error) {
	return p.machines.Identify(ctx, p, device)
}

// readGUID asks once, and waits no longer than wait. The GUID in RAKP message 2 is never the
// answer: pyghmi, and so VirtualBMC, makes up a new one at each start.
func (b *bmcClient) readGUID(ctx context.Context, s *session, wait time.Duration) (string, error) {
	history := &b.guids
	if history.loginGUID != s.loginGUID {
		*history = guidHistory{loginGUID: s.loginGUID}
	}
	if history.timeouts >= maxTimeouts {
		return "", nil
	}
	guid, err := s.commandWithin(ctx, withoutResend(wait), types.CommandGetSystemGUID)
	if err == nil || isDeclined(err) {
		history.answered, history.timeouts = true, 0
	} else if isTimeout(err) && !history.answered {
		history.timeouts++
	}

	switch {
	case err == nil:
		return machine.UUID(guid), nil
	case isDeclined(err) && !errors.Is(err, providers.ErrTransient):
		return "", nil
	}
	// The error is quoted and not wrapped. With ErrTransient, Identify would be retried and return the same cached error.
	return "", fmt.Errorf("BMC %s did not tell its GUID: %s", s.target.endpoint, err.Error())
}
