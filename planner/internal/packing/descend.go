package packing

import (
	"cmp"
	"math"
	"slices"
)

const (
	// trialWork caps the descent from each start, and descentWork that from the best of them.
	// Both usually end sooner for want of an improvement.
	trialWork, descentWork = 15_000_000, 150_000_000
	// emptyingSteps caps the ejections that empty one host, and patience the hosts in a row on which they may fail.
	emptyingSteps = 24
	patience      = 12
	// mostKinds caps the kinds of empty host that are tried in place of others.
	mostKinds = 4
)

// descend makes changes that improve the score. It reports whether it ran out of them before the budget ran out.
func (e *ejector) descend(ranked []int, budget int) bool {
	for stop := e.work + budget*e.Effort; e.work < stop; {
		before := e.total
		e.emptyHosts(stop)
		e.emptyShares(ranked, stop)
		e.replaceHosts(ranked, stop)
		e.shiftVMs(stop)
		if e.work < stop && !e.better(e.total, before) {
			return true
		}
	}
	return false
}

// worstFirst orders the hosts that could be emptied by what that saves for the load that must move.
func (l *layout) worstFirst() []int {
	var hosts []int
	saving := make([]float64, len(l.Hosts))
	for h := range l.awake.each {
		if len(l.guests[h]) == 0 || l.anchored(h) {
			continue
		}
		bulk := 1e-9
		saving[h] = l.Hosts[h].Cost + l.Hosts[h].loadCost(l.used(h, 0))
		for _, s := range l.Hosts[h].Shares {
			saving[h] += l.Shared[s] / float64(l.sharers[s])
		}
		for _, v := range l.guests[h] {
			bulk += l.bulk[v]
			if l.VMs[v].Host == h {
				saving[h] -= l.VMs[v].MoveCost
			}
		}
		hosts, saving[h] = append(hosts, h), saving[h]/bulk
	}
	slices.SortStableFunc(hosts, func(g, h int) int { return cmp.Compare(saving[h], saving[g]) })
	return hosts
}

// evacuate empties some hosts into those that are awake and the fresh ones, if that is an improvement.
func (e *ejector) evacuate(hosts, fresh []int, steps int) bool {
	among := slices.Clone(e.awake)
	for _, h := range fresh {
		among.set(h, true)
	}
	for _, h := range hosts {
		among.set(h, false)
	}
	if !e.couldHold(among, hosts) {
		return false
	}
	ceiling := e.total.cost + e.tolerance
	if e.elastic || !e.total.legal() {
		ceiling = math.Inf(1)
	}
	return e.attempt(func() bool {
		pool := e.lift(hosts...)
		// A fresh host is paid for by its first VM, so the largest VMs go there unasked.
		for _, h := range fresh {
			pool = slices.DeleteFunc(pool, func(v int) bool {
				if (e.elastic && len(e.guests[h]) > 0) || !e.fits(v, h) {
					return false
				}
				e.move(v, h)
				return true
			})
		}
		return e.squeeze(pool, among, steps, ceiling)
	})
}

// couldHold compares volumes alone.
func (l *layout) couldHold(among hostSet, hosts []int) bool {
	for r := range l.resources {
		var lacking int64
		for _, h := range hosts {
			lacking += l.used(h, r)
		}
		for h := range among.each {
			if lacking <= 0 {
				break
			}
			l.work++
			i := h*l.resources + r
			room := l.room[i]
			if l.vacated[i] > 0 && l.arrivals[i] == 0 {
				room += l.Hosts[h].Limit[r] - l.Hosts[h].Fill[r]
			}
			lacking -= max(room, 0)
		}
		if lacking > 0 {
			return false
		}
	}
	return true
}

func (e *ejector) emptyHosts(stop int) {
	failures := 0
	for _, h := range e.worstFirst() {
		steps := emptyingSteps * e.Effort
		if failures >= patience {
			steps = 0
		}
		failures++
		if e.work < stop && len(e.guests[h]) > 0 && e.evacuate([]int{h}, nil, steps) {
			failures = 0
		}
	}
}

// emptyShares moves everything from behind a switch or a store, onto as many fresh hosts as that takes.
func (e *ejector) emptyShares(ranked []int, stop int) {
	users := make([][]int, len(e.Shared))
	for h := range e.Hosts {
		for _, s := range e.Hosts[h].Shares {
			users[s] = append(users[s], h)
		}
	}
	for s, hosts := range users {
		if e.work > stop || e.Shared[s] == 0 || e.sharers[s] == 0 || slices.ContainsFunc(hosts, e.anchored) {
			continue
		}
		// Fresh hosts whose shares are paid come first.
		var paid, unpaid []int
		for _, h := range ranked {
			switch shares := e.Hosts[h].Shares; {
			case e.awake.has(h) || e.Hosts[h].Closed || slices.Contains(shares, s):
			case slices.ContainsFunc(shares, func(t int) bool { return e.sharers[t] == 0 }):
				unpaid = append(unpaid, h)
			default:
				paid = append(paid, h)
			}
		}
		e.work += 4 * len(ranked)
		fresh := slices.Concat(paid, unpaid)
		fresh = fresh[:min(len(fresh), 2*e.sharers[s])]
		for _, count := range slices.Compact([]int{min(len(fresh), e.sharers[s]-1), len(fresh)}) {
			if e.sharers[s] > 0 {
				e.evacuate(hosts, fresh[:count], 0)
			}
		}
	}
}

// replaceHosts puts fresh hosts of one kind in the place of a few of the worst.
func (e *ejector) replaceHosts(ranked []int, stop int) {
	worst := e.worstFirst()
	for failures := 0; len(worst) > 0 && failures < patience && e.work < stop; worst = worst[1:] {
		failures++
		if len(e.guests[worst[0]]) > 0 && e.replace(worst, ranked) {
			failures = 0
		}
	}
}

func (e *ejector) replace(worst, ranked []int) bool {
	for _, fresh := range e.freshByKind(ranked) {
		for _, trade := range [][2]int{{1, 1}, {2, 1}, {3, 2}, {1, 2}, {4, 3}} {
			old, count := trade[0], trade[1]
			if old <= len(worst) && count <= len(fresh) && e.couldPay(worst[:old], fresh[:count]) &&
				e.evacuate(worst[:old], fresh[:count], emptyingSteps/4) {
				return true
			}
		}
	}
	return false
}

// couldPay rules out a trade in which the fresh hosts, idle, cost more than the old ones as they are.
func (l *layout) couldPay(old, fresh []int) bool {
	var saving float64
	for _, h := range old {
		saving += l.prices[h].cost
		for _, s := range l.Hosts[h].Shares {
			if l.sharers[s] <= len(old) {
				saving += l.Shared[s]
			}
		}
	}
	for _, h := range fresh {
		saving -= l.Hosts[h].Cost + l.Hosts[h].loadCost(0)
	}
	return l.elastic || saving > l.tolerance
}

// freshByKind returns a few empty hosts of each of the best kinds, those whose shares are paid first.
func (l *layout) freshByKind(ranked []int) (kinds [][]int) {
	l.work += 4 * len(ranked)
	for _, paid := range []bool{true, false} {
		for _, h := range ranked {
			if l.awake.has(h) || l.Hosts[h].Closed ||
				paid == slices.ContainsFunc(l.Hosts[h].Shares, func(s int) bool { return l.sharers[s] == 0 }) {
				continue
			}
			i := slices.IndexFunc(kinds, func(hosts []int) bool { return l.kind[hosts[0]] == l.kind[h] })
			if i < 0 && len(kinds) < mostKinds {
				kinds = append(kinds, []int{h})
			} else if i >= 0 && len(kinds[i]) < 3 {
				kinds[i] = append(kinds[i], h)
			}
		}
	}
	return kinds
}

// shiftVMs moves single VMs: back home, or to where their load costs less or earns more.
func (l *layout) shiftVMs(stop int) {
	for v, h := range l.at {
		home := l.VMs[v].Host
		if h == Nowhere || !l.movable(v) || l.work > stop {
			continue
		}
		choose := l.cheapestAnywhere
		if !l.curved {
			if home == h || home == Nowhere || !l.fits(v, home) {
				continue
			}
			choose = func(int) int { return home }
		}
		l.attempt(func() bool { l.move(v, Nowhere); return l.place(v, choose) })
	}
}
