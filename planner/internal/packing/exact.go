package packing

import (
	"math"
	"slices"
)

const (
	// maxExact is the number of VMs up to which every placement is tried, if exactWork lasts.
	maxExact  = 14
	exactWork = 10_000_000
)

// enumerator is a branch and bound over the VMs, the largest first.
type enumerator struct {
	*layout
	vms []int
	// maxRevenue and volume are the highest revenue and the least total size of the VMs from each position on.
	maxRevenue []float64
	volume     [][]int64
	// twin is an earlier host that is interchangeable with this host while both are empty, or Nowhere.
	twin []int
	stop int

	best  plan
	ideal score
}

// solveExactly returns the best plan that it finds, or else known. It sets ideal if it has seen every placement.
func solveExactly(m *model, known plan) plan {
	x := enumerator{layout: m.emptyLayout(), best: known, ideal: known.score, stop: m.work + exactWork*m.Effort}
	for v := range m.VMs {
		if !m.movable(v) {
			x.move(v, m.VMs[v].Host)
		}
	}
	x.vms = m.largestFirst(x.unplaced())
	x.sumRemainders()
	x.findTwins()
	x.branch(0)
	// The pruning assumes that more load never costs less.
	rising := !slices.ContainsFunc(m.Hosts, func(h Host) bool { return !slices.IsSorted(h.LoadCost) })
	if m.work < x.stop && rising && !m.approximate {
		x.best.ideal = &x.ideal
	}
	return x.best
}

func (x *enumerator) sumRemainders() {
	n := len(x.vms)
	x.maxRevenue, x.volume = make([]float64, n+1), make([][]int64, n+1)
	x.volume[n] = make([]int64, x.resources)
	for i, v := range slices.Backward(x.vms) {
		x.maxRevenue[i], x.volume[i] = x.maxRevenue[i+1]+revenueAt(x.VMs[v].Revenue, math.MaxInt64), slices.Clone(x.volume[i+1])
		for r, size := range x.homeSize[v] {
			x.volume[i][r] += size
		}
	}
}

func (x *enumerator) findTwins() {
	x.twin = slices.Repeat([]int{Nowhere}, len(x.Hosts))
	for h := range x.Hosts {
		for g := h - 1; g >= 0 && x.twin[h] == Nowhere; g-- {
			if x.kind[g] == x.kind[h] && len(x.residents[g])+len(x.residents[h]) == 0 && x.Hosts[g].On == x.Hosts[h].On &&
				slices.Equal(x.Hosts[g].Shares, x.Hosts[h].Shares) &&
				!slices.ContainsFunc(x.allowed, func(s hostSet) bool { return s.has(g) != s.has(h) }) {
				x.twin[h] = g
			}
		}
	}
}

func (x *enumerator) branch(i int) {
	x.work += 20 + 4*len(x.Hosts)
	if x.work >= x.stop || !x.better(x.optimistic(i), x.best.score) {
		return
	}
	if i == len(x.vms) {
		x.consider()
		return
	}
	v := x.vms[i]
	try := func(h int) {
		before := x.checkpoint()
		x.move(v, h)
		x.branch(i + 1)
		x.undo(before)
	}
	home := x.VMs[v].Host
	if home != Nowhere && x.mayStay(v, home) {
		try(home)
	}
	for h := range x.Hosts {
		if twin := x.twin[h]; h != home && (twin == Nowhere || len(x.guests[twin]) > 0) && x.fits(v, h) {
			try(h)
		}
	}
	if home == Nowhere {
		x.branch(i + 1)
	}
}

// mayStay lets v keep its host despite a violation or an overload, unless v would have kept out a VM that has arrived.
func (x *enumerator) mayStay(v, h int) bool {
	for r, size := range x.homeSize[v] {
		if i := h*x.resources + r; x.arrivals[i] > 0 && size > x.room[i] {
			return false
		}
	}
	return !slices.ContainsFunc(x.guests[h], func(w int) bool { return x.VMs[w].Host != h && x.mustBeApart(v, w) })
}

// optimistic is a lower bound on the score, however the VMs from position i on are placed.
func (x *enumerator) optimistic(i int) score {
	s := x.total
	s.unplaced -= int32(len(x.vms) - i)
	s.cost -= x.maxRevenue[i]
	if s.legal() && x.best.score.legal() && s.unplaced == x.best.score.unplaced {
		s.cost += x.openingsFor(x.volume[i])
	}
	return s
}

// openingsFor is a lower bound on the cost of the empty hosts that must be opened to hold the volume.
func (x *enumerator) openingsFor(volume []int64) (cost float64) {
	for r, lacking := range volume {
		cheapest, largest := math.Inf(1), int64(1)
		for h := range x.Hosts {
			host := &x.Hosts[h]
			if len(x.guests[h]) == 0 {
				cheapest, largest = min(cheapest, host.Cost+host.loadCost(0)), max(largest, host.Limit[r])
			} else {
				lacking -= host.Limit[r] - x.used(h, r)
			}
		}
		if lacking > 0 {
			cost = max(cost, cheapest*float64((lacking+largest-1)/largest))
		}
	}
	return cost
}

func (x *enumerator) consider() {
	if x.better(x.total, x.ideal) {
		x.ideal = x.total
	}
	x.work += 100 * (len(x.VMs) + len(x.Hosts))
	if found, ok := x.reach(x.target()); ok && x.better(found.score, x.best.score) {
		x.best = found
	}
}
