package fleet

import (
	"errors"
	"fmt"
	"slices"
)

// Fleet is a set of nodes whose needs are known to be well formed. It is never
// changed once built.
type Fleet struct {
	Nodes []Node

	byName   map[string]NodeID
	runOrder []NodeID
}

// New checks the nodes and takes ownership of the slice. Each cycle is reported as a *CycleError, joined with errors.Join.
func New(nodes []Node) (*Fleet, error) {
	f := &Fleet{Nodes: nodes, byName: make(map[string]NodeID, len(nodes))}
	for i := range nodes {
		node := &nodes[i]
		if _, taken := f.byName[node.Name]; taken {
			return nil, fmt.Errorf("two nodes are named %s", node.Name)
		}
		if node.StandbyWatts < 0 || node.StandbyWatts > node.Watts {
			return nil, fmt.Errorf("the standby draw of %s is not between 0 and its draw when on", node.Name)
		}
		f.byName[node.Name] = NodeID(i)
	}
	if err := checkReferences(nodes); err != nil {
		return nil, err
	}
	addPoweredByToRunNeeds(nodes)
	order, cycles := sortByRunNeeds(nodes)
	if err := errors.Join(append(cycles, selfReferences(nodes)...)...); err != nil {
		return nil, err
	}
	f.runOrder = order
	return f, nil
}

// checkReferences also refuses a negative weight, with which one more running node could break a need. The planner and its
// verifier both rely on that never happening.
func checkReferences(nodes []Node) error {
	isOutOfRange := func(id NodeID) bool { return id < 0 || int(id) >= len(nodes) }
	checked := map[*Need]bool{nil: true}
	var faultOf func(*Need) string
	faultOf = func(need *Need) (fault string) {
		if checked[need] {
			return ""
		}
		checked[need] = true
		for i := 0; i < len(need.Parts) && fault == ""; i++ {
			switch part := need.Parts[i]; {
			case part.Weight < 0:
				fault = "has a part of negative weight"
			case part.Need != nil:
				fault = faultOf(part.Need)
			case isOutOfRange(part.Node):
				fault = "names a node that is not in the fleet"
			}
		}
		return fault
	}
	for i := range nodes {
		node := &nodes[i]
		for _, need := range [...]*Need{node.RunNeeds, node.OnNeeds, node.OffNeeds, node.PoweredBy} {
			if fault := faultOf(need); fault != "" {
				return fmt.Errorf("a need of %s %s", node.Name, fault)
			}
		}
		if slices.ContainsFunc(node.Wants, isOutOfRange) {
			return fmt.Errorf("%s wants a node that is not in the fleet", node.Name)
		}
	}
	return nil
}

func addPoweredByToRunNeeds(nodes []Node) {
	joined := map[[2]*Need]*Need{}
	for i := range nodes {
		node := &nodes[i]
		switch {
		case node.PoweredBy == nil:
		case node.RunNeeds == nil:
			node.RunNeeds = node.PoweredBy
		default:
			pair := [2]*Need{node.PoweredBy, node.RunNeeds}
			if joined[pair] == nil {
				joined[pair] = AllOf(node.PoweredBy.Part(), node.RunNeeds.Part())
			}
			node.RunNeeds = joined[pair]
		}
	}
}

// Lookup finds a node by its exact name.
func (f *Fleet) Lookup(name string) (NodeID, bool) {
	id, found := f.byName[name]
	return id, found
}

// RunOrder lists every node after all those that its RunNeeds name. The caller
// must not change the slice.
func (f *Fleet) RunOrder() []NodeID { return f.runOrder }

// Names returns the names of the given nodes.
func (f *Fleet) Names(ids []NodeID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = f.Nodes[id].Name
	}
	return names
}
