// Package infer works out what follows from the readings of a fleet: the power of nodes that could not be read, and
// which needs hold. It does no I/O.
package infer

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/needcache"
	"github.com/napctl/napctl/planner"
)

// Observation is what reading a fleet gave.
type Observation struct {
	Fleet *fleet.Fleet
	// Nodes has the status of each node, by NodeID. One that was not read is unknown.
	Nodes []planner.Status
	// Unreadable has the last known power of each node whose read failed, which is Unknown if it was never read.
	Unreadable map[fleet.NodeID]fleet.Power
}

// Inference is a node's power, known or assumed without a reading.
type Inference struct {
	Node  fleet.NodeID
	Power fleet.Power
	// Assumed is false for a node that is certainly off, because the nodes in its PoweredBy are off.
	Assumed bool
}

// Power applies the inferred-power rule. It returns the nodes whose power it can tell, in ascending order.
func Power(o Observation) []Inference {
	var found []Inference
	nodes := slices.Clone(o.Nodes)
	powered := needcache.New(func(id fleet.NodeID) bool { return nodes[id].Power != fleet.Off || nodes[id].MayBeRunning })
	for _, id := range o.Fleet.RunOrder() {
		if !powered.Holds(o.Fleet.Nodes[id].PoweredBy) {
			nodes[id] = planner.Status{Power: fleet.Off}
			found = append(found, Inference{Node: id, Power: fleet.Off})
		}
	}

	var lastOn, lastOff []fleet.NodeID
	for id, last := range o.Unreadable {
		switch {
		case nodes[id].Power != fleet.Unknown:
		case last == fleet.On:
			lastOn = append(lastOn, id)
		default:
			lastOff = append(lastOff, id)
		}
	}
	if len(lastOn)+len(lastOff) > 0 {
		assumedOn := assumeOn(o.Fleet, nodes, lastOn)
		for _, id := range assumedOn {
			found = append(found, Inference{Node: id, Power: fleet.On, Assumed: true})
		}
		counting := countingWith(o.Fleet, nodes, assumedOn)
		for _, id := range lastOff {
			if node := &o.Fleet.Nodes[id]; !counting.Holds(node.RunNeeds) || !counting.Holds(node.OnNeeds) {
				found = append(found, Inference{Node: id, Power: fleet.Off, Assumed: true})
			}
		}
	}
	slices.SortFunc(found, func(a, b Inference) int { return int(a.Node - b.Node) })
	return found
}

// BrokenNodes lists the nodes that are on while their run needs do not hold.
func BrokenNodes(f *fleet.Fleet, nodes []planner.Status) []fleet.NodeID {
	var broken []fleet.NodeID
	counting := countingWith(f, nodes, nil)
	for id, status := range nodes {
		if status.Power == fleet.On && !counting.Holds(f.Nodes[id].RunNeeds) {
			broken = append(broken, fleet.NodeID(id))
		}
	}
	return broken
}

// Evaluator returns a test of whether a need holds with the nodes as they are.
func Evaluator(f *fleet.Fleet, nodes []planner.Status) func(*fleet.Need) bool {
	return countingWith(f, nodes, nil).Holds
}

// assumeOn returns the candidates whose off needs do not hold, so that nothing can have stopped them. Assuming that one node
// is on may make another's off needs hold, so the answer is narrowed from both sides. Two nodes that could each be assumed
// on only if the other is not stay unknown.
func assumeOn(f *fleet.Fleet, nodes []planner.Status, candidates []fleet.NodeID) []fleet.NodeID {
	unstoppableWith := func(assumed []fleet.NodeID) []fleet.NodeID {
		counting := countingWith(f, nodes, assumed)
		return slices.DeleteFunc(slices.Clone(candidates), func(id fleet.NodeID) bool {
			return counting.Holds(f.Nodes[id].OffNeeds)
		})
	}
	var surely []fleet.NodeID
	for {
		next := unstoppableWith(unstoppableWith(surely))
		if len(next) <= len(surely) {
			return surely
		}
		surely = next
	}
}

// countingWith evaluates needs with some unknown nodes taken as on.
func countingWith(f *fleet.Fleet, nodes []planner.Status, assumedOn []fleet.NodeID) needcache.Cache {
	nodes = slices.Clone(nodes)
	for _, id := range assumedOn {
		nodes[id] = planner.Status{Power: fleet.On}
	}
	counts := make([]bool, len(nodes))
	lenient := needcache.New(func(id fleet.NodeID) bool { return counts[id] || nodes[id].Power == fleet.Unknown })
	for _, id := range f.RunOrder() {
		counts[id] = nodes[id].Power == fleet.On && nodes[id].Phase == planner.Steady && lenient.Holds(f.Nodes[id].RunNeeds)
	}
	return needcache.New(func(id fleet.NodeID) bool { return counts[id] })
}
