package packing

import (
	"cmp"
	"math"
	"slices"
)

const (
	// mostCombinations caps the choices of one concave stretch of revenue for each guest of a host.
	mostCombinations = 256
	mostRemembered   = 1 << 16
)

// allotment divides the CPU of one host. Where revenue is concave, the steepest line is served first, and the
// best total is at a bend of the revenue or of the LoadCost. Other lines are cut into concave stretches.
type allotment struct {
	vms []int
	// best has the quotas of vms, and cost their load's cost less their revenue.
	best []int64
	cost float64

	host          int
	base, ceiling int64
	floors        []int64
	lines, rest   [][]Earning
	stretches     [][]Earning
	points        []Earning
	quotas        []int64
}

// allotted is allot from memory, since a search meets the same guests on the same host again and again.
func (l *layout) allotted(h int) (cost float64, starved int32) {
	key := scramble(uint64(len(l.VMs) + h))
	for _, v := range l.guests[h] {
		key += scramble(uint64(v))
	}
	l.work += 10
	s, known := l.allotments[key]
	if !known {
		if len(l.allotments) == mostRemembered {
			clear(l.allotments)
		}
		s.cost, s.faults = l.allot(h)
		l.allotments[key] = s
	}
	return s.cost, s.faults
}

// scramble is the output function of SplitMix64.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// allot chooses the quotas on h. It returns their cost, and how many stay under their range.
func (l *layout) allot(h int) (cost float64, starved int32) {
	a, host := &l.allotment, &l.Hosts[h]
	a.host, a.base, a.cost = h, l.used(h, 0), math.Inf(1)
	a.vms, a.floors, a.best = a.vms[:0], a.floors[:0], a.best[:0]
	for _, v := range l.guests[h] {
		if l.lines[v] != nil {
			a.vms, a.floors = append(a.vms, v), append(a.floors, l.size(v, h)[0])
			a.base -= l.size(v, h)[0]
		}
	}
	if len(a.vms) == 0 {
		return host.loadCost(a.base), 0
	}
	starved, fed := l.feedStarved(h)
	// A host that nothing is added to may stay above Fill.
	mayStayOver := !fed && l.arrivals[h*l.resources] == 0
	l.keepQuotas(mayStayOver)
	if l.used(h, 0) <= host.Fill[0] {
		l.divide(host.Fill[0], true)
	}
	if mayStayOver && (host.Limit[0] > host.Fill[0] || l.used(h, 0) > host.Fill[0]) {
		l.divide(max(host.Limit[0], l.used(h, 0)), false)
	}
	return a.cost, starved
}

func (l *layout) mayRaise(v, h int) bool { return l.welcomes(v, h) && l.rivals(v, l.guests[h]) == 0 }

// feedStarved lifts as many floors into their range as there is room for.
func (l *layout) feedStarved(h int) (starved int32, fed bool) {
	a := &l.allotment
	lack := func(i int) int64 { return l.awaySize[a.vms[i]][0] - a.floors[i] }
	var hungry []int
	for i, v := range a.vms {
		if lack(i) > 0 {
			starved++
			if l.mayRaise(v, h) {
				hungry = append(hungry, i)
			}
		}
	}
	slices.SortFunc(hungry, func(i, j int) int { return cmp.Or(cmp.Compare(lack(i), lack(j)), a.vms[i]-a.vms[j]) })
	room := l.room[h*l.resources]
	for _, i := range hungry {
		room -= lack(i)
		if room < 0 {
			l.approximate = l.approximate || fed
			break
		}
		a.floors[i] += lack(i)
		starved, fed = starved-1, true
	}
	return starved, fed
}

// keepQuotas offers the present quotas first, so that they win a tie.
func (l *layout) keepQuotas(mayStayOver bool) {
	a, host := &l.allotment, &l.Hosts[l.allotment.host]
	load, revenue := a.base, 0.0
	a.quotas = a.quotas[:0]
	for i, v := range a.vms {
		quota := max(l.VMs[v].Size[0], a.floors[i])
		mayStayOver = mayStayOver && l.VMs[v].Host == a.host
		a.quotas = append(a.quotas, quota)
		load, revenue = load+quota, revenue+revenueAt(l.lines[v], quota)
	}
	if load <= host.Fill[0] || mayStayOver && load <= host.Limit[0] {
		l.offer(load, revenue)
	}
}

func (l *layout) offer(load int64, revenue float64) {
	a := &l.allotment
	if cost := l.Hosts[a.host].loadCost(load) - revenue; cost < a.cost-l.tolerance/16 {
		a.cost, a.best = cost, append(a.best[:0], a.quotas...)
	}
}

// divide tries the quotas whose sum is within the ceiling.
func (l *layout) divide(ceiling int64, raise bool) {
	a := &l.allotment
	a.ceiling, a.points, a.lines = ceiling, a.points[:0], a.lines[:0]
	combinations := 1
	for i, v := range a.vms {
		line, low := l.lines[v], a.floors[i]
		high := line[len(line)-1].Quota
		switch {
		case low < line[0].Quota, !raise && l.VMs[v].Host != a.host:
			high = low
		case !raise || !l.mayRaise(v, a.host):
			high = min(high, l.VMs[v].Size[0])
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
		combinations = min(combinations*stretches, mostCombinations+1)
	}
	if combinations > mostCombinations {
		l.approximate = true
		for i := range a.lines {
			a.lines[i] = concaveHull(a.lines[i])
		}
	}
	a.stretches = a.stretches[:0]
	l.combine(a.base)
}

func appendBetween(points, line []Earning, low, high int64) []Earning {
	points = append(points, Earning{low, revenueAt(line, low)})
	for _, point := range line {
		if low < point.Quota && point.Quota < high {
			points = append(points, point)
		}
	}
	if high > low {
		points = append(points, Earning{high, revenueAt(line, high)})
	}
	return points
}

func (l *layout) combine(load int64) {
	a := &l.allotment
	i := len(a.stretches)
	if load > a.ceiling {
		return
	}
	if i == len(a.lines) {
		l.climb(load)
		return
	}
	line, start := a.lines[i], 0
	for end := range line {
		if end == len(line)-1 || end > 0 && bendsUp(line[end-1], line[end], line[end+1]) {
			a.stretches = append(a.stretches[:i], line[start:end+1])
			l.combine(load + line[start].Quota)
			start = end
		}
	}
	a.stretches = a.stretches[:i]
}

// climb raises the quotas from the start of their stretches, the steepest first.
func (l *layout) climb(load int64) {
	a := &l.allotment
	l.work += 20 + 10*len(a.stretches)
	a.rest, a.quotas = append(a.rest[:0], a.stretches...), a.quotas[:0]
	revenue, bends := 0.0, l.bends[a.host]
	for _, line := range a.rest {
		a.quotas, revenue = append(a.quotas, line[0].Quota), revenue+line[0].Revenue
	}
	l.offer(load, revenue)
	for load < a.ceiling {
		l.work += 20 + 4*len(a.rest)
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
			l.offer(load, revenue+revenueAt(l.lines[a.vms[next]], a.quotas[next]))
		}
		revenue += to.Revenue
	}
}
