package packing

import (
	"cmp"
	"math"
	"slices"
)

// priceSteps is the length of the search for the price of a resource. Any price gives a true bound.
const priceSteps = 44

// relaxation bounds the cost by Lagrange's method: the VMs buy one resource at a price, each host that is
// opened sells all that it has, and enough hosts are opened for every resource.
type relaxation struct {
	*model
	vms []int
	// rigidSize is the total size of the VMs that have no choice of quota. The other VMs are flexible.
	rigidSize []int64
	flexible  []int
	// holds is the most that each host can end with, by host and then resource.
	holds []int64
	// opening is the cost of using a host, with its part of the shared costs that are charged to no group.
	opening []float64
	groups  []hostGroup
	// forced hosts have a VM that cannot leave. They are in no group.
	forced []int
	// certain is the cost that is paid whichever hosts are opened.
	certain    float64
	fewest     int
	margins    []float64
	lastOfKind []pricedLoad
}

type pricedLoad struct {
	known       bool
	most        int64
	price, cost float64
}

// hostGroup pays its cost if any of its hosts is opened.
type hostGroup struct {
	cost  float64
	hosts []int
}

// bound returns a lower bound on the cost of placing the VMs. With legal, it covers only placements with no overload.
func (m *model) bound(vms []int, legal bool) float64 {
	if len(vms) == 0 {
		return 0
	}
	x := m.relax(vms, legal)
	best := x.at(0, 0)
	for r := range m.resources {
		// A price must gain more than rounding, or a whole number of hosts would not give a whole bound.
		if priced, _ := x.atBestPrice(r); priced > best+m.tolerance {
			best = priced
		}
	}
	return best
}

func (m *model) relax(vms []int, legal bool) *relaxation {
	x := &relaxation{model: m, vms: vms, lastOfKind: make([]pricedLoad, slices.Max(m.kind)+1)}
	x.sumRigid()
	x.measureHosts(legal)
	x.groupHosts()
	x.countHosts()
	return x
}

func (x *relaxation) sumRigid() {
	x.rigidSize = make([]int64, x.resources)
	for _, v := range x.vms {
		vm := &x.VMs[v]
		if x.revenueLines[v] != nil {
			x.flexible = append(x.flexible, v)
			continue
		}
		x.certain -= revenueAt(vm.Revenue, vm.Size[0])
		for r, size := range vm.Size {
			x.rigidSize[r] += size
		}
	}
}

func (x *relaxation) measureHosts(legal bool) {
	for h := range x.Hosts {
		host := &x.Hosts[h]
		for r, fill := range host.Fill {
			var used int64
			for _, v := range x.residents[h] {
				used += x.VMs[v].Size[r]
			}
			if legal {
				used = min(used, host.Limit[r])
			}
			if !host.Closed {
				used = max(used, fill)
			}
			x.holds = append(x.holds, used)
		}
	}
}

func (x *relaxation) usable(h int) bool { return !x.Hosts[h].Closed || len(x.residents[h]) > 0 }

func (x *relaxation) groupHosts() {
	unpaid, users := slices.Clone(x.Shared), make([]int, len(x.Shared))
	var optional []int
	for h := range x.Hosts {
		forced := slices.ContainsFunc(x.residents[h], func(v int) bool { return x.stuckOn(v, h) })
		if forced {
			x.forced = append(x.forced, h)
		} else if x.usable(h) {
			optional = append(optional, h)
		}
		for _, s := range x.Hosts[h].Shares {
			if forced {
				x.certain, unpaid[s] = x.certain+unpaid[s], 0
			} else if x.usable(h) {
				users[s]++
			}
		}
	}
	for s := range unpaid {
		if len(x.forced) == 0 && users[s] == len(optional) {
			x.certain, unpaid[s] = x.certain+unpaid[s], 0
		}
	}
	x.opening, x.groups = make([]float64, len(x.Hosts)), make([]hostGroup, len(x.Shared)+1)
	for h := range x.Hosts {
		x.opening[h] = x.Hosts[h].Cost
		for _, v := range x.residents[h] {
			x.certain, x.opening[h] = x.certain+x.VMs[v].MoveCost, x.opening[h]-x.VMs[v].MoveCost
		}
	}
	for _, h := range optional {
		group, largest := &x.groups[len(x.Shared)], 0.0
		for _, s := range x.Hosts[h].Shares {
			part := unpaid[s] / float64(users[s])
			x.opening[h] += part
			if part > largest {
				group, largest = &x.groups[s], part
			}
		}
		x.opening[h] -= largest
		group.cost, group.hosts = group.cost+largest, append(group.hosts, h)
	}
}

// countHosts counts by volume, and by the VMs that are so large that a host has room for only a few.
func (x *relaxation) countHosts() {
	x.fewest = 1
	for r := range x.resources {
		var holds []int64
		for h := range x.Hosts {
			holds = append(holds, x.holds[h*x.resources+r])
		}
		slices.SortFunc(holds, func(a, b int64) int { return cmp.Compare(b, a) })
		var lacking int64
		var overPart [4]int
		for _, v := range x.vms {
			lacking += x.homeSize[v][r]
			for i := range overPart {
				if x.homeSize[v][r]*int64(i+2) > holds[0] {
					overPart[i]++
				}
			}
		}
		count := 0
		for ; lacking > 0 && count < len(holds); count++ {
			lacking -= holds[count]
		}
		for i, large := range overPart {
			count = max(count, (large+i)/(i+1))
		}
		x.fewest = max(x.fewest, count)
	}
}

// atBestPrice is a golden section search, since the bound is concave in the price.
func (x *relaxation) atBestPrice(r int) (bound, price float64) {
	const ratio = math.Phi - 1
	low, high := 0.0, x.largestCost*x.unit[r]
	for range 12 {
		high *= 2
		if x.at(r, high) <= x.at(r, high/2) {
			break
		}
	}
	left, right := x.at(r, high-ratio*high), x.at(r, ratio*high)
	for range priceSteps {
		if left < right {
			low = high - ratio*(high-low)
			left, right = right, x.at(r, low+ratio*(high-low))
		} else {
			high = low + ratio*(high-low)
			left, right = x.at(r, high-ratio*(high-low)), left
		}
	}
	return max(left, right), high
}

func (x *relaxation) at(r int, price float64) float64 {
	sum := x.certain + price*float64(x.rigidSize[r])
	for _, v := range x.flexible {
		sum += x.purchase(v, r, price)
	}
	for _, h := range x.forced {
		sum += x.margin(h, r, price)
	}
	x.margins = x.margins[:0]
	for _, group := range x.groups {
		start := len(x.margins)
		for _, h := range group.hosts {
			x.margins = append(x.margins, x.margin(h, r, price))
		}
		spreadOverBest(group.cost, x.margins[start:])
	}
	slices.Sort(x.margins)
	for i, margin := range x.margins {
		if margin < 0 || i < x.fewest-len(x.forced) {
			sum += margin
		}
	}
	return sum
}

// purchase is the least that v pays for resource r at the price, less its revenue.
func (x *relaxation) purchase(v, r int, price float64) float64 {
	vm := &x.VMs[v]
	least := price*float64(x.homeSize[v][r]) - revenueAt(vm.Revenue, x.homeSize[v][0])
	for _, point := range x.revenueLines[v] {
		amount := vm.Size[r]
		if r == 0 {
			amount = point.Quota
		}
		least = min(least, price*float64(amount)-point.Revenue)
	}
	return least
}

// margin is the least that h costs when it is open, less what it earns by selling resource r.
func (x *relaxation) margin(h, r int, price float64) float64 {
	if r != 0 {
		return x.opening[h] + x.leastLoadCost(h, 0) - price*float64(x.holds[h*x.resources+r])
	}
	return x.opening[h] + x.leastLoadCost(h, price)
}

// leastLoadCost is the minimum of h's load cost less what the load pays. The last result for each kind of host is cached.
func (x *relaxation) leastLoadCost(h int, price float64) float64 {
	host, most, last := &x.Hosts[h], x.holds[h*x.resources], &x.lastOfKind[x.kind[h]]
	if last.known && last.most == most && last.price == price {
		return last.cost
	}
	least := min(host.loadCost(0), host.loadCost(most)-price*float64(most))
	for _, load := range x.breakpoints[h] {
		if load < most {
			least = min(least, host.loadCost(load)-price*float64(load))
		}
	}
	*last = pricedLoad{true, most, price, least}
	return least
}

// spreadOverBest adds a group's cost to its lowest margins, so that no subset of the margins sums to more than it truly
// costs.
func spreadOverBest(cost float64, margins []float64) {
	if cost == 0 {
		return
	}
	slices.Sort(margins)
	count := 0
	for ; count < len(margins) && (count == 0 || margins[count] < cost/float64(count)); count++ {
		cost += margins[count]
	}
	for i := range count {
		margins[i] = cost / float64(count)
	}
}
