package packing

import "slices"

// loadCost is level beyond the host's CPU.
func (h *Host) loadCost(load int64) float64 {
	last := len(h.LoadCost) - 1
	switch {
	case last < 0:
		return 0
	case last == 0 || load <= 0:
		return h.LoadCost[0]
	case load >= h.CPU:
		return h.LoadCost[last]
	}
	x := float64(load) * float64(last) / float64(h.CPU)
	i := min(int(x), last-1)
	return h.LoadCost[i] + (x-float64(i))*(h.LoadCost[i+1]-h.LoadCost[i])
}

// bends returns the whole loads on either side of each point of LoadCost, in order.
func (h *Host) bends() []int64 {
	var loads []int64
	last := int64(len(h.LoadCost) - 1)
	for i := int64(1); i <= last; i++ {
		loads = append(loads, h.CPU*i/last, (h.CPU*i+last-1)/last)
	}
	return slices.Compact(loads)
}

// revenueAt is level before the first point and after the last.
func revenueAt(line []Earning, quota int64) float64 {
	if len(line) == 0 {
		return 0
	}
	for i, point := range line {
		if quota < point.Quota {
			if i == 0 {
				return point.Revenue
			}
			return line[i-1].Revenue + slope(line[i-1], point)*float64(quota-line[i-1].Quota)
		}
	}
	return line[len(line)-1].Revenue
}

func slope(from, to Earning) float64 {
	return (to.Revenue - from.Revenue) / float64(to.Quota-from.Quota)
}

// withoutSteps gives each step of the line a width of one, so that every slope is finite.
func withoutSteps(line []Earning) []Earning {
	var points []Earning
	for i, point := range line {
		quota := point.Quota
		if i > 0 && quota == line[i-1].Quota && quota > line[0].Quota {
			points = points[:len(points)-1]
			if points[len(points)-1].Quota < quota-1 {
				points = append(points, Earning{quota - 1, revenueAt(line, quota-1)})
			}
		}
		if len(points) == 0 || points[len(points)-1].Quota < quota {
			points = append(points, Earning{quota, revenueAt(line, quota)})
		}
	}
	return points
}

// bendsUp reports whether the line through three points is steeper after the second.
func bendsUp(a, b, c Earning) bool { return slope(b, c) > slope(a, b)*(1+1e-12) }

// concaveHull overwrites the line.
func concaveHull(line []Earning) []Earning {
	hull := line[:0]
	for _, point := range line {
		for len(hull) > 1 && bendsUp(hull[len(hull)-2], hull[len(hull)-1], point) {
			hull = hull[:len(hull)-1]
		}
		hull = append(hull, point)
	}
	return hull
}
