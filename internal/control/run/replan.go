package run

import (
	"cmp"
	"context"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
)

// replan goes round what has failed, and takes in what is newly wanted. It stops
// no node that the approved plan would have left on.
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
	if d.approved.IsUnattended() {
		// The clock may have jumped since the observation.
		o, now := new(*d.approved.Observation), d.workspace.Now()
		o.ClockJump = d.workspace.Clock.Wall().Sub(now)
		d.basis.Demands, d.followed, d.turn = d.approved.Demands(d.gatherer, index, o, now), index.LastLease, index.Turn
		d.notePlanned()
	}
	in, timers := d.basis, d.approved.TimersFor(d.gatherer, d.approved.Observation)
	in.Nodes, in.Guests, in.Moves = d.executor.Statuses(), d.executor.Guests, d.executor.Moves()
	starts := propose.NodesWith(d.approved.Steps, planner.Start)
	for i := range in.Nodes {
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
	d.approved.MarkCuts(d.fleet, plan.Steps)
	d.executor.Load(plan)
	d.result.Final = plan
	d.watcher.Planned(plan)
}

// restrict tells the planner what this run may not do to a node.
func (d *driver) restrict(id fleet.NodeID, status *planner.Status, index *workspace.LedgerIndex, timers *propose.Timers, starts map[fleet.NodeID]bool) {
	p := d.approved
	status.Spared, status.KeptOff, status.Held = "", d.basis.Nodes[id].KeptOff, false
	if hold := index.HoldOf[id]; hold != nil && !d.named[id] {
		observe.ApplyHold(status, hold)
	}
	if !d.mayStop(id) {
		status.Spared = cmp.Or(d.basis.Nodes[id].Spared, "its stop was not approved")
	}
	switch {
	case d.comingBack[id]:
		status.BackedOff = d.outcomes[stepKey{node: id, action: planner.Start}] == executor.Failed
	case (p.Saved != nil || len(p.Targets) > 0) && !starts[id]:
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
// because this run went beyond the approved plan.
func (d *driver) mayStop(id fleet.NodeID) bool {
	return !d.approved.Observation.OnlyStarts && d.approved.ReasonNotToStop(d.approved.Observation) == "" && !d.comingBack[id] && (d.stops[id] || d.started[id] && !d.approved.Keeps(id))
}

// objectionToExtraStop holds the stops of helpers that nobody has seen to the timers and the hazards.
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
		return cmp.Or(d.approved.ReasonNotToStop(d.approved.Observation), withheld[step.Node], timers.ObjectionToHelperStop(step.Node))
	}
}
