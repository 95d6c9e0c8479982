package packing

import "slices"

// Solve does not change the problem.
func Solve(p Problem) Solution {
	if len(p.Hosts) == 0 || len(p.VMs) == 0 {
		return Solution{}
	}
	m := newModel(p)
	found := m.solve()
	return Solution{Moves: found.moves, Cost: found.score.cost, LowerBound: m.boundBeside(found)}
}

func (m *model) solve() plan {
	if m.Relocate {
		return m.assess(relocate(m.Problem))
	}
	pack := map[Algorithm]packer{
		FirstFitDecreasing: firstFit, RoundRobin: roundRobin, BestFitDecreasing: bestFit, AntColony: antColony,
	}[m.Algorithm]
	if pack == nil {
		return m.consolidate()
	}
	// A packing that is no better than the present one is dropped, but round robin spends on spare hosts by design.
	found, stay := m.repack(pack), m.assess(nil)
	if m.better(found.score, stay.score) || m.Algorithm == RoundRobin && compareNeeds(found.score, stay.score) == 0 {
		return found
	}
	return stay
}

// Bound returns quickly a Cost that no placement of every VM is below, whatever the moves.
func Bound(p Problem) float64 {
	if len(p.Hosts) == 0 {
		return 0
	}
	p.VMs = slices.Clone(p.VMs)
	for v := range p.VMs {
		p.VMs[v].MoveCost = 0
	}
	return newModel(p).bound(indices(len(p.VMs)), false)
}

// boundBeside bounds the placements of the VMs that the plan places, and is its cost if that meets the bound.
func (m *model) boundBeside(found plan) float64 {
	at := m.after(found.moves).present().at
	placed := slices.DeleteFunc(indices(len(at)), func(v int) bool { return at[v] == Nowhere })
	bound := m.bound(placed, found.score.legal())
	if found.ideal != nil && found.score.legal() && compareNeeds(*found.ideal, found.score) == 0 {
		bound = max(bound, found.ideal.cost)
	}
	if bound > found.score.cost-m.tolerance {
		return found.score.cost
	}
	return bound
}
