package packing

import "slices"

const (
	// maxMeanGuests is the mean number of VMs on a host above which the fillings are too many to list.
	maxMeanGuests = 5
	maxFillings   = 12_000
	// retileWork caps the listing of the fillings, and then the search among them.
	retileWork = 150_000_000
	// maxTilings caps how many different numbers of hosts are tried.
	maxTilings = 3
)

// retiler packs the VMs of some identical hosts into fewer hosts, by listing the ways to fill one host and solving an
// exact cover over them. It finds tight packings of large VMs, which no chain of ejections does.
type retiler struct{ *layout }

// run tries each of the worst few kinds of host.
func (t retiler) run() {
	var kinds []int
	for _, h := range worstFirst(t.layout) {
		if !slices.Contains(kinds, t.kind[h]) && len(kinds) < maxKinds {
			kinds = append(kinds, t.kind[h])
		}
	}
	for _, kind := range kinds {
		hosts := t.interchangeable(worstFirst(t.layout), kind)
		fewest := t.fewestFor(hosts)
		// The tightest comes first, since the less there is to spare, the fewer fillings there are.
		for count := fewest; count < min(len(hosts), fewest+maxTilings); count++ {
			improved := t.mayPay(hosts, count) && t.attempt(func() bool { return t.retileHosts(hosts, count) })
			if improved {
				break
			}
		}
	}
}

// fewestFor is how many of the hosts, which are identical, would hold the total volume of their VMs.
func (t retiler) fewestFor(hosts []int) int {
	fewest := 1
	for r := 0; r < t.resources && len(hosts) > 0; r++ {
		var volume int64
		for _, h := range hosts {
			volume += t.used(h, r)
		}
		fill := max(t.Hosts[hosts[0]].Fill[r], 1)
		fewest = max(fewest, int((volume+fill-1)/fill))
	}
	return fewest
}

// mayPay reports whether packing into count hosts could save more than it costs, if about half of the VMs migrate.
func (t retiler) mayPay(hosts []int, count int) bool {
	host := &t.Hosts[hosts[0]]
	saving := float64(len(hosts)-count) * (host.Cost + host.loadCost(0))
	for _, h := range hosts {
		for _, v := range t.guests[h] {
			if home := t.VMs[v].Host; home == h {
				saving -= t.VMs[v].MoveCost / 2
			} else if home != Nowhere {
				saving += t.VMs[v].MoveCost / 2
			}
		}
	}
	return saving > 0
}

// interchangeable returns the first hosts of a kind whose guests may go anywhere and fit in an itemSet.
func (t retiler) interchangeable(hosts []int, kind int) (found []int) {
	items := 0
	for _, h := range hosts {
		if t.kind[h] == kind && !t.Hosts[h].Closed && items+len(t.guests[h]) <= maxItems &&
			!slices.ContainsFunc(t.guests[h], func(v int) bool { return t.VMs[v].Allowed != nil }) {
			found, items = append(found, h), items+len(t.guests[h])
		}
	}
	return found
}

func (t retiler) retileHosts(hosts []int, count int) bool {
	vms, fill := t.lift(hosts...), t.Hosts[hosts[0]].Fill
	if len(vms) > maxMeanGuests*count {
		return false
	}
	budget := retileWork * t.Effort / maxItems * len(vms)
	fillings := listFillings(t.model, vms, fill, count, budget)
	if len(fillings) == 0 {
		return false
	}
	var items itemSet
	for i := range vms {
		items = items.with(i)
	}
	c := coverer{budget: budget}
	covered := c.cover(fillings, items, count)
	t.work += budget - c.budget
	return covered && t.assignHosts(c.chosen, vms, slices.Clone(hosts))
}

// assignHosts gives each filling a host, first where that keeps the most VMs from migrating.
func (t retiler) assignHosts(chosen []itemSet, vms, hosts []int) bool {
	// The hosts come with the worst first, and a tie must leave that one empty.
	slices.Reverse(hosts)
	for len(chosen) > 0 {
		most, bestSet, bestHost := -1, 0, 0
		for s, set := range chosen {
			for i, h := range hosts {
				stay := 0
				for item := range set.each {
					if t.VMs[vms[item]].Host == h {
						stay++
					}
				}
				if stay > most {
					most, bestSet, bestHost = stay, s, i
				}
			}
		}
		for item := range chosen[bestSet].each {
			if !t.fits(vms[item], hosts[bestHost]) {
				return false
			}
			t.move(vms[item], hosts[bestHost])
		}
		chosen, hosts = slices.Delete(chosen, bestSet, bestSet+1), slices.Delete(hosts, bestHost, bestHost+1)
	}
	return true
}
