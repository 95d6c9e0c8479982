package planner

import (
	"maps"

	"github.com/napctl/napctl/fleet"
)

// limits bound the work on one plan.
type limits struct {
	// rounds is how often the solver may run. Each round after the first answers
	// all the loops that the one before ran into, so two or three usually do.
	rounds int
	// sequenceStates is how many states searchAllSequences may visit.
	sequenceStates int
}

var defaultLimits = limits{rounds: 40, sequenceStates: 1 << 18}

// bestRoute returns the route to the cheapest target that it can find, and a
// score that no target is below.
func (s *situation) bestRoute(within limits) (*route, int64) {
	var (
		loops      []loop
		lowerBound = s.score(make(nodeSet, len(s.roles)))
		repairs    = map[fleet.NodeID]repair{}
		current    = s
	)
	for range within.rounds {
		target, peak, bound := current.solve(loops)
		if len(repairs) == 0 {
			// A forced repair rules out some safe plans, so its bound says nothing of them.
			lowerBound = max(lowerBound, bound)
		}
		r := current.tryRoute(target, peak)
		if found := r.loops(); len(found) > 0 {
			loops = append(loops, found...)
			continue
		}
		relapses := r.relapses()
		if len(relapses) == 0 {
			if len(repairs) > 0 {
				r = cheaperOf(s.cautiousRoute(), r)
			}
			return r, lowerBound
		}
		if len(repairs) == 0 {
			if exact := s.searchAllSequences(within.sequenceStates); exact != nil {
				return exact, s.score(exact.target)
			}
		}
		maps.Copy(repairs, relapses)
		current = newSituation(s.Input, s.roles, repairs)
		current.abandoned = s.abandoned
	}
	return s.cautiousRoute(), lowerBound
}

// cheaperOf returns b only if it is cheaper than a.
func cheaperOf(a, b *route) *route {
	if b.score(b.target) < a.score(a.target) {
		return b
	}
	return a
}
