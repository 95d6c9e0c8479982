package solver

// passesForAPart is the most work that a part may take, in passes over it.
const passesForAPart = 20_000

// pool solves problems that fall into many small parts, and remembers the parts
// from one problem to the next. Each part has a budget of its own, so one that
// is too hard costs only its own proof.
type pool struct {
	// work is what is left for each core.
	work int64
	// keeper holds the cache, which only the calling goroutine touches.
	keeper searcher
}

// solveApart always returns an answer, unless the fixings leave none.
func (w *pool) solveApart(p *problem, fixings []fixing) outcome {
	w.work -= 2 * passesToReduce * p.size()
	r, feasible := w.keeper.reducer.reduce(p, fixings)
	if !feasible {
		return outcome{bound: unbounded}
	}
	var open int64
	known := make([]*outcome, len(r.parts))
	for i, part := range r.parts {
		known[i] = w.keeper.recall(part, true)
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
		known[i].absorb(results[i])
		r.adopt(part, results[i])
		bound += min(results[i].bound, results[i].cost)
	}
	return outcome{on: r.on, cost: r.cost, bound: bound}
}

// solveWithin improves best, leaves it with an answer, and returns the work that it took.
func solveWithin(p *problem, best *outcome, allowed int64) int64 {
	s := newSearcher(newMeter(allowed))
	defer s.release()
	best.absorb(s.search(p, unbounded))
	if !best.isProven() {
		best.absorb(carve(p, func(v int32) float64 { return p.vars[v].fraction }))
	}
	return allowed - s.meter.left.Load()
}
