package planner

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// maxBundle is how many steps may be linked to directly. More steps are linked through a wait, so that a need adds a bounded
// number of edges for each node that has it.
const maxBundle = 4

// vertex is a step of a stepGraph, from 1.
type vertex int32

// stepGraph collects steps and their edges. Starts and stops must be added in
// an order that every edge respects.
type stepGraph struct {
	moves []powerMove
	after [][]vertex
	// start and stop are each node's steps, or 0.
	start, stop []vertex
}

func newStepGraph(nodes int) *stepGraph {
	return &stepGraph{
		moves: make([]powerMove, 1), after: make([][]vertex, 1),
		start: make([]vertex, nodes), stop: make([]vertex, nodes),
	}
}

func (g *stepGraph) add(m powerMove) vertex {
	v := vertex(len(g.moves))
	g.moves, g.after = append(g.moves, m), append(g.after, nil)
	switch m.action {
	case Start:
		g.start[m.node] = v
	case Stop:
		g.stop[m.node] = v
	}
	return v
}

func (g *stepGraph) startOf(id fleet.NodeID) []vertex { return listOf(g.start, id) }
func (g *stepGraph) stopOf(id fleet.NodeID) []vertex  { return listOf(g.stop, id) }

func listOf(steps []vertex, id fleet.NodeID) []vertex {
	if steps[id] == 0 {
		return nil
	}
	return steps[id : id+1 : id+1]
}

// link makes each of later wait for all of earlier.
func (g *stepGraph) link(earlier, later []vertex) {
	for _, v := range later {
		g.after[v] = append(g.after[v], earlier...)
	}
}

// join returns a few vertices that end only once all of vs have.
func (g *stepGraph) join(vs []vertex) []vertex {
	return g.bundle(vs, g.link)
}

// fork returns a few vertices that end before any of vs begins.
func (g *stepGraph) fork(vs []vertex) []vertex {
	return g.bundle(vs, func(vs, wait []vertex) { g.link(wait, vs) })
}

func (g *stepGraph) bundle(vs []vertex, link func(vs, wait []vertex)) []vertex {
	vs = distinct(vs)
	if len(vs) <= maxBundle {
		return vs
	}
	wait := []vertex{g.add(powerMove{action: Wait})}
	link(vs, wait)
	return wait
}

func distinct[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

// steps numbers the steps. A wait is listed just before its first use, and only
// if it joins at least two steps.
func (g *stepGraph) steps() []Step {
	const (
		unvisited = 0
		dropped   = -1
	)
	steps := make([]Step, 0, len(g.moves)-1)
	ids := make([]int, len(g.moves))
	var list func(vertex) int
	list = func(v vertex) int {
		if ids[v] != unvisited {
			return ids[v]
		}
		after := make([]int, 0, len(g.after[v]))
		for _, earlier := range g.after[v] {
			id := list(earlier)
			if id != dropped {
				after = append(after, id)
			}
		}
		after = distinct(after)
		switch {
		case g.moves[v].action == Wait && len(after) == 0:
			ids[v] = dropped
		case g.moves[v].action == Wait && len(after) == 1:
			ids[v] = after[0]
		default:
			ids[v] = len(steps) + 1
			steps = append(steps, Step{ID: ids[v], Action: g.moves[v].action, Node: g.moves[v].node, After: after})
		}
		return ids[v]
	}
	for v := 1; v < len(g.moves); v++ {
		if g.moves[v].action != Wait {
			list(vertex(v))
		}
	}
	return steps
}
