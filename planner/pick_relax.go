package planner

import (
	"math"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// relaxation is the linear program for serving one pool as far as possible, while the earlier pools keep their levels
// and the caps hold. A node may be partly on in it. Its solution says where the earlier pools should put their nodes so
// as to leave the most to the later one, which a pool that picks by itself cannot know.
//
// It is solved through its dual. Each row has a price, and a node is on as far as its value exceeds the prices of its
// rows, along a logistic curve that is made steeper step by step.
type relaxation struct {
	rows []relaxedRow
	// value is by node, and includes the prices. isFree marks the nodes that the program decides.
	value  []float64
	isFree nodeSet
	// softness is the width of the logistic curve.
	softness float64
}

// relaxedRow says that the sum of its terms is at most room. The terms are scaled to be about 1 in size.
type relaxedRow struct {
	terms       []relaxedTerm
	room, price float64
}

type relaxedTerm struct {
	node   fleet.NodeID
	weight float64
}

// isPool reports whether a claim has enough parts for a relaxation to say much about it.
func (r *rationing) isPool(claim int) bool { return len(r.claims[claim].parts) > maxExactNodes }

// relaxedPrices returns prices that lead a picker to the relaxation's solution for a claim.
// The nodes that a known pick has on for any other purpose than a pool stay on.
func (r *rationing) relaxedPrices(settings *pickSettings, known pick, claim int) *prices {
	x := r.newRelaxation(settings, known, claim)
	const sweeps, softest, steepest = 150, 0.3, 0.004
	for sweep := range sweeps {
		x.softness = softest * math.Pow(steepest/softest, float64(sweep)/(sweeps-1))
		for i := range x.rows {
			x.adjustPrice(&x.rows[i])
			settings.work += len(x.rows[i].terms) / 8
		}
	}
	// Nodes of the same pools pass their fractions on to each other, so that rounding keeps each pool's total.
	carried, price := map[uint64]float64{}, make([]float64, len(x.value))
	for id := range price {
		var pools uint64
		for _, f := range r.feeds[id] {
			pools = pools*31 + uint64(f.claim) + 1
		}
		switch share := x.share(fleet.NodeID(id)); {
		case !x.isFree[id]:
		case carried[pools]+share >= 0.5 && share > 0.02:
			carried[pools] += share - 1
		default:
			carried[pools], price[id] = carried[pools]+share, 1e-3+max(-x.value[id], 0)
		}
	}
	return r.newPrices(settings.base, func(id fleet.NodeID) float64 { return price[id] + 1e-12*float64(r.extra[id]) })
}

func (r *rationing) newRelaxation(settings *pickSettings, known pick, claim int) *relaxation {
	x := &relaxation{value: make([]float64, len(r.roles)), isFree: make(nodeSet, len(r.roles))}
	state := r.newState(known.target)
	for c := range claim + 1 {
		for i := 0; r.isPool(c) && i < len(r.claims[c].parts); i++ {
			if id := fleet.NodeID(r.claims[c].parts[i].Signal); r.gates.IsInput(circuit.Signal(id)) {
				x.isFree[id] = !settings.base[id] && !settings.banned[id] && state.fleet.tally.Holds(r.mayStay[id])
			}
		}
	}
	for _, id := range x.isFree.members() {
		if !known.target[id] {
			continue
		}
		isNeeded := state.set(id, false)
		for _, f := range r.feeds[id] {
			isNeeded = isNeeded || f.claim < claim && !r.isPool(f.claim) && state.level(f.claim) < known.levels[f.claim]
		}
		if isNeeded {
			x.isFree[id] = false
			state.set(id, true)
		}
	}
	for c := range claim + 1 {
		var terms []relaxedTerm
		for _, part := range r.claims[c].parts {
			if id := fleet.NodeID(part.Signal); r.isPool(c) && r.gates.IsInput(part.Signal) && x.isFree[id] && (!r.claims[c].keeps || r.roles[id] != startable) {
				terms = append(terms, relaxedTerm{id, -float64(part.Weight)})
			}
		}
		row := scaledRow(terms, float64(state.weights[c]-known.levels[c]))
		if c < claim && row.room < 0 {
			x.rows = append(x.rows, row)
		}
		for i := 0; c == claim && i < len(terms); i++ {
			x.value[terms[i].node] -= row.terms[i].weight
		}
	}
	for c := range r.Caps {
		var terms []relaxedTerm
		for _, id := range r.Caps[c].Nodes {
			if x.isFree[id] && r.extra[id] > 0 {
				terms = append(terms, relaxedTerm{id, float64(r.extra[id])})
			}
		}
		x.rows = append(x.rows, scaledRow(terms, float64(r.forStarts[c]-state.use[c])))
	}
	return x
}

func scaledRow(terms []relaxedTerm, room float64) relaxedRow {
	var size float64
	for _, t := range terms {
		size += math.Abs(t.weight) / float64(len(terms))
	}
	for i := range terms {
		terms[i].weight /= size
	}
	return relaxedRow{terms: terms, room: room / max(size, 1)}
}

// share returns how far a node is on.
func (x *relaxation) share(id fleet.NodeID) float64 {
	const negligible = 20
	switch z := x.value[id] / x.softness; {
	case z > negligible:
		return 1
	case z < -negligible:
		return 0
	default:
		return 1 / (1 + math.Exp(-z))
	}
}

// adjustPrice takes one step of Newton's method towards the price at which a row is just full.
func (x *relaxation) adjustPrice(row *relaxedRow) {
	excess, slope := -row.room, 1e-9
	for _, t := range row.terms {
		share := x.share(t.node)
		excess, slope = excess+t.weight*share, slope+t.weight*t.weight*share*(1-share)
	}
	step := max(x.softness*min(max(excess/slope, -2), 2), -row.price)
	row.price += step
	for _, t := range row.terms {
		x.value[t.node] -= step * t.weight
	}
}
