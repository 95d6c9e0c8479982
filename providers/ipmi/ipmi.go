package ipmi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ulimit"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/endpoint"
	"github.com/napctl/napctl/providers/internal/local"
	"github.com/napctl/napctl/providers/internal/machine"
)

var errClosed = errors.New("the ipmi provider is closed")

var controls = map[fleet.Operation]chassis.ChassisControl{
	fleet.PowerOn:  chassis.ChassisControlPowerUp,
	fleet.Shutdown: chassis.ChassisControlSoftShutdown,
	fleet.Cut:      chassis.ChassisControlPowerDown,
}

// Kind returns the "ipmi" provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{Name: "ipmi", Attributes: attributes, Describe: describe},
		New:          newProvider,
		Parallel:     1024,
		Poll:         time.Second,
	}
}

type provider struct {
	// lifetime ends at Close, which then waits for calls to log out.
	lifetime context.Context
	end      context.CancelFunc
	calls    sync.WaitGroup

	notes    providers.Notes
	machines machine.Answers

	mu sync.Mutex
	// accepted is the suite of each BMC's last login, which is tried first.
	accepted map[endpoint.Endpoint]cipherSuite
	guids    map[endpoint.Endpoint]guidHistory
}

func newProvider(env providers.Env) providers.Provider {
	lifetime, end := context.WithCancel(context.Background())
	return &provider{
		lifetime: lifetime, end: end, notes: env.Notes,
		accepted: map[endpoint.Endpoint]cipherSuite{}, guids: map[endpoint.Endpoint]guidHistory{},
	}
}

func (p *provider) Read(ctx context.Context, device fleet.Device) (providers.State, error) {
	var (
		state   providers.State
		guid    string
		guidErr error
	)
	err := p.inSession(ctx, device, func(ctx context.Context, s *session) (err error) {
		began := time.Now()
		if state, err = readPower(ctx, s); err == nil {
			guid, guidErr = p.readGUID(ctx, s, 2*time.Since(began)+guidWait)
		}
		return err
	})
	p.machines.Note(device, guid, cmp.Or(err, guidErr))
	return state, err
}

func (p *provider) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	control, ok := controls[op]
	if !ok {
		return fmt.Errorf("IPMI has no operation %q", op)
	}
	return p.inSession(ctx, device, func(ctx context.Context, s *session) error {
		return switchPower(ctx, s, control)
	})
}

func (p *provider) Close() error {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.calls.Wait()
	return nil
}

func readPower(ctx context.Context, s *session) (providers.State, error) {
	// A session starts at the user level, which should be enough to read.
	status, err := s.command(ctx, types.CommandGetChassisStatus)
	if errors.Is(err, types.CodeInsufficientPrivilege) {
		if err = s.raisePrivilege(ctx); err == nil {
			status, err = s.command(ctx, types.CommandGetChassisStatus)
		}
	}
	const mandatoryBytes, powerIsOn = 3, 0x01
	switch {
	case err != nil:
		return providers.Unknown, err
	case len(status) < mandatoryBytes:
		return providers.Unknown, errors.New("the chassis status is blank or cut short; reset the BMC if this lasts")
	case status[0]&powerIsOn != 0:
		return providers.On, nil
	}
	return providers.Off, nil
}

func switchPower(ctx context.Context, s *session, control chassis.ChassisControl) error {
	if err := s.raisePrivilege(ctx); err != nil {
		return err
	}
	before := s.link.sent
	_, err := s.command(ctx, types.CommandChassisControl, byte(control))
	if err == nil || s.link.sent == before {
		return err
	}
	code, answered := errors.AsType[types.CompletionCode](err)
	if !answered {
		return fmt.Errorf("%w: %w", providers.ErrUnconfirmed, err)
	}
	if code == types.CodeProcessTimeout || code == types.CodeCannotExecuteDuplicatedRequest {
		return fmt.Errorf("%w: the BMC could not tell how it ended: %w", providers.ErrUnconfirmed, code)
	}
	return err
}

// inSession runs work between a login and a logout, within the device's timeout.
func (p *provider) inSession(ctx context.Context, device fleet.Device, work func(context.Context, *session) error) error {
	t, err := parseTarget(device.Settings)
	if err != nil {
		return err
	}
	if err := p.begin(&t); err != nil {
		return err
	}
	defer p.calls.Done()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.lifetime, func() { cancel(errClosed) })()

	if err := ulimit.Run(ctx, ulimit.Socket, func() error { return p.converse(ctx, t, work) }); err != nil {
		return fmt.Errorf("BMC %s: %w", t.endpoint, local.Classify(err))
	}
	return nil
}

// begin registers a call, and puts the suite that last worked first.
func (p *provider) begin(t *target) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lifetime.Err() != nil {
		return errClosed
	}
	p.calls.Add(1)
	if i := slices.Index(t.suites, p.accepted[t.endpoint]); i > 0 {
		t.suites[0], t.suites[i] = t.suites[i], t.suites[0]
	}
	return nil
}

func (p *provider) converse(ctx context.Context, t target, work func(context.Context, *session) error) error {
	ctx, stop := context.WithTimeoutCause(ctx, t.timeout, fmt.Errorf("no answer within %v", t.timeout))
	defer stop()
	l, err := dial(ctx, t)
	if err != nil {
		return err
	}
	defer l.conn.Close()
	s := newSession(l, t)
	defer s.logout(ctx)
	if err := s.login(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	p.accepted[t.endpoint] = s.suite
	p.mu.Unlock()
	return work(ctx, s)
}
