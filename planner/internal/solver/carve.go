package solver

import (
	"cmp"
	"slices"
)

// Carving: begin with everything on, which always works, and take variables
// away, the least wanted first, unless that breaks a demand. It turns any
// ranking, such as the relaxation's, into an answer with nothing to spare.

// draft is an answer that is being changed, with a way back.
type draft struct {
	*problem
	on   []bool
	cost int64
	// weight is, by row, that of the terms that are on.
	weight []int64
	// trail lists the variables that have been flipped.
	trail     []int32
	essential []bool
	work      int64
}

func newDraft(p *problem, on []bool) *draft {
	p.index()
	d := &draft{problem: p, on: on, weight: make([]int64, len(p.rows)), essential: make([]bool, len(p.vars))}
	for i := range p.rows {
		d.weight[i] = p.weightOn(&p.rows[i], on)
	}
	for v := range p.vars {
		if on[v] {
			d.cost += p.vars[v].cost
		}
	}
	return d
}

func (d *draft) flip(v int32) {
	d.toggle(v)
	d.trail = append(d.trail, v)
}

func (d *draft) toggle(v int32) {
	sign := int64(1)
	d.on[v] = !d.on[v]
	if !d.on[v] {
		sign = -1
	}
	d.cost += sign * d.vars[v].cost
	for _, u := range d.usesOf(v) {
		d.weight[u.row] += sign * u.weight
	}
	d.work += int64(len(d.usesOf(v)))
}

func (d *draft) undo() {
	for _, v := range d.trail {
		d.toggle(v)
	}
	d.commit()
}

func (d *draft) commit() { d.trail = d.trail[:0] }

func (d *draft) isBroken(i int32) bool {
	r := &d.rows[i]
	return d.weight[i] < r.need && (r.owner == demanded || d.on[r.owner])
}

// evict turns off v and everything that is left without its needs. It tells
// broke of each demanded row that fails. It stops and reports false if broke
// does, or on coming to a variable that is known to be essential.
func (d *draft) evict(v int32, broke func(row int32) bool) bool {
	if d.essential[v] {
		return false
	}
	d.flip(v)
	for _, u := range d.usesOf(v) {
		if !d.isBroken(u.row) {
			continue
		}
		if owner := d.rows[u.row].owner; owner == demanded && !broke(u.row) || owner != demanded && !d.evict(owner, broke) {
			return false
		}
	}
	return true
}

// shed turns off each of the variables, in order, that the demands can do
// without. One that they cannot stays essential, since the rest only get fewer.
func (d *draft) shed(order []int32) {
	for i := range d.rows {
		if r := &d.rows[i]; r.owner == demanded && r.end-r.start == 1 {
			d.markEssential(d.terms[r.start].v)
		}
	}
	for _, v := range order {
		if d.on[v] && !d.evict(v, func(int32) bool { return false }) {
			d.undo()
			d.markEssential(v)
		}
		d.commit()
	}
}

func (d *draft) markEssential(v int32) {
	if d.essential[v] {
		return
	}
	d.essential[v] = true
	for _, u := range d.usesOf(v) {
		if r := &d.rows[u.row]; u.weight == 0 && r.end-r.start == 1 {
			d.markEssential(d.terms[r.start].v)
		}
	}
}

// carve returns an answer that favours the variables of a high rank, and then the cheap.
func carve(p *problem, rank func(v int32) float64) outcome {
	type ranked struct {
		rank float64
		cost int64
		v    int32
	}
	ranking, everything := make([]ranked, len(p.vars)), make([]bool, len(p.vars))
	for v := range int32(len(p.vars)) {
		ranking[v], everything[v] = ranked{rank(v), p.vars[v].cost, v}, true
	}
	slices.SortFunc(ranking, func(a, b ranked) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return cmp.Or(cmp.Compare(b.cost, a.cost), cmp.Compare(b.v, a.v))
	})
	order := make([]int32, len(ranking))
	for i := range ranking {
		order[i] = ranking[i].v
	}
	d := newDraft(p, everything)
	d.shed(order)
	return outcome{on: d.on, cost: d.cost, bound: -unbounded}
}
