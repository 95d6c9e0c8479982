package ipmi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/machine"
)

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
func (b *controller) readGUID(ctx context.Context, s *session, wait time.Duration) (string, error) {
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
