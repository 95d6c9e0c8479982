package solver

import "slices"

// Symmetry: twins are variables that need the same things and serve the same
// rows, like the nodes of a rack. A solution can always swap a costlier twin for a
// cheaper one, so only their number matters. To branch on "at least this many"
// leaves 41 cases for a rack of 40, where branching on each would leave 2^40.

// twinFixings returns the two sides of a branch on v.
func twinFixings(p *problem, v int32) (with, without []fixing) {
	twins, taken := twinsOf(p, v), 0.0
	for _, twin := range twins {
		taken += p.vars[twin].fraction
	}
	slices.SortFunc(twins, p.byCost)
	pivot := min(int(taken), len(twins)-1)
	for i, twin := range twins {
		if i <= pivot {
			with = append(with, fixing{twin, on})
		}
		if i >= pivot {
			without = append(without, fixing{twin, off})
		}
	}
	return with, without
}

// twinsOf returns v and its twins. They are all in any row that v serves.
func twinsOf(p *problem, v int32) []int32 {
	twins := []int32{v}
	served := slices.IndexFunc(p.usesOf(v), func(u use) bool { return u.weight > 0 })
	if served < 0 {
		return twins
	}
	for _, t := range p.termsOf(&p.rows[p.usesOf(v)[served].row]) {
		if t.v != v && areTwins(p, v, t.v) {
			twins = append(twins, t.v)
		}
	}
	return twins
}

func areTwins(p *problem, a, b int32) bool {
	return slices.EqualFunc(p.usesOf(a), p.usesOf(b), func(x, y use) bool {
		if x.weight > 0 || y.weight > 0 {
			return x == y
		}
		first, second := &p.rows[x.row], &p.rows[y.row]
		return first.need == second.need && slices.Equal(p.termsOf(first), p.termsOf(second))
	})
}

// solveOneRow solves the plainest case of twins, where any k of some variables will do.
func solveOneRow(p *problem) (outcome, bool) {
	if len(p.rows) != 1 || p.rows[0].owner != demanded || p.rows[0].heaviest != 1 || len(p.terms) != len(p.vars) {
		return outcome{}, false
	}
	order := sequence(len(p.vars))
	slices.SortFunc(order, p.byCost)
	best := outcome{on: make([]bool, len(p.vars))}
	for _, v := range order[:p.rows[0].need] {
		best.on[v], best.cost = true, best.cost+p.vars[v].cost
	}
	best.bound = best.cost
	return best, true
}
