package fleet

import (
	"slices"
	"strings"
)

// CycleError is a cycle in run needs, or a node that names itself.
type CycleError struct {
	// Attribute is "run_needs", "on_needs" or "off_needs".
	Attribute string
	// Nodes lists the cycle: each needs the next, and the last needs the first.
	Nodes []string
}

func (e *CycleError) Error() string {
	if len(e.Nodes) == 1 {
		return e.Nodes[0] + " names itself in " + e.Attribute
	}
	return e.Attribute + " form a cycle: " + strings.Join(e.Nodes, " -> ") + " -> " + e.Nodes[0]
}

// runSorter is a depth-first walk over run needs.
type runSorter struct {
	nodes []Node
	// depth is a node's position on path plus one, 0 before its visit and -1 after.
	depth    []int
	path     []NodeID
	walked   map[*Need]bool
	reported []bool
	order    []NodeID
	cycles   []error
}

// sortByRunNeeds returns the nodes with each after those that it needs to run,
// and the cycles that stand in the way.
func sortByRunNeeds(nodes []Node) ([]NodeID, []error) {
	s := runSorter{
		nodes:    nodes,
		depth:    make([]int, len(nodes)),
		walked:   map[*Need]bool{},
		reported: make([]bool, len(nodes)),
	}
	for id := range nodes {
		s.visit(NodeID(id))
	}
	return s.order, s.cycles
}

func (s *runSorter) visit(id NodeID) {
	switch depth := s.depth[id]; {
	case depth > 0:
		s.report(s.path[depth-1:])
	case depth == 0:
		s.path = append(s.path, id)
		s.depth[id] = len(s.path)
		s.walk(s.nodes[id].RunNeeds)
		s.path = s.path[:len(s.path)-1]
		s.depth[id] = -1
		s.order = append(s.order, id)
	}
}

func (s *runSorter) walk(need *Need) {
	if need == nil || s.walked[need] {
		return
	}
	for _, part := range need.Parts {
		if s.walked[need] {
			return // Only within a cycle: a deeper visit has been through this need.
		}
		if part.Need != nil {
			s.walk(part.Need)
		} else {
			s.visit(part.Node)
		}
	}
	s.walked[need] = true
}

// report records a cycle unless it overlaps an earlier one: one mistake in a
// host list would otherwise give thousands.
func (s *runSorter) report(cycle []NodeID) {
	if slices.ContainsFunc(cycle, func(id NodeID) bool { return s.reported[id] }) {
		return
	}
	names := make([]string, len(cycle))
	for i, id := range cycle {
		s.reported[id] = true
		names[i] = s.nodes[id].Name
	}
	s.cycles = append(s.cycles, &CycleError{Attribute: "run_needs", Nodes: names})
}

// selfReferences finds the nodes that name themselves in OnNeeds or OffNeeds.
// Longer cycles there are legal: two nodes may each be able to wake the other.
func selfReferences(nodes []Node) []error {
	// Each need becomes a set, so that a wide need that is nested in many others is read only once.
	direct := map[*Need]map[NodeID]bool{}
	nested := map[*Need][]*Need{}
	var names func(*Need, NodeID) bool
	names = func(need *Need, id NodeID) bool {
		if direct[need] == nil {
			direct[need] = map[NodeID]bool{}
			for _, part := range need.Parts {
				if part.Need != nil {
					nested[need] = append(nested[need], part.Need)
				} else {
					direct[need][part.Node] = true
				}
			}
		}
		return direct[need][id] || slices.ContainsFunc(nested[need], func(part *Need) bool { return names(part, id) })
	}
	var errs []error
	search := func(attribute string, needOf func(*Node) *Need) {
		reported := map[*Need]bool{nil: true}
		for i := range nodes {
			if need := needOf(&nodes[i]); !reported[need] && names(need, NodeID(i)) {
				reported[need] = true
				errs = append(errs, &CycleError{Attribute: attribute, Nodes: []string{nodes[i].Name}})
			}
		}
	}
	search("on_needs", func(n *Node) *Need { return n.OnNeeds })
	search("off_needs", func(n *Node) *Need { return n.OffNeeds })
	return errs
}
