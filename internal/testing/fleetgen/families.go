package fleetgen

import (
	"slices"

	"github.com/napctl/napctl/fleet"
)

const (
	rackSlots  = 40
	podRacks   = 8
	hallRacks  = 64
	hallSpines = 6
	podServers = 3
)

// hpc asks for 30% of a uniform cluster by name, which leaves only the network
// and the storage to choose.
func (g *generator) hpc(size int) {
	compute := slices.Concat(g.cluster(size, false)...)
	g.requested = sample(g, compute, divide(3*len(compute), 10))
}

// capacity has four queues, each of which wants 20% to 50% of its partition.
// Two racks in five lend half of their nodes to a second partition.
func (g *generator) capacity(size int) {
	const queues = 4
	var partitions [queues][]fleet.NodeID
	for i, rack := range g.cluster(size, true) {
		partitions[i%queues] = append(partitions[i%queues], rack...)
		if g.chance(40) {
			second := (i + g.between(1, queues-1)) % queues
			partitions[second] = append(partitions[second], rack[:rackSlots/2]...)
		}
	}
	for _, members := range partitions {
		if len(members) > 0 {
			wanted := g.between(divide(len(members), 5), divide(len(members), 2))
			g.requested = append(g.requested, g.add(0, fleet.AtLeast(wanted, fleet.Of(members...)...), "queue%d", len(g.requested)))
		}
	}
}

// cluster adds halls of pods of racks, and returns each rack's compute nodes.
func (g *generator) cluster(size int, mixed bool) [][]fleet.NodeID {
	count := max(2, divide(size, rackSlots+3))
	var racks [][]fleet.NodeID
	var spines []fleet.NodeID
	for first := 0; first < count; first += podRacks {
		if first%hallRacks == 0 {
			spines = g.spines(first / hallRacks)
		}
		for i, run := range g.pod(first, min(podRacks, count-first), spines) {
			nominal, spread := 350, 0
			if mixed {
				nominal, spread = pick(g, []int{280, 320, 360, 450}), 10
			}
			rack := make([]fleet.NodeID, rackSlots)
			for slot := range rack {
				rack[slot] = g.add(g.around(nominal, spread), run, "c%d-%d", first+i, slot)
			}
			racks = append(racks, rack)
		}
	}
	return racks
}

// pod adds the power, network and storage of some racks, and returns what a
// node in each of them needs: its PDU, its own leaf or the next rack's, and
// one of two file servers.
func (g *generator) pod(firstRack, racks int, spines []fleet.NodeID) []*fleet.Need {
	pdus, leaves := make([]fleet.NodeID, racks), make([]fleet.NodeID, racks)
	for i := range racks {
		pdus[i], leaves[i] = g.rack(firstRack+i, spines)
	}
	servers := make([]fleet.NodeID, podServers)
	for i := range servers {
		raid := g.add(g.around(700, 40), nil, "raid%d-%d", firstRack/podRacks, i)
		servers[i] = g.add(g.around(400, 30), allOf(raid, pick(g, leaves)), "fs%d-%d", firstRack/podRacks, i)
	}
	needs := make([]*fleet.Need, racks)
	for i := range needs {
		network, storage := anyOf(leaves[i], leaves[(i+1)%racks]), anyOf(sample(g, servers, 2)...)
		needs[i] = fleet.AllOf(part(pdus[i]), network.Part(), storage.Part())
	}
	return needs
}

func (g *generator) spines(hall int) []fleet.NodeID {
	spines := make([]fleet.NodeID, hallSpines)
	for i := range spines {
		spines[i] = g.add(g.around(900, 30), nil, "spine%d-%d", hall, i)
	}
	return spines
}

// rack adds a PDU, and a leaf switch that has links to three of the spines.
func (g *generator) rack(number int, spines []fleet.NodeID) (pdu, leaf fleet.NodeID) {
	pdu = g.add(g.around(120, 10), nil, "pdu%d", number)
	uplinks := anyOf(sample(g, spines, 3)...)
	return pdu, g.add(g.around(300, 30), fleet.AllOf(part(pdu), uplinks.Part()), "leaf%d", number)
}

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
