package planner

import (
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// goal is a condition that can hold, and that the target must make hold.
type goal struct {
	signal circuit.Signal
	// demand is the demand that the goal belongs to. It is nil for a protected or a wanted node.
	demand *fleet.Demand
}

// pin is why a running node stays on, whether or not anything needs it.
type pin struct {
	kind pinKind
	// by is the node or the demand that names it.
	by string
}

type pinKind uint8

// The kinds up to notAdopted are those of the protected-nodes rule, which also keeps the node's run needs on.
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

func (s *compiledInput) pin(id fleet.NodeID, p pin) {
	if _, pinned := s.pins[id]; !pinned && s.isOn(id) {
		s.pins[id] = p
	}
}

// pinNodes applies the protected-nodes and unknown-nodes rules, and pins what a node that may be running needs, by the
// inferred-power rule.
func (s *compiledInput) pinNodes() {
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
	walk := needWalker{}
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

// setGoals applies the met-demand and unmet-demand rules to the demands and to the protected nodes.
func (s *compiledInput) setGoals() {
	walk := needWalker{}
	for i := range s.Demands {
		demand := &s.Demands[i]
		canHold := s.askFor(demand.Needs, demand)
		if !canHold {
			s.unmet = append(s.unmet, *demand)
			walk.visit(demand.Needs, func(id fleet.NodeID) { s.pin(id, pin{namedByUnmetDemand, demand.Name}) })
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.wanted)) {
		if s.allStarted.Holds(s.counts[id]) {
			s.goals = append(s.goals, goal{signal: s.counts[id]})
		}
	}
	for _, id := range s.withRole(running).members() {
		if p, pinned := s.pins[id]; !pinned || !p.isProtection() {
			continue
		}
		if s.allStarted.Holds(s.counts[id]) {
			s.goals = append(s.goals, goal{signal: s.counts[id]})
		} else {
			s.unmet = append(s.unmet, fleet.Demand{Name: s.Fleet.Nodes[id].Name, Needs: fleet.AllOf(fleet.Of(id)...)})
		}
	}
}

// askFor makes the need a goal if it can hold, and otherwise as much of each part as can. It reports whether the whole can
// hold.
func (s *compiledInput) askFor(need *fleet.Need, demand *fleet.Demand) bool {
	if signal := s.strict(need); s.allStarted.Holds(signal) {
		s.goals = append(s.goals, goal{signal, demand})
		return true
	}
	for _, part := range need.Parts {
		if part.Weight == 0 {
			continue // It has none of the resource that is short.
		}
		if part.Need != nil {
			s.askFor(part.Need, demand)
		} else if signal := s.counts[part.Node]; s.allStarted.Holds(signal) {
			s.goals = append(s.goals, goal{signal, demand})
		}
	}
	return false
}
