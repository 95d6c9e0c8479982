package planner

import "github.com/napctl/napctl/fleet"

// nodeSet says, by NodeID, which nodes are in it.
type nodeSet []bool

func (set nodeSet) members() []fleet.NodeID {
	var ids []fleet.NodeID
	for id, in := range set {
		if in {
			ids = append(ids, fleet.NodeID(id))
		}
	}
	return ids
}

func setOf(size int, ids []fleet.NodeID) nodeSet {
	set := make(nodeSet, size)
	for _, id := range ids {
		set[id] = true
	}
	return set
}
