package packing

import (
	"cmp"
	"slices"
)

const (
	// mostGuests is the mean number of VMs on a host above which the fillings are too many to list.
	mostGuests   = 5
	mostFillings = 12_000
	// retileWork caps the listing of the fillings, and then the search among them.
	retileWork = 150_000_000
	// mostTilings caps the numbers of hosts that are tried.
	mostTilings = 3
	// tightenSteps is the ejections for each VM that may go into emptying one host, and tightenWork caps all hosts.
	tightenSteps = 20
	tightenWork  = 20_000_000
)

// tighten spends on the last few hosts what a descent cannot afford.
func (e *ejector) tighten() {
	// Packing at the least quotas would throw revenue away.
	if e.elastic {
		return
	}
	e.retile()
	for stop := e.work + tightenWork*e.Effort; e.work < stop; {
		worst := e.worstFirst()
		if len(worst) == 0 || !e.evacuate(worst[:1], nil, tightenSteps*len(e.VMs)*e.Effort) {
			return
		}
	}
}

// retile packs the guests of some alike hosts into fewer, by listing the ways to fill a host and
// choosing among them. It finds the tight packings of large VMs, which no chain of ejections does.
func (l *layout) retile() {
	var kinds []int
	for _, h := range l.worstFirst() {
		if !slices.Contains(kinds, l.kind[h]) && len(kinds) < mostKinds {
			kinds = append(kinds, l.kind[h])
		}
	}
	for _, kind := range kinds {
		hosts := l.interchangeable(l.worstFirst(), kind)
		fewest := l.fewestFor(hosts)
		// The tightest comes first, since the less there is to spare, the fewer fillings there are.
		for count := fewest; count < min(len(hosts), fewest+mostTilings); count++ {
			if l.mayPay(hosts, count) && l.attempt(func() bool { return l.retileHosts(hosts, count) }) {
				break
			}
		}
	}
}

// fewestFor is the number of the hosts, which are alike, that would hold the volume of their guests.
func (l *layout) fewestFor(hosts []int) int {
	fewest := 1
	for r := 0; r < l.resources && len(hosts) > 0; r++ {
		var volume int64
		for _, h := range hosts {
			volume += l.used(h, r)
		}
		fill := max(l.Hosts[hosts[0]].Fill[r], 1)
		fewest = max(fewest, int((volume+fill-1)/fill))
	}
	return fewest
}

// mayPay expects about half of the VMs to end away from their own hosts.
func (l *layout) mayPay(hosts []int, count int) bool {
	host := &l.Hosts[hosts[0]]
	saving := float64(len(hosts)-count) * (host.Cost + host.loadCost(0))
	for _, h := range hosts {
		for _, v := range l.guests[h] {
			if home := l.VMs[v].Host; home == h {
				saving -= l.VMs[v].MoveCost / 2
			} else if home != Nowhere {
				saving += l.VMs[v].MoveCost / 2
			}
		}
	}
	return saving > 0
}

// interchangeable returns the first hosts of a kind whose guests may go anywhere and fit in an itemSet.
func (l *layout) interchangeable(hosts []int, kind int) (found []int) {
	items := 0
	for _, h := range hosts {
		if l.kind[h] == kind && !l.Hosts[h].Closed && items+len(l.guests[h]) <= mostItems &&
			!slices.ContainsFunc(l.guests[h], func(v int) bool { return l.VMs[v].Allowed != nil }) {
			found, items = append(found, h), items+len(l.guests[h])
		}
	}
	return found
}

func (l *layout) retileHosts(hosts []int, count int) bool {
	vms, fill := l.lift(hosts...), l.Hosts[hosts[0]].Fill
	if len(vms) > mostGuests*count {
		return false
	}
	budget := retileWork * l.Effort / mostItems * len(vms)
	fillings := l.listFillings(vms, fill, count, budget)
	if len(fillings) == 0 {
		return false
	}
	var items itemSet
	for i := range vms {
		items = items.with(i)
	}
	c := coverer{budget: budget}
	covered := c.cover(fillings, items, count)
	l.work += budget - c.budget
	return covered && l.settle(c.chosen, vms, slices.Clone(hosts))
}

// settle gives the hosts to the fillings, first where that keeps the most VMs at home.
func (l *layout) settle(chosen []itemSet, vms, hosts []int) bool {
	// The hosts come with the worst first, and a tie must leave that one empty.
	slices.Reverse(hosts)
	for len(chosen) > 0 {
		most, bestSet, bestHost := -1, 0, 0
		for s, set := range chosen {
			for i, h := range hosts {
				stay := 0
				for item := range set.each {
					if l.VMs[vms[item]].Host == h {
						stay++
					}
				}
				if stay > most {
					most, bestSet, bestHost = stay, s, i
				}
			}
		}
		for item := range chosen[bestSet].each {
			if !l.fits(vms[item], hosts[bestHost]) {
				return false
			}
			l.move(vms[item], hosts[bestHost])
		}
		chosen, hosts = slices.Delete(chosen, bestSet, bestSet+1), slices.Delete(hosts, bestHost, bestHost+1)
	}
	return true
}

// lister finds the fillings that waste the least.
type lister struct {
	*model
	vms, guests []int
	// spare is the room that is left over all the hosts, which no one filling may exceed.
	room, spare []int64
	// tightest is the resource with the least to spare. The VMs are in rising order of it.
	tightest  int
	mostWaste float64
	stop      int
	found     []filling
}

// listFillings reorders the VMs. It returns nothing if the budget does not last.
func (m *model) listFillings(vms []int, fill []int64, hosts, budget int) []filling {
	x := lister{model: m, vms: vms, room: slices.Clone(fill), mostWaste: float64(m.resources), stop: m.work + budget}
	for r := range fill {
		x.spare = append(x.spare, fill[r]*int64(hosts))
		for _, v := range vms {
			x.spare[r] -= m.awaySize[v][r]
		}
		if x.spare[r] < 0 {
			return nil
		}
		if float64(x.spare[r])*float64(fill[x.tightest]) < float64(x.spare[x.tightest])*float64(fill[r]) {
			x.tightest = r
		}
	}
	slices.SortStableFunc(vms, func(v, w int) int { return cmp.Compare(m.awaySize[v][x.tightest], m.awaySize[w][x.tightest]) })
	x.extend(itemSet{}, 0)
	if m.work > x.stop {
		return nil
	}
	x.trim()
	return x.found
}

func (x *lister) extend(items itemSet, first int) {
	for i := first; i < len(x.vms) && x.work <= x.stop; i++ {
		v, size := x.vms[i], x.awaySize[x.vms[i]]
		if size[x.tightest] > x.room[x.tightest] {
			return
		}
		x.work += 4
		if !within(size, x.room) || x.rivals(v, x.guests) > 0 {
			continue
		}
		x.work += 10
		for r := range size {
			x.room[r] -= size[r]
		}
		x.guests = append(x.guests, v)
		x.offer(items.with(i))
		x.extend(items.with(i), i+1)
		x.guests = x.guests[:len(x.guests)-1]
		for r := range size {
			x.room[r] += size[r]
		}
	}
}

func (x *lister) offer(items itemSet) {
	if !within(x.room, x.spare) {
		return
	}
	waste := 0.0
	for r, room := range x.room {
		waste += float64(room) / float64(x.spare[r]+1)
	}
	if waste < x.mostWaste {
		x.work += 100
		x.found = append(x.found, filling{items, waste, 1})
		if len(x.found) == 2*mostFillings {
			x.trim()
		}
	}
}

func (x *lister) trim() {
	if len(x.found) > mostFillings {
		slices.SortFunc(x.found, func(a, b filling) int { return cmp.Compare(a.waste, b.waste) })
		x.found, x.mostWaste = x.found[:mostFillings], x.found[mostFillings].waste
	}
}
