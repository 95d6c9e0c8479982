package planner

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// steps turns the route into a graph in which every interleaving is safe.
func (r *route) steps() []Step {
	g := newStepGraph(len(r.roles))
	for _, id := range r.withRole(stopping).members() {
		g.add(move{Stop, id})
	}
	if r.moves != nil {
		return r.chain(g)
	}
	for _, id := range r.starts {
		g.add(move{Start, id})
	}
	for _, id := range slices.Backward(r.unstops) {
		g.add(move{Stop, id})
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
	if len(r.unstops) > 0 {
		o.orderStops()
	}
	return g.steps()
}

// chain runs the moves one after another, once the steps under way have ended.
func (r *route) chain(g *stepGraph) []Step {
	previous := g.all()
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
// A need has an early support, the nodes by which it first holds on the way up,
// and a late support, those by which it last holds on the way down. Whoever has
// the need relies on the first until the second is ready.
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
		if shaky := o.shaky[id]; shaky != nil {
			o.protectShaky(id, shaky)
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

// protectGoal applies rule 4.
func (o *orderer) protectGoal(g goal) {
	if g.demand != nil && !o.now.Holds(g.signal) {
		o.graph.link(o.late.starts(g.signal), o.namedStops(g.demand.Needs, false))
	} else {
		o.handOver(g.signal)
	}
}

// protectShaky applies the second half of rule 3: the nodes that it names stop
// only once it is mended for good, or off.
func (o *orderer) protectShaky(id fleet.NodeID, shaky *shakyNode) {
	g, needs := o.graph, o.Fleet.Nodes[id].RunNeeds
	mendedBy := func(signal circuit.Signal) {
		g.link(o.late.starts(signal), o.namedStops(needs, false))
		g.link(g.stopOf(id), o.late.stops(signal))
	}
	if o.heldAtEnd(o.run[id], id) {
		mendedBy(o.run[id])
		return
	}
	g.link(g.stopOf(id), o.namedStops(needs, true))
	if o.heldAtEnd(shaky.lenient, id) {
		mendedBy(shaky.lenient)
	}
}

type namedKey struct {
	need        *fleet.Need
	runningOnly bool
}

// namedStops stands for the stops of the nodes that a need names.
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

// starts stands for the starts after which the support is ready.
func (s *support) starts(signal circuit.Signal) []vertex {
	return s.collect(signal, s.startsOf, (*stepGraph).startOf, (*stepGraph).join)
}

// stops stands for the stops that would take the support away.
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
