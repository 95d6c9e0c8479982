package planner

import (
	"iter"
	"maps"

	"github.com/napctl/napctl/fleet"
)

// searchLimits bound the work on one plan.
type searchLimits struct {
	// rounds is how often the solver may run. Each round rules out all the loops of the round before, so two or three
	// usually do.
	rounds int
	// sequenceStates is how many states searchAllSequences may visit.
	sequenceStates int
	// rationStates is how many states a stateGraph may have. Any 12 switchable nodes have no more than the default.
	rationStates int
}

var defaultLimits = searchLimits{rounds: 40, sequenceStates: 1 << 18, rationStates: 1 << 12}

// bestRoute returns the route to the cheapest target that it can find, and a lower bound on the score.
func bestRoute(s *compiledInput, within searchLimits) (*route, int64) {
	var (
		loops      []loop
		lowerBound = s.score(make(nodeSet, len(s.roles)))
		repairs    = map[fleet.NodeID]repair{}
		current    = s
	)
	for range within.rounds {
		target, peak, bound := solvePeakAndTarget(current, loops)
		if len(repairs) == 0 {
			// A forced repair rules out some safe plans, so its bound says nothing of them.
			lowerBound = max(lowerBound, bound)
		}
		r := current.tryRoute(target, peak)
		if found := r.loops(); len(found) > 0 {
			loops = append(loops, found...)
			continue
		}
		rebroken := r.brokenAgain()
		if len(rebroken) == 0 {
			if len(repairs) == 0 {
				return r, lowerBound
			}
			if fallback := fallbackRoute(s); s.score(fallback.target) <= s.score(r.target) {
				return fallback, lowerBound
			}
			return r, lowerBound
		}
		if len(repairs) == 0 {
			if exact := searchAllSequences(s, within.sequenceStates); exact != nil {
				return exact, s.score(exact.target)
			}
		}
		maps.Copy(repairs, rebroken)
		current = compileWithRoles(s.Input, s.roles, repairs)
		current.abandoned = s.abandoned
	}
	return fallbackRoute(s), lowerBound
}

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
	in = in.withAvoidance()
	r, lowerBound := bestRoute(compileInput(in), within)
	for goals := map[fleet.NodeID]bool{}; ; {
		before := len(goals)
		for _, id := range r.wantedBy(r.target).members() {
			if !r.target[id] {
				goals[id] = true
			}
		}
		if len(goals) == before {
			return r, lowerBound - in.avoidance*in.countAvoided(r.target)
		}
		in.wanted = goals
		r, _ = bestRoute(compileInput(in), within)
	}
}
