package fleet

import (
	"errors"
	"fmt"
)

// Fleet is a set of nodes whose needs are known to be well formed. It is never
// changed once built.
type Fleet struct {
	Nodes []Node

	byName   map[string]NodeID
	runOrder []NodeID
}

// New checks nodes and takes them over. Each cycle that it finds is a
// *CycleError, and several are joined with errors.Join.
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
	addPoweredByToRunNeeds(nodes)
	order, cycles := sortByRunNeeds(nodes)
	if err := errors.Join(append(cycles, selfReferences(nodes)...)...); err != nil {
		return nil, err
	}
	f.runOrder = order
	return f, nil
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
