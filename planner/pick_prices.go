package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// prices estimates what it takes to make each signal hold. A picker tries the parts of a need in that order.
type prices struct {
	*rationing
	// of and gateOrder are by signal, and claimOrder is by claim.
	of         []float64
	gateOrder  map[circuit.Signal]orderedParts
	claimOrder [][]circuit.Part
}

type orderedParts struct {
	parts    []circuit.Part
	needsAll bool
}

// newPrices charges each node for itself, and for its share of what it needs to run. The nodes of base are free.
func (r *rationing) newPrices(base nodeSet, own func(fleet.NodeID) float64) *prices {
	p := &prices{
		rationing: r, of: slices.Repeat([]float64{-1}, r.gates.Len()),
		gateOrder: map[circuit.Signal]orderedParts{}, claimOrder: make([][]circuit.Part, len(r.claims)),
	}
	sharers := make([]float64, r.gates.Len())
	for _, signal := range r.mayStay {
		sharers[signal]++
	}
	var price func(circuit.Signal) float64
	price = func(signal circuit.Signal) float64 {
		switch id := fleet.NodeID(signal); {
		case p.of[signal] >= 0:
		case !r.allStarted.Holds(signal):
			p.of[signal] = math.Inf(1)
		case !r.gates.IsInput(signal):
			for _, part := range r.gates.Parts(signal) {
				price(part.Signal)
			}
			p.of[signal] = p.ofCheapestParts(signal)
		case base[id]:
			p.of[signal] = 0
		default:
			p.of[signal] = own(id) + price(r.mayStay[id])/sharers[r.mayStay[id]]
		}
		return p.of[signal]
	}
	for signal := range p.of {
		price(circuit.Signal(signal))
	}
	return p
}

func (p *prices) ofCheapestParts(gate circuit.Signal) (total float64) {
	parts, _ := p.cheapestOfGate(gate)
	for missing := p.gates.Threshold(gate); missing > 0; parts = parts[1:] {
		total, missing = total+p.of[parts[0].Signal], missing-parts[0].Weight
	}
	return total
}

func (p *prices) cheapestOfGate(gate circuit.Signal) (parts []circuit.Part, needsAll bool) {
	order, isKnown := p.gateOrder[gate]
	if !isKnown {
		order = orderedParts{p.cheapestFirst(p.gates.Parts(gate), p.gates.Threshold(gate)), p.gates.NeedsAll(gate)}
		p.gateOrder[gate] = order
	}
	return order.parts, order.needsAll
}

func (p *prices) cheapestOfClaim(claim int) []circuit.Part {
	if p.claimOrder[claim] == nil {
		p.claimOrder[claim] = p.cheapestFirst(p.claims[claim].parts, p.claims[claim].wants)
	}
	return p.claimOrder[claim]
}

// cheapestFirst sorts by the price of a unit of weight, and leaves out the parts that have none.
func (p *prices) cheapestFirst(parts []circuit.Part, threshold int64) []circuit.Part {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part circuit.Part) bool { return part.Weight == 0 })
	unitPrice := func(part circuit.Part) float64 {
		return p.of[part.Signal] / float64(min(part.Weight, max(threshold, 1)))
	}
	slices.SortFunc(parts, func(a, b circuit.Part) int {
		return cmp.Or(cmp.Compare(unitPrice(a), unitPrice(b)), cmp.Compare(a.Signal, b.Signal))
	})
	return parts
}
