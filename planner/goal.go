package planner

import (
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// goal is something that the target must make hold, and can.
type goal struct {
	signal circuit.Signal
	// demand is the demand that it is, or is a part of. It is nil for a node
	// that is a demand for itself.
	demand *fleet.Demand
}

// pin is why a running node stays on, whether or not anything needs it.
type pin struct {
	kind pinKind
	// by is the node or the demand that names it.
	by string
}

type pinKind uint8

// The kinds up to notAdopted make the node a demand for itself (rule 5).
const (
	alwaysOn pinKind = iota
	held
	busy
	notAdopted
	spared
	namedByUnknown
	namedByMayBeRunning
	namedByUnmetDemand
)

func (p pin) isProtection() bool { return p.kind <= notAdopted }

func (s *situation) pin(id fleet.NodeID, p pin) {
	if _, pinned := s.pins[id]; !pinned && s.isOn(id) {
		s.pins[id] = p
	}
}

// pinDoubts applies rules 5, 9 and the end of 12.
func (s *situation) pinDoubts() {
	for i, status := range s.Nodes {
		switch id := fleet.NodeID(i); {
		case !s.isOn(id):
		case s.Fleet.Nodes[id].AlwaysOn:
			s.pin(id, pin{kind: alwaysOn})
		case status.Held:
			s.pin(id, pin{kind: held})
		case status.Busy:
			s.pin(id, pin{kind: busy})
		case !status.Adopted:
			s.pin(id, pin{kind: notAdopted})
		case status.Spared != "":
			s.pin(id, pin{kind: spared})
		}
	}
	walk := nameWalk{}
	for id, role := range s.roles {
		node := &s.Fleet.Nodes[id]
		if role == unknown {
			for _, need := range []*fleet.Need{node.RunNeeds, node.OnNeeds, node.OffNeeds} {
				walk.visit(need, func(id fleet.NodeID) { s.pin(id, pin{namedByUnknown, node.Name}) })
			}
		} else if s.Nodes[id].MayBeRunning {
			walk.visit(node.RunNeeds, func(id fleet.NodeID) { s.pin(id, pin{namedByMayBeRunning, node.Name}) })
		}
	}
}

// setGoals applies rules 4 and 11 to the demands, and to the nodes that rule 5
// makes demands for themselves.
func (s *situation) setGoals() {
	walk := nameWalk{}
	for i := range s.Demands {
		demand := &s.Demands[i]
		if !s.askFor(demand.Needs, demand) {
			s.unmet = append(s.unmet, *demand)
			walk.visit(demand.Needs, func(id fleet.NodeID) { s.pin(id, pin{namedByUnmetDemand, demand.Name}) })
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.wanted)) {
		if s.utmost.Holds(s.counts[id]) {
			s.goals = append(s.goals, goal{signal: s.counts[id]})
		}
	}
	for _, id := range s.withRole(running).members() {
		if p, pinned := s.pins[id]; !pinned || !p.isProtection() {
			continue
		}
		if s.utmost.Holds(s.counts[id]) {
			s.goals = append(s.goals, goal{signal: s.counts[id]})
		} else {
			s.unmet = append(s.unmet, fleet.Demand{Name: s.Fleet.Nodes[id].Name, Needs: fleet.AllOf(fleet.Of(id)...)})
		}
	}
}

// askFor makes a goal of the need if it can hold, and otherwise of as much of
// each part as can. It reports whether the whole can hold.
func (s *situation) askFor(need *fleet.Need, demand *fleet.Demand) bool {
	if signal := s.strict(need); s.utmost.Holds(signal) {
		s.goals = append(s.goals, goal{signal, demand})
		return true
	}
	for _, part := range need.Parts {
		if part.Weight == 0 {
			continue // It has none of the resource that is short.
		}
		if part.Need != nil {
			s.askFor(part.Need, demand)
		} else if signal := s.counts[part.Node]; s.utmost.Holds(signal) {
			s.goals = append(s.goals, goal{signal, demand})
		}
	}
	return false
}
