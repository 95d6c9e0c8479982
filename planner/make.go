package planner

import (
	"fmt"

	"github.com/napctl/napctl/fleet"
)

// Make plans for in. It returns only a plan that Verify accepts.
func Make(in Input) (*Plan, error) { return makeWithin(in, defaultLimits) }

func makeWithin(in Input, within limits) (*Plan, error) {
	if err := in.validate(); err != nil {
		return nil, err
	}
	r, lowerBound := survey(in).bestRoute(within)
	s := r.situation
	plan := &Plan{
		Steps:       r.steps(),
		Target:      r.target.members(),
		CurrentDraw: s.draw(s.poweredNow()),
		TargetDraw:  s.draw(r.target),
		LowerBound:  lowerBound,
		Abandoned:   s.abandoned,
	}
	r.explain(plan)
	if err := Verify(in, plan.Steps); err != nil {
		return nil, fmt.Errorf("the planner made an unsafe plan, which is a bug: %w", err)
	}
	return plan, nil
}

// nodeSet says, by NodeID, which nodes are in it.
type nodeSet []bool

func (set nodeSet) members() []fleet.NodeID {
	var ids []fleet.NodeID
	for id, in := range set {
		if in {
			ids = append(ids, fleet.NodeID(id))
		}
	}
	return ids
}

// draw returns the fleet's draw when exactly the given nodes are on.
func (s *situation) draw(on nodeSet) fleet.Milliwatts {
	var total fleet.Milliwatts
	for id := range on {
		if node := &s.Fleet.Nodes[id]; on[id] {
			total += node.Watts
		} else {
			total += node.StandbyWatts
		}
	}
	return total
}
