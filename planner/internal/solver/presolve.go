package solver

// Presolving: propagate, merge, inline, drop what is dominated and split, and
// hand each piece that is left its share of the budget.

// budget is the work that a problem may take, in terms visited, and the effort that it came from.
type budget struct {
	work   int64
	effort int64
}

func (b budget) share(part, whole int64) budget {
	return budget{int64(float64(b.work) * float64(part) / float64(whole)), b.effort}
}

// eachPart solves the parts of a reduction side by side, with the budget shared out by size.
func eachPart(r reduction, b budget, solve func(*problem, budget) outcome) outcome {
	var size int64
	for _, part := range r.parts {
		size += part.size()
	}
	results := make([]outcome, len(r.parts))
	inParallel(len(r.parts), func(i int) { results[i] = solve(r.parts[i], b.share(r.parts[i].size(), size)) })
	bound := r.cost
	for i, part := range r.parts {
		r.setPart(part, results[i])
		bound += min(results[i].bound, results[i].cost)
	}
	return outcome{on: r.on, cost: r.cost, bound: bound}
}

// optimise returns a solution to a problem with no negative cost.
func optimise(p *problem, b budget) outcome {
	m := merge(p)
	inlined, restore := inline(m.problem)
	r, _ := new(reducer).reduce(inlined, dominated(inlined))
	best := eachPart(r, b, func(part *problem, b budget) outcome {
		m := merge(part)
		divisor := m.divideCosts()
		best := solveComponent(withCuts(m.problem), b)
		best.cost, best.bound = best.cost*divisor, max(0, min(best.bound, best.cost))*divisor
		return m.expand(best)
	})
	restore(best.on)
	return m.expand(best)
}

// divideCosts takes out their common factor, so that a bound can be rounded up to the next whole watt.
func (p *problem) divideCosts() int64 {
	var divisor int64
	for v := range p.vars {
		divisor = gcd(divisor, p.vars[v].cost)
	}
	divisor = max(divisor, 1)
	for v := range p.vars {
		p.vars[v].cost /= divisor
	}
	return divisor
}
