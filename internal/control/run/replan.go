package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/manager"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
)

// replan makes a new plan that avoids what has failed, and that serves new demand. It stops no node that the approved plan would have
// left on.
func (d *driver) replan(ctx context.Context) {
	index, err := d.readIndex(ctx)
	if err != nil {
		d.fail(err)
		return
	}
	d.followLedger(index)
	if !d.executor.NeedsPlan() {
		return
	}
	if d.approved.Request.IsUnattended() {
		// The clock may have jumped since the observation.
		o, now := new(*d.approved.Observation), d.workspace.Now()
		o.ClockJump = d.workspace.Clock.Wall().Sub(now)
		d.basis.Demands, d.lastLease, d.managersTurn = d.approved.Request.Demands(d.gatherer, index, o, now), index.LastLease, index.Turn
		d.notePlanned()
	}
	d.approved.Request.SetCaps(&d.basis, d.gatherer, index.Ledger, d.workspace.Clock.Wall())
	d.caps.forget()
	in, timers := d.basis, d.approved.Request.TimersFor(d.gatherer, d.approved.Observation)
	in.Nodes, in.Guests, in.Moves = d.executor.Statuses(), d.executor.Guests, d.executor.Moves()
	d.plannedCaps.replace(in.Caps, in.Nodes)
	for _, demand := range d.approved.DemandsMeanwhile(d.gatherer, index, d.workspace.Now(), d.restarting != nil) {
		if !slices.ContainsFunc(d.basis.Demands, func(planned fleet.Demand) bool { return planned.Name == demand.Name }) {
			in.Demands = append(slices.Clip(in.Demands), demand)
		}
	}
	starts := propose.NodesWith(d.approved.Plan.Steps, planner.Start)
	avoided := manager.Avoided(d.workspace.Config, index.Managers)
	for i := range in.Nodes {
		in.Nodes[i].Avoided = avoided[fleet.NodeID(i)]
		d.restrict(fleet.NodeID(i), &in.Nodes[i], index, timers, starts)
	}
	if d.approved.Saved == nil {
		in, err = propose.PlaceStranded(in)
	}
	var plan *planner.Plan
	if err == nil {
		plan, err = planner.Make(in)
	}
	if err == nil {
		plan, err = planner.Without(in, plan, d.objectionToExtraStop(in, plan, timers))
	}
	if err != nil {
		d.fail(err)
		return
	}
	d.approved.Request.MarkCuts(d.fleet, plan.Steps)
	d.executor.Load(plan)
	d.result.Final = plan
	d.watcher.Planned(plan)
}

// restrict tells the planner what this run may not do to a node.
func (d *driver) restrict(id fleet.NodeID, status *planner.Status, index *workspace.LedgerIndex, timers *propose.Timers, starts map[fleet.NodeID]bool) {
	p := d.approved
	status.Spared, status.Yields, status.KeptOff, status.Held = "", false, d.basis.Nodes[id].KeptOff, false
	if hold := index.HoldOf[id]; hold != nil && !p.Request.OverridesHold(id) {
		observe.ApplyHold(status, hold)
	}
	if !d.mayStop(id) {
		status.Spared = cmp.Or(d.basis.Nodes[id].Spared, "its stop was not approved")
	}
	switch {
	case d.restarting[id]:
		status.BackedOff = d.outcomes[stepKey{node: id, action: planner.Start}] == executor.Failed
	case (p.Saved != nil || len(p.Request.Targets) > 0) && !starts[id]:
		status.KeptOff = "its start is not in the plan"
	case timers != nil && d.fleet.Nodes[id].MinOff > 0 && d.outcomes[stepKey{node: id, action: planner.Stop}] == executor.Done:
		status.KeptOff = "its min_off has only begun"
	}
	for i := 0; i < len(index.FencesOf[id]) && !d.executor.IsUnderWay(id); i++ {
		observe.ApplyFence(status, index.FencesOf[id][i])
	}
	propose.LimitToBlocks(status, &d.fleet.Nodes[id])
}

// mayStop reports whether the node's stop was approved, or it is on only
// because this run went beyond the approved plan. A maintenance leaves such a node on, since it may have work by now.
func (d *driver) mayStop(id fleet.NodeID) bool {
	return !d.approved.Observation.OnlyStarts && d.approved.Request.ReasonNotToStop(d.approved.Observation) == "" &&
		!d.restarting[id] && (d.stops[id] || d.started[id] && !d.approved.Keeps(id) && !d.approved.Request.WhenIdle)
}

// objectionToExtraStop returns the test of a stop that nobody has approved: that of a helper which a new plan has added. The timers and
// the hazards apply to it.
func (d *driver) objectionToExtraStop(in planner.Input, plan *planner.Plan, timers *propose.Timers) func(planner.Step) string {
	extra := collect.Filter(plan.Steps, func(step planner.Step) bool { return step.Action == planner.Stop && !d.stops[step.Node] })
	unseen := d.approved.Request
	unseen.Oversight = propose.AutoApproved
	withheld := unseen.Withhold(collect.Filter(unseen.FindHazards(d.workspace.Config, d.approved.Observation, in, extra), func(h propose.Hazard) bool {
		return h.Name == propose.ForcedCutHazard || h.Name == propose.SelfHazard
	}))
	starts := propose.NodesWith(plan.Steps, planner.Start)
	return func(step planner.Step) string {
		if step.Action != planner.Stop || !d.started[step.Node] && !starts[step.Node] {
			return ""
		}
		if d.stops[step.Node] && d.approved.Input.Nodes[step.Node].Power != fleet.On {
			return ""
		}
		return cmp.Or(d.approved.Request.ReasonNotToStop(d.approved.Observation), withheld[step.Node], timers.ObjectionToHelperStop(in, plan, step.Node))
	}
}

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
	d.finishHooks(ctx)
	// A node whose stop has yet to begin would be put back into service only to be drained again.
	mayResume := func(id fleet.NodeID) bool {
		return !d.executor.IsUnderWay(id) && (!d.stops[id] || !d.executor.HasWaiting())
	}
	if err := d.lock.tell(ctx, d.approved, mayResume); err != nil {
		d.notResumed.CompareAndSwap(nil, &err)
	}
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
	p.Plan.Abandoned = slices.DeleteFunc(slices.Clone(p.Plan.Abandoned), d.executor.IsUnderWay)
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
