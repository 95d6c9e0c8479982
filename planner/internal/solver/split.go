package solver

import (
	"math/bits"
	"slices"
)

// Splitting: once the switches that racks share are decided, the racks are independent. Solving such parts one by one adds
// their work, where solving them together would multiply it. Variables that no open row depends on are dropped on the way.

// reduction is what is left of a problem after some fixings.
type reduction struct {
	// on has the variables that are settled as on, and cost is theirs.
	on    []bool
	cost  int64
	parts []*problem
}

// setPart writes the solution of a part into the reduction.
func (r *reduction) setPart(part *problem, answer outcome) {
	for v := range part.vars {
		r.on[part.vars[v].origin] = answer.on[v]
	}
	r.cost += answer.cost
}

// reducer propagates and splits. Its slices are reused.
type reducer struct {
	propagator
	// sets is a union-find forest over the variables that matter, and holds dropped for the others.
	sets     []int32
	stack    []int32
	renumber []int32
	sizes    []partSize
	// spare holds parts that are done with, by the binary length of their number of variables.
	spare [33][]*problem
}

const dropped = -1

type partSize struct{ vars, rows, terms int }

// reduce reports false if the fixings leave no solution.
func (d *reducer) reduce(p *problem, fixings []fixing) (reduction, bool) {
	feasible := d.propagate(p, fixings)
	if !feasible {
		return reduction{}, false
	}
	r := reduction{on: make([]bool, len(p.vars))}
	d.sets = resize(d.sets, len(p.vars))
	for v, value := range d.value {
		d.sets[v] = dropped
		if value == on {
			r.on[v], r.cost = true, r.cost+p.vars[v].cost
		}
	}
	d.connect()
	r.parts = d.extract()
	return r, true
}

// connect walks down from the rows that must hold and the variables that pay.
func (d *reducer) connect() {
	for v := range d.vars {
		if d.value[v] == free && d.vars[v].cost < 0 {
			d.reach(int32(v))
		}
	}
	for i := range d.rows {
		if owner := d.rows[i].owner; owner == demanded || d.value[owner] == on {
			d.join(int32(i), dropped)
		}
	}
	for len(d.stack) > 0 {
		v := d.stack[len(d.stack)-1]
		d.stack = d.stack[:len(d.stack)-1]
		for _, u := range d.usesOf(v) {
			if u.weight == 0 {
				d.join(u.row, v)
			}
		}
	}
}

func (d *reducer) reach(v int32) {
	if d.sets[v] == dropped {
		d.sets[v], d.stack = v, append(d.stack, v)
	}
}

// join puts the free terms of a row that lacks weight into one set with v.
func (d *reducer) join(i, v int32) {
	if d.lacking[i] <= 0 {
		return
	}
	for _, t := range d.termsOf(&d.rows[i]) {
		if d.value[t.v] == free {
			d.reach(t.v)
			if v != dropped {
				unite(d.sets, v, t.v)
			}
			v = t.v
		}
	}
}

// find returns the lowest member of v's set.
func find(sets []int32, v int32) int32 {
	for sets[v] != v {
		sets[v] = sets[sets[v]]
		v = sets[v]
	}
	return v
}

func unite(sets []int32, a, b int32) {
	a, b = find(sets, a), find(sets, b)
	sets[max(a, b)] = min(a, b)
}

// extract makes a problem of each set. It keeps the order of variables and
// rows, so that a part looks the same by whichever way it was reached.
func (d *reducer) extract() []*problem {
	d.sizes, d.renumber = d.sizes[:0], resize(d.renumber, len(d.vars))
	// From here on, sets holds the number of each variable's part. A variable's parent comes before it.
	for v, parent := range d.sets {
		switch {
		case parent == dropped:
			continue
		case int(parent) == v:
			d.sets[v], d.sizes = int32(len(d.sizes)), append(d.sizes, partSize{})
		default:
			d.sets[v] = d.sets[parent]
		}
		d.renumber[v] = int32(d.sizes[d.sets[v]].vars)
		d.sizes[d.sets[v]].vars++
	}
	open := d.stack[:0]
	for i := range d.rows {
		if part := d.partOf(i); part != dropped {
			open = append(open, int32(i), part)
			d.sizes[part].rows++
			d.sizes[part].terms += int(min(int64(d.rows[i].end-d.rows[i].start), d.available[i]))
		}
	}
	d.stack = open[:0]

	parts := make([]*problem, len(d.sizes))
	for i, size := range d.sizes {
		parts[i] = d.newPart(size)
	}
	for v, part := range d.sets {
		if part != dropped {
			c := &parts[part].vars[d.renumber[v]]
			*c = d.vars[v]
			c.origin = int32(v)
		}
	}
	for ; len(open) > 0; open = open[2:] {
		d.copyRow(open[0], parts[open[1]])
	}
	return parts
}

func (d *reducer) newPart(size partSize) *problem {
	var p *problem
	spare := &d.spare[bits.Len32(uint32(size.vars))]
	if n := len(*spare); n > 0 {
		p, *spare = (*spare)[n-1], (*spare)[:n-1]
	} else {
		p = new(problem)
	}
	p.vars, p.rows, p.terms = resize(p.vars, size.vars), slices.Grow(p.rows[:0], size.rows), slices.Grow(p.terms[:0], size.terms)
	p.usesStart, p.dualScale = p.usesStart[:0], d.dualScale
	return p
}

// recycle keeps the parts of a reduction for reuse. A search makes millions of parts, and would otherwise spend a third of
// its time in garbage collection.
func (d *reducer) recycle(r reduction) {
	for _, p := range r.parts {
		spare := &d.spare[bits.Len32(uint32(len(p.vars)))]
		*spare = append(*spare, p)
	}
}

// partOf returns the part that a row goes to, or dropped if it no longer matters.
func (d *reducer) partOf(i int) int32 {
	r := &d.rows[i]
	switch {
	case d.lacking[i] <= 0:
		return dropped
	case r.owner != demanded && d.value[r.owner] != on:
		return d.sets[r.owner]
	}
	first := r.start
	for d.value[d.terms[first].v] != free {
		first++
	}
	return d.sets[d.terms[first].v]
}

func (d *reducer) copyRow(i int32, to *problem) {
	r, owner := &d.rows[i], int32(demanded)
	if r.owner != demanded && d.value[r.owner] == free {
		owner = d.renumber[r.owner]
	}
	for _, t := range d.termsOf(r) {
		if d.value[t.v] == free {
			to.terms = append(to.terms, term{weight: t.weight, v: d.renumber[t.v]})
		}
	}
	to.addRow(owner, d.lacking[i], r.dualPerWeight())
}
