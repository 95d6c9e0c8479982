// Package nodeset handles sets of nodes. In memory a set is a sorted slice of IDs. In the state and between members it is a list
// of names, because an ID is valid for only one configuration.
package nodeset

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
)

// Of returns the nodes that are in any of the lists, in order and once each.
func Of(lists ...[]fleet.NodeID) []fleet.NodeID {
	ids := slices.Concat(lists...)
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Has reports whether a node is in a set.
func Has(set []fleet.NodeID, id fleet.NodeID) bool {
	_, found := slices.BinarySearch(set, id)
	return found
}

// Fold returns the host list of some nodes, which may be in any order and repeated.
func Fold(f *fleet.Fleet, ids []fleet.NodeID) string { return fleet.FoldHosts(f.Names(Of(ids))) }

// Resolver finds the nodes that stored names stand for now.
type Resolver struct {
	Fleet *fleet.Fleet
	// Moves maps each former name of a node to the node.
	Moves map[string]fleet.NodeID
}

// Name returns the node with a current or former name, and false if that node has left the configuration.
func (r Resolver) Name(name string) (fleet.NodeID, bool) {
	if id, found := r.Fleet.Lookup(name); found {
		return id, true
	}
	id, found := r.Moves[name]
	return id, found
}

// Names returns the set of nodes with those names. It skips nodes that have left the configuration.
func (r Resolver) Names(names []string) []fleet.NodeID {
	ids := make([]fleet.NodeID, 0, len(names))
	for _, name := range names {
		if id, found := r.Name(name); found {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// List is Names for a host list from Fold, which may be empty.
func (r Resolver) List(list string) []fleet.NodeID {
	hosts, _ := fleet.ExpandHosts(list) // Only an empty one fails.
	return Of(r.Names(collect.Map(hosts, func(host fleet.Host) string { return host.Name })))
}

// All returns the ID of every node.
func All(f *fleet.Fleet) []fleet.NodeID {
	ids := make([]fleet.NodeID, len(f.Nodes))
	for i := range ids {
		ids[i] = fleet.NodeID(i)
	}
	return ids
}

// NeedAll returns the need for every one of some nodes.
func NeedAll(ids []fleet.NodeID) *fleet.Need { return fleet.AllOf(fleet.Of(ids...)...) }

// WithNeeds returns the nodes that a need names, and all that their own needs lead to.
func WithNeeds(f *fleet.Fleet, need *fleet.Need) map[fleet.NodeID]bool {
	nodes, seen := map[fleet.NodeID]bool{}, map[*fleet.Need]bool{}
	for open := []*fleet.Need{need}; len(open) > 0; {
		need, open = open[len(open)-1], open[:len(open)-1]
		if seen[need] {
			continue
		}
		seen[need] = true
		for id := range need.Names() {
			if node := &f.Nodes[id]; !nodes[id] {
				nodes[id], open = true, append(open, node.RunNeeds, node.OnNeeds, node.OffNeeds)
			}
		}
	}
	return nodes
}
