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
	// reason is a clause for a person.
	reason string
	// isProtection marks a pin of the protected-nodes rule, which also keeps the node's run needs on.
	isProtection bool
}

// pinNamed pins the running nodes that a need names, unless they are pinned already. The reason is subject + clause.
func (s *compiledInput) pinNamed(walk needWalker, need *fleet.Need, subject, clause string) {
	walk.visit(need, func(id fleet.NodeID) {
		if _, pinned := s.pins[id]; !pinned && s.isOn(id) {
			s.pins[id] = pin{reason: subject + clause}
		}
	})
}

// pinNodes applies the protected-nodes and unknown-nodes rules, and pins what a node that may be running needs, by the
// inferred-power rule.
func (s *compiledInput) pinNodes() {
	for i, status := range s.Nodes {
		switch id := fleet.NodeID(i); {
		case !s.isOn(id):
		case s.Fleet.Nodes[id].AlwaysOn:
			s.pins[id] = pin{reason: "it is always_on", isProtection: true}
		case status.Held:
			s.pins[id] = pin{reason: "it is held" + s.note(id), isProtection: true}
		case status.Busy:
			s.pins[id] = pin{reason: "it is busy" + s.note(id), isProtection: true}
		case !status.Adopted:
			s.pins[id] = pin{reason: "it is not adopted", isProtection: true}
		case status.Spared != "" && (!s.sheds || !status.Yields):
			s.pins[id] = pin{reason: status.Spared}
		}
	}
	walk := needWalker{}
	for id, role := range s.roles {
		node := &s.Fleet.Nodes[id]
		if role == unknown {
			for _, need := range []*fleet.Need{node.RunNeeds, node.OnNeeds, node.OffNeeds} {
				s.pinNamed(walk, need, node.Name, " is unknown, and may need it")
			}
		} else if s.Nodes[id].MayBeRunning {
			s.pinNamed(walk, node.RunNeeds, node.Name, " may still be running, and would need it")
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
			walk.visit(demand.Needs, func(id fleet.NodeID) {
				if _, pinned := s.pins[id]; !pinned && s.isOn(id) && !s.Nodes[id].isGivenUp() {
					s.pins[id] = pin{reason: "demand " + demand.Name + " is unmet, and names it"}
				}
			})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.wanted)) {
		if s.allStarted.Holds(s.counts[id]) {
			s.goals = append(s.goals, goal{signal: s.counts[id]})
		}
	}
	for _, id := range s.withRole(running).members() {
		if !s.pins[id].isProtection {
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
