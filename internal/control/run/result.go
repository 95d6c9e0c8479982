package run

import (
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/planner"
)

// Result is what an apply did.
type Result struct {
	// Ended has the last report of each step that began, in the order in which they ended.
	Ended []executor.Report
	// Final is the last plan, whose Why and Unmet tell how things were left.
	Final *planner.Plan
	// Exceeded has the caps that were left exceeded.
	Exceeded []caps.Use
	// NotDone lists the approved steps that never began.
	NotDone []planner.Step
	// UnderWay lists the nodes whose steps were left to the next run.
	UnderWay []fleet.NodeID
	// LeftOn lists the nodes that the approved plan would not have left on, or
	// that were started in vain.
	LeftOn []fleet.NodeID
	// Held lists the nodes that a stop has held off.
	Held        []fleet.NodeID
	Interrupted bool
	// GaveWay says that the run was interrupted in order to leave the lock to an administrator.
	GaveWay bool
	// Statuses has the nodes as they were left, and Draw and CostPerHour are theirs by the configuration.
	Statuses    []planner.Status
	Draw        fleet.Milliwatts
	CostPerHour fleet.Money
	Took        time.Duration
	// Err is what ended the apply early, such as a journal that cannot be written.
	Err error

	// fellShort says that stops were withheld, that hooks are backed off, or that a stop which was asked for by name did not happen.
	fellShort bool
}

// IsComplete reports whether every demand is met and nothing went wrong.
func (r *Result) IsComplete() bool {
	hasFailed := func(report executor.Report) bool {
		return report.Outcome == executor.Failed || errors.Is(report.Cause, errHookFailed)
	}
	return !slices.ContainsFunc(r.Ended, hasFailed) && !r.Interrupted && !r.fellShort && r.Err == nil && len(r.Final.Unmet)+len(r.Exceeded) == 0
}

// stepKey names a step across plans, whose IDs differ.
type stepKey struct {
	node   fleet.NodeID
	action planner.Action
	vm     string
}

func keyOf(step planner.Step) stepKey { return stepKey{step.Node, step.Action, step.VM} }

func (d *driver) summarise() {
	p, statuses := d.approved, d.executor.Statuses()
	d.result.Statuses, d.result.fellShort = statuses, p.Withholds()
	d.result.Exceeded = propose.ExceededCaps(p.CapsAfter(statuses, d.result.Final))
	for _, step := range p.Plan.Steps {
		outcome, began := d.outcomes[keyOf(step)]
		if step.Action != planner.Wait && !began && (step.VM != "" || statuses[step.Node].Phase == planner.Steady) {
			d.result.NotDone = append(d.result.NotDone, step)
		}
		if step.Reason.Cause == planner.Asked && outcome != executor.Done {
			d.result.fellShort = true
		}
	}
	hasGuests := map[fleet.NodeID]bool{}
	for i := range d.executor.Guests {
		hasGuests[d.executor.Guests[i].Host] = true
	}
	for i, status := range statuses {
		id, node := fleet.NodeID(i), &d.fleet.Nodes[i]
		if status.Phase == planner.Starting || status.Phase == planner.Stopping && status.Power == fleet.On {
			d.result.UnderWay = append(d.result.UnderWay, id)
		}
		d.result.Draw += node.Draw(status.DrawsAs())
		d.result.CostPerHour += node.Cost(status.DrawsAs())
		if status.Power != fleet.On {
			continue
		}
		cause := d.result.Final.Why[id].Cause
		if d.mayStop(id) && !cause.IsUse() || d.stops[id] && hasGuests[id] || d.started[id] && cause == planner.Stuck {
			d.result.LeftOn = append(d.result.LeftOn, id)
		}
		if p.Request.IsEmergency() && !node.AlwaysOn && !cause.IsUse() || d.waitsForHooks(id) {
			d.result.fellShort = true
		}
	}
}
