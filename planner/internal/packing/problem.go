// Package packing chooses a host for each VM, and an order of moves in which no host is ever overfilled.
// It has no I/O and no clock, and its budget counts work: the same Problem always gives the same Solution.
package packing

import "slices"

// Nowhere is the host of a VM that is not running.
const Nowhere = -1

// Problem has its costs in any one unit, such as watts or money for an hour.
// Amounts are by resource, in thousandths, and resource 0 is the CPU.
type Problem struct {
	Hosts []Host
	VMs   []VM
	// Shared has the cost of each switch or store. It is paid once if any host that names it has a VM.
	Shared []float64

	Algorithm Algorithm
	// Lambda is the share of hosts that RoundRobin keeps on top of those that it needs.
	Lambda float64
	// Effort multiplies the budget. Zero means one.
	Effort int

	// Relocate skips the Algorithm, and does only what cannot wait: it places new VMs by the Rule, fixes violations,
	// relieves overloaded hosts, and empties the hosts whose CPU load is under Underload.
	Relocate  bool
	Rule      Rule
	Underload float64
}

// Algorithm is a way to consolidate. The zero value means Default.
type Algorithm string

// The algorithms.
const (
	Default            Algorithm = "default"
	FirstFitDecreasing Algorithm = "first_fit_decreasing"
	RoundRobin         Algorithm = "lambda_round_robin"
	BestFitDecreasing  Algorithm = "best_fit_decreasing"
	AntColony          Algorithm = "ant_colony"
)

// Rule is how Relocate places a new VM among the hosts that are on. If none has room, the cheapest other host is used.
type Rule string

// The rules. The zero value means FirstFit. InTurn keeps no memory: it takes the host with the fewest VMs.
const (
	FirstFit Rule = "first_fit"
	InTurn   Rule = "round_robin"
)

// Host is a place for VMs.
type Host struct {
	// No move takes a resource above Fill. A host that is above Limit is overloaded. Limit is at least Fill.
	Fill, Limit []int64
	// Cost is paid if the host has a VM at the end, and so is each of Shares, which are positions in Shared.
	Cost   float64
	Shares []int
	// LoadCost, if set, is paid as well. It runs through evenly spaced loads, from none to CPU.
	LoadCost []float64
	CPU      int64
	// On hosts are preferred at equal cost, and as the free host of a swap.
	On bool
	// Closed hosts take no VM, but may keep theirs.
	Closed bool
}

// VM runs on one host. A running VM keeps running, on its present host if there is no better place.
type VM struct {
	// Size is by resource. For a VM with Revenue, Size[0] is its present CPU quota.
	Size []int64
	Host int
	// Allowed is in order, and nil for every host. VMs with the same hosts may share the slice.
	Allowed []int
	// Fixed VMs keep their host and their quota.
	Fixed bool
	// Apart names its groups. No two VMs of a group may be on one host.
	Apart []int
	// MoveCost is paid for each migration.
	MoveCost float64
	// Revenue, if set, lets the CPU quota be chosen. It is a line through points in order of quota, and never falls.
	Revenue []RevenuePoint
}

// RevenuePoint is the revenue at a quota.
type RevenuePoint struct {
	Quota   int64
	Revenue float64
}

// Solution places as many VMs as possible, then minimises the cost, and then the number of moves.
type Solution struct {
	// Moves are safe one after another. A VM takes room on both hosts while it migrates.
	Moves []Move
	// Cost is that of the hosts, their shares, their load and the migrations, less the revenue.
	Cost float64
	// LowerBound is a lower bound on the Cost of any placement of the same VMs. It equals Cost where that is proven optimal.
	LowerBound float64
}

// Move starts a VM if From is Nowhere, sets its quota if From is To, and otherwise migrates it.
// Quota is its CPU afterwards, which a migration does not change.
type Move struct {
	VM, From, To int
	Quota        int64
}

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
