package planner

import (
	"iter"

	"github.com/napctl/napctl/fleet"
)

// wantsOf yields the nodes that a node wants and that can be brought up. Other wants are ignored.
func (s *compiledInput) wantsOf(id fleet.NodeID) iter.Seq[fleet.NodeID] {
	return func(yield func(fleet.NodeID) bool) {
		for _, wanted := range s.Fleet.Nodes[id].Wants {
			if !s.withoutWants && wanted != id && s.allStarted.Holds(s.counts[wanted]) && !yield(wanted) {
				return
			}
		}
	}
}

func (s *compiledInput) wantedBy(on nodeSet) nodeSet {
	wanted := make(nodeSet, len(on))
	for _, id := range on.members() {
		for other := range s.wantsOf(id) {
			wanted[other] = true
		}
	}
	return wanted
}

// routeWithWants is bestRoute with wants enforced. The solver respects wants, but the fallback searches do not, so any
// wanted node that they leave out becomes a goal.
func routeWithWants(in Input, within searchLimits) (*route, int64) {
	r, lowerBound := bestRoute(compileInput(in), within)
	for goals := map[fleet.NodeID]bool{}; ; {
		before := len(goals)
		for _, id := range r.wantedBy(r.target).members() {
			if !r.target[id] {
				goals[id] = true
			}
		}
		if len(goals) == before {
			return r, lowerBound
		}
		in.wanted = goals
		r, _ = bestRoute(compileInput(in), within)
	}
}
