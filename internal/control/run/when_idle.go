package run

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
)

// followLeases has a batch of a maintenance start the nodes of new leases, since no other run can meanwhile. A stream of leases must
// not hold the batch up. A restart therefore begins its second stage without waiting for their nodes. Once the batch's own nodes are
// done, a new lease makes it leave the lock, and the steps under way, to the next run.
func (d *driver) followLeases(index *workspace.LedgerIndex) (mustLeave bool) {
	if d.haveOwnStepsEnded() {
		d.beginSecondStage()
	}
	if index.LastLease == d.lastLease {
		return false
	}
	if len(d.approved.DemandsMeanwhile(d.gatherer, index, d.workspace.Now(), false)) > 0 {
		if d.haveOwnStepsEnded() {
			return true
		}
		d.executor.Reconsider()
	}
	d.lastLease = index.LastLease
	return false
}

// haveOwnStepsEnded reports whether the present plan has nothing more to do to the named nodes and their dependents.
func (d *driver) haveOwnStepsEnded() bool {
	own := collect.Set(slices.Concat(d.approved.Request.Named, d.approved.Dependents))
	return !d.executor.NeedsPlan() && !d.result.Interrupted && !slices.ContainsFunc(d.result.Final.Steps, func(step planner.Step) bool {
		_, hasEnded := d.outcomes[keyOf(step)]
		return step.Action != planner.Wait && own[step.Node] && (!hasEnded || d.executor.IsUnderWay(step.Node))
	})
}

// overridesSources reports whether a node without a job is stopped although its source objects. That is so for a named node. In a
// maintenance, it is so only for a node that was found idle and out of service already, as when somebody else has drained it.
func (c commandContext) overridesSources(id fleet.NodeID) bool {
	if o := c.approved.Observation; c.approved.Request.WhenIdle {
		return o.Statuses[id].Busy && o.WhyNotIdle(id) == ""
	}
	return c.driver.named[id]
}
