package fleetgen

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// Greedy returns, in order, the nodes that a planner which ignores watts would
// choose. It meets needs one after another, and at each choice prefers the
// parts that bring in the fewest new nodes, their own needs included. Parts
// are ranked once for each choice, and ties go to the first.
func (in *Instance) Greedy() []fleet.NodeID {
	g := greedy{nodes: in.Fleet.Nodes, on: make([]bool, len(in.Fleet.Nodes))}
	for id := range g.nodes {
		if g.nodes[id].AlwaysOn {
			g.take(part(fleet.NodeID(id)))
		}
	}
	for _, demand := range in.Demands {
		g.meet(demand.Needs)
	}
	slices.Sort(g.taken)
	return g.taken
}

type greedy struct {
	nodes []fleet.Node
	on    []bool
	// taken is in the order of taking, so that a trial can be undone.
	taken []fleet.NodeID
}

func (g *greedy) take(p fleet.Part) {
	if p.Need != nil {
		g.meet(p.Need)
	} else if !g.on[p.Node] {
		g.on[p.Node] = true
		g.taken = append(g.taken, p.Node)
		g.meet(g.nodes[p.Node].RunNeeds)
	}
}

func (g *greedy) meet(need *fleet.Need) {
	if need == nil {
		return
	}
	parts := need.Parts
	if !need.NeedsAll() {
		parts = g.ranked(parts)
	}
	missing := need.Threshold
	for _, p := range parts {
		if missing > 0 && p.Weight > 0 {
			g.take(p)
			missing -= p.Weight
		}
	}
}

func (g *greedy) ranked(parts []fleet.Part) []fleet.Part {
	added := map[fleet.Part]int{}
	before := len(g.taken)
	for _, p := range parts {
		g.take(p)
		added[p] = len(g.taken) - before
		for _, id := range g.taken[before:] {
			g.on[id] = false
		}
		g.taken = g.taken[:before]
	}
	return slices.SortedStableFunc(slices.Values(parts), func(a, b fleet.Part) int { return cmp.Compare(added[a], added[b]) })
}
