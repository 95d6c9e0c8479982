package planner

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// fallbackRoute needs no solver and cannot fail. It starts the first nodes that make each goal hold, and then stops whatever
// can be stopped without help. It is for fleets whose loops or broken needs defeat the search.
func fallbackRoute(s *compiledInput) *route {
	peak := s.withRole(running, starting)
	seen := make([]bool, s.gates.Len())
	var include func(circuit.Signal)
	include = func(signal circuit.Signal) {
		if seen[signal] || s.now.Holds(signal) {
			return
		}
		seen[signal] = true
		if s.gates.IsInput(signal) {
			peak[signal] = true
			include(s.mayStart[signal])
		}
		for part := range s.allStarted.Witness(signal) {
			include(part)
		}
	}
	for _, g := range s.goals {
		include(g.signal)
	}

	state := s.newFleetState(peak)
	var stops []powerMove
	for stopped := true; stopped; {
		stopped = false
		for _, id := range slices.Backward(s.Fleet.RunOrder()) {
			isSafe := state.tryStop(id)
			if isSafe {
				stops, stopped = append(stops, powerMove{Stop, id}), true
			}
		}
	}
	r := s.tryRoute(state.on, peak)
	if len(r.brokenAgain()) > 0 {
		// The order from tryRoute would break a degraded node again, so use the order that was found above.
		for _, id := range r.starts {
			r.moves = append(r.moves, powerMove{Start, id})
		}
		r.moves = append(r.moves, stops...)
	}
	return r
}

// fleetState is a state of the fleet that is changed one safe move at a time.
type fleetState struct {
	*compiledInput
	on    nodeSet
	tally *circuit.Tally
	// guards counts, for each signal, the goals and the running nodes that depend on it.
	guards []int32
}

func (s *compiledInput) newFleetState(on nodeSet) *fleetState {
	f := &fleetState{compiledInput: s, on: slices.Clone(on), tally: s.tallyOf(on), guards: make([]int32, s.gates.Len())}
	for _, g := range s.goals {
		f.guards[g.signal]++
	}
	for _, id := range on.members() {
		f.guard(id, 1)
	}
	return f
}

func (f *fleetState) guard(id fleet.NodeID, by int32) {
	f.guards[f.run[id]] += by
	f.guards[f.mayStay[id]] += by
	if node := f.degraded[id]; node != nil && f.counts[id] != f.gates.False {
		f.guards[node.lenient] += by
	}
}

// set switches a node, safely or not. It reports whether a guarded signal ceased to hold.
func (f *fleetState) set(id fleet.NodeID, on bool) (broke bool) {
	f.on[id] = on
	if on {
		f.guard(id, 1)
		f.tally.Raise(circuit.Signal(id))
		return false
	}
	f.guard(id, -1)
	return slices.ContainsFunc(f.tally.Lower(circuit.Signal(id)), func(s circuit.Signal) bool { return f.guards[s] > 0 })
}

// tryStop stops the node if that breaks nothing that holds.
func (f *fleetState) tryStop(id fleet.NodeID) bool {
	if _, pinned := f.pins[id]; pinned || !f.on[id] {
		return false
	}
	broke := f.set(id, false)
	if broke || !f.tally.Holds(f.mayStop[id]) {
		f.set(id, true)
		return false
	}
	return true
}

// isNeeded reports whether a goal, or a node that is on, depends on this one.
func (f *fleetState) isNeeded(id fleet.NodeID) bool {
	defer f.set(id, true)
	return f.set(id, false)
}
