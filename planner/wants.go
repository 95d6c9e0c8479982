package planner

import (
	"iter"

	"github.com/napctl/napctl/fleet"
)

// wantsOf yields those of a node's wants that can be had. The rest block nothing.
func (s *situation) wantsOf(id fleet.NodeID) iter.Seq[fleet.NodeID] {
	return func(yield func(fleet.NodeID) bool) {
		for _, wanted := range s.Fleet.Nodes[id].Wants {
			if !s.withoutWants && wanted != id && s.utmost.Holds(s.counts[wanted]) && !yield(wanted) {
				return
			}
		}
	}
}

func (s *situation) wantedBy(on nodeSet) nodeSet {
	wanted := make(nodeSet, len(on))
	for _, id := range on.members() {
		for other := range s.wantsOf(id) {
			wanted[other] = true
		}
	}
	return wanted
}

// routeWithWants is bestRoute. The solver heeds wants, but the searches that stand in for it do
// not, so what they leave out is made a goal.
func routeWithWants(in Input, within limits) (*route, int64) {
	r, lowerBound := survey(in).bestRoute(within)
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
		r, _ = survey(in).bestRoute(within)
	}
}
