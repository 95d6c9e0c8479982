package solver

import (
	"cmp"
	"slices"
)

// Greedy deletion: begin with everything on, which is always feasible. Turn variables off, the least wanted first, unless
// that breaks a demand. This turns any ranking, such as the relaxation's, into a minimal solution.

// assignment is a solution that is being changed, with undo.
type assignment struct {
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

func newAssignment(p *problem, on []bool) *assignment {
	p.index()
	d := &assignment{problem: p, on: on, weight: make([]int64, len(p.rows)), essential: make([]bool, len(p.vars))}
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

func (d *assignment) flip(v int32) {
	d.toggle(v)
	d.trail = append(d.trail, v)
}

func (d *assignment) toggle(v int32) {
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

func (d *assignment) undo() {
	for _, v := range d.trail {
		d.toggle(v)
	}
	d.commit()
}

func (d *assignment) commit() { d.trail = d.trail[:0] }

func (d *assignment) isBroken(i int32) bool {
	r := &d.rows[i]
	return d.weight[i] < r.need && (r.owner == demanded || d.on[r.owner])
}

// evict turns off v, and every variable whose needs then fail. It calls broke for each demanded row that fails. It stops and
// returns false if broke returns false, or if it reaches a variable that is known to be essential.
func (d *assignment) evict(v int32, broke func(row int32) bool) bool {
	if d.essential[v] {
		return false
	}
	d.flip(v)
	for _, u := range d.usesOf(v) {
		if !d.isBroken(u.row) {
			continue
		}
		owner := d.rows[u.row].owner
		mayGoOn := owner == demanded && broke(u.row) || owner != demanded && d.evict(owner, broke)
		if !mayGoOn {
			return false
		}
	}
	return true
}

// dropUnneeded turns off, in order, each of the variables that the demands can do without. A variable that they need is
// marked essential, and stays so because variables are only turned off.
func (d *assignment) dropUnneeded(order []int32) {
	for i := range d.rows {
		if r := &d.rows[i]; r.owner == demanded && r.end-r.start == 1 {
			d.markEssential(d.terms[r.start].v)
		}
	}
	for _, v := range order {
		isOff := !d.on[v] || d.evict(v, func(int32) bool { return false })
		if !isOff {
			d.undo()
			d.markEssential(v)
		}
		d.commit()
	}
}

func (d *assignment) markEssential(v int32) {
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

// solveGreedily returns a minimal solution that favours the variables of a high rank, and then the cheap ones.
func solveGreedily(p *problem, rank func(v int32) float64) outcome {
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
	d := newAssignment(p, everything)
	d.dropUnneeded(order)
	return outcome{on: d.on, cost: d.cost, bound: -unbounded}
}
