package packing

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

// This file knows the contract and nothing of the solver.

// world is where the VMs are, and what it took to bring them there.
type world struct {
	Problem
	at         []int
	quota      []int64
	paid       float64
	migrations int
}

func newWorld(p Problem) world {
	w := world{Problem: p}
	for _, vm := range p.VMs {
		w.at, w.quota = append(w.at, vm.Host), append(w.quota, vm.Size[0])
	}
	return w
}

func (w world) takes(v, r int) int64 {
	if r == 0 {
		return w.quota[v]
	}
	return w.VMs[v].Size[r]
}

func (w world) use(h, r int) (sum int64) {
	for v, at := range w.at {
		if at == h {
			sum += w.takes(v, r)
		}
	}
	return sum
}

func (w world) permitted(v, h int) bool {
	return w.VMs[v].Allowed == nil || slices.Contains(w.VMs[v].Allowed, h)
}

func (w world) clashes(v int) (count int) {
	for u := 0; len(w.VMs[v].Apart) > 0 && u < len(w.at); u++ {
		if u != v && w.at[u] == w.at[v] &&
			slices.ContainsFunc(w.VMs[u].Apart, func(g int) bool { return slices.Contains(w.VMs[v].Apart, g) }) {
			count++
		}
	}
	return count
}

// step makes the move, and says what is wrong with it, if anything.
func (w *world) step(m Move) string {
	vm, before := w.VMs[m.VM], w.quota[m.VM]
	migrates := m.From != Nowhere && m.From != m.To
	switch {
	case m.From != w.at[m.VM] || m.To == Nowhere:
		return "the VM is not there, or goes nowhere"
	case vm.Fixed && (m.From != Nowhere || m.Quota != before):
		return "the VM is fixed"
	case m.From == m.To && m.Quota == before:
		return "nothing changes"
	case m.Quota != before && (migrates || len(vm.Revenue) == 0):
		return "the quota may not change"
	case len(vm.Revenue) > 0 && !vm.Fixed && !migrates &&
		(m.Quota < vm.Revenue[0].Quota || m.Quota > max(vm.Size[0], vm.Revenue[len(vm.Revenue)-1].Quota)):
		return "the quota is out of range"
	}
	w.at[m.VM], w.quota[m.VM] = m.To, m.Quota
	if migrates {
		w.paid, w.migrations = w.paid+vm.MoveCost, w.migrations+1
	}
	if m.From == m.To && m.Quota < before {
		return ""
	}
	if w.Hosts[m.To].Closed || !w.permitted(m.VM, m.To) || w.clashes(m.VM) > 0 {
		return "the host may not take the VM"
	}
	for r, fill := range w.Hosts[m.To].Fill {
		if w.takes(m.VM, r) > 0 && (r == 0 || m.From != m.To) && w.use(m.To, r) > fill {
			return "the host is overfilled"
		}
	}
	return ""
}

func interpolate(xs, ys []float64, x float64) float64 {
	for i := len(xs) - 1; i >= 0; i-- {
		if x >= xs[i] {
			if i == len(xs)-1 {
				return ys[i]
			}
			return ys[i] + (ys[i+1]-ys[i])*(x-xs[i])/(xs[i+1]-xs[i])
		}
	}
	return ys[0]
}

func earned(vm VM, quota int64) float64 {
	if len(vm.Revenue) == 0 {
		return 0
	}
	var xs, ys []float64
	for _, e := range vm.Revenue {
		xs, ys = append(xs, float64(e.Quota)), append(ys, e.Revenue)
	}
	return interpolate(xs, ys, float64(quota))
}

func drawn(host Host, load int64) float64 {
	if len(host.LoadCost) == 0 {
		return host.Cost
	}
	var xs []float64
	for i := range host.LoadCost {
		xs = append(xs, float64(host.CPU)*float64(i)/float64(max(len(host.LoadCost)-1, 1)))
	}
	return host.Cost + interpolate(xs, host.LoadCost, float64(load))
}

// outcome is ranked by its first five fields in order.
type outcome struct {
	broken, excess, unplaced, cost, migrations float64
	hosts                                      int
}

func (w world) outcome() outcome {
	o := outcome{cost: w.paid, migrations: float64(w.migrations)}
	for v, vm := range w.VMs {
		if w.at[v] == Nowhere {
			o.unplaced++
			continue
		}
		o.cost -= earned(vm, w.quota[v])
		o.broken += float64(w.clashes(v)) / 2
		if !w.permitted(v, w.at[v]) {
			o.broken++
		}
		if len(vm.Revenue) > 0 && !vm.Fixed && w.quota[v] < vm.Revenue[0].Quota {
			o.broken++
		}
	}
	for h, host := range w.Hosts {
		if !slices.Contains(w.at, h) {
			continue
		}
		o.hosts++
		o.cost += drawn(host, w.use(h, 0))
		for r, limit := range host.Limit {
			if over := w.use(h, r) - limit; over > 0 {
				largest := slices.MaxFunc(w.Hosts, func(a, b Host) int { return int(a.Fill[r] - b.Fill[r]) }).Fill[r]
				o.excess += math.Ceil(float64(over) * (1 / float64(max(largest, 1))) * 1e6)
			}
		}
	}
	for s, cost := range w.Shared {
		if slices.ContainsFunc(w.at, func(h int) bool { return h != Nowhere && slices.Contains(w.Hosts[h].Shares, s) }) {
			o.cost += cost
		}
	}
	return o
}

const rounding = 1e-6

// against compares so many of the ranked fields.
func (o outcome) against(p outcome, fields int) int {
	for _, d := range []float64{o.broken - p.broken, o.excess - p.excess, o.unplaced - p.unplaced,
		o.cost - p.cost, o.migrations - p.migrations}[:fields] {
		if math.Abs(d) > rounding {
			return int(math.Copysign(1, d))
		}
	}
	return 0
}

// next is the problem of the round after, in which the empty hosts are off.
func (w world) next() Problem {
	p := w.Problem
	p.VMs, p.Hosts = slices.Clone(p.VMs), slices.Clone(p.Hosts)
	for v := range p.VMs {
		p.VMs[v].Host, p.VMs[v].Size = w.at[v], append([]int64{w.quota[v]}, p.VMs[v].Size[1:]...)
	}
	for h := range p.Hosts {
		p.Hosts[h].On = slices.Contains(w.at, h)
	}
	return p
}

// replay fails the test unless every move is safe and the solution's figures are true.
func replay(t testing.TB, name any, p Problem, s Solution) world {
	t.Helper()
	w := newWorld(p)
	for i, m := range s.Moves {
		if wrong := w.step(m); wrong != "" {
			t.Fatalf("%v: move %d, %+v: %s\n%s", name, i, m, wrong, describe(p, s))
		}
	}
	if cost := w.outcome().cost; math.Abs(cost-s.Cost) > rounding || s.LowerBound > s.Cost {
		t.Fatalf("%v: the moves cost %v\n%s", name, cost, describe(p, s))
	}
	return w
}

func solved(t testing.TB, name any, p Problem) (Solution, world) {
	t.Helper()
	s := Solve(p)
	return s, replay(t, name, p, s)
}

func describe(p Problem, s Solution) string {
	if len(p.VMs) > 20 {
		return fmt.Sprintf("cost %v, bound %v, %d moves", s.Cost, s.LowerBound, len(s.Moves))
	}
	return fmt.Sprintf("%+v\n%+v", p, s)
}
