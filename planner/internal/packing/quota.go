package packing

import (
	"cmp"
	"math"
	"slices"
)

const (
	// maxCombinations caps the ways to choose one concave stretch of revenue for each VM of a host.
	maxCombinations = 256
	maxCached       = 1 << 16
)

// quotaDivider divides the CPU of one host among its VMs. Where revenue is concave, the steepest line is served first, and
// the best total is at a breakpoint of the revenue or of the LoadCost. Other lines are cut into concave stretches.
type quotaDivider struct {
	l *layout
	// cache remembers what allot returned, by a hash of the host and its VMs.
	cache map[uint64]score

	vms []int
	// best has the best quotas so far for vms, and cost is their load cost less their revenue.
	best []int64
	cost float64

	host          int
	base, ceiling int64
	floors        []int64
	lines, rest   [][]RevenuePoint
	stretches     [][]RevenuePoint
	points        []RevenuePoint
	quotas        []int64
}

// cachedCost is allot with a cache, since a search meets the same VMs on the same host again and again.
func (a *quotaDivider) cachedCost(h int) (cost float64, tooLow int32) {
	key := scramble(uint64(len(a.l.VMs) + h))
	for _, v := range a.l.guests[h] {
		key += scramble(uint64(v))
	}
	a.l.work += 10
	s, known := a.cache[key]
	if !known {
		if len(a.cache) == maxCached {
			clear(a.cache)
		}
		s.cost, s.violations = a.allot(h)
		a.cache[key] = s
	}
	return s.cost, s.violations
}

// scramble is the output function of SplitMix64.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// allot chooses the quotas on h. It returns their cost, and how many stay below their VM's range.
func (a *quotaDivider) allot(h int) (cost float64, tooLow int32) {
	host := &a.l.Hosts[h]
	a.host, a.base, a.cost = h, a.l.used(h, 0), math.Inf(1)
	a.vms, a.floors, a.best = a.vms[:0], a.floors[:0], a.best[:0]
	for _, v := range a.l.guests[h] {
		if a.l.revenueLines[v] != nil {
			a.vms, a.floors = append(a.vms, v), append(a.floors, a.l.size(v, h)[0])
			a.base -= a.l.size(v, h)[0]
		}
	}
	if len(a.vms) == 0 {
		return host.loadCost(a.base), 0
	}
	tooLow, raised := a.raiseFloors(h)
	// A host that nothing is added to may stay above Fill.
	mayStayOver := !raised && a.l.arrivals[h*a.l.resources] == 0
	a.keepQuotas(mayStayOver)
	if a.l.used(h, 0) <= host.Fill[0] {
		a.divide(host.Fill[0], true)
	}
	if mayStayOver && (host.Limit[0] > host.Fill[0] || a.l.used(h, 0) > host.Fill[0]) {
		a.divide(max(host.Limit[0], a.l.used(h, 0)), false)
	}
	return a.cost, tooLow
}

func (a *quotaDivider) mayRaise(v, h int) bool {
	return a.l.mayReceive(v, h) && a.l.conflicts(v, a.l.guests[h]) == 0
}

// raiseFloors raises as many too-low quotas into their VM's range as there is room for.
func (a *quotaDivider) raiseFloors(h int) (tooLow int32, raised bool) {
	lack := func(i int) int64 { return a.l.awaySize[a.vms[i]][0] - a.floors[i] }
	var raisable []int
	for i, v := range a.vms {
		if lack(i) > 0 {
			tooLow++
			if a.mayRaise(v, h) {
				raisable = append(raisable, i)
			}
		}
	}
	slices.SortFunc(raisable, func(i, j int) int { return cmp.Or(cmp.Compare(lack(i), lack(j)), a.vms[i]-a.vms[j]) })
	room := a.l.room[h*a.l.resources]
	for _, i := range raisable {
		room -= lack(i)
		if room < 0 {
			a.l.approximate = a.l.approximate || raised
			break
		}
		a.floors[i] += lack(i)
		tooLow, raised = tooLow-1, true
	}
	return tooLow, raised
}

// keepQuotas offers the present quotas first, so that they win a tie.
func (a *quotaDivider) keepQuotas(mayStayOver bool) {
	host := &a.l.Hosts[a.host]
	load, revenue := a.base, 0.0
	a.quotas = a.quotas[:0]
	for i, v := range a.vms {
		quota := max(a.l.VMs[v].Size[0], a.floors[i])
		mayStayOver = mayStayOver && a.l.VMs[v].Host == a.host
		a.quotas = append(a.quotas, quota)
		load, revenue = load+quota, revenue+revenueAt(a.l.revenueLines[v], quota)
	}
	if load <= host.Fill[0] || mayStayOver && load <= host.Limit[0] {
		a.offer(load, revenue)
	}
}

func (a *quotaDivider) offer(load int64, revenue float64) {
	if cost := a.l.Hosts[a.host].loadCost(load) - revenue; cost < a.cost-a.l.tolerance/16 {
		a.cost, a.best = cost, append(a.best[:0], a.quotas...)
	}
}

// divide tries the quotas whose sum is within the ceiling.
func (a *quotaDivider) divide(ceiling int64, raise bool) {
	a.ceiling, a.points, a.lines = ceiling, a.points[:0], a.lines[:0]
	combinations := 1
	for i, v := range a.vms {
		line, low := a.l.revenueLines[v], a.floors[i]
		high := line[len(line)-1].Quota
		switch {
		case low < line[0].Quota, !raise && a.l.VMs[v].Host != a.host:
			high = low
		case !raise || !a.mayRaise(v, a.host):
			high = min(high, a.l.VMs[v].Size[0])
		}
		start := len(a.points)
		a.points = appendBetween(a.points, line, low, high)
		line = a.points[start:]
		a.lines = append(a.lines, line)
		stretches := 1
		for j := 2; j < len(line); j++ {
			if bendsUp(line[j-2], line[j-1], line[j]) {
				stretches++
			}
		}
		combinations = min(combinations*stretches, maxCombinations+1)
	}
	if combinations > maxCombinations {
		a.l.approximate = true
		for i := range a.lines {
			a.lines[i] = concaveHull(a.lines[i])
		}
	}
	a.stretches = a.stretches[:0]
	a.combine(a.base)
}

func appendBetween(points, line []RevenuePoint, low, high int64) []RevenuePoint {
	points = append(points, RevenuePoint{low, revenueAt(line, low)})
	for _, point := range line {
		if low < point.Quota && point.Quota < high {
			points = append(points, point)
		}
	}
	if high > low {
		points = append(points, RevenuePoint{high, revenueAt(line, high)})
	}
	return points
}

func (a *quotaDivider) combine(load int64) {
	i := len(a.stretches)
	if load > a.ceiling {
		return
	}
	if i == len(a.lines) {
		a.climb(load)
		return
	}
	line, start := a.lines[i], 0
	for end := range line {
		if end == len(line)-1 || end > 0 && bendsUp(line[end-1], line[end], line[end+1]) {
			a.stretches = append(a.stretches[:i], line[start:end+1])
			a.combine(load + line[start].Quota)
			start = end
		}
	}
	a.stretches = a.stretches[:i]
}

// climb raises the quotas from the start of their stretches, the steepest first.
func (a *quotaDivider) climb(load int64) {
	a.l.work += 20 + 10*len(a.stretches)
	a.rest, a.quotas = append(a.rest[:0], a.stretches...), a.quotas[:0]
	revenue, bends := 0.0, a.l.breakpoints[a.host]
	for _, line := range a.rest {
		a.quotas, revenue = append(a.quotas, line[0].Quota), revenue+line[0].Revenue
	}
	a.offer(load, revenue)
	for load < a.ceiling {
		a.l.work += 20 + 4*len(a.rest)
		next, steepest := -1, -1.0
		for i, line := range a.rest {
			if len(line) > 1 && slope(line[0], line[1]) > steepest {
				next, steepest = i, slope(line[0], line[1])
			}
		}
		if next < 0 {
			return
		}
		from, to := a.rest[next][0], a.rest[next][1]
		a.rest[next], revenue = a.rest[next][1:], revenue-from.Revenue
		for end := min(a.ceiling, load+to.Quota-from.Quota); load < end; {
			for len(bends) > 0 && bends[0] <= load {
				bends = bends[1:]
			}
			step := end - load
			if len(bends) > 0 {
				step = min(step, bends[0]-load)
			}
			load, a.quotas[next] = load+step, a.quotas[next]+step
			a.offer(load, revenue+revenueAt(a.l.revenueLines[a.vms[next]], a.quotas[next]))
		}
		revenue += to.Revenue
	}
}
