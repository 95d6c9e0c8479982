package simulate

import (
	"cmp"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// coreSupply is a host's cores, at the least power for each that the host reaches at any load.
type coreSupply struct {
	host              fleet.NodeID
	cores             int64
	milliwattsForEach float64
}

// cheapestCores returns the cheapest first.
func cheapestCores(f *fleet.Fleet, hosts []fleet.NodeID) (offers []coreSupply) {
	for _, id := range hosts {
		node := &f.Nodes[id]
		o, paidAnyway := coreSupply{id, node.Capacity[fleet.Cores], math.Inf(1)}, node.StandbyWatts
		if node.AlwaysOn {
			paidAnyway = node.DrawAt(0, 0)
		}
		// The curve is straight between its points, so the best load is one of them.
		for i, points := 1, max(len(node.LoadWatts)-1, 1); i <= points && o.cores > 0; i++ {
			load := float64(i) / float64(points)
			o.milliwattsForEach = min(o.milliwattsForEach, float64(max(node.DrawAt(0, load)-paidAnyway, 0))/(load*float64(o.cores)))
		}
		if o.cores > 0 {
			offers = append(offers, o)
		}
	}
	slices.SortStableFunc(offers, func(a, b coreSupply) int { return cmp.Compare(a.milliwattsForEach, b.milliwattsForEach) })
	return offers
}

// chargeFloor serves the VMs' cores as if VMs and hosts could be split, and no other resource counted.
func (g *guests) chargeFloor() {
	demand := int64(0)
	for i := range g.hosts {
		demand += g.hosts[i].demand
	}
	for _, o := range g.supplies {
		served := min(demand, o.cores)
		g.run.machines[o.host].leastDraw, demand = fleet.Milliwatts(math.Round(float64(served)*o.milliwattsForEach)), demand-served
		g.run.meter.set(g.run, o.host)
	}
}
