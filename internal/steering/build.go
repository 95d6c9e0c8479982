package steering

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ha/groups"
)

// Input is a site, and the saved shape of its tree.
type Input struct {
	Fleet *fleet.Fleet
	// Thermal may be nil.
	Thermal *fleet.Thermal
	// GroupSize is passed to groups.Of.
	GroupSize int
	// Settings is nil for the defaults.
	Settings *Settings
	// Shape, if set, is the shape of an earlier tree, which may have been for another fleet.
	Shape *Shape
}

// New makes a tree. A node that the shape has no place for goes to the group that the configuration gives it.
func New(in Input) *Tree {
	t := &Tree{
		fleet: in.Fleet, thermal: in.Thermal, settings: Defaults(), groupSize: in.GroupSize,
		cell: &part{name: "cell"}, scales: map[string]*scale{},
	}
	if in.Settings != nil {
		t.settings = *in.Settings
	}
	for level := range t.weights {
		t.weights[level] = t.settings.goal(0.5)
	}
	b := &builder{Tree: t, parts: map[partKey]*part{}, full: map[partKey]int{}, placed: make([]bool, len(in.Fleet.Nodes))}
	if in.Shape != nil {
		b.restore(in.Shape)
	}
	for _, home := range groups.Of(in.Fleet, in.GroupSize) {
		b.placeGroup(home)
	}
	slices.SortFunc(t.cell.children, func(a, b *part) int { return fleet.CompareNames(a.kind, b.kind) })
	return t
}

// partKey identifies a part.
type partKey struct {
	level            level
	kind, site, name string
}

type builder struct {
	*Tree
	parts map[partKey]*part
	// full counts the switches that are known to have no room, by kind and site.
	full   map[partKey]int
	placed []bool
}

// partAt returns the part with a key. If there is none, it creates the part under its parent.
func (b *builder) partAt(at partKey, parent func() *part) *part {
	if b.parts[at] == nil {
		p, above := &part{level: at.level, name: at.name, kind: at.kind, site: at.site}, parent()
		b.parts[at], above.children = p, append(above.children, p)
	}
	return b.parts[at]
}

func (b *builder) switchNamed(kind, site, name string) *part {
	return b.partAt(partKey{switchLevel, kind, site, name}, func() *part {
		return b.partAt(partKey{level: routerLevel, kind: kind, name: kind}, func() *part { return b.cell })
	})
}

func (b *builder) put(id fleet.NodeID, group *part) {
	b.placed[id], group.children = true, append(group.children, &part{level: nodeLevel, node: id})
}

func (b *builder) placeGroup(home groups.Group) {
	if b.scales[home.Kind] == nil {
		b.scales[home.Kind] = &scale{}
	}
	scale := b.scales[home.Kind]
	scale.groups, scale.largestGroup = scale.groups+1, max(scale.largestGroup, len(home.Nodes))
	var group *part
	for _, id := range home.Nodes {
		node := &b.fleet.Nodes[id]
		scale.maxDrawPerCore = max(scale.maxDrawPerCore, perCore(node, node.DrawAt(0, 1)))
		if b.placed[id] {
			continue
		}
		if group == nil {
			group = b.partAt(partKey{groupLevel, home.Kind, home.Site, home.Name}, func() *part { return b.switchWithRoom(home.Kind, home.Site) })
		}
		b.put(id, group)
	}
}

// switchWithRoom returns the lowest-numbered switch that has room, and creates it if need be.
func (b *builder) switchWithRoom(kind, site string) *part {
	for at := (partKey{kind: kind, site: site}); ; b.full[at]++ {
		sw := b.switchNamed(kind, site, nameOf(switchLevel, kind, site, b.full[at]+1))
		if len(sw.children) < b.settings.SwitchSize {
			return sw
		}
	}
}

// nameOf names a switch, or a group that is not in the configuration.
func nameOf(l level, kind, site string, number int) string {
	label := "+"
	if l == switchLevel {
		label = "s"
	}
	return strings.Join(slices.DeleteFunc([]string{site, kind, label + strconv.Itoa(number)}, func(word string) bool { return word == "" }), "/")
}

// labelOf is what the configuration groups a node by.
func labelOf(node *fleet.Node) string { return cmp.Or(node.Group, node.Rack) }
