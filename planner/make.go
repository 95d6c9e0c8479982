package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// Make plans for in. It returns only a plan that Verify accepts.
func Make(in Input) (*Plan, error) { return makeWithin(in, defaultLimits) }

func makeWithin(in Input, within searchLimits) (*Plan, error) {
	if err := in.validate(); err != nil {
		return nil, err
	}
	if len(in.Guests) > 0 {
		return planWithGuests(in, within)
	}
	plan, err := planNodes(in, within)
	if err != nil {
		return nil, err
	}
	return verified(in, plan)
}

func verified(in Input, plan *Plan) (*Plan, error) {
	in.Shortfalls = plan.Shortfalls
	if err := Verify(in, plan.Steps); err != nil {
		return nil, fmt.Errorf("the planner made an unsafe plan, which is a bug: %w", err)
	}
	return plan, nil
}

// planNodes ignores the guests.
func planNodes(in Input, within searchLimits) (*Plan, error) {
	if len(in.Caps) > 0 {
		return planUnderCaps(in, within)
	}
	return planWithoutCaps(in, within)
}

func planWithoutCaps(in Input, within searchLimits) (*Plan, error) {
	search := routeWithWants
	if in.minimisesTotal() {
		search = leastTotalRoute
	}
	r, lowerBound := search(in, within)
	end := r.tallyOf(r.target)
	if slices.ContainsFunc(r.goals, func(g goal) bool { return !end.Holds(g.signal) }) {
		return nil, errors.New("the planner chose a target that does not meet the demand, which is a bug")
	}
	plan := newPlan(in, r, orderedSteps(r), lowerBound)
	explainer{r}.explain(plan, end)
	return plan, nil
}

// newPlan returns a plan that has no reasons yet.
func newPlan(in Input, r *route, steps []Step, lowerBound int64) *Plan {
	now := make(nodeSet, len(in.Nodes))
	for id, status := range in.Nodes {
		now[id] = status.Power == fleet.On
	}
	plan := &Plan{
		Steps:       steps,
		Target:      r.target.members(),
		CurrentDraw: r.draw(now),
		TargetDraw:  r.draw(r.target),
		LowerBound:  r.draw(make(nodeSet, len(in.Nodes))),
		Abandoned:   r.abandoned,
		Cooling:     in.cooling(now, r.target),
	}
	// The surcharges steer the search, and are no part of what the plan reports.
	lowerBound -= in.surchargeOf(r.target)
	if in.Objective.MinimiseCost {
		plan.Cost = &Cost{Current: fleet.Money(in.score(now) - in.surchargeOf(now)), Target: fleet.Money(in.score(r.target) - in.surchargeOf(r.target))}
	}
	_, bound := plan.objectiveValue()
	*bound = max(lowerBound, 0)
	return plan
}
