package solver

import "slices"

// Swaps: the cheapest solution ignores what is on now, so it may replace a running node with an equal one. It is therefore
// compared with a baseline, which adds to the present state only what the demand forces. Each difference between the two is
// kept only if it saves something, and at least MinSaving.

// maxExactTies is the number of choices up to which the solution is sure to have the fewest changes among those of equal
// cost. With more choices, only combinations of the solution, the baseline and the present state are compared.
const maxExactTies = 32

// optimiseFromNow is optimise with a preference for the present state.
func optimiseFromNow(p *problem, b budget, minSaving int64) outcome {
	best := baseline(p, b.share(1, 4))
	base := best.on
	if base != nil {
		p.setGuess(base)
	}
	best.combine(optimise(p, b))
	best.bound = min(best.bound, best.cost)
	if base == nil {
		base = best.on
	}

	var (
		settled []fixing
		choices int
		changes bool
	)
	for v, c := range p.vars {
		if !c.isChoice {
			continue
		}
		choices, changes = choices+1, changes || c.isChange && best.on[v]
		if base[v] && best.on[v] {
			settled = append(settled, fixing{int32(v), on})
		} else if !base[v] && !best.on[v] && !c.current {
			settled = append(settled, fixing{int32(v), off})
		}
	}
	if !changes || choices > maxExactTies && slices.Equal(base, best.on) {
		return best
	}
	if choices <= maxExactTies {
		settled = nil
	}
	q, scale := withChangesPriced(p)
	q.setGuess(best.on)
	r, _ := new(reducer).reduce(q, settled)
	best.on = eachPart(r, b.share(1, 4), func(swap *problem, b budget) outcome {
		return decideSwap(swap, b, base, func(kept, swapped int64) bool { return kept/scale-swapped/scale >= minSaving })
	}).on
	best.cost, _ = p.costOf(best.on)
	return best
}

// baseline returns the present state, with what must be added and without what
// is spare. It has no solution if nothing is on at present.
func baseline(p *problem, b budget) outcome {
	if !slices.ContainsFunc(p.vars, func(c column) bool { return c.current }) {
		return outcome{bound: -unbounded}
	}
	// What is on already costs nothing, and every change costs something.
	q := &problem{vars: slices.Clone(p.vars), rows: slices.Clone(p.rows), terms: p.terms}
	for v := range q.vars {
		if c := &q.vars[v]; c.current {
			c.cost = 0
		} else if c.isChange {
			c.cost = max(c.cost, 1)
		}
	}
	r, _ := new(reducer).reduce(q, nil)
	d := newAssignment(p, eachPart(r, b, optimise).on)
	d.dropUnneeded(costliestFirst(p))
	return outcome{on: d.on, cost: d.cost, bound: -unbounded}
}

// withChangesPriced returns a copy in which a change costs one, and all else scale times what it did.
func withChangesPriced(p *problem) (q *problem, scale int64) {
	q = &problem{vars: slices.Clone(p.vars), rows: slices.Clone(p.rows), terms: p.terms}
	total := 0.0
	for v := range q.vars {
		total += float64(q.vars[v].cost)
	}
	scale = int64(len(q.vars) + 1)
	if total*float64(scale) > unbounded>>3 {
		return q, 1
	}
	for v := range q.vars {
		q.vars[v].cost *= scale
		if q.vars[v].isChange {
			q.vars[v].cost++
		}
	}
	return q, scale
}

// decideSwap keeps or drops a set of differences that depend on each other. base is the baseline, by the variables' origins.
func decideSwap(p *problem, b budget, base []bool, isWorthIt func(kept, swapped int64) bool) outcome {
	var (
		beyondBase    []fixing
		kept, swapped outcome
		s             searcher
	)
	for v, c := range p.vars {
		if c.isChange && !base[c.origin] {
			beyondBase = append(beyondBase, fixing{int32(v), off})
		}
	}
	s.tryRounding(p, &kept, func(c *column) bool { return base[c.origin] })
	if r, feasible := s.reducer.reduce(p, beyondBase); feasible {
		kept.combine(eachPart(r, b, optimise))
	}
	s.tryRounding(p, &swapped, func(c *column) bool { return c.guess })
	swapped.combine(optimise(p, b))
	if kept.on != nil && (kept.cost <= swapped.cost || !isWorthIt(kept.cost, swapped.cost)) {
		return kept
	}
	return swapped
}
