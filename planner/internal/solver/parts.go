package solver

// passesForAPart is the most work that a part may take, in passes over it.
const passesForAPart = 20_000

// partSolver solves problems that split into many small parts, and caches the parts from one problem to the next. Each part
// has its own budget, so a part that is too hard loses only its own proof.
type partSolver struct {
	// work is what is left for each core.
	work int64
	// cacheOwner holds the cache, which only the calling goroutine touches.
	cacheOwner searcher
}

// solveApart always returns a solution, unless the fixings leave none.
func (w *partSolver) solveApart(p *problem, fixings []fixing) outcome {
	w.work -= 2 * passesToReduce * p.size()
	r, feasible := w.cacheOwner.reducer.reduce(p, fixings)
	if !feasible {
		return outcome{bound: unbounded}
	}
	var open int64
	known := make([]*outcome, len(r.parts))
	for i, part := range r.parts {
		known[i] = w.cacheOwner.cachedOutcome(part, true)
		if !known[i].isProven() {
			open += part.size()
		}
	}
	results, spent := make([]outcome, len(r.parts)), make([]int64, len(r.parts))
	inParallel(len(r.parts), func(i int) {
		results[i] = *known[i]
		if !results[i].isProven() {
			// Most parts need far less than their share, so each is allowed more than it.
			allowed := min(passesForAPart, 4*max(w.work, 0)/open) * r.parts[i].size()
			spent[i] = solveWithin(r.parts[i], &results[i], allowed)
		}
	})
	bound := r.cost
	for i, part := range r.parts {
		// Counted as if on two cores, however many there are.
		w.work -= spent[i] / 2
		known[i].combine(results[i])
		r.setPart(part, results[i])
		bound += min(results[i].bound, results[i].cost)
	}
	return outcome{on: r.on, cost: r.cost, bound: bound}
}

// solveWithin improves best, leaves it with a solution, and returns the work that it took.
func solveWithin(p *problem, best *outcome, allowed int64) int64 {
	s := newSearcher(newWorkCounter(allowed))
	defer s.release()
	best.combine(s.search(p, unbounded))
	if !best.isProven() {
		best.combine(solveGreedily(p, func(v int32) float64 { return p.vars[v].fraction }))
	}
	return allowed - s.work.left.Load()
}
