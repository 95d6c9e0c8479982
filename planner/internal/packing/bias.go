package packing

import "slices"

const (
	// moveCostFactor multiplies MoveCost, since a migration that barely pays on today's estimates is soon undone.
	moveCostFactor = 1.5
	// crowding is the share of a migration's cost that a host at full CPU is charged, since a VM will soon have to leave it.
	crowding = 0.3
	// minSegments is enough to show the shape of that charge in LoadCost.
	minSegments = 4
)

// withMigrationBias returns the model that the heuristics search. Its costs are biased a little against migrations, now and
// later. Among placements of nearly equal cost, that picks the ones that last.
func withMigrationBias(m *model) *model {
	p := m.Problem
	p.VMs, p.Hosts = slices.Clone(p.VMs), slices.Clone(p.Hosts)
	var meanMoveCost float64
	for v := range p.VMs {
		meanMoveCost += p.VMs[v].MoveCost / float64(len(p.VMs))
		p.VMs[v].MoveCost *= moveCostFactor
	}
	for h := 0; m.loadDependent && meanMoveCost > 0 && h < len(p.Hosts); h++ {
		p.Hosts[h].chargeCrowding(crowding * meanMoveCost)
	}
	return newModel(p)
}

// chargeCrowding adds to LoadCost a charge that grows with the fourth power of the load.
func (h *Host) chargeCrowding(atFull float64) {
	points := h.LoadCost
	if len(points) < 2 {
		points, h.CPU = []float64{h.loadCost(0), h.loadCost(0)}, h.Limit[0]
	}
	for len(points)-1 < minSegments {
		halved := []float64{points[0]}
		for i := 1; i < len(points); i++ {
			halved = append(halved, (points[i-1]+points[i])/2, points[i])
		}
		points = halved
	}
	h.LoadCost = make([]float64, len(points))
	for i, cost := range points {
		load := float64(i) / float64(len(points)-1)
		h.LoadCost[i] = cost + atFull*load*load*load*load
	}
}
