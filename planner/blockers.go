package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
)

// maxBlockersShown keeps the reason for an unmet demand to a line or two.
const maxBlockersShown = 3

// blockers finds out why nodes would not count even with every startable node started.
type blockers struct {
	*compiledInput
	// behind caches the root cause of each need that cannot hold.
	behind map[*fleet.Need]fleet.NodeID
}

// explain says what keeps a demand from being met, and records in why the nodes that it asks for and cannot have.
func (o *blockers) explain(demand fleet.Demand, why []Reason) Unmet {
	var faults []string
	names := map[string][]string{}
	o.eachLacking(demand.Needs, func(id fleet.NodeID) {
		fault := o.fault(id)
		if why[id].Cause == Unneeded {
			why[id] = Reason{Cause: Blocked, Demand: demand.Name, Detail: "it " + fault}
		}
		if names[fault] == nil {
			faults = append(faults, fault)
		}
		names[fault] = append(names[fault], o.Fleet.Nodes[id].Name)
	})
	if len(faults) == 0 {
		return Unmet{Demand: demand.Name, Reason: "it asks for more than its nodes have"}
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
func (o *blockers) eachLacking(need *fleet.Need, visit func(fleet.NodeID)) {
	if o.allStarted.Holds(o.strict(need)) {
		return
	}
	for _, part := range need.Parts {
		if part.Need != nil {
			o.eachLacking(part.Need, visit)
		} else if !o.allStarted.Holds(o.counts[part.Node]) {
			visit(part.Node)
		}
	}
}

// fault says why a node cannot count, as a phrase that follows the node's name.
func (o *blockers) fault(id fleet.NodeID) string {
	if fault := o.ownFault(id); fault != "" {
		return fault
	}
	verb := "cannot start"
	if o.isOn(id) {
		verb = "is on, but cannot work"
	}
	root := o.root(id)
	name := o.Fleet.Nodes[root].Name
	switch fault := o.ownFault(root); {
	case fault != "":
		return fmt.Sprintf("%s without %s, which %s", verb, name, fault)
	case root == id:
		return verb + ": what it needs cannot start before it does"
	default:
		return fmt.Sprintf("%s without %s, which waits for itself through a cycle of needs", verb, name)
	}
}

// ownFault is like fault, but returns "" if the cause lies with other nodes.
func (o *blockers) ownFault(id fleet.NodeID) string {
	switch role, status := o.roles[id], o.Nodes[id]; {
	case role == unknown && slices.Contains(o.abandoned, id):
		return "is unknown (a step on it was begun, and can no longer safely be finished)"
	case role == unknown:
		return "is unknown" + o.note(id)
	case role == stopping:
		return "is stopping"
	case role == running && status.Phase == Unready:
		return "is on but not ready" + o.note(id)
	case role != unstartable:
		return ""
	case o.Fleet.Nodes[id].AlwaysOn:
		return "is off, and always_on nodes are never switched"
	case status.Held:
		return "is held off" + o.note(id)
	case status.KeptOff != "" && !status.BackedOff:
		return "is kept off (" + status.KeptOff + ")"
	default:
		return "is backed off" + o.note(id)
	}
}

// root follows the first lacking need of each node, down to a node with a
// fault of its own or to one on a cycle.
func (o *blockers) root(id fleet.NodeID) fleet.NodeID {
	if o.ownFault(id) != "" {
		return id
	}
	need := o.Fleet.Nodes[id].RunNeeds
	if o.allStarted.Holds(o.run[id]) {
		need = o.Fleet.Nodes[id].OnNeeds
	}
	if _, known := o.behind[need]; !known {
		o.behind[need] = id
		found := false
		o.eachLacking(need, func(lacking fleet.NodeID) {
			if !found {
				found, o.behind[need] = true, o.root(lacking)
			}
		})
	}
	return o.behind[need]
}
