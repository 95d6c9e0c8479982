// Package nodeset handles sets of nodes, which are sorted slices of IDs in memory, and names in
// the state and between members: an ID lasts only as long as one configuration.
package nodeset

import (
	"slices"

	"github.com/napctl/napctl/fleet"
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
	// Moves holds, for each name that a node once had, the node that it is now.
	Moves map[string]fleet.NodeID
}

// Name is false for one that has left the configuration.
func (r Resolver) Name(name string) (fleet.NodeID, bool) {
	if id, found := r.Fleet.Lookup(name); found {
		return id, true
	}
	id, found := r.Moves[name]
	return id, found
}

// Names passes over those that have left the configuration.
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
func (r Resolver) List(list string) (ids []fleet.NodeID) {
	hosts, _ := fleet.ExpandHosts(list) // Only an empty one fails.
	for _, host := range hosts {
		if id, found := r.Name(host.Name); found {
			ids = append(ids, id)
		}
	}
	return Of(ids)
}
