package planner

import "github.com/napctl/napctl/fleet"

// memo evaluates needs in one state, once for each need. It only remembers what
// fleet says, so the verifier may share it with the rest.
type memo struct {
	counts func(fleet.NodeID) bool
	known  map[*fleet.Need]bool
}

func newMemo(counts func(fleet.NodeID) bool) memo { return memo{counts, map[*fleet.Need]bool{}} }

func (m memo) holds(need *fleet.Need) bool {
	if need == nil {
		return true
	}
	holds, known := m.known[need]
	if !known {
		holds = need.Holds(m.counts)
		m.known[need] = holds
	}
	return holds
}
