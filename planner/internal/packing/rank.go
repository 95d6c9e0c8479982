package packing

import (
	"cmp"
	"math"
	"slices"
)

// capacity is the share of the total demand that h holds, by the resource that it runs out of first.
func (m *model) capacity(h int) float64 {
	part := 1.0
	for r, demand := range m.demand {
		if demand > 0 {
			part = min(part, float64(m.Hosts[h].Fill[r])/float64(demand))
		}
	}
	return part
}

// fullCost is what h costs when it is filled with its part of the demand.
func (m *model) fullCost(h int) float64 {
	return m.Hosts[h].Cost + m.Hosts[h].loadCost(int64(m.capacity(h)*float64(m.demand[0])))
}

// mainShares returns, for each host, which of its Shares costs the most per host, or -1 if it has none.
func (m *model) mainShares() []int {
	users := make([]float64, len(m.Shared))
	for h := range m.Hosts {
		for _, s := range m.Hosts[h].Shares {
			users[s]++
		}
	}
	main := slices.Repeat([]int{-1}, len(m.Hosts))
	for h := range m.Hosts {
		for _, s := range m.Hosts[h].Shares {
			if main[h] < 0 || m.Shared[s]/users[s] > m.Shared[main[h]]/users[main[h]] {
				main[h] = s
			}
		}
	}
	return main
}

// rankHosts orders the hosts by cost per capacity, less the migrations that keeping them saves. The best hosts behind a
// shared switch or store split its cost, and get one rank, so that they are chosen together.
func rankHosts(l *layout) []int {
	cost, rate := make([]float64, len(l.Hosts)), make([]float64, len(l.Hosts))
	held := make([]int, len(l.Shared)+1)
	main, members := l.mainShares(), make([][]int, len(l.Shared))
	unpaid := slices.Clone(l.Shared)
	for h := range l.Hosts {
		cost[h] = l.fullCost(h)
		for _, v := range l.residents[h] {
			cost[h] -= l.VMs[v].MoveCost
		}
		held[main[h]+1] += len(l.residents[h])
		switch {
		case l.hasImmovableVM(h):
			rate[h] = math.Inf(-1)
			for _, s := range l.Hosts[h].Shares {
				unpaid[s] = 0
			}
		case l.capacity(h) == 0 || l.Hosts[h].Closed && len(l.guests[h]) == 0:
			rate[h] = math.Inf(1)
		default:
			rate[h] = cost[h] / l.capacity(h)
			if main[h] >= 0 {
				members[main[h]] = append(members[main[h]], h)
			}
		}
	}
	together := slices.Repeat([]int{-1}, len(l.Hosts))
	for s, hosts := range members {
		if unpaid[s] == 0 {
			continue
		}
		slices.SortStableFunc(hosts, func(g, h int) int { return cmp.Compare(rate[g], rate[h]) })
		sum, capacity, count := unpaid[s], 0.0, 0
		for ; count < len(hosts) && capacity < 1 && (count == 0 || rate[hosts[count]] < sum/capacity); count++ {
			sum, capacity = sum+cost[hosts[count]], capacity+l.capacity(hosts[count])
		}
		for i, h := range hosts {
			if i < count || rate[h] < sum/capacity {
				rate[h], together[h] = sum/capacity, s
			}
		}
	}
	hosts := indices(len(l.Hosts))
	slices.SortStableFunc(hosts, func(g, h int) int {
		// Single precision lets rates that differ by rounding tie.
		if order := cmp.Compare(float32(rate[g]), float32(rate[h])); order != 0 {
			return order
		}
		if s, t := together[g], together[h]; s != t {
			return cmp.Or(held[t+1]-held[s+1], s-t)
		}
		return cmp.Or(cmp.Compare(float32(cost[g]/l.capacity(g)), float32(cost[h]/l.capacity(h))),
			len(l.residents[h])-len(l.residents[g]), l.offRank(g)-l.offRank(h))
	})
	return hosts
}

// worstFirst orders the hosts that could be emptied by the saving per unit of load that would have to move.
func worstFirst(l *layout) []int {
	var hosts []int
	saving := make([]float64, len(l.Hosts))
	for h := range l.inUse.each {
		if len(l.guests[h]) == 0 || l.hasImmovableVM(h) {
			continue
		}
		bulk := 1e-9
		saving[h] = l.Hosts[h].Cost + l.Hosts[h].loadCost(l.used(h, 0))
		for _, s := range l.Hosts[h].Shares {
			saving[h] += l.Shared[s] / float64(l.shareUsers[s])
		}
		for _, v := range l.guests[h] {
			bulk += l.weightedSize[v]
			if l.VMs[v].Host == h {
				saving[h] -= l.VMs[v].MoveCost
			}
		}
		hosts, saving[h] = append(hosts, h), saving[h]/bulk
	}
	slices.SortStableFunc(hosts, func(g, h int) int { return cmp.Compare(saving[h], saving[g]) })
	return hosts
}
