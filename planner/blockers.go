package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/phrase"
)

// maxBlockersShown keeps the reason for an unmet demand to a line or two.
const maxBlockersShown = 3

// blockers finds out why nodes would not count even with every startable node started.
type blockers struct {
	*compiledInput
	// behind caches the root cause of each need that cannot hold.
	behind map[*fleet.Need]fleet.NodeID
}

// Unusable returns the nodes that would not count even with every startable node started. It says why of each, in a
// phrase that follows the node's name, such as "cannot start without leaf1, which is held off". It ignores the demands.
func Unusable(in Input) map[fleet.NodeID]string {
	in.Demands = nil
	b, faults := &blockers{compiledInput: compileInput(in), behind: map[*fleet.Need]fleet.NodeID{}}, map[fleet.NodeID]string{}
	for i := range in.Nodes {
		if id := fleet.NodeID(i); !b.allStarted.Holds(b.counts[id]) {
			faults[id] = b.fault(id)
		}
	}
	return faults
}

// explain says what keeps a demand from being met, and records in why the nodes that it asks for and cannot have.
func (b *blockers) explain(demand fleet.Demand, why []Reason) Unmet {
	var faults []string
	names := map[string][]string{}
	b.eachLacking(demand.Needs, func(id fleet.NodeID) {
		fault := b.fault(id)
		if why[id].Cause == Unneeded {
			why[id] = Reason{Cause: Blocked, Demand: demand.Name, Detail: "it " + fault}
		}
		if names[fault] == nil {
			faults = append(faults, fault)
		}
		names[fault] = append(names[fault], b.Fleet.Nodes[id].Name)
	})
	if len(faults) == 0 {
		return Unmet{Demand: demand.Name, Reason: cmp.Or(demand.Obstacle, "it asks for more than its nodes have")}
	}
	var clauses, others []string
	for i, fault := range faults {
		if i < maxBlockersShown {
			clauses = append(clauses, fleet.FoldHosts(names[fault])+" "+fault)
		} else {
			others = append(others, names[fault]...)
		}
	}
	if len(others) > 0 {
		clauses = append(clauses, fleet.FoldHosts(others)+" cannot be used either")
	}
	return Unmet{Demand: demand.Name, Reason: strings.Join(clauses, "; ")}
}

// eachLacking visits the missing nodes that keep a need from holding.
func (b *blockers) eachLacking(need *fleet.Need, visit func(fleet.NodeID)) {
	if b.allStarted.Holds(b.strict(need)) {
		return
	}
	for _, part := range need.Parts {
		if part.Need != nil {
			b.eachLacking(part.Need, visit)
		} else if !b.allStarted.Holds(b.counts[part.Node]) {
			visit(part.Node)
		}
	}
}

// fault says why a node cannot count, as a phrase that follows the node's name.
func (b *blockers) fault(id fleet.NodeID) string {
	if fault := b.ownFault(id); fault != "" {
		return fault
	}
	verb := "cannot start"
	if b.isOn(id) {
		verb = "is on, but cannot work"
	}
	root := b.root(id)
	name := b.Fleet.Nodes[root].Name
	switch fault := b.ownFault(root); {
	case fault != "":
		return fmt.Sprintf("%s without %s, which %s", verb, name, fault)
	case root == id:
		return verb + ": what it needs cannot start before it does"
	default:
		return fmt.Sprintf("%s without %s, which waits for itself through a cycle of needs", verb, name)
	}
}

// ownFault is like fault, but returns "" if the cause lies with other nodes.
func (b *blockers) ownFault(id fleet.NodeID) string {
	switch role, status := b.roles[id], b.Nodes[id]; {
	case role == unknown && slices.Contains(b.abandoned, id):
		return "is unknown (a step on it was begun, and can no longer safely be finished)"
	case role == unknown:
		return "is unknown" + b.note(id)
	case role == stopping:
		return "is stopping"
	case role == running && status.Phase == Unready:
		return "is on but not ready" + b.note(id)
	case role != unstartable:
		return ""
	case b.Fleet.Nodes[id].AlwaysOn:
		return "is off, and always_on nodes are never switched"
	case status.Held:
		return "is held off" + b.note(id)
	case status.FailedBoot && status.BackedOff:
		return "is left out" + b.note(id)
	case status.KeptOff != "" && !status.BackedOff:
		return "is kept off (" + status.KeptOff + ")"
	default:
		return "is backed off" + b.note(id)
	}
}

// root follows the first lacking need of each node, down to a node with a
// fault of its own or to one on a cycle.
func (b *blockers) root(id fleet.NodeID) fleet.NodeID {
	if b.ownFault(id) != "" {
		return id
	}
	need := b.Fleet.Nodes[id].RunNeeds
	if b.allStarted.Holds(b.run[id]) {
		need = b.Fleet.Nodes[id].OnNeeds
	}
	if _, known := b.behind[need]; !known {
		b.behind[need] = id
		found := false
		b.eachLacking(need, func(lacking fleet.NodeID) {
			if !found {
				found, b.behind[need] = true, b.root(lacking)
			}
		})
	}
	return b.behind[need]
}

// note returns the node's Note in parentheses, to follow a clause.
func (in *Input) note(id fleet.NodeID) string { return phrase.WithReason("", in.Nodes[id].Note) }
