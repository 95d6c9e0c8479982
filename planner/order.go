package planner

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// orderedSteps turns the route into a graph of steps in which every interleaving is safe.
func orderedSteps(r *route) []Step {
	g := newStepGraph(len(r.roles))
	for _, id := range r.withRole(stopping).members() {
		g.add(powerMove{Stop, id})
	}
	if r.moves != nil {
		return sequentialSteps(r, g)
	}
	for _, id := range r.starts {
		g.add(powerMove{Start, id})
	}
	for _, id := range slices.Backward(r.reversedStops) {
		g.add(powerMove{Stop, id})
	}
	o := &orderer{
		route:      r,
		graph:      g,
		early:      newSupport(r.gates, r.up, g),
		late:       newSupport(r.gates, r.down, g),
		handedOver: make([]bool, r.gates.Len()),
		named:      map[namedKey][]vertex{},
	}
	for _, id := range r.starts {
		g.link(o.early.starts(r.mayStart[id]), g.startOf(id))
	}
	if len(r.reversedStops) > 0 {
		o.orderStops()
	}
	return g.steps()
}

// sequentialSteps runs the moves one after another, once the steps under way have ended.
func sequentialSteps(r *route, g *stepGraph) []Step {
	var previous []vertex
	for _, id := range r.withRole(stopping).members() {
		previous = append(previous, g.stopOf(id)...)
	}
	for _, m := range r.moves {
		v := g.add(m)
		if m.action == Start && r.roles[m.node] == starting {
			previous = append(previous, v)
		} else {
			g.link(previous, []vertex{v})
			previous = []vertex{v}
		}
	}
	return g.steps()
}

// orderer adds the edges that keep needs holding.
//
// A need has an early support: the nodes by which it first holds during the starts. It also has a late support: the nodes by
// which it last holds during the stops. The node with the need relies on the early support until the late one is ready.
type orderer struct {
	*route
	graph       *stepGraph
	early, late *support
	handedOver  []bool
	named       map[namedKey][]vertex
}

func (o *orderer) orderStops() {
	g := o.graph
	for i, role := range o.roles {
		id := fleet.NodeID(i)
		node := &o.Fleet.Nodes[id]
		if role == stopping {
			g.link(g.stopOf(id), o.namedStops(node.RunNeeds, false))
			g.link(g.stopOf(id), o.namedStops(node.OffNeeds, false))
		}
		if !o.peak[id] {
			continue
		}
		if role != running {
			g.link(g.startOf(id), g.stopOf(id))
			g.link(g.startOf(id), o.early.stops(o.on[id]))
		}
		if !o.target[id] {
			g.link(o.late.starts(o.off[id]), g.stopOf(id))
			g.link(g.stopOf(id), o.late.stops(o.off[id]))
		}
		if degraded := o.degraded[id]; degraded != nil {
			o.protectDegraded(id, degraded)
		} else {
			o.handOver(o.run[id])
			g.link(g.stopOf(id), o.late.stops(o.run[id]))
		}
	}
	for _, goal := range o.goals {
		o.protectGoal(goal)
	}
}

// handOver keeps the early support on until the late one is ready. The parts
// of an all_of hand over separately, so that none waits for another's boot.
func (o *orderer) handOver(signal circuit.Signal) {
	if o.handedOver[signal] || o.gates.IsInput(signal) {
		return
	}
	o.handedOver[signal] = true
	if !o.gates.NeedsAll(signal) {
		o.graph.link(o.late.starts(signal), o.early.stops(signal))
		return
	}
	for _, part := range o.gates.Parts(signal) {
		o.handOver(part.Signal)
	}
}

// protectGoal applies the met-demand rule.
func (o *orderer) protectGoal(g goal) {
	if g.demand != nil && !o.now.Holds(g.signal) {
		o.graph.link(o.late.starts(g.signal), o.namedStops(g.demand.Needs, false))
	} else {
		o.handOver(g.signal)
	}
}

// protectDegraded applies the run-needs rule to a degraded node: the nodes that it names stop only once it is repaired for
// good, or is off.
func (o *orderer) protectDegraded(id fleet.NodeID, degraded *degradedNode) {
	g, needs := o.graph, o.Fleet.Nodes[id].RunNeeds
	repairedBy := func(signal circuit.Signal) {
		g.link(o.late.starts(signal), o.namedStops(needs, false))
		g.link(g.stopOf(id), o.late.stops(signal))
	}
	if o.heldAtEnd(o.run[id], id) {
		repairedBy(o.run[id])
		return
	}
	g.link(g.stopOf(id), o.namedStops(needs, true))
	if o.heldAtEnd(degraded.lenient, id) {
		repairedBy(degraded.lenient)
	}
}

type namedKey struct {
	need        *fleet.Need
	runningOnly bool
}

// namedStops returns vertices that stand for the stops of the nodes that a need names.
func (o *orderer) namedStops(need *fleet.Need, runningOnly bool) []vertex {
	if need == nil {
		return nil
	}
	key := namedKey{need, runningOnly}
	stops, known := o.named[key]
	if !known {
		for _, part := range need.Parts {
			if part.Need != nil {
				stops = append(stops, o.namedStops(part.Need, runningOnly)...)
			} else if role := o.roles[part.Node]; role == running || !runningOnly && role != stopping {
				stops = append(stops, o.graph.stopOf(part.Node)...)
			}
		}
		stops = o.graph.fork(stops)
		o.named[key] = stops
	}
	return stops
}

// support finds the steps of the nodes by which a signal holds in one tally.
type support struct {
	gates             *circuit.Circuit
	tally             *circuit.Tally
	graph             *stepGraph
	startsOf, stopsOf [][]vertex
}

func newSupport(gates *circuit.Circuit, tally *circuit.Tally, graph *stepGraph) *support {
	return &support{gates, tally, graph, make([][]vertex, gates.Len()), make([][]vertex, gates.Len())}
}

// starts returns vertices that stand for the starts after which the support is ready.
func (s *support) starts(signal circuit.Signal) []vertex {
	return s.collect(signal, s.startsOf, (*stepGraph).startOf, (*stepGraph).join)
}

// stops returns vertices that stand for the stops that would take the support away.
func (s *support) stops(signal circuit.Signal) []vertex {
	return s.collect(signal, s.stopsOf, (*stepGraph).stopOf, (*stepGraph).fork)
}

func (s *support) collect(
	signal circuit.Signal, memo [][]vertex,
	stepOf func(*stepGraph, fleet.NodeID) []vertex, bundle func(*stepGraph, []vertex) []vertex,
) []vertex {
	if s.gates.IsInput(signal) {
		return stepOf(s.graph, fleet.NodeID(signal))
	}
	if memo[signal] == nil {
		found := []vertex{}
		for part := range s.tally.Witness(signal) {
			found = append(found, s.collect(part, memo, stepOf, bundle)...)
		}
		memo[signal] = bundle(s.graph, found)
	}
	return memo[signal]
}
