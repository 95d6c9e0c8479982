package packing

import "slices"

// loadCost interpolates LoadCost. It is constant above the host's CPU.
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

// breakpoints returns the whole loads on either side of each point of LoadCost, in ascending order.
func (h *Host) breakpoints() []int64 {
	var loads []int64
	last := int64(len(h.LoadCost) - 1)
	for i := int64(1); i <= last; i++ {
		loads = append(loads, h.CPU*i/last, (h.CPU*i+last-1)/last)
	}
	return slices.Compact(loads)
}

// revenueAt interpolates the line. It is constant before the first point and after the last.
func revenueAt(line []RevenuePoint, quota int64) float64 {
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

func slope(from, to RevenuePoint) float64 {
	return (to.Revenue - from.Revenue) / float64(to.Quota-from.Quota)
}

// withoutSteps gives each step of the line a width of one, so that every slope is finite.
func withoutSteps(line []RevenuePoint) []RevenuePoint {
	var points []RevenuePoint
	for i, point := range line {
		quota := point.Quota
		if i > 0 && quota == line[i-1].Quota && quota > line[0].Quota {
			points = points[:len(points)-1]
			if points[len(points)-1].Quota < quota-1 {
				points = append(points, RevenuePoint{quota - 1, revenueAt(line, quota-1)})
			}
		}
		if len(points) == 0 || points[len(points)-1].Quota < quota {
			points = append(points, RevenuePoint{quota, revenueAt(line, quota)})
		}
	}
	return points
}

// bendsUp reports whether the line through three points is steeper after the second.
func bendsUp(a, b, c RevenuePoint) bool { return slope(b, c) > slope(a, b)*(1+1e-12) }

// concaveHull returns the upper hull of the line, in the line's own storage.
func concaveHull(line []RevenuePoint) []RevenuePoint {
	hull := line[:0]
	for _, point := range line {
		for len(hull) > 1 && bendsUp(hull[len(hull)-2], hull[len(hull)-1], point) {
			hull = hull[:len(hull)-1]
		}
		hull = append(hull, point)
	}
	return hull
}
