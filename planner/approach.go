package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// maxApproachWork bounds how often an approach looks at a move that has yet to be made. It ends a swap of thousands of
// nodes that has room for only one at a time, and the next plan goes on with that swap.
const maxApproachWork = 2_000_000

// approach goes as far towards a target as the rules let it, stage by stage. It makes every move as soon as it can.
// When it is stuck, it lets the demand of the lowest priority be interrupted.
type approach struct {
	*stager
	target        nodeSet
	starts, stops []fleet.NodeID
	// support has every startable node on, and prefers those of the target. Its witnesses are the nodes that a move relies on.
	support *circuit.Tally
	// reliedOn counts, by signal, the moves that rely on it and have yet to end. relies is by action and node.
	reliedOn []int32
	relies   map[powerMove]bool
	// forShedding marks the helpers that were added for a stop.
	forShedding, isHelper nodeSet
	// floors is by claim, and whole by demand. A demand that is whole in the target is not interrupted.
	floors []int64
	whole  []bool
}

// approachTarget also returns the moves that it could not make.
func (r *rationing) approachTarget(target nodeSet) (reached *outcome, unmade []powerMove) {
	a := r.newApproach(target)
	work := 0
	for len(a.starts)+len(a.stops)+len(a.open) > 0 {
		work += len(a.starts) + len(a.stops)
		isStuck := work > maxApproachWork && len(a.starts) > 0 || !a.makeStage()
		switch {
		case !isStuck:
		case work <= maxApproachWork && len(a.starts) > 0 && a.canShedMore() || len(a.starts) == 0 && len(a.relies) == 0 && a.canShedMore():
			a.shedMore()
		case len(a.starts) > 0:
			for _, id := range a.starts {
				unmade = append(unmade, powerMove{Start, id})
				a.release(powerMove{Start, id})
			}
			a.starts = nil
			a.stops = slices.DeleteFunc(a.stops, func(id fleet.NodeID) bool { return !a.fleet.on[id] })
		case len(a.relies) > 0:
			clear(a.relies)
			clear(a.reliedOn)
		default:
			for _, id := range a.stops {
				unmade = append(unmade, powerMove{Stop, id})
			}
			a.stops = nil
		}
	}
	return a.outcome(), unmade
}

func (r *rationing) newApproach(target nodeSet) *approach {
	n := len(target)
	a := &approach{
		stager: r.newStager(), target: target, reliedOn: make([]int32, r.gates.Len()), relies: map[powerMove]bool{},
		forShedding: make(nodeSet, n), isHelper: make(nodeSet, n), floors: make([]int64, len(r.claims)),
	}
	end, staying := r.newState(target), make(nodeSet, n)
	for i, c := range r.claims {
		if c.keeps {
			a.floors[i] = min(a.lowest[i], end.level(i))
		}
	}
	for _, d := range r.demands {
		a.whole = append(a.whole, end.fleet.tally.Holds(r.strict(d.Needs)))
	}
	for _, id := range r.Fleet.RunOrder() {
		staying[id] = r.roles[id] == running && target[id]
		if r.roles[id] == startable && target[id] {
			a.starts = append(a.starts, id)
		} else if (r.roles[id] == running || r.roles[id] == starting) && !target[id] {
			a.stops = append(a.stops, id)
		}
	}
	a.support = r.tallyOf(staying, r.withRole(running, starting))
	r.buildUp(a.support, a.starts, r.mayStart, nil)
	r.buildUp(a.support, r.withRole(startable).members(), r.mayStart, nil)
	for _, id := range slices.Clone(a.stops) {
		a.rely(powerMove{Stop, id}, true)
	}
	for _, id := range slices.Clone(a.starts) {
		a.rely(powerMove{Start, id}, false)
	}
	// A helper's room is free again once it has done its work, so helpers and the nodes that need them go first.
	slices.SortStableFunc(a.starts, func(x, y fleet.NodeID) int { return cmp.Compare(a.urgency(y), a.urgency(x)) })
	return a
}

func (a *approach) urgency(id fleet.NodeID) int {
	switch {
	case a.isHelper[id] || a.reliedOn[id] > 0:
		return 2
	case a.on[id] != a.gates.True:
		return 1
	default:
		return 0
	}
}

func (a *approach) gateOf(m powerMove) circuit.Signal {
	if m.action == Start {
		return a.mayStart[m.node]
	}
	return a.off[m.node]
}

// rely keeps on the nodes that a move needs, and adds the moves of those that are helpers.
func (a *approach) rely(m powerMove, forShedding bool) {
	if gate := a.gateOf(m); gate != a.gates.True && !a.relies[m] && a.support.Holds(gate) {
		a.relies[m] = true
		a.retain(gate, forShedding)
	}
}

func (a *approach) retain(signal circuit.Signal, forShedding bool) {
	a.reliedOn[signal]++
	if a.reliedOn[signal] > 1 {
		return
	}
	for part := range a.support.Witness(signal) {
		a.retain(part, forShedding)
	}
	id := fleet.NodeID(signal)
	if !a.gates.IsInput(signal) || a.roles[id] != startable {
		return
	}
	a.forShedding[id] = forShedding && a.shedHelpers[id]
	a.rely(powerMove{Start, id}, forShedding)
	if !a.target[id] {
		a.isHelper[id], a.starts, a.stops = true, append(a.starts, id), append(a.stops, id)
		a.rely(powerMove{Stop, id}, false)
	}
}

func (a *approach) release(m powerMove) {
	if a.relies[m] {
		delete(a.relies, m)
		a.letGo(a.gateOf(m))
	}
}

func (a *approach) letGo(signal circuit.Signal) {
	a.reliedOn[signal]--
	if a.reliedOn[signal] == 0 {
		for part := range a.support.Witness(signal) {
			a.letGo(part)
		}
	}
}

// makeStage reports whether the stage has any move.
func (a *approach) makeStage() bool {
	before := len(a.stops)
	a.stops = slices.DeleteFunc(a.stops, func(id fleet.NodeID) bool {
		return a.reliedOn[id] == 0 && a.tryStop(id, a.floors, func(demand int) bool { return a.whole[demand] })
	})
	// Shedding is urgent, and its next stage must not have to wait for a boot.
	if len(a.stops) == before || !a.isExceeded(a.use) {
		a.starts = slices.DeleteFunc(a.starts, func(id fleet.NodeID) bool { return a.tryStart(id, a.forShedding[id]) })
	}
	ended := a.endStage()
	for _, m := range ended {
		a.release(m)
	}
	return len(ended) > 0
}

// nextToShed returns the lowest priority that still has a floor or a whole demand.
func (a *approach) nextToShed() (priority int, found bool) {
	priority = math.MaxInt
	for i, c := range a.claims {
		if a.floors[i] > 0 || c.demand >= 0 && a.whole[c.demand] {
			priority, found = min(priority, c.priority), true
		}
	}
	return priority, found
}

func (a *approach) canShedMore() bool {
	_, found := a.nextToShed()
	return found && len(a.stops) > 0
}

func (a *approach) shedMore() {
	priority, _ := a.nextToShed()
	for i, c := range a.claims {
		if c.priority <= priority {
			a.floors[i] = 0
		}
	}
	for i, d := range a.demands {
		a.whole[i] = a.whole[i] && d.Priority > priority
	}
}
