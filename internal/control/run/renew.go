package run

import (
	"context"
	"slices"

	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/state"
)

// Renewer is for a daemon's run. On a large site some step is always under way, so such a run may never end.
// Each of the daemon's observations therefore begins a full round within the run.
type Renewer interface {
	Observations() <-chan *observe.Observation
	// Propose plans from one of those observations, with the steps that the executor has under way.
	Propose(context.Context, *observe.Observation, *executor.Executor) (*propose.Proposal, error)
	// Renewed ends one round with its result, and begins the next.
	Renewed(ended Result, next *propose.Proposal)
	// Discarded says that an observation has served no round.
	Discarded(error)
}

func (d *driver) renew(ctx context.Context, seen *observe.Observation, renewer Renewer) {
	if d.result.Interrupted || d.result.Err != nil || d.executor.Err() != nil {
		renewer.Discarded(observe.ErrStale)
		return
	}
	d.resumeLeftDrained(ctx)
	next, err := renewer.Propose(ctx, seen, d.executor)
	if err == nil {
		err = d.commitRenewal(ctx, *next)
	}
	if err != nil {
		renewer.Discarded(err)
		return
	}
	d.summarise()
	if d.notResumed.Load() != nil {
		d.result.Err = *d.notResumed.Swap(nil)
	}
	renewer.Renewed(d.result, next)
	d.executor.Refresh(next.Input.Nodes)
	d.executor.RefreshGuests(next.Input.Guests)
	d.approve(next)
}

// commitRenewal writes what the beginning of a run would.
func (d *driver) commitRenewal(ctx context.Context, p propose.Proposal) error {
	// A stop that is under way is the executor's to end, and not one that an earlier run has left.
	p.Plan = new(*p.Plan)
	p.Abandoned = slices.DeleteFunc(slices.Clone(p.Abandoned), d.executor.IsUnderWay)
	if err := d.workspace.Store.Amend(ctx, func(stored *state.Ledger) ([]state.Change, error) {
		if err := d.mayGoOn(stored); err != nil {
			return nil, err
		}
		return d.lock.begin(stored, &p)
	}); err != nil {
		return err
	}
	return d.lock.prune(ctx, &p)
}

// mayGoOn keeps a renewal from overlooking what the run would have had to give way to.
func (d *driver) mayGoOn(stored *state.Ledger) error {
	if !ledger.SameFleet(d.workspace.Config, stored, d.approved.Observation.Ledger) {
		return observe.ErrStale
	}
	return d.workspace.CheckEmergency(stored, d.approved.Observation.Ledger, d.lock.emergency)
}
