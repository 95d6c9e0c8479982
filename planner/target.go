package planner

import (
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
}

var defaultLimits = searchLimits{rounds: 40, sequenceStates: 1 << 18}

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
