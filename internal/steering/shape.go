package steering

import (
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
)

// Shape is all that a tree remembers from one request to the next.
type Shape struct {
	// If the configured sizes differ from these, the saved groups are discarded.
	GroupSize, SwitchSize int
	// Weights is by level, from the cell down.
	Weights []Vector
	Groups  []Membership
}

// Membership is a group, and where it is in the tree.
type Membership struct {
	Name, Switch, Kind, Site string
	// Nodes is keyed by the group or rack that each node had in the configuration, so that a change there is noticed.
	Nodes map[string][]fleet.NodeID
}

// Shape returns what New needs to make this tree again.
func (t *Tree) Shape() *Shape {
	shape := &Shape{GroupSize: t.groupSize, SwitchSize: t.settings.SwitchSize, Weights: slices.Clone(t.weights[:])}
	for _, router := range t.cell.children {
		for _, sw := range router.children {
			for _, group := range sw.children {
				m := Membership{group.name, sw.name, group.kind, group.site, map[string][]fleet.NodeID{}}
				for _, id := range nodesOf(group.children) {
					label := labelOf(&t.fleet.Nodes[id])
					m.Nodes[label] = append(m.Nodes[label], id)
				}
				shape.Groups = append(shape.Groups, m)
			}
		}
	}
	return shape
}

func nodesOf(leaves []*part) []fleet.NodeID {
	ids := collect.Map(leaves, func(leaf *part) fleet.NodeID { return leaf.node })
	slices.Sort(ids)
	return ids
}

func (b *builder) restore(shape *Shape) {
	copy(b.weights[:], shape.Weights)
	isFixed := b.settings.GroupStrategy == None && b.settings.SwitchStrategy == None
	if isFixed || shape.GroupSize != b.groupSize || shape.SwitchSize != b.settings.SwitchSize {
		return
	}
	for _, m := range shape.Groups {
		var group *part
		for _, label := range slices.Sorted(maps.Keys(m.Nodes)) {
			for _, id := range m.Nodes[label] {
				if node := &b.fleet.Nodes[id]; b.placed[id] || node.Kind != m.Kind || node.Site != m.Site || labelOf(node) != label {
					continue
				}
				if group == nil {
					group = b.partAt(partKey{groupLevel, m.Kind, m.Site, m.Name}, func() *part { return b.switchNamed(m.Kind, m.Site, m.Switch) })
				}
				b.put(id, group)
			}
		}
	}
}
