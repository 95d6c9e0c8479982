package solver

import "math"

// Bounding: put a price on each row, and let each variable decide alone. A variable is paid for the weight that it brings to
// rows, and charged for what its own rows need. It is taken if that leaves a gain. Whatever the prices, no solution costs
// less than the result (weak duality).
//
// The prices come from floating point, but the bound is worked out from them in
// integers. Rounding can make it weaker and never wrong, so it is a proof.

// bounder evaluates prices. Its slice is reused.
type bounder struct {
	// All in units of 2^-shift: each variable's cost net of the prices, and the bound.
	reduced []int64
	total   int64
	shift   uint
}

// bound returns a lower bound on the cost, from the problem's duals.
func (b *bounder) bound(p *problem) int64 {
	// No sum below can exceed magnitude, so it says how many binary places there is room for.
	magnitude := 1.0
	for v := range p.vars {
		magnitude += math.Abs(float64(p.vars[v].cost))
	}
	for i := range p.rows {
		magnitude += 2 * p.rows[i].dual * float64(p.rows[i].end-p.rows[i].start)
	}
	unit := 0.0
	b.shift = 0
	if magnitude < unbounded/2 {
		b.shift = uint(min(59-math.Ilogb(magnitude), 40))
		unit = float64(int64(1) << b.shift)
	}

	b.reduced, b.total = resize(b.reduced, len(p.vars)), 0
	for i := 0; unit > 0 && i < len(p.rows); i++ {
		r := &p.rows[i]
		price := int64(r.dualPerWeight() * unit)
		if price <= 0 {
			continue
		}
		for _, t := range p.termsOf(r) {
			b.reduced[t.v] -= price * t.weight
		}
		if r.owner == demanded {
			b.total += price * r.need
		} else {
			b.reduced[r.owner] += price * r.need
		}
	}
	for v := range p.vars {
		b.reduced[v] += p.vars[v].cost << b.shift
		b.total += min(b.reduced[v], 0)
	}
	return b.roundUp(b.total)
}

// roundUp is sound because every cost is an integer.
func (b *bounder) roundUp(scaled int64) int64 { return -(-scaled >> b.shift) }

// fixings is reduced-cost fixing. It returns the variables that could take their other value only at a cost of cutoff or
// more.
func (b *bounder) fixings(cutoff int64) []fixing {
	var fixings []fixing
	for v, reduced := range b.reduced {
		if reduced > 0 && b.roundUp(b.total+reduced) >= cutoff {
			fixings = append(fixings, fixing{int32(v), off})
		} else if reduced < 0 && b.roundUp(b.total-reduced) >= cutoff {
			fixings = append(fixings, fixing{int32(v), on})
		}
	}
	return fixings
}
