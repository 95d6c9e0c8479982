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
