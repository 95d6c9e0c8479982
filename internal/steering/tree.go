// Package steering finds nodes of a kind for a request, in a tree that rearranges itself to serve it.
//
// The tree has one cell, a router for each kind of node, switches, and groups of nodes. Metrics are added up from
// the nodes, weights trickle down from the cell, and their product ranks the parts that a request is offered to.
// A part that has too few free nodes makes a deal with its siblings. Groups trade nodes and switches trade groups, by
// the same code. The design follows chapter 3 of the CloudLightning book (Xiong and others, 2018).
//
// The package has no I/O and no clock.
package steering

import "github.com/napctl/napctl/fleet"

type level uint8

const (
	cellLevel level = iota
	routerLevel
	switchLevel
	groupLevel
	nodeLevel
)

func (l level) String() string { return [...]string{"cell", "router", "switch", "group", "node"}[l] }

// part is anything in the tree, down to a node. Below a router, all that is in a part has its kind and its site.
type part struct {
	level            level
	name, kind, site string
	// children is replaced and never changed once the tree is built, so that a copy of a part can restore it.
	children []*part
	tally

	node      fleet.NodeID
	drawbacks int
}

func (router *part) groups() (groups []*part) {
	for _, sw := range router.children {
		groups = append(groups, sw.children...)
	}
	return groups
}

// scale has the reference values for the metrics of one router's parts.
type scale struct {
	// maxDrawPerCore is the most that a node draws for each core, at full load.
	maxDrawPerCore float64
	meanGroup      float64
	// These come from the configuration, however the tree has been rearranged.
	groups, largestGroup int
}

// Tree holds every node of a fleet once. It is not for concurrent use.
type Tree struct {
	fleet    *fleet.Fleet
	thermal  *fleet.Thermal
	settings Settings
	// groupSize is kept for the Shape.
	groupSize int

	cell    *part
	scales  map[string]*scale
	weights [nodeLevel]Vector
}

// Part is the cell, a router, a switch or a group, as a person is shown it.
type Part struct {
	// Level is one of those four words. A router's Name is its Kind, which may be empty.
	Level, Name, Kind, Site string
	Size, Free              int
	Metrics, Weights        Vector
	Index                   float64
	// A group has Nodes, and any other part Children.
	Nodes    []fleet.NodeID
	Children []Part
}

// Report returns the cell. readings is by NodeID.
func (t *Tree) Report(readings []Reading) Part {
	t.updateTallies(readings)
	return t.report(t.cell)
}

func (t *Tree) report(p *part) Part {
	shown := Part{
		Level: p.level.String(), Name: p.name, Kind: p.kind, Site: p.site, Size: p.nodes, Free: p.free,
		Metrics: p.metrics(), Weights: t.weights[p.level], Index: t.index(p),
	}
	if p.level == groupLevel {
		shown.Nodes = nodesOf(p.children)
		return shown
	}
	for _, child := range p.children {
		shown.Children = append(shown.Children, t.report(child))
	}
	return shown
}
