package packing

import "slices"

// Solve places the VMs by the problem's algorithm. It does not change the problem.
func Solve(p Problem) Solution {
	if len(p.Hosts) == 0 || len(p.VMs) == 0 {
		return Solution{}
	}
	m := newModel(p)
	found := solve(m)
	return Solution{Moves: found.moves, Cost: found.score.cost, LowerBound: boundFor(m, found)}
}

func solve(m *model) plan {
	if m.Relocate {
		return m.assess(relocate(m.Problem))
	}
	pack := map[Algorithm]packer{
		FirstFitDecreasing: firstFit, RoundRobin: roundRobin, BestFitDecreasing: bestFit, AntColony: antColony,
	}[m.Algorithm]
	if pack == nil {
		return consolidate(m)
	}
	// A packing that is no better than the present one is dropped, but round robin spends on spare hosts by design.
	found, stay := repack(m, pack), m.assess(nil)
	if m.better(found.score, stay.score) || m.Algorithm == RoundRobin && compareConstraints(found.score, stay.score) == 0 {
		return found
	}
	return stay
}

// Bound quickly returns a lower bound on the Cost of placing every VM, whatever the moves.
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

// boundFor returns a lower bound for the VMs that the plan places. That is the plan's own cost if it meets the bound.
func boundFor(m *model, found plan) float64 {
	at := m.after(found.moves).present().at
	placed := slices.DeleteFunc(indices(len(at)), func(v int) bool { return at[v] == Nowhere })
	bound := m.bound(placed, found.score.legal())
	if found.ideal != nil && found.score.legal() && compareConstraints(*found.ideal, found.score) == 0 {
		bound = max(bound, found.ideal.cost)
	}
	if bound > found.score.cost-m.tolerance {
		return found.score.cost
	}
	return bound
}
