package fleetgen

import (
	"slices"

	"github.com/napctl/napctl/fleet"
)

// services has teams of 99 services in four layers, with half of each top
// layer requested. Only a common platform ties the teams together.
func (g *generator) services(size int) {
	var shared platform
	var total float64
	for i := range max(4, size/200) {
		total += 1 / float64(i+1)
		shared.nodes = append(shared.nodes, g.add(g.between(200, 900), nil, "platform%d", i))
		shared.cumulative = append(shared.cumulative, total)
	}
	for team := range max(1, size/100) {
		var lower []fleet.NodeID
		for depth, width := range []int{35, 30, 20, 14} {
			layer := make([]fleet.NodeID, width)
			for i := range layer {
				layer[i] = g.add(g.between(40, 400), g.stacks(lower, shared), "t%d-l%d-%d", team, depth, i)
			}
			lower = layer
		}
		g.requested = append(g.requested, sample(g, lower, len(lower)/2)...)
	}
}

// platform holds services whose popularity follows Zipf's law.
type platform struct {
	nodes      []fleet.NodeID
	cumulative []float64
}

// stacks returns a choice of up to three stacks. Each has up to three services
// of the lower layer and, one time in five, one of the platform.
func (g *generator) stacks(lower []fleet.NodeID, shared platform) *fleet.Need {
	if lower == nil {
		return nil
	}
	choices := make([]fleet.Part, g.between(1, 3))
	for i := range choices {
		stack := sample(g, lower, g.between(1, 3))
		if g.chance(20) {
			rank, _ := slices.BinarySearch(shared.cumulative, g.rng.Float64()*shared.cumulative[len(shared.nodes)-1])
			stack = append(stack, shared.nodes[rank])
		}
		choices[i] = allOf(stack...).Part()
	}
	return fleet.AnyOf(choices...)
}
