package solver

import (
	"math"
	"slices"
)

// Decomposition: put a price on just the few rows that connect the clusters, such as a queue's "any 500 of these", and solve
// each cluster exactly at those prices. The sum is a lower bound (Lagrangian relaxation). It is far better than the linear
// program's, since nothing within a cluster is fractional. The prices then rise on the rows that the clusters left short,
// and fall on the rows with a surplus. Greedy deletion turns the clusters' solutions into a feasible one.

const (
	// maxWhole is the size up to which a piece of the problem is not cut into clusters.
	maxWhole = 400
	// recency is the latest round's share in the average of the clusters' solutions.
	recency         = 0.4
	passesForGreedy = 60
)

// decomposition is a problem with some of its rows priced.
type decomposition struct {
	*problem
	priced []int32
	// rest has the other rows, and costs that are multiplied by scale so that prices can be integers.
	rest  *problem
	scale int64
	parts *partSolver
}

// rowsToPrice returns the wide rows, and those between the clusters of a large piece.
func rowsToPrice(p *problem, label []int32) (priced []int32) {
	isLarge := inLargePiece(p)
	for i := range p.rows {
		if r := &p.rows[i]; r.isWide() || isLarge[p.centre(r)] && p.crosses(r, label) {
			priced = append(priced, int32(i))
		}
	}
	return priced
}

// decompose returns nil if there is no row to price, or no room in an integer for prices.
func decompose(p *problem, priced []int32, workers *partSolver) *decomposition {
	d := &decomposition{problem: p, priced: priced, rest: p.withoutRows(slices.Clone(p.vars)), scale: 16, parts: workers}
	var total float64
	for v := range p.vars {
		total += float64(p.vars[v].cost)
	}
	for _, i := range priced {
		d.scale = max(d.scale, 16*min(p.rows[i].heaviest, 1<<20))
	}
	if len(d.priced) == 0 || total*float64(d.scale) > unbounded>>4 {
		return nil
	}
	d.rest.dualScale = p.dualScale * float64(d.scale)
	for v := range d.rest.vars {
		d.rest.vars[v].hub = false // The clusters are apart already.
	}
	for i, next := 0, d.priced; i < len(p.rows); i++ {
		if r := &p.rows[i]; len(next) > 0 && int(next[0]) == i {
			next = next[1:]
		} else {
			d.rest.terms = append(d.rest.terms, p.termsOf(r)...)
			d.rest.addRow(r.owner, r.need, r.dualPerWeight()*float64(d.scale))
		}
	}
	return d
}

// inLargePiece marks the variables of the pieces, joined by narrow rows, that are
// too large to solve whole. Those that serve no narrow row will be merged away, and do not count.
func inLargePiece(p *problem) []bool {
	sets, serves := sequence(len(p.vars)), make([]bool, len(p.vars))
	for i := range p.rows {
		if r := &p.rows[i]; !r.isWide() {
			for _, t := range p.termsOf(r) {
				unite(sets, p.centre(r), t.v)
				serves[t.v] = true
			}
		}
	}
	size, isLarge := make([]int, len(p.vars)), make([]bool, len(p.vars))
	for v := range sets {
		if serves[v] {
			size[find(sets, int32(v))]++
		}
	}
	for v := range sets {
		isLarge[v] = size[find(sets, int32(v))] > maxWhole
	}
	return isLarge
}

// solveAt solves the clusters at the given prices, which are duals of the priced rows.
func (d *decomposition) solveAt(prices []float64) (on []bool, scaledBound int64) {
	var paid int64
	for v := range d.vars {
		d.rest.vars[v].cost = d.vars[v].cost * d.scale
	}
	for n, i := range d.priced {
		r := &d.rows[i]
		// The cap keeps every sum in range, whatever the prices have come to.
		most := float64(unbounded>>4) / float64(len(d.priced)) / float64(r.end-r.start)
		price := int64(math.Round(min(prices[n]*float64(d.scale), most) / float64(r.heaviest)))
		for _, t := range d.termsOf(r) {
			d.rest.vars[t.v].cost -= price * t.weight
		}
		if r.owner == demanded {
			paid += price * r.need
		} else {
			d.rest.vars[r.owner].cost += price * r.need
		}
	}
	m := merge(d.rest)
	result := m.expand(d.parts.solveApart(m.problem, nil))
	d.rest.setGuess(result.on)
	return result.on, paid + result.bound
}

// optimisePrices is subgradient ascent for at most the given number of rounds, and improves best on the way. It returns how
// often each variable was on in recent rounds.
func (d *decomposition) optimisePrices(best *outcome, rounds int, done func() bool) []float64 {
	var (
		prices             = make([]float64, len(d.priced))
		direction          = make([]float64, len(d.priced))
		usage              = make([]float64, len(d.vars))
		highest, stepScale = math.Inf(-1), 0.25
	)
	for n, i := range d.priced {
		prices[n] = d.rows[i].dual
	}
	for v := range usage {
		usage[v] = d.vars[v].fraction
	}
	for round := 0; round < rounds && !done(); round++ {
		on, scaled := d.solveAt(prices)
		bound := float64(scaled) / float64(d.scale)
		best.bound = max(best.bound, (scaled+d.scale-1)/d.scale)
		for v := range usage {
			usage[v] *= 1 - recency
			if on[v] {
				usage[v] += recency
			}
		}
		feasible := d.feasibleFrom(on, usage)
		d.parts.work -= passesForGreedy * d.size()
		best.offer(feasible.on, feasible.cost)

		if bound > highest {
			highest, stepScale = bound, min(1.3*stepScale, 1.5)
		} else {
			stepScale *= 0.75
		}
		// Polyak's step: as far as would close the gap, if the bound kept rising as it does here.
		norm := d.subgradient(on, prices, direction)
		if norm == 0 {
			break
		}
		for n := range prices {
			prices[n] = max(0, prices[n]+stepScale*(float64(best.cost)-bound)*direction[n]/norm)
		}
	}
	return usage
}

// feasibleFrom turns the clusters' solution into a feasible one. It first drops the variables that the clusters left off,
// and among those first the ones that others depend on. A short queue is better filled from racks that are up than by
// starting a rack for a few cheap nodes.
func (d *decomposition) feasibleFrom(on []bool, usage []float64) outcome {
	d.index()
	supports := d.rest.termCounts()
	return solveGreedily(d.problem, func(v int32) float64 {
		switch {
		case on[v]:
			return 2 + usage[v]
		case supports[v] > 0 || !d.isCounted(v):
			return usage[v]
		default:
			return 1
		}
	})
}

func (p *problem) isCounted(v int32) bool {
	return slices.ContainsFunc(p.usesOf(v), func(u use) bool { return u.weight > 0 && p.rows[u.row].isWide() })
}

// subgradient works out which way to move each price, and returns the sum of the squared shortages. Each shortage is a share
// of its row's need, so that a row of 400 nodes does not outweigh a row of 10 racks.
func (d *decomposition) subgradient(on []bool, prices, direction []float64) (norm float64) {
	for n, i := range d.priced {
		r := &d.rows[i]
		lacking := -d.weightOn(r, on)
		if r.owner == demanded || on[r.owner] {
			lacking += r.need
		}
		if prices[n] == 0 {
			lacking = max(lacking, 0)
		}
		share := float64(lacking) / float64(r.need)
		direction[n], norm = share*float64(r.heaviest)/float64(r.need), norm+share*share
	}
	return norm
}
