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
	// maxSilences is how many reads in a row tell a BMC that ignores the command from lost packets.
	maxSilences = 3
)

// guidHistory is how a BMC has met Get System GUID. It holds for as long as its logins show one GUID.
type guidHistory struct {
	loginGUID [16]byte
	answered  bool
	silences  int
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
	if history.silences >= maxSilences {
		return "", nil
	}
	guid, err := s.commandWithin(ctx, once(wait), types.CommandGetSystemGUID)
	_, declined := errors.AsType[types.CompletionCode](err)
	if err == nil || declined {
		history.answered, history.silences = true, 0
	} else if isSilence(err) && !history.answered {
		history.silences++
	}

	switch {
	case err == nil:
		return machine.UUID(guid), nil
	case declined && !errors.Is(err, providers.ErrTransient):
		return "", nil
	}
	// Only the text, since ErrTransient would have Identify repeated, to the same end.
	return "", fmt.Errorf("BMC %s did not tell its GUID: %s", s.target.endpoint, err.Error())
}
