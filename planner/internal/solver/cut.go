package solver

import (
	"cmp"
	"slices"
)

// Cuts: 90 nodes from racks of 40 take three racks, but the relaxation uses two and a quarter. With identical racks,
// branching cannot close that gap. So the count is added as a row of its own, which rules out only fractional solutions.

// withCuts returns a problem with the same variables and solutions.
func withCuts(p *problem) *problem {
	// group is the first variable that each one cannot do without.
	group := slices.Repeat([]int32{dropped}, len(p.vars))
	for _, r := range slices.Backward(p.rows) {
		if r.owner != demanded && r.end-r.start == 1 {
			group[r.owner] = p.terms[r.start].v
		}
	}
	q := &problem{vars: p.vars, rows: slices.Clip(p.rows), terms: slices.Clip(p.terms), dualScale: p.dualScale}
	// A cut may get a cut of its own: a number of racks takes a number of pods.
	for i := 0; i < len(q.rows); i++ {
		if r := q.rows[i]; r.owner == demanded && r.need > r.heaviest {
			q.addGroupCount(&r, group)
		}
	}
	return q
}

// addGroupCount adds the least number of groups that a row's terms must come from.
func (p *problem) addGroupCount(r *row, group []int32) {
	var (
		groups []term
		place  = map[int32]int{}
		need   = r.need
	)
	for _, t := range p.termsOf(r) {
		g := group[t.v]
		if g == dropped {
			need -= t.weight
			continue
		}
		if _, known := place[g]; !known {
			place[g], groups = len(groups), append(groups, term{v: g})
		}
		groups[place[g]].weight += t.weight
	}
	slices.SortStableFunc(groups, func(a, b term) int { return cmp.Compare(b.weight, a.weight) })
	count := 0
	for ; need > 0; count++ {
		need -= groups[count].weight
	}
	// It adds nothing unless the last group is partly spare, and the groups are fewer than the terms.
	if count > 0 && need < 0 && 2*len(groups) <= int(r.end-r.start) {
		for _, g := range groups {
			p.terms = append(p.terms, term{weight: 1, v: g.v})
		}
		p.addRow(demanded, int64(count), 0)
	}
}
