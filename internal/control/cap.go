package control

import (
	"context"

	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/state"
)

// PreviewCap returns what an unattended run would do when a cap's window opens, if the nodes stayed as they are. It
// gives a cap that has not been set the ID that it would get. Unless fresh is set it goes by the last readings.
func (c *Controller) PreviewCap(ctx context.Context, limit state.Cap, fresh bool) (state.Cap, *propose.Proposal, error) {
	o, err := c.Look(ctx, fresh, nil)
	if err != nil {
		return limit, nil, err
	}
	if limit.ID == 0 {
		limit = ledger.PutCap(o.Ledger, limit, c.Workspace.Clock.Wall())
	}
	request := propose.Request{Oversight: propose.Unattended}
	if limit.From.After(o.At) {
		request.At = limit.From
	}
	p, err := propose.Make(c.Workspace.Config, o, request)
	return limit, p, err
}
