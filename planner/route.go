package planner

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/pqueue"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// route is an attempt to get from the present state, by way of a peak, to a target.
type route struct {
	*compiledInput
	target, peak nodeSet

	// up is the peak built from the present state, by starts in their order.
	up     *circuit.Tally
	starts []fleet.NodeID
	// down is the peak built from the target, by undoing the stops in reversedStops.
	down          *circuit.Tally
	reversedStops []fleet.NodeID
	// atTarget is the tick at which down held just the target.
	atTarget int32

	// moves, if set, replaces starts and reversedStops. It is the one safe sequence of a route whose starts do not all come
	// first.
	moves []powerMove
}

// powerMove is a start or a stop.
type powerMove struct {
	action Action
	node   fleet.NodeID
}

// tryRoute builds the peak from both ends, as far as safe moves go.
func (s *compiledInput) tryRoute(target, peak nodeSet) *route {
	r := &route{compiledInput: s, target: target, peak: peak}
	staying := make(nodeSet, len(target))
	var toStart, toStop []fleet.NodeID
	for i, role := range s.roles {
		staying[i] = role == running && target[i]
		if peak[i] && role != running {
			toStart = append(toStart, fleet.NodeID(i))
		}
		if peak[i] && !target[i] {
			toStop = append(toStop, fleet.NodeID(i))
		}
	}

	// Nodes that stay on come first, since a need that holds by them costs no edge.
	r.up = s.tallyOf(staying, s.withRole(running))
	r.starts = s.buildUp(r.up, toStart, s.mayStart, func(id fleet.NodeID) time.Duration {
		return s.Fleet.Nodes[id].StartTakes
	})

	r.down = s.tallyOf(staying)
	for _, id := range r.starts {
		if target[id] {
			r.down.Raise(circuit.Signal(id))
		}
	}
	r.atTarget = r.down.Now()
	r.reversedStops = s.buildUp(r.down, toStop, s.mayStop, func(id fleet.NodeID) time.Duration {
		if s.degraded[id] != nil {
			// Stop it as early as can be, before a helper's stop could break it anew.
			return longerThanAnyStop
		}
		return s.Fleet.Nodes[id].StopTakes
	})
	return r
}

const longerThanAnyStop = 30 * 24 * time.Hour

// buildUp raises each candidate once its gate holds, until no more can be raised, and returns them in that order. If takes
// is set, the candidate that would finish first goes first, so that each need holds by its quickest nodes.
func (s *compiledInput) buildUp(
	tally *circuit.Tally, candidates []fleet.NodeID, gateOf []circuit.Signal, takes func(fleet.NodeID) time.Duration,
) []fleet.NodeID {
	if len(candidates) == 0 {
		return nil
	}
	var (
		queue pqueue.Queue[float64, fleet.NodeID]
		order = make([]fleet.NodeID, 0, len(candidates))
		// Linked lists of the candidates that wait for each signal, as positions plus one.
		first = make([]int32, s.gates.Len())
		next  = make([]int32, len(candidates))
	)
	begin := func(now float64, id fleet.NodeID) {
		if takes != nil {
			now += takes(id).Seconds()
		}
		queue.Push(now, id)
	}
	for i := len(candidates) - 1; i >= 0; i-- {
		gate := gateOf[candidates[i]]
		next[i], first[gate] = first[gate], int32(i+1)
	}
	for _, id := range candidates {
		if tally.Holds(gateOf[id]) {
			begin(0, id)
		}
	}
	for queue.Len() > 0 {
		now, id := queue.Pop()
		order = append(order, id)
		for _, signal := range tally.Raise(circuit.Signal(id)) {
			for i := first[signal]; i != 0; i = next[i-1] {
				begin(now, candidates[i-1])
			}
		}
	}
	return order
}

// heldAtEnd reports whether signal holds when the node is stopped, or else in the target.
func (r *route) heldAtEnd(signal circuit.Signal, id fleet.NodeID) bool {
	return r.down.Holds(signal) && r.down.Since(signal) <= max(r.down.Since(circuit.Signal(id)), r.atTarget)
}

// brokenAgain finds the degraded nodes that the peak would repair and a later stop would break again, which the run-needs
// rule forbids. That is the only way in which starting more nodes can be unsafe. It returns the repair that each node must
// be given.
func (r *route) brokenAgain() map[fleet.NodeID]repair {
	found := map[fleet.NodeID]repair{}
	for id, node := range r.degraded {
		breaksAgain := func(signal circuit.Signal) bool { return r.down.Holds(signal) && !r.heldAtEnd(signal, id) }
		switch {
		case r.roles[id] == stopping:
		case breaksAgain(r.run[id]):
			found[id] = repairFully
		case r.counts[id] != r.gates.False && breaksAgain(node.lenient):
			found[id] = repairLeniently
		}
	}
	return found
}
