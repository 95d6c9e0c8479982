package solver

import (
	"math"
	"slices"
)

// Relaxation: if variables may be fractions, the problem is a linear program.
// Its solution hints at a good solution, and its dual values give a bound (see
// bound.go). Any dual values do, so the program need not be solved to the end,
// and a first-order method serves where a simplex would be far more code.
//
// The method is the primal-dual hybrid gradient (Chambolle and Pock, 2011), with
// a step size for each row and variable, and with the reflection and Halpern
// averaging of Lu and Yang (2024). An iteration is one pass over the terms, and
// it starts from where the parent problem's left off.

// relaxer iterates on one problem at a time. It keeps a copy laid out for the
// inner loop, where most of the solver's time goes. Its slices are reused.
type relaxer struct {
	p    *problem
	vars []relaxedVar
	// links are the rows with one term, which are most of them. all is links followed by rows.
	all, links, rows []relaxedRow
	// flow is by variable. One more at the end stands for the owner of the demanded rows.
	flow []flow
}

// iterate is one coordinate of the method. latest is the result of its last
// step, and value the point that the next step starts from.
type iterate struct{ latest, value, anchor, step float64 }

// advance takes the result of a step, and returns its reflection. The pull back to the anchor damps the oscillation that
// reflection would cause.
func (it *iterate) advance(next, pull float64) float64 {
	reflected := 2*next - it.value
	it.latest, it.value = next, reflected+pull*(it.anchor-reflected)
	return reflected
}

type relaxedVar struct {
	iterate
	cost float64
}

type relaxedRow struct {
	iterate
	need float64
	// For a link, first is the variable itself and not the place of its term.
	owner, first, end, row int32
}

// flow passes between the two halves of an iteration: a variable's reflected fraction, and its reduced cost.
type flow struct{ ahead, slope float64 }

func (x *relaxer) load(p *problem) {
	n := int32(len(p.vars))
	links := 0
	for i := range p.rows {
		if p.rows[i].end-p.rows[i].start == 1 {
			links++
		}
	}
	x.all = slices.Grow(x.all[:0], len(p.rows))[:len(p.rows)]
	x.p, x.links, x.rows = p, x.all[:0], x.all[links:links]
	x.vars, x.flow = resize(x.vars, len(p.vars)), resize(x.flow, len(p.vars)+1)
	x.flow[n].ahead = 1
	for i := range p.rows {
		r := &p.rows[i]
		relaxed := relaxedRow{need: float64(r.need) / float64(r.heaviest), owner: n, first: r.start, end: r.end, row: int32(i)}
		sum := 0.0
		for _, t := range p.termsOf(r) {
			sum += float64(t.share)
			x.vars[t.v].step += float64(t.share)
		}
		if r.owner != demanded {
			relaxed.owner, sum = r.owner, sum+relaxed.need
			x.vars[r.owner].step += relaxed.need
		}
		relaxed.step, relaxed.latest = 1/sum, r.dual
		if r.end-r.start == 1 {
			relaxed.first = p.terms[r.start].v
			x.links = append(x.links, relaxed)
		} else {
			x.rows = append(x.rows, relaxed)
		}
	}
	total, costly := 0.0, 0
	for v := range p.vars {
		relaxed := &x.vars[v]
		relaxed.latest, relaxed.step, relaxed.cost = p.vars[v].fraction, 1/(relaxed.step+1e-9), float64(p.vars[v].cost)
		if relaxed.cost != 0 {
			total, costly = total+math.Abs(relaxed.cost), costly+1
		}
	}
	if p.dualScale == 0 {
		p.dualScale = max(total, 1) / float64(max(costly, 1)) / 2
	}
}

// priceWideRows starts each wide row that must hold at the rate of its cheapest
// term, which the method would be slow to climb to.
func (p *problem) priceWideRows() {
	for i := range p.rows {
		if r := &p.rows[i]; r.isWide() && r.owner == demanded && r.need > r.heaviest {
			r.dual = math.Inf(1)
			for _, t := range p.termsOf(r) {
				r.dual = min(r.dual, float64(p.vars[t.v].cost)/float64(t.share))
			}
		}
	}
}

// run makes n iterations, and leaves the result in the problem's fractions and duals.
func (x *relaxer) run(n int) {
	for v := range x.vars {
		relaxed := &x.vars[v]
		relaxed.value, relaxed.anchor, x.flow[v].slope = relaxed.latest, relaxed.latest, relaxed.cost
	}
	for i := range x.all {
		x.all[i].value, x.all[i].anchor = x.all[i].latest, x.all[i].latest
	}
	// A step of length zero only computes the reduced costs.
	x.stepLinks(0, 0)
	x.stepRows(0, 0)
	for k := range n {
		pull := 1 / float64(k+2)
		x.stepVars(1/x.p.dualScale, pull)
		x.stepLinks(x.p.dualScale, pull)
		x.stepRows(x.p.dualScale, pull)
	}
	for v := range x.vars {
		x.p.vars[v].fraction = x.vars[v].latest
	}
	for i := range x.all {
		x.p.rows[x.all[i].row].dual = x.all[i].latest
	}
}

// positive is max(x, 0) without a branch, which the processor would guess wrong half the time.
func positive(x float64) float64 { return (x + math.Abs(x)) * 0.5 }

func (x *relaxer) stepVars(scale, pull float64) {
	flows := x.flow[:len(x.vars)]
	for v := range x.vars {
		relaxed := &x.vars[v]
		next := 1 - positive(1-positive(relaxed.value-scale*relaxed.step*flows[v].slope))
		flows[v] = flow{ahead: relaxed.advance(next, pull), slope: relaxed.cost}
	}
}

func (x *relaxer) stepLinks(scale, pull float64) {
	flows := x.flow
	for i := range x.links {
		link := &x.links[i]
		owner, needed := &flows[link.owner], &flows[link.first]
		link.advance(positive(link.value+scale*link.step*(owner.ahead-needed.ahead)), pull)
		owner.slope += link.value
		needed.slope -= link.value
	}
}

func (x *relaxer) stepRows(scale, pull float64) {
	flows, all := x.flow, x.p.terms
	for i := range x.rows {
		r := &x.rows[i]
		terms, owner := all[r.first:r.end], &flows[r.owner]
		lacking := r.need * owner.ahead
		for j := range terms {
			lacking -= float64(terms[j].share) * flows[terms[j].v].ahead
		}
		r.advance(positive(r.value+scale*r.step*lacking), pull)
		if price := r.value; price != 0 {
			owner.slope += price * r.need
			for j := range terms {
				flows[terms[j].v].slope -= price * float64(terms[j].share)
			}
		}
	}
}

// rebalance moves dualScale towards the ratio in which the duals and the
// fractions have just moved, at which the method converges fastest.
func (x *relaxer) rebalance() {
	var primal, dual float64
	for v := range x.vars {
		primal += x.vars[v].distance()
	}
	for i := range x.all {
		dual += x.all[i].distance()
	}
	if primal > 1e-12 && dual > 1e-12 {
		x.p.dualScale *= math.Sqrt(min(max(math.Sqrt(dual/primal)/x.p.dualScale, 0.25), 4))
	}
}

func (it *iterate) distance() float64 {
	return (it.latest - it.anchor) * (it.latest - it.anchor) / it.step
}
