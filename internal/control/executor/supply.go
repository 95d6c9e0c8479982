package executor

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// supply knows which nodes get their power from which.
type supply struct {
	// fed lists, for each node, those whose PoweredBy names it.
	fed map[fleet.NodeID][]fleet.NodeID
	// restored holds the nodes that this executor has brought up.
	restored map[fleet.NodeID]bool
	// naming lists, for each node, the run needs that name it, and having the nodes of each need. Both are nil until the first stop.
	naming map[fleet.NodeID][]*fleet.Need
	having map[*fleet.Need][]fleet.NodeID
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
	var losing []fleet.NodeID
	for _, id := range e.supply.fed[source] {
		if need := e.Fleet.Nodes[id].PoweredBy; need.Holds(mayBeOn) && !need.Holds(e.staysOn) {
			losing = append(losing, id)
		}
	}
	return losing
}

func (e *Executor) staysOn(id fleet.NodeID) bool {
	t := e.tasks[id]
	return e.Nodes[id].Power == fleet.On && (t == nil || t.step.Action != planner.Stop)
}

// dependentsTakenAsOff lists the nodes whose run needs would not hold without this one, and that the plan has
// therefore found or left off. Somebody may have switched one on since. It leaves out those that cannot have power, and some others.
func (e *Executor) dependentsTakenAsOff(id fleet.NodeID, others []fleet.NodeID) (dependents []fleet.NodeID) {
	if e.supply.naming == nil {
		e.supply.indexRunNeeds(e.Fleet)
	}
	mayBeOn := func(source fleet.NodeID) bool { return e.Nodes[source].Power != fleet.Off }
	for _, need := range e.supply.naming[id] {
		if need.Holds(e.staysOn) {
			continue
		}
		for _, dependent := range e.supply.having[need] {
			_, isOther := slices.BinarySearch(others, dependent)
			if !isOther && !mayBeOn(dependent) && e.tasks[dependent] == nil && e.Fleet.Nodes[dependent].PoweredBy.Holds(mayBeOn) {
				dependents = append(dependents, dependent)
			}
		}
	}
	return dependents
}

func (s *supply) indexRunNeeds(f *fleet.Fleet) {
	s.naming, s.having = map[fleet.NodeID][]*fleet.Need{}, map[*fleet.Need][]fleet.NodeID{}
	for i := range f.Nodes {
		need := f.Nodes[i].RunNeeds
		s.having[need] = append(s.having[need], fleet.NodeID(i))
		if len(s.having[need]) > 1 {
			continue
		}
		for id := range need.Names() {
			if needs := s.naming[id]; len(needs) == 0 || needs[len(needs)-1] != need {
				s.naming[id] = append(needs, need)
			}
		}
	}
}

// wasUnpowered reports whether a node had no power until this executor restored
// it. If such a node is found on, it came up with its supply, and is napctl's doing.
func (e *Executor) wasUnpowered(id fleet.NodeID) bool {
	return !e.Fleet.Nodes[id].PoweredBy.Holds(func(source fleet.NodeID) bool {
		return e.Nodes[source].Power != fleet.Off && !e.supply.restored[source]
	})
}
