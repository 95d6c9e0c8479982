package executor

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// supply knows which nodes get their power from which.
type supply struct {
	// fed lists, for each node, those whose PoweredBy names it.
	fed map[fleet.NodeID][]fleet.NodeID
	// restored holds the nodes that this executor has brought up.
	restored map[fleet.NodeID]bool
}

func newSupply(f *fleet.Fleet) *supply {
	s := &supply{fed: map[fleet.NodeID][]fleet.NodeID{}, restored: map[fleet.NodeID]bool{}}
	for i := range f.Nodes {
		id := fleet.NodeID(i)
		for source := range f.Nodes[id].PoweredBy.Names() {
			if fed := s.fed[source]; len(fed) == 0 || fed[len(fed)-1] != id {
				s.fed[source] = append(fed, id)
			}
		}
	}
	return s
}

// losingPower lists the nodes that have power now, and will have none once
// this node and the others that are stopping are off. A source that is unknown
// is not relied on.
func (e *Executor) losingPower(source fleet.NodeID) []fleet.NodeID {
	mayBeOn := func(id fleet.NodeID) bool { return e.Nodes[id].Power != fleet.Off || e.tasks[id] != nil }
	staysOn := func(id fleet.NodeID) bool {
		t := e.tasks[id]
		return e.Nodes[id].Power == fleet.On && (t == nil || t.step.Action != planner.Stop)
	}
	var losing []fleet.NodeID
	for _, id := range e.supply.fed[source] {
		if need := e.Fleet.Nodes[id].PoweredBy; need.Holds(mayBeOn) && !need.Holds(staysOn) {
			losing = append(losing, id)
		}
	}
	return losing
}

// wasUnpowered reports whether a node had no power until this executor restored
// it. If such a node is found on, it came up with its supply, and is napctl's doing.
func (e *Executor) wasUnpowered(id fleet.NodeID) bool {
	return !e.Fleet.Nodes[id].PoweredBy.Holds(func(source fleet.NodeID) bool {
		return e.Nodes[source].Power != fleet.Off && !e.supply.restored[source]
	})
}
