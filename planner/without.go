package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Without returns the plan without the steps that objection gives a reason against. It also drops the steps that wait for
// those, and the helpers that then serve nothing. It adds no step, and keeps the steps under way. A reason is a clause such
// as "it is outside the target".
func Without(in Input, plan *Plan, objection func(Step) string) (*Plan, error) {
	dropped := make([]string, len(plan.Steps)+1)
	for _, step := range plan.Steps {
		if step.Action != Wait && step.Reason.Cause != UnderWay {
			dropped[step.ID] = objection(step)
		}
	}
	if !slices.ContainsFunc(dropped, func(reason string) bool { return reason != "" }) {
		return plan, nil
	}
	in.Shortfalls = plan.Shortfalls
	narrowed := narrow(in, plan, dropped)
	if Verify(in, narrowed.Steps) == nil {
		return narrowed, nil
	}
	// A part of a safe plan is safe, but it may leave a demand unmet, which keeps more on.
	for _, step := range plan.Steps {
		if step.Action == Stop && step.Reason.Cause != UnderWay {
			dropped[step.ID] = cmp.Or(dropped[step.ID], "its stop is only known to be safe in the whole plan")
		}
	}
	narrowed = narrow(in, plan, dropped)
	if err := Verify(in, narrowed.Steps); err != nil {
		return nil, fmt.Errorf("the plan cannot be narrowed while its steps are under way: %w", err)
	}
	return narrowed, nil
}

// narrow removes the steps that have a reason in dropped, which is by step ID, and adds the reasons of those that follow.
func narrow(in Input, plan *Plan, dropped []string) *Plan {
	for found := true; found; {
		dropFollowers(in.Fleet, plan.Steps, dropped)
		found = dropIdleHelpers(plan, dropped)
	}

	narrowed := *plan
	narrowed.Steps, narrowed.Why = nil, slices.Clone(plan.Why)
	target, started := setOf(len(in.Nodes), plan.Target), make(nodeSet, len(in.Nodes))
	used, ids := usedSteps(plan.Steps, dropped), make([]int, len(dropped))
	for _, step := range plan.Steps {
		switch id, reason := step.Node, dropped[step.ID]; {
		case used[step.ID]:
			ids[step.ID] = len(narrowed.Steps) + 1
			narrowed.Steps = append(narrowed.Steps, step)
			started[id] = started[id] || step.Action == Start
		case step.Action == Start && target[id]:
			target[id], narrowed.Why[id] = false, Reason{Cause: Blocked, Demand: plan.Why[id].Demand, Detail: reason}
		case step.Action == Stop && (in.Nodes[id].Power == fleet.On || started[id]):
			target[id], narrowed.Why[id] = true, Reason{Cause: Stuck, Detail: reason}
		}
	}
	narrowed.Steps = renumbered(narrowed.Steps, func(id int) int { return ids[id] })
	narrowed.Target, narrowed.TargetDraw = target.members(), in.draw(target)
	if len(in.Guests) > 0 {
		in.Moves = slices.DeleteFunc(slices.Clone(narrowed.Steps), func(step Step) bool { return !step.Action.IsOfVM() })
		l := newGuestLayout(in)
		narrowed.Placement, narrowed.Profit = l.placement(), profitOf(l, narrowed.Target)
	}
	// The old bound was for states that meet the demand, and this one may not.
	narrowed.LowerBound = in.draw(make(nodeSet, len(target)))
	if plan.Cost != nil {
		narrowed.Cost = &Cost{Current: plan.Cost.Current, Target: fleet.Money(in.score(target))}
	}
	if plan.Cooling != nil && in.Objective.Thermal != nil {
		cooling := *plan.Cooling
		cooling.Target, cooling.LowerBound = in.heat(target), 0
		narrowed.Cooling = &cooling
	}
	return &narrowed
}

func dropFollowers(f *fleet.Fleet, steps []Step, dropped []string) {
	for _, step := range steps {
		for _, id := range step.After {
			switch earlier := steps[id-1]; {
			case dropped[id] == "" || dropped[step.ID] != "":
			case earlier.Action == Wait:
				dropped[step.ID] = dropped[id]
			case earlier.Action == Start:
				dropped[step.ID] = "it waits for " + f.Nodes[earlier.Node].Name + " to start"
			case earlier.Action == Stop || earlier.Action == StopVM:
				dropped[step.ID] = "it waits for " + earlier.Subject(f) + " to stop"
			default:
				dropped[step.ID] = "it waits for " + earlier.VM + " to move"
			}
		}
	}
}

// dropIdleHelpers reports whether it found a node that would be started for no step that is left.
func dropIdleHelpers(plan *Plan, dropped []string) (found bool) {
	serves := make([]bool, len(dropped))
	for _, step := range slices.Backward(plan.Steps) {
		if dropped[step.ID] != "" || step.Action == Wait && !serves[step.ID] {
			continue
		}
		isHelper := step.Action == Start && step.Reason.Cause != UnderWay && (!nodeset.Has(plan.Target, step.Node) || plan.Why[step.Node].Cause == Stuck)
		if isHelper && !serves[step.ID] {
			dropped[step.ID], found = "the step that it would help is left out", true
			continue
		}
		for _, id := range step.After {
			earlier := plan.Steps[id-1]
			serves[id] = serves[id] || !step.Action.Switches() || !earlier.Action.Switches() || earlier.Node != step.Node
		}
	}
	return found
}

// usedSteps leaves out the waits that nothing waits for any more.
func usedSteps(steps []Step, dropped []string) []bool {
	used := make([]bool, len(dropped))
	for _, step := range slices.Backward(steps) {
		used[step.ID] = dropped[step.ID] == "" && (used[step.ID] || step.Action != Wait)
		if used[step.ID] {
			for _, id := range step.After {
				used[id] = true
			}
		}
	}
	return used
}
