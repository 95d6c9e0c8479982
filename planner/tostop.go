package planner

import (
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/needcache"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// ToStop returns the input for a plan that stops the named nodes and changes as little else as it can. Only always_on still
// protects a named node. The plan starts substitutes where it can, and stops the dependents that have none. ToStop also
// returns those dependents. It keeps only the demands that hold now and can go on holding.
//
// A dependent that is held or busy stays on, and so do the nodes that it needs.
func ToStop(in Input, named []fleet.NodeID) (stopping Input, dependents []fleet.NodeID) {
	// A substitute that the caps have no room for is no substitute. Another is tried a few times, and then none.
	const substitutesTried = 3
	in.Nodes = slices.Clone(in.Nodes)
	for round := 1; ; round++ {
		stopping, dependents = toStop(in, named)
		if len(in.Caps) == 0 || round > substitutesTried+1 || in.validate() != nil {
			return stopping, dependents
		}
		s := compileInput(stopping)
		b := newBudget(s)
		r, _ := routeWithWants(stopping, defaultLimits)
		refused := b.startsWithoutRoom(s, orderedSteps(r))
		if len(refused) == 0 {
			return stopping, dependents
		}
		for _, id := range s.withRole(startable).members() {
			isSurplus := round > substitutesTried && !r.peak[id] && len(b.capsOf[id]) > 0
			if isSurplus || slices.Contains(refused, id) || b.capWithoutRoom(b.initialUse, id) >= 0 {
				in.Nodes[id].KeptOff = noRoom
			}
		}
	}
}

func toStop(in Input, named []fleet.NodeID) (stopping Input, dependents []fleet.NodeID) {
	in.Nodes, in.Objective.MinSaving, in.withoutWants, in.onlyLimitsStarts = slices.Clone(in.Nodes), 0, true, true
	down := make(nodeSet, len(in.Nodes))
	for _, id := range named {
		status := &in.Nodes[id]
		down[id], status.Held, status.Busy, status.KeptOff = true, false, false, "it is to be stopped"
	}

	s := compileInput(in)
	usable := make(nodeSet, len(in.Nodes))
	afterwards := needcache.New(func(id fleet.NodeID) bool { return usable[id] })
	losing := map[*fleet.Need]bool{nil: false}
	for _, id := range in.Fleet.RunOrder() {
		needs := in.Fleet.Nodes[id].RunNeeds
		if _, known := losing[needs]; !known {
			losing[needs] = namesAny(needs, down)
		}
		isUp := s.isOn(id) || s.roles[id] == starting
		if isUp && !down[id] && losing[needs] && !afterwards.Holds(needs) {
			down[id], dependents = true, append(dependents, id)
		}
		usable[id] = !down[id] && s.allStarted.Holds(s.counts[id]) && s.allStarted.Holds(circuit.Signal(id)) &&
			(afterwards.Holds(needs) || isUp && !losing[needs])
	}
	in.Demands = slices.DeleteFunc(slices.Clone(in.Demands), func(demand fleet.Demand) bool {
		return !s.now.Holds(s.strict(demand.Needs)) || !afterwards.Holds(demand.Needs)
	})

	// Stopping one of these nodes outweighs keeping any number of other nodes on.
	count := int64(len(named) + len(dependents))
	priced := in.withAvoidance()
	surcharge := min(priced.score(slices.Repeat(nodeSet{true}, len(down)))+1, math.MaxInt64/4/max(count, 1))
	in.surcharge = map[fleet.NodeID]int64{}
	for i := range in.Nodes {
		status := &in.Nodes[i]
		// A helper that is taken to be off may be found running, and is then not this plan's to stop.
		status.Adopted, status.Spared, status.Yields = status.Adopted || status.Power != fleet.Off, "", false
		if down[i] {
			in.surcharge[fleet.NodeID(i)] = surcharge
		} else if status.Phase != Stopping {
			status.Spared = "it was not named"
		}
	}
	slices.Sort(dependents)
	return in, dependents
}

// ToStopAll returns the input for a plan whose purpose is to stop nodes, such as a shutdown of the site. That plan starts
// the helper that a stop needs even if the stop saves less than MinSaving, or saves nothing because the node declares no watts.
func ToStopAll(in Input) Input {
	in.Objective.MinSaving, in.surcharge = 0, map[fleet.NodeID]int64{}
	for i := range in.Fleet.Nodes {
		if id := fleet.NodeID(i); in.Fleet.Nodes[i].OffNeeds != nil && in.onCost(id) == 0 {
			in.surcharge[id] = 1
		}
	}
	return in
}

func namesAny(need *fleet.Need, set nodeSet) bool {
	for id := range need.Names() {
		if set[id] {
			return true
		}
	}
	return false
}
