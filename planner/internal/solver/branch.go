package solver

import (
	"math"
	"slices"
)

// Branching: the next variable to decide is fractional in the relaxation, has a high cost or high duals, and is in many
// rows. Deciding such a hub moves the bound the most, and makes the problem split into parts.

// branchesOf returns two sets of fixings that together cover an optimal solution under the given fixings. The branch that
// turns the variable on comes first, since it reaches a solution in fewer steps, unless the relaxation has the variable at
// zero.
func branchesOf(p *problem, fixings []fixing) [][]fixing {
	p.index()
	chosen, highest, rest := int32(0), -1.0, fixings
	for v := range int32(len(p.vars)) {
		if len(rest) > 0 && rest[0].v == v {
			rest = rest[1:]
			continue
		}
		c, uses := &p.vars[v], p.usesOf(v)
		flow := math.Abs(float64(c.cost)) + 1
		for _, u := range uses {
			flow += p.rows[u.row].dual
		}
		doubt := min(c.fraction, 1-c.fraction) + 0.1
		score := doubt * flow * float64(len(uses))
		if wasHub := highest >= 0 && p.vars[chosen].hub; c.hub && !wasHub || c.hub == wasHub && score > highest {
			chosen, highest = v, score
		}
	}
	with, without := twinFixings(p, chosen)
	with, without = slices.Concat(fixings, with), slices.Concat(fixings, without)
	if p.vars[chosen].fraction < 0.01 {
		return [][]fixing{without, with}
	}
	return [][]fixing{with, without}
}
