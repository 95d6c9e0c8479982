// Package needcache evaluates needs in one state of a fleet, once for each need. It only remembers what
// fleet.Need.Holds returns, so the planner's verifier can use it and stay independent of the planner.
package needcache

import "github.com/napctl/napctl/fleet"

// Cache remembers which needs hold.
type Cache struct {
	counts func(fleet.NodeID) bool
	known  map[*fleet.Need]bool
}

// New returns an empty cache for the state in which counts says which nodes count.
func New(counts func(fleet.NodeID) bool) Cache { return Cache{counts, map[*fleet.Need]bool{}} }

// Holds reports whether the need holds.
func (c Cache) Holds(need *fleet.Need) bool {
	if need == nil {
		return true
	}
	holds, known := c.known[need]
	if !known {
		holds = need.Holds(c.counts)
		c.known[need] = holds
	}
	return holds
}
