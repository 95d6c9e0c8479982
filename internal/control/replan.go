package control

import (
	"cmp"
	"context"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/planner"
)

// replan goes round what has failed, and takes in what is newly wanted. It stops
// no node that the approved plan would have left on.
func (d *driver) replan(ctx context.Context) {
	c, err := d.readClaims(ctx)
	if err != nil {
		d.fail(err)
		return
	}
	d.heed(c)
	if !d.executor.NeedsPlan() {
		return
	}
	if d.approved.Unattended {
		// The clock may have jumped since the observation.
		o, now := new(*d.approved.Observation), d.Now()
		o.jump = d.clock.wall().Sub(now)
		d.basis.Demands, d.followed, d.turn = d.approved.demands(d.leads, c, o, now), c.LastLease, c.Turn
		d.notePlanned()
	}
	in, timers := d.basis, d.approved.timersFor(d.leads, d.approved.Observation)
	in.Nodes, in.Guests, in.Moves = d.executor.Statuses(), d.executor.Guests, d.executor.Moves()
	starts := nodesWith(d.approved.Steps, planner.Start)
	for i := range in.Nodes {
		d.restrict(fleet.NodeID(i), &in.Nodes[i], c, timers, starts)
	}
	if d.approved.Saved == nil {
		in, err = placeStranded(in)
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
	d.approved.markCuts(d.Fleet, plan.Steps)
	d.executor.Load(plan)
	d.result.Final = plan
	d.watcher.Planned(plan)
}

// restrict tells the planner what this run may not do to a node.
func (d *driver) restrict(id fleet.NodeID, status *planner.Status, c *claims, timers *timers, starts map[fleet.NodeID]bool) {
	p := d.approved
	status.Spared, status.KeptOff, status.Held = "", d.basis.Nodes[id].KeptOff, false
	if hold := c.holds[id]; hold != nil && !d.named[id] {
		applyHold(status, hold)
	}
	if !d.mayStop(id) {
		status.Spared = cmp.Or(d.basis.Nodes[id].Spared, "its stop was not approved")
	}
	switch {
	case d.comingBack[id]:
		status.BackedOff = d.outcomes[stepKey{node: id, action: planner.Start}] == executor.Failed
	case (p.Saved != nil || len(p.Targets) > 0) && !starts[id]:
		status.KeptOff = "its start is not in the plan"
	case timers != nil && d.Fleet.Nodes[id].MinOff > 0 && d.outcomes[stepKey{node: id, action: planner.Stop}] == executor.Done:
		status.KeptOff = "its min_off has only begun"
	}
	for i := 0; i < len(c.fences[id]) && !d.executor.IsUnderWay(id); i++ {
		applyFence(status, c.fences[id][i])
	}
	limitToBlocks(status, &d.Fleet.Nodes[id])
}

// mayStop reports whether the node's stop was approved, or it is on only
// because this run went beyond the approved plan.
func (d *driver) mayStop(id fleet.NodeID) bool {
	return !d.approved.startsOnly && d.approved.objectionToStops(d.approved.Observation) == "" && !d.comingBack[id] && (d.stops[id] || d.started[id] && !d.approved.Keeps(id))
}

// objectionToExtraStop holds the stops of helpers that nobody has seen to the timers and the hazards.
func (d *driver) objectionToExtraStop(in planner.Input, plan *planner.Plan, timers *timers) func(planner.Step) string {
	extra := filter(plan.Steps, func(step planner.Step) bool { return step.Action == planner.Stop && !d.stops[step.Node] })
	unseen := d.approved.Request
	unseen.Reviewed = false
	withheld := unseen.withhold(filter(unseen.findHazards(d.Site.Site, d.approved.Observation, in, extra), func(h Hazard) bool {
		return h.Name == forcedCut || h.Name == self
	}))
	starts := nodesWith(plan.Steps, planner.Start)
	return func(step planner.Step) string {
		if step.Action != planner.Stop || !d.started[step.Node] && !starts[step.Node] {
			return ""
		}
		if d.stops[step.Node] && d.approved.Input.Nodes[step.Node].Power != fleet.On {
			return ""
		}
		return cmp.Or(d.approved.objectionToStops(d.approved.Observation), withheld[step.Node], timers.objectionToHelperStop(step.Node))
	}
}
