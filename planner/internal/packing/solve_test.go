package packing

import (
	"math"
	"slices"
	"testing"
)

// alikeHosts have one resource, cost 100 and are off.
func alikeHosts(count int, fill, limit int64) []Host {
	return slices.Repeat([]Host{{Fill: []int64{fill}, Limit: []int64{limit}, CPU: limit, Cost: 100}}, count)
}

func newVMs(sizes ...int64) (vms []VM) {
	for _, size := range sizes {
		vms = append(vms, VM{Size: []int64{size}, Host: Nowhere})
	}
	return vms
}

func runningOn(vms []VM, hosts ...int) []VM {
	for v, h := range hosts {
		vms[v].Host = h
	}
	return vms
}

func wantHosts(t *testing.T, p Problem, want ...int) Solution {
	t.Helper()
	s, w := solved(t, t.Name(), p)
	if !slices.Equal(w.at, want) {
		t.Errorf("the VMs end on %v, want %v, after %+v", w.at, want, s.Moves)
	}
	return s
}

func TestNothingToDo(t *testing.T) {
	for _, p := range []Problem{{}, {Hosts: alikeHosts(1, 10, 10)}, {VMs: newVMs(1)}, {Hosts: alikeHosts(1, 10, 10), VMs: newVMs(11)}} {
		for _, a := range algorithms {
			if s := Solve(p.by(a)); len(s.Moves) > 0 || s.Cost != 0 || s.LowerBound != 0 {
				t.Errorf("%s: %s", a, describe(p, s))
			}
		}
	}
}

func TestTheGreedyAlgorithmsDiffer(t *testing.T) {
	p := Problem{Hosts: alikeHosts(4, 20, 20), VMs: newVMs(1, 9, 10, 12), Lambda: 0.5}
	wantHosts(t, p.by(FirstFitDecreasing), 0, 1, 1, 0)
	wantHosts(t, p.by(BestFitDecreasing), 1, 1, 1, 0)
	// Two hosts hold the volume, and half as many again make three.
	wantHosts(t, p.by(RoundRobin), 0, 1, 2, 0)
}

func TestSearchesSaveAHostThatFirstFitWastes(t *testing.T) {
	p := Problem{Hosts: alikeHosts(4, 10, 10), VMs: newVMs(4, 4, 3, 3, 3, 3)}
	for a, want := range map[Algorithm]float64{FirstFitDecreasing: 300, AntColony: 200, Default: 200} {
		if s, _ := solved(t, a, p.by(a)); s.Cost != want || s.LowerBound != 200 {
			t.Errorf("%s: %s", a, describe(p, s))
		}
	}
}

func TestAQuotaIsCutWhereAHostCostsMoreThanItEarns(t *testing.T) {
	p := Problem{Hosts: alikeHosts(2, 10, 10), VMs: newVMs(2, 2)}
	p.VMs[0].Revenue, p.VMs[1].Revenue = []RevenuePoint{{2, 0}, {7, 500}}, []RevenuePoint{{2, 0}, {6, 40}}
	for a, want := range map[Algorithm][]int64{Default: {7, 3}, BestFitDecreasing: {7, 3}, FirstFitDecreasing: {7, 6}} {
		if _, w := solved(t, a, p.by(a)); !slices.Equal(w.quota, want) {
			t.Errorf("%s: the quotas are %v, want %v", a, w.quota, want)
		}
	}
}

func TestASwapGoesThroughAFreeHostThatIsOn(t *testing.T) {
	p := Problem{Hosts: alikeHosts(4, 10, 10), VMs: runningOn(newVMs(6, 4, 7, 3), 0, 0, 1, 1)}
	p.VMs[0].Allowed, p.VMs[2].Allowed = []int{1, 2, 3}, []int{0}
	p.Hosts[2].Cost, p.Hosts[3].Cost, p.Hosts[3].On = 200, 200, true
	s := wantHosts(t, p, 1, 1, 0, 0)
	if through := func(h int) bool {
		return slices.ContainsFunc(s.Moves, func(m Move) bool { return m.To == h })
	}; through(2) || !through(3) {
		t.Errorf("the moves are %+v", s.Moves)
	}
}

func TestAMigrationMustPayForItself(t *testing.T) {
	p := Problem{Hosts: alikeHosts(2, 10, 10), VMs: runningOn(newVMs(2, 2, 2), 0, 1, 1)}
	for moveCost, host := range map[float64]int{99: 1, 100: 0} {
		for v := range p.VMs {
			p.VMs[v].MoveCost = moveCost
		}
		wantHosts(t, p, host, 1, 1)
	}
}

func TestSharesAndHostsThatAreOnDecide(t *testing.T) {
	p := Problem{Hosts: alikeHosts(6, 10, 10), VMs: newVMs(slices.Repeat([]int64{1}, 20)...), Shared: []float64{60, 50, 50}}
	for h := range p.Hosts {
		p.Hosts[h].Shares, p.Hosts[h].On = []int{h / 2}, h/2 != 1
	}
	if s, w := solved(t, "racks", p); slices.Min(w.at) != 4 || s.Cost != 250 || math.Abs(Bound(p)-250) > rounding {
		t.Errorf("the VMs end on %v, and Bound is %v: %s", w.at, Bound(p), describe(p, s))
	}
}

func TestRelocatePlacesByItsRule(t *testing.T) {
	p := Problem{Hosts: alikeHosts(4, 10, 10), VMs: runningOn(newVMs(2, 2, 2, 3, 9), 1, 1, 2), Relocate: true}
	p.Hosts[3].Cost = 50
	p.Rule = FirstFit
	wantHosts(t, p, 1, 1, 2, 1, 3)
	p.Rule, p.VMs = InTurn, p.VMs[:4]
	wantHosts(t, p, 1, 1, 2, 2)
}

func TestRelocateActsOnlyAboveLimitOrUnderUnderload(t *testing.T) {
	p := Problem{Hosts: alikeHosts(3, 16, 20), VMs: runningOn(newVMs(15, 5, 8, 3), 0, 0, 1, 2), Relocate: true}
	wantHosts(t, p, 0, 0, 1, 2)
	p.Underload = 0.2
	wantHosts(t, p, 0, 0, 1, 1)
	p.Underload, p.VMs[1].Size[0] = 0, 6
	wantHosts(t, p, 0, 2, 1, 2)
}

func TestASiteEndsNearItsBoundAndSettles(t *testing.T) {
	for _, running := range []bool{false, true} {
		p := site(2, 300, 60, running)
		s, w := solved(t, running, p)
		if o := w.outcome(); o.broken+o.excess+o.unplaced > 0 || s.Cost > 1.05*s.LowerBound {
			t.Errorf("it ends in %+v, with a bound of %v", o, s.LowerBound)
		}
		if again := Solve(w.next()); len(again.Moves) > 0 {
			t.Errorf("it makes %d more moves", len(again.Moves))
		}
	}
}
