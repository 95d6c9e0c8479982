package steering

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ha/groups"
)

// Input is a site, and what its tree has become.
type Input struct {
	Fleet *fleet.Fleet
	// Thermal may be nil.
	Thermal *fleet.Thermal
	// GroupSize is that of groups.Of.
	GroupSize int
	// Settings is nil for the defaults.
	Settings *Settings
	// Shape, if set, is that of an earlier tree, whose fleet may have been another.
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
	b := &builder{Tree: t, parts: map[place]*part{}, full: map[place]int{}, placed: make([]bool, len(in.Fleet.Nodes))}
	if in.Shape != nil {
		b.restore(in.Shape)
	}
	for _, home := range groups.Of(in.Fleet, in.GroupSize) {
		b.settle(home)
	}
	slices.SortFunc(t.cell.children, func(a, b *part) int { return fleet.CompareNames(a.kind, b.kind) })
	return t
}

// place identifies a part.
type place struct {
	level            level
	kind, site, name string
}

type builder struct {
	*Tree
	parts map[place]*part
	// full counts the switches that are known to have no room, by kind and site.
	full   map[place]int
	placed []bool
}

// partAt returns the part at a place. One that is new joins its parent.
func (b *builder) partAt(at place, parent func() *part) *part {
	if b.parts[at] == nil {
		p, above := &part{level: at.level, name: at.name, kind: at.kind, site: at.site}, parent()
		b.parts[at], above.children = p, append(above.children, p)
	}
	return b.parts[at]
}

func (b *builder) switchNamed(kind, site, name string) *part {
	return b.partAt(place{switchLevel, kind, site, name}, func() *part {
		return b.partAt(place{level: routerLevel, kind: kind, name: kind}, func() *part { return b.cell })
	})
}

func (b *builder) put(id fleet.NodeID, group *part) {
	b.placed[id], group.children = true, append(group.children, &part{level: nodeLevel, node: id})
}

func (b *builder) settle(home groups.Group) {
	if b.scales[home.Kind] == nil {
		b.scales[home.Kind] = &scale{}
	}
	scale := b.scales[home.Kind]
	scale.groups, scale.largestGroup = scale.groups+1, max(scale.largestGroup, len(home.Nodes))
	var group *part
	for _, id := range home.Nodes {
		node := &b.fleet.Nodes[id]
		scale.greediest = max(scale.greediest, perCore(node, node.DrawAt(0, 1)))
		if b.placed[id] {
			continue
		}
		if group == nil {
			group = b.partAt(place{groupLevel, home.Kind, home.Site, home.Name}, func() *part { return b.switchWithRoom(home.Kind, home.Site) })
		}
		b.put(id, group)
	}
}

// switchWithRoom returns the first by number, which may be new.
func (b *builder) switchWithRoom(kind, site string) *part {
	for at := (place{kind: kind, site: site}); ; b.full[at]++ {
		if sw := b.switchNamed(kind, site, nameOf(switchLevel, kind, site, b.full[at]+1)); len(sw.children) < b.settings.SwitchSize {
			return sw
		}
	}
}

// nameOf is for a switch, or a group that is not in the configuration.
func nameOf(l level, kind, site string, number int) string {
	label := "+"
	if l == switchLevel {
		label = "s"
	}
	return strings.Join(slices.DeleteFunc([]string{site, kind, label + strconv.Itoa(number)}, func(word string) bool { return word == "" }), "/")
}

// labelOf is what the configuration groups a node by.
func labelOf(node *fleet.Node) string { return cmp.Or(node.Group, node.Rack) }
