package packing

import (
	"math"
	"slices"
)

const (
	// trialWork caps the descent from each starting point, and descentWork the descent from the best of them. Both usually
	// end sooner, when no improvement is left.
	trialWork, descentWork = 15_000_000, 150_000_000
	// emptyingSteps caps the ejections that empty one host. A pass stops trying hard after patience failures in a row.
	emptyingSteps = 24
	patience      = 12
	// maxKinds caps the kinds of empty host that are tried in place of others.
	maxKinds = 4
	// tighten may spend tightenSteps ejections for each VM on emptying one host, and tightenWork on all hosts.
	tightenSteps, tightenWork = 20, 20_000_000
)

// descent is a local search that makes only improving changes: it empties hosts, replaces them, and moves single VMs.
type descent struct {
	*ejector
	// ranked is the result of rankHosts.
	ranked []int
}

// run makes changes that improve the score. It reports whether it converged within the budget.
func (d descent) run(budget int) bool {
	for stop := d.work + budget*d.Effort; d.work < stop; {
		before := d.total
		d.emptyHosts(stop)
		d.emptyShares(stop)
		d.replaceHosts(stop)
		d.shiftVMs(stop)
		if d.work < stop && !d.better(d.total, before) {
			return true
		}
	}
	return false
}

// evacuate moves the VMs of some hosts to the hosts in use and the fresh (empty) ones, if that is an improvement.
func (d descent) evacuate(hosts, fresh []int, steps int) bool {
	among := slices.Clone(d.inUse)
	for _, h := range fresh {
		among.set(h, true)
	}
	for _, h := range hosts {
		among.set(h, false)
	}
	if !d.couldHold(among, hosts) {
		return false
	}
	ceiling := d.total.cost + d.tolerance
	if d.elastic || !d.total.legal() {
		ceiling = math.Inf(1)
	}
	return d.attempt(func() bool {
		pool := d.lift(hosts...)
		// The first VM on a fresh host bears its whole cost and would never choose it, so the largest VMs are forced there.
		for _, h := range fresh {
			pool = slices.DeleteFunc(pool, func(v int) bool {
				if (d.elastic && len(d.guests[h]) > 0) || !d.fits(v, h) {
					return false
				}
				d.move(v, h)
				return true
			})
		}
		return d.placeByEjection(pool, among, steps, ceiling)
	})
}

// couldHold reports whether among has the total free volume for the VMs of hosts.
func (d descent) couldHold(among hostSet, hosts []int) bool {
	for r := range d.resources {
		var lacking int64
		for _, h := range hosts {
			lacking += d.used(h, r)
		}
		for h := range among.each {
			if lacking <= 0 {
				break
			}
			d.work++
			i := h*d.resources + r
			room := d.room[i]
			if d.vacated[i] > 0 && d.arrivals[i] == 0 {
				room += d.Hosts[h].Limit[r] - d.Hosts[h].Fill[r]
			}
			lacking -= max(room, 0)
		}
		if lacking > 0 {
			return false
		}
	}
	return true
}

func (d descent) emptyHosts(stop int) {
	failures := 0
	for _, h := range worstFirst(d.layout) {
		steps := emptyingSteps * d.Effort
		if failures >= patience {
			steps = 0
		}
		failures++
		emptied := d.work < stop && len(d.guests[h]) > 0 && d.evacuate([]int{h}, nil, steps)
		if emptied {
			failures = 0
		}
	}
}

// emptyShares tries to empty all the hosts that share a switch or a store, onto as many fresh hosts as that takes.
func (d descent) emptyShares(stop int) {
	users := make([][]int, len(d.Shared))
	for h := range d.Hosts {
		for _, s := range d.Hosts[h].Shares {
			users[s] = append(users[s], h)
		}
	}
	for s, hosts := range users {
		if d.work > stop || d.Shared[s] == 0 || d.shareUsers[s] == 0 || slices.ContainsFunc(hosts, d.hasImmovableVM) {
			continue
		}
		// Fresh hosts whose shared costs are paid already come first.
		var paid, unpaid []int
		for _, h := range d.ranked {
			switch shares := d.Hosts[h].Shares; {
			case d.inUse.has(h) || d.Hosts[h].Closed || slices.Contains(shares, s):
			case slices.ContainsFunc(shares, func(t int) bool { return d.shareUsers[t] == 0 }):
				unpaid = append(unpaid, h)
			default:
				paid = append(paid, h)
			}
		}
		d.work += 4 * len(d.ranked)
		fresh := slices.Concat(paid, unpaid)
		fresh = fresh[:min(len(fresh), 2*d.shareUsers[s])]
		for _, count := range slices.Compact([]int{min(len(fresh), d.shareUsers[s]-1), len(fresh)}) {
			if d.shareUsers[s] > 0 {
				d.evacuate(hosts, fresh[:count], 0)
			}
		}
	}
}

// replaceHosts puts fresh hosts of one kind in the place of a few of the worst.
func (d descent) replaceHosts(stop int) {
	worst := worstFirst(d.layout)
	for failures := 0; len(worst) > 0 && failures < patience && d.work < stop; worst = worst[1:] {
		failures++
		replaced := len(d.guests[worst[0]]) > 0 && d.replace(worst)
		if replaced {
			failures = 0
		}
	}
}

func (d descent) replace(worst []int) bool {
	for _, fresh := range d.freshByKind() {
		for _, trade := range [][2]int{{1, 1}, {2, 1}, {3, 2}, {1, 2}, {4, 3}} {
			old, count := trade[0], trade[1]
			replaced := old <= len(worst) && count <= len(fresh) && d.couldPay(worst[:old], fresh[:count]) &&
				d.evacuate(worst[:old], fresh[:count], emptyingSteps/4)
			if replaced {
				return true
			}
		}
	}
	return false
}

// couldPay rules out a trade in which the fresh hosts, idle, cost more than the old ones as they are.
func (d descent) couldPay(old, fresh []int) bool {
	var saving float64
	for _, h := range old {
		saving += d.hostScores[h].cost
		for _, s := range d.Hosts[h].Shares {
			if d.shareUsers[s] <= len(old) {
				saving += d.Shared[s]
			}
		}
	}
	for _, h := range fresh {
		saving -= d.Hosts[h].Cost + d.Hosts[h].loadCost(0)
	}
	return d.elastic || saving > d.tolerance
}

// freshByKind returns a few empty hosts of each of the best kinds, those whose shares are paid first.
func (d descent) freshByKind() (kinds [][]int) {
	d.work += 4 * len(d.ranked)
	for _, paid := range []bool{true, false} {
		for _, h := range d.ranked {
			if d.inUse.has(h) || d.Hosts[h].Closed ||
				paid == slices.ContainsFunc(d.Hosts[h].Shares, func(s int) bool { return d.shareUsers[s] == 0 }) {
				continue
			}
			i := slices.IndexFunc(kinds, func(hosts []int) bool { return d.kind[hosts[0]] == d.kind[h] })
			if i < 0 && len(kinds) < maxKinds {
				kinds = append(kinds, []int{h})
			} else if i >= 0 && len(kinds[i]) < 3 {
				kinds[i] = append(kinds[i], h)
			}
		}
	}
	return kinds
}

// shiftVMs moves single VMs: back home, or to where their load costs less or earns more.
func (d descent) shiftVMs(stop int) {
	for v, h := range d.at {
		home := d.VMs[v].Host
		if h == Nowhere || !d.movable(v) || d.work > stop {
			continue
		}
		choose := d.cheapestAnywhere
		if !d.loadDependent {
			if home == h || home == Nowhere || !d.fits(v, home) {
				continue
			}
			choose = func(int) int { return home }
		}
		d.attempt(func() bool {
			d.move(v, Nowhere)
			return d.place(v, choose)
		})
	}
}

// tighten tries much harder than run to empty the last few hosts.
func (d descent) tighten() {
	// Packing at the least quotas would throw revenue away.
	if d.elastic {
		return
	}
	retiler{d.layout}.run()
	for stop := d.work + tightenWork*d.Effort; d.work < stop; {
		worst := worstFirst(d.layout)
		emptied := len(worst) > 0 && d.evacuate(worst[:1], nil, tightenSteps*len(d.VMs)*d.Effort)
		if !emptied {
			return
		}
	}
}
