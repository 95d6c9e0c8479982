package fleet

import "iter"

// Unit is the weight of one whole unit of a resource. Capacities are held in
// thousandths, so that half a gigabyte adds up exactly.
const Unit = 1000

// Need is a condition on which nodes count: it holds when the weights of the
// parts that hold reach Threshold. all_of, any_of, at_least and capacity are
// all of this one form. A nil Need always holds.
//
// A Need is never changed once built. Nodes with equal needs should share one
// value: the planner does its work once for each.
type Need struct {
	Threshold int64
	Parts     []Part
	// Resource names what a capacity need adds up. Other needs leave it empty.
	Resource string
}

// Part is one operand of a Need: the nested Need, or else the Node. Its Weight is never negative.
type Part struct {
	Node   NodeID
	Need   *Need
	Weight int64
}

// Of returns nodes as parts of weight one.
func Of(nodes ...NodeID) []Part {
	parts := make([]Part, len(nodes))
	for i, node := range nodes {
		parts[i] = Part{Node: node, Weight: 1}
	}
	return parts
}

// Part returns n as a part of weight one, to nest it in another need.
func (n *Need) Part() Part {
	if n == nil {
		n = &Need{}
	}
	return Part{Need: n, Weight: 1}
}

// AtLeast holds when k of the parts do. Each must have weight one.
func AtLeast(k int, parts ...Part) *Need { return &Need{Threshold: int64(k), Parts: parts} }

// AllOf holds when every part does. Each must have weight one.
func AllOf(parts ...Part) *Need { return AtLeast(len(parts), parts...) }

// AnyOf holds when one part does. Each must have weight one.
func AnyOf(parts ...Part) *Need { return AtLeast(1, parts...) }

// Holds evaluates the need, given which nodes count. It asks about no more
// nodes than it takes to reach the threshold.
func (n *Need) Holds(counts func(NodeID) bool) bool {
	if n == nil {
		return true
	}
	missing := n.Threshold
	for i := 0; missing > 0 && i < len(n.Parts); i++ {
		if n.Parts[i].Holds(counts) {
			missing -= n.Parts[i].Weight
		}
	}
	return missing <= 0
}

// Holds evaluates the part, given which nodes count.
func (p Part) Holds(counts func(NodeID) bool) bool {
	if p.Need != nil {
		return p.Need.Holds(counts)
	}
	return counts(p.Node)
}

// NeedsAll reports whether the need holds exactly when all of its parts do.
func (n *Need) NeedsAll() bool {
	if n == nil {
		return true
	}
	spare := -n.Threshold
	for _, part := range n.Parts {
		spare += part.Weight
	}
	for _, part := range n.Parts {
		if part.Weight <= spare {
			return false
		}
	}
	return spare >= 0
}

// Names yields the nodes that the need names, at any depth. A node that is named in two places is yielded twice.
func (n *Need) Names() iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) { n.yieldNames(yield) }
}

func (n *Need) yieldNames(yield func(NodeID) bool) bool {
	if n == nil {
		return true
	}
	for _, part := range n.Parts {
		if part.Need != nil {
			if !part.Need.yieldNames(yield) {
				return false
			}
		} else if !yield(part.Node) {
			return false
		}
	}
	return true
}

// Demand is a reason to have nodes on.
type Demand struct {
	Name  string
	Needs *Need
	// During says when the demand applies. The planner ignores it, so its caller
	// leaves out the demands that do not.
	During Schedule
	// Obstacle, for a demand whose Needs cannot hold, is the reason to report in the place of the planner's own.
	Obstacle string

	// Priority says which demand is served first when the caps leave too little room for all. Higher goes first.
	Priority int
	// IsPool says that a part of the need is worth having. Under a cap, any other demand is served whole or not at all.
	IsPool bool
	// IsFirm says that the running nodes which the need names are never shed for a cap, as with a lease.
	IsFirm bool
}
