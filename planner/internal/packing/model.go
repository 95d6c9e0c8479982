package packing

import (
	"cmp"
	"math"
	"slices"
)

// model is a Problem with what the searches derive from it.
type model struct {
	Problem
	resources int
	everyHost hostSet
	// home is the Host of each VM, and pinned marks the Fixed VMs that are running. Both are copied out of VMs so that they
	// stay in the processor's cache.
	home   []int
	pinned []bool
	// residents are the VMs that each host has now.
	residents [][]int
	// homeSize and awaySize are the least room that a VM takes on its own host and on another.
	// They differ only where the present quota is under the VM's range.
	homeSize, awaySize [][]int64
	// revenueLines has the Revenue of each VM whose quota may be chosen. elastic is set if there is such a VM.
	revenueLines [][]RevenuePoint
	elastic      bool
	// loadDependent is set if the cost depends on more than which hosts have VMs and which VMs move.
	loadDependent bool
	allowed       []hostSet
	breakpoints   [][]int64
	// kind is the same for hosts that differ only in their shares and their state.
	kind []int
	// class is the same for a run of hosts of one kind with the same shares. It is the first host of the run.
	class []int
	// unit turns an amount into a share of the largest host, and scarcity also weighs it by how scarce the resource is.
	// weightedSize is each VM's size by those weights.
	unit, scarcity []float64
	weightedSize   []float64
	// demand is the sum of awaySize, and smallest the least of it, by resource.
	demand, smallest []int64
	// largestCost is the largest single cost, and tolerance the difference in cost that counts as rounding error.
	largestCost, tolerance float64

	// work counts roughly the hosts and VMs looked at.
	work int
	// approximate is set once a choice of quotas may have missed the best, which rules out a proof.
	approximate bool
}

func newModel(p Problem) *model {
	m := &model{Problem: p, everyHost: newHostSet(len(p.Hosts)), residents: make([][]int, len(p.Hosts))}
	m.Effort = max(p.Effort, 1)
	if len(p.Hosts) > 0 {
		m.resources = len(p.Hosts[0].Fill)
	}
	m.describeHosts()
	m.describeVMs()
	m.weighResources()
	m.tolerance = max(m.largestCost*1e-9, math.SmallestNonzeroFloat64)
	return m
}

func (m *model) describeHosts() {
	m.Hosts = slices.Clone(m.Hosts)
	m.kind, m.breakpoints = make([]int, len(m.Hosts)), make([][]int64, len(m.Hosts))
	var firsts []int
	for h := range m.Hosts {
		host := &m.Hosts[h]
		m.everyHost.set(h, true)
		if len(host.Shares) > 1 {
			host.Shares = slices.Compact(slices.Sorted(slices.Values(host.Shares)))
		}
		if k := slices.IndexFunc(firsts, func(f int) bool { return alike(host, &m.Hosts[f]) }); k >= 0 {
			m.kind[h], m.breakpoints[h] = k, m.breakpoints[firsts[k]]
			continue
		}
		m.kind[h], m.breakpoints[h] = len(firsts), host.breakpoints()
		firsts = append(firsts, h)
		m.loadDependent = m.loadDependent || len(host.LoadCost) > 1
		m.largestCost = max(m.largestCost, host.Cost, host.loadCost(host.CPU))
	}
	m.classifyHosts()
	for _, cost := range m.Shared {
		m.largestCost = max(m.largestCost, cost)
	}
}

func (m *model) classifyHosts() {
	m.class = indices(len(m.Hosts))
	last := map[int]int{}
	for h, kind := range m.kind {
		if g, ok := last[kind]; ok && slices.Equal(m.Hosts[g].Shares, m.Hosts[h].Shares) {
			m.class[h] = m.class[g]
		}
		last[kind] = h
	}
}

func alike(a, b *Host) bool {
	return a.Cost == b.Cost && a.CPU == b.CPU && a.Closed == b.Closed &&
		slices.Equal(a.Fill, b.Fill) && slices.Equal(a.Limit, b.Limit) && slices.Equal(a.LoadCost, b.LoadCost)
}

func (m *model) describeVMs() {
	n := len(m.VMs)
	m.homeSize, m.awaySize = make([][]int64, n), make([][]int64, n)
	m.home, m.pinned = m.present().at, make([]bool, n)
	m.revenueLines, m.allowed = make([][]RevenuePoint, n), make([]hostSet, n)
	for v := range m.VMs {
		vm := &m.VMs[v]
		if vm.Host != Nowhere {
			m.residents[vm.Host], m.pinned[v] = append(m.residents[vm.Host], v), vm.Fixed
		}
		m.largestCost = max(m.largestCost, vm.MoveCost, math.Abs(revenueAt(vm.Revenue, math.MaxInt64)))
		m.homeSize[v], m.awaySize[v] = vm.Size, vm.Size
		if len(vm.Revenue) > 0 && !vm.Fixed {
			m.elastic, m.loadDependent = true, true
			m.revenueLines[v] = withoutSteps(vm.Revenue)
			m.awaySize[v] = withQuota(vm.Size, vm.Revenue[0].Quota)
			m.homeSize[v] = withQuota(vm.Size, min(vm.Size[0], vm.Revenue[0].Quota))
		}
	}
	m.describeAllowed()
}

func (m *model) describeAllowed() {
	type identity struct {
		first *int
		count int
	}
	sets := map[identity]hostSet{{}: newHostSet(len(m.Hosts))}
	for v, vm := range m.VMs {
		if vm.Allowed == nil {
			m.allowed[v] = m.everyHost
			continue
		}
		var id identity
		if len(vm.Allowed) > 0 {
			id = identity{&vm.Allowed[0], len(vm.Allowed)}
		}
		if sets[id] == nil {
			sets[id] = newHostSet(len(m.Hosts))
			for _, h := range vm.Allowed {
				sets[id].set(h, true)
			}
		}
		m.allowed[v] = sets[id]
	}
}

func (m *model) weighResources() {
	m.unit, m.scarcity = make([]float64, m.resources), make([]float64, m.resources)
	m.demand, m.weightedSize = make([]int64, m.resources), make([]float64, len(m.VMs))
	m.smallest = slices.Repeat([]int64{math.MaxInt64}, m.resources)
	scarcest := math.SmallestNonzeroFloat64
	for r := range m.resources {
		largest := int64(1)
		for h := range m.Hosts {
			largest = max(largest, m.Hosts[h].Fill[r])
		}
		for _, size := range m.awaySize {
			m.demand[r], m.smallest[r] = m.demand[r]+size[r], min(m.smallest[r], size[r])
		}
		m.unit[r] = 1 / float64(largest)
		scarcest = max(scarcest, float64(m.demand[r])*m.unit[r])
	}
	for r := range m.resources {
		scarcity := float64(m.demand[r]) * m.unit[r] / scarcest
		m.scarcity[r] = m.unit[r] * scarcity * scarcity
		for v, size := range m.awaySize {
			m.weightedSize[v] += float64(size[r]) * m.scarcity[r]
		}
	}
}

func withQuota(size []int64, quota int64) []int64 {
	size = slices.Clone(size)
	size[0] = quota
	return size
}

func (m *model) size(v, h int) []int64 {
	if h == m.home[v] {
		return m.homeSize[v]
	}
	return m.awaySize[v]
}

func (m *model) movable(v int) bool { return !m.pinned[v] }

func (m *model) running(h int) bool { return m.Hosts[h].On || len(m.residents[h]) > 0 }

// stuckOn reports whether v, which is on h, can never leave.
func (m *model) stuckOn(v, h int) bool {
	allowed := m.VMs[v].Allowed
	return !m.movable(v) || allowed != nil && (len(allowed) == 0 || len(allowed) == 1 && allowed[0] == h)
}

// mayReceive reports whether v may arrive on h, apart from the room and the VMs that are there.
func (m *model) mayReceive(v, h int) bool { return !m.Hosts[h].Closed && m.allowed[v].has(h) }

func (m *model) mustBeApart(v, w int) bool {
	for _, group := range m.VMs[v].Apart {
		if slices.Contains(m.VMs[w].Apart, group) {
			return v != w
		}
	}
	return false
}

// conflicts counts the guests that v must not share a host with.
func (m *model) conflicts(v int, guests []int) int32 {
	if len(m.VMs[v].Apart) == 0 {
		return 0
	}
	var count int32
	for _, w := range guests {
		if m.mustBeApart(v, w) {
			count++
		}
	}
	return count
}

// overload converts an excess to the unit of score.overload. It rounds up, so that any excess counts.
func (m *model) overload(r int, excess int64) int64 {
	if excess <= 0 {
		return 0
	}
	return int64(math.Ceil(float64(excess) * m.unit[r] * 1e6))
}

func (m *model) largestFirst(vms []int) []int {
	slices.SortFunc(vms, func(v, w int) int { return cmp.Or(cmp.Compare(m.weightedSize[w], m.weightedSize[v]), v-w) })
	return vms
}

// after returns the problem that is left when the moves are made.
func (p Problem) after(moves []Move) Problem {
	p.VMs, p.Hosts = slices.Clone(p.VMs), slices.Clone(p.Hosts)
	for _, move := range moves {
		vm := &p.VMs[move.VM]
		if move.From != Nowhere {
			p.Hosts[move.From].On = true
		}
		vm.Host, p.Hosts[move.To].On = move.To, true
		if vm.Size[0] != move.Quota {
			vm.Size = withQuota(vm.Size, move.Quota)
		}
	}
	return p
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// fullQuota is the CPU that v takes under an algorithm that does not weigh revenue.
func (m *model) fullQuota(v int) int64 {
	if line := m.revenueLines[v]; line != nil {
		return line[len(line)-1].Quota
	}
	return m.VMs[v].Size[0]
}
