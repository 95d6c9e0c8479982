package control

import (
	"context"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// Renewer is the Watcher of a daemon's run. On a large site some step is always under way, so
// such a run may never end. Each observation therefore begins a full round within it.
type Renewer interface {
	Watcher
	Observations() <-chan *Observation
	// Renewed ends one round with its result, and begins the next.
	Renewed(ended Result, next Round)
	// Discarded says that an observation has served no round.
	Discarded(error)
}

func (d *driver) renew(ctx context.Context, seen *Observation, renewer Renewer) {
	if d.result.Interrupted || d.result.Err != nil || d.executor.Err() != nil {
		renewer.Discarded(ErrStale)
		return
	}
	d.resumeStrays(ctx)
	next := d.prepareRenewal(ctx, seen)
	if next.Err != nil {
		renewer.Discarded(next.Err)
		return
	}
	d.sumUp()
	if d.notResumed.Load() != nil {
		d.result.Err = *d.notResumed.Swap(nil)
	}
	renewer.Renewed(d.result, next)
	d.executor.Refresh(next.Proposal.Input.Nodes)
	d.executor.RefreshGuests(next.Proposal.Input.Guests)
	d.approve(next.Proposal)
}

func (d *driver) prepareRenewal(ctx context.Context, seen *Observation) Round {
	o, err := d.catchUp(ctx, seen)
	if err != nil {
		return Round{Err: err}
	}
	o.takeStepsUnderWay(d.executor)
	round := d.prepare(o, d.approved.Request)
	if round.Err != nil {
		return round
	}
	// A stop that is under way is the executor's to end, and not one that an earlier run has left.
	p, plan := *round.Proposal, *round.Proposal.Plan
	p.Plan, plan.Abandoned = &plan, slices.DeleteFunc(slices.Clone(plan.Abandoned), d.executor.IsUnderWay)
	round.Err = d.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if err := d.mayGoOn(ledger); err != nil {
			return nil, err
		}
		return d.begin(ledger, &p)
	})
	if round.Err == nil {
		round.Err = d.prune(ctx, &p)
	}
	return round
}

func (o *Observation) takeStepsUnderWay(e *executor.Executor) {
	o.takeMoves(e)
	if e.UnderWay() == 0 {
		return
	}
	for i, status := range e.Statuses() {
		if id := fleet.NodeID(i); e.IsUnderWay(id) {
			status.Spared, status.KeptOff, status.Held = "", "", false
			if status.Phase == planner.Starting {
				status.Spared = "it has only just been started"
			}
			if hold := o.claims.holds[id]; hold != nil {
				applyHold(&status, hold)
			}
			o.Statuses[id] = status
		}
	}
}

// mayGoOn keeps a renewal from overlooking what the run would have had to give way to.
func (d *driver) mayGoOn(ledger *state.Ledger) error {
	if !SameFleet(d.Site.Site, ledger, d.approved.Observation.Ledger) {
		return ErrStale
	}
	return d.takeover(ledger, d.approved.Observation.Ledger, d.emergency)
}
