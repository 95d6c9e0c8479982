package packing

import (
	"cmp"
	"math"
	"slices"
)

// hostsInOrder is the order in which the packers open hosts: those that are in use anyway, then by cost for capacity.
func hostsInOrder(l *layout) []int {
	rate := make([]float32, len(l.Hosts))
	for h := range l.Hosts {
		switch {
		case len(l.guests[h]) > 0:
			rate[h] = -1
		case l.capacity(h) == 0 || l.Hosts[h].Closed:
			rate[h] = math.MaxFloat32
		default:
			rate[h] = float32(l.fullCost(h) / l.capacity(h))
		}
	}
	hosts := indices(len(l.Hosts))
	slices.SortStableFunc(hosts, func(g, h int) int {
		return cmp.Or(cmp.Compare(rate[g], rate[h]),
			min(len(l.residents[h]), 1)-min(len(l.residents[g]), 1), l.offRank(g)-l.offRank(h))
	})
	return hosts
}

func firstFit(l *layout, vms []int) {
	hosts := hostsInOrder(l)
	for _, v := range vms {
		if i := slices.IndexFunc(hosts, func(h int) bool { return l.fitsInFull(v, h) }); i >= 0 {
			l.move(v, hosts[i])
		}
	}
}

// bestFit gives each VM the host, and the host's guests the quotas, that add the most profit.
func bestFit(l *layout, vms []int) {
	for _, v := range vms {
		l.place(v, func(v int) int { return l.cheapest(v, l.everyHost) })
	}
}

// roundRobin assigns the VMs to hosts in turn. A VM that fits on none of those hosts adds another host to the round.
func roundRobin(l *layout, vms []int) {
	hosts := hostsInOrder(l)
	count := min(len(hosts), int(math.Ceil(float64(hostsNeeded(l, hosts))*(1+max(l.Lambda, 0))-1e-9)))
	// The order must not depend on which hosts are on, or the next call would move the VMs again.
	round, spare := slices.Sorted(slices.Values(hosts[:count])), hosts[count:]
	turn := 0
	for _, v := range slices.Sorted(slices.Values(vms)) {
		for range round {
			h := round[turn%len(round)]
			turn++
			if l.fitsInFull(v, h) {
				l.move(v, h)
				break
			}
		}
		if l.at[v] != Nowhere {
			continue
		}
		if i := slices.IndexFunc(spare, func(h int) bool { return l.fitsInFull(v, h) }); i >= 0 {
			l.move(v, spare[i])
			round, spare = append(round, spare[i]), slices.Delete(spare, i, i+1)
		}
	}
}

// hostsNeeded counts how many of the hosts, in order, hold the volume of every VM at its full quota.
func hostsNeeded(l *layout, hosts []int) (count int) {
	lacking := slices.Clone(l.demand)
	for v := range l.VMs {
		lacking[0] += l.fullQuota(v) - l.awaySize[v][0]
	}
	for ; count < len(hosts) && (count == 0 || slices.Max(lacking) > 0); count++ {
		for r, fill := range l.Hosts[hosts[count]].Fill {
			lacking[r] -= fill
		}
	}
	return count
}

// maxRepacks caps how often a packer runs again, each time with the VMs that it could not place left where they are.
const maxRepacks = 4

// packer places unplaced VMs, which come with the largest first. It may leave some out.
type packer func(l *layout, vms []int)

// repack runs a packer as if the hosts were empty, and finds the moves that lead there.
// The last round leaves every running VM its room, so it strands none.
func repack(m *model, pack packer) plan {
	kept := make([]bool, len(m.VMs))
	for round := range maxRepacks + 1 {
		e := newEjector(m.emptyLayout(), round == maxRepacks)
		if e.cautious {
			clear(kept)
		}
		stranded := packAround(e.layout, kept, pack)
		if len(stranded) == 0 || e.cautious {
			for _, v := range stranded {
				e.move(v, m.VMs[v].Host)
			}
			repairAndStart(e)
			var moves []Move
			moves, stranded = m.route(e.target())
			if len(stranded) == 0 {
				return m.assess(moves)
			}
		}
		for _, v := range stranded {
			kept[v] = m.VMs[v].Host != Nowhere
		}
	}
	return m.assess(nil)
}

// packAround packs all VMs but the kept and the pinned ones. It returns the running VMs that are left with no host.
func packAround(l *layout, kept []bool, pack packer) (stranded []int) {
	for v := range l.VMs {
		if kept[v] || !l.movable(v) {
			l.move(v, l.VMs[v].Host)
		}
	}
	pack(l, l.largestFirst(l.unplaced()))
	return slices.DeleteFunc(l.largestFirst(l.unplaced()), func(v int) bool {
		return l.place(v, l.cheapestAnywhere) || l.VMs[v].Host == Nowhere
	})
}
