package planner

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
	"github.com/napctl/napctl/planner/internal/solver"
)

// loop is a set of nodes that could each start, or each stop, only with the help of the others. The solver's model accepts
// that, but in reality one of the nodes has to go first.
type loop struct {
	action Action
	nodes  []fleet.NodeID
}

// loops returns what keeps the route from reaching its peak from either end.
func (r *route) loops() []loop {
	if found := r.loopsIn(r.up, r.mayStart, Start); len(found) > 0 {
		return found
	}
	return r.loopsIn(r.down, r.mayStop, Stop)
}

func (r *route) loopsIn(reached *circuit.Tally, gateOf []circuit.Signal, action Action) []loop {
	stranded := slices.DeleteFunc(r.peak.members(), func(id fleet.NodeID) bool {
		return reached.Holds(circuit.Signal(id))
	})
	if len(stranded) == 0 {
		return nil
	}
	// The loops within the peak are sure to rule out this solution. The loops among all nodes also rule out the many
	// symmetric solutions, in which similar nodes take each other's places.
	var found []loop
	for _, within := range []*circuit.Tally{r.tallyOf(r.peak), r.allStarted} {
		waitsFor := func(signal circuit.Signal) []circuit.Signal {
			parts := r.gates.Parts(signal)
			if r.gates.IsInput(signal) {
				parts = []circuit.Part{{Signal: gateOf[signal]}}
			}
			var missing []circuit.Signal
			for _, part := range parts {
				if within.Holds(part.Signal) && !reached.Holds(part.Signal) {
					missing = append(missing, part.Signal)
				}
			}
			return missing
		}
		for _, cycle := range circuit.Cycles(r.gates, stranded, waitsFor) {
			found = append(found, loop{action, cycle})
		}
	}
	return found
}

// forbid adds a constraint: if any node of the loop is on at the peak, one of them can move without the others. In a loop of
// stops, that node may stay on instead.
func (e *encoder) forbid(l loop) {
	without := map[circuit.Signal]solver.Var{}
	for _, id := range l.nodes {
		without[circuit.Signal(id)] = solver.False
	}
	var varOf func(circuit.Signal) solver.Var
	varOf = func(signal circuit.Signal) solver.Var {
		v, known := without[signal]
		if !known {
			if e.gates.IsInput(signal) {
				v = e.atPeak.varOf(signal)
			} else {
				v = e.gateOver(signal, varOf)
			}
			without[signal] = v
		}
		return v
	}

	var waysIn []solver.Var
	for _, id := range l.nodes {
		var way solver.Var
		if l.action == Start {
			way = varOf(e.mayStart[id])
		} else {
			way = e.model.AnyOf(e.targetVar(id), varOf(e.mayStop[id]))
		}
		waysIn = append(waysIn, e.model.AllOf(e.peakVar(id), way))
	}
	entered := e.model.AnyOf(waysIn...)
	for _, id := range l.nodes {
		e.model.Require(e.peakVar(id), entered)
	}
}
