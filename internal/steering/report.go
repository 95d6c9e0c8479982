package steering

import "github.com/napctl/napctl/fleet"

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
