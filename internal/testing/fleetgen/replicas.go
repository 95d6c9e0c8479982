package fleetgen

import "github.com/napctl/napctl/fleet"

// replicas is a storage cluster whose shards, all of them requested, each have
// copies in three racks. One in five needs two copies up, and the rest one.
func (g *generator) replicas(size int) {
	const fullRack, shardsPerServer, copies = 10, 9, 3
	racks := make([][]fleet.NodeID, max(copies, divide(size, fullRack*(1+shardsPerServer)+2)))
	// A small fleet still needs three racks, and so leaves them part empty.
	servers := min(max(size/(len(racks)*shardsPerServer), 1), fullRack)
	spines := g.spines(0)
	for number := range racks {
		run, nominal := allOf(g.rack(number, spines)), pick(g, []int{350, 450, 600})
		for i := range servers {
			racks[number] = append(racks[number], g.add(g.around(nominal, 10), run, "s%d-%d", number, i))
		}
	}
	for shard := range len(racks) * servers * shardsPerServer {
		holders := make([]fleet.NodeID, copies)
		for i := range holders {
			// Racks that are drawn move to the front, out of the next draw's way.
			j := g.between(i, len(racks)-1)
			racks[i], racks[j] = racks[j], racks[i]
			holders[i] = pick(g, racks[i])
		}
		quorum := 1
		if g.chance(20) {
			quorum = 2
		}
		g.requested = append(g.requested, g.add(0, fleet.AtLeast(quorum, fleet.Of(holders...)...), "shard%d", shard))
	}
}
