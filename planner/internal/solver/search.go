package solver

import (
	"cmp"
	"slices"
)

// Branch and bound: try a variable on, then off, and give up on whatever cannot
// beat the best solution so far. Each branch is propagated and split into new,
// smaller problems, so the deeper the search goes the less each step costs.

const (
	iterationsInARound, maxRounds = 12, 4
	// passesToReduce is about what setting up, or reducing, a problem costs.
	passesToReduce = 8
)

// searcher searches on one core.
type searcher struct {
	reducer reducer
	relaxer relaxer
	bounder bounder
	rounded []bool
	cache   cache
	work    *workCounter
	// forks is how many more levels of the search may be shared among the cores.
	forks int
}

// search looks for a solution that costs less than cutoff. The outcome's bound
// is at least the smaller of cutoff and its cost, unless the budget ran out.
func (s *searcher) search(p *problem, cutoff int64) outcome {
	if easy, found := solveOneRow(p); found {
		return easy
	}
	best := outcome{bound: -unbounded}
	s.tryRounding(p, &best, func(c *column) bool { return c.guess })
	cutoff = s.tighten(p, &best, cutoff)
	if best.bound >= cutoff || s.work.isSpent() {
		return best
	}

	fixings := s.bounder.fixings(cutoff)
	branches := [][]fixing{fixings}
	// If more than a fifth of the variables are fixed, relax the rest again before branching.
	if len(fixings)*5 <= len(p.vars) {
		branches = branchesOf(p, fixings)
	}
	// What the fixings rule out costs at least cutoff.
	weakest := cutoff
	record := func(result outcome) {
		weakest = min(weakest, result.bound)
		if result.on != nil && result.cost < cutoff {
			best.offer(result.on, result.cost)
			cutoff = result.cost
			p.setGuess(result.on)
		}
	}
	if s.forks > 0 && len(branches) > 1 && !p.hasHub() {
		for _, result := range s.fork(len(branches), func(s *searcher, i int) outcome { return s.searchUnder(p, branches[i], cutoff) }) {
			record(result)
		}
		branches = nil
	}
	for _, branch := range branches {
		if best.bound < cutoff {
			record(s.searchUnder(p, branch, cutoff))
		}
	}
	best.bound = max(best.bound, min(weakest, cutoff))
	return best
}

// tighten relaxes the problem for as long as that looks likely to reach the
// cutoff, and returns the cutoff, lowered by any solution that it came upon.
func (s *searcher) tighten(p *problem, best *outcome, cutoff int64) int64 {
	s.relaxer.load(p)
	for round, previous := 0, int64(0); ; round++ {
		s.relaxer.run(iterationsInARound)
		s.work.spend((iterationsInARound + passesToReduce) * p.size())
		bound := s.bounder.bound(p)
		best.bound = max(best.bound, bound)
		if best.bound < cutoff {
			s.tryRounding(p, best, func(c *column) bool { return c.fraction > 0.5 })
		}
		if best.on != nil {
			cutoff = min(cutoff, best.cost)
		}
		// Go on only if another round like the last would close the gap, or, after the first, if the gap is small.
		gap, gain := cutoff-bound, bound-previous
		if round == 0 {
			gain = int64(0.3 * p.dualScale)
		}
		if best.bound >= cutoff || round == maxRounds || gain < gap {
			return cutoff
		}
		previous = bound
	}
}

func (s *searcher) tryRounding(p *problem, best *outcome, isOn func(*column) bool) {
	s.rounded = resize(s.rounded, len(p.vars))
	for v := range p.vars {
		s.rounded[v] = isOn(&p.vars[v])
	}
	if cost, feasible := p.costOf(s.rounded); feasible && (best.on == nil || cost < best.cost) {
		best.offer(slices.Clone(s.rounded), cost)
	}
}

// searchUnder is search with some variables fixed.
func (s *searcher) searchUnder(p *problem, fixings []fixing, cutoff int64) outcome {
	s.work.spend(passesToReduce * p.size())
	r, feasible := s.reducer.reduce(p, fixings)
	if !feasible {
		return outcome{bound: unbounded}
	}
	defer s.reducer.recycle(r)
	// The small parts go first: they are quick, and their true costs leave the large ones less room.
	slices.SortStableFunc(r.parts, func(a, b *problem) int { return cmp.Compare(len(a.vars), len(b.vars)) })
	// Equal parts share what is known, so counted says how much of it is in bound so far.
	known, counted, bound := make([]*outcome, len(r.parts)), make([]int64, len(r.parts)), r.cost
	for i, part := range r.parts {
		known[i] = s.cachedOutcome(part, len(r.parts) > 1)
		counted[i] = known[i].bound
		bound += counted[i]
	}
	if s.forks > 0 && bound < cutoff {
		s.searchSideBySide(r.parts, known, cutoff-bound)
	}
	for i, part := range r.parts {
		others := bound - counted[i]
		if !known[i].isProven() && known[i].bound < cutoff-others {
			known[i].combine(s.search(part, cutoff-others))
		}
		bound = others + known[i].bound
		if known[i].on == nil || bound >= cutoff {
			return outcome{bound: bound}
		}
		r.setPart(part, *known[i])
	}
	return outcome{on: r.on, cost: r.cost, bound: bound}
}
