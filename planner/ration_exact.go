package planner

import (
	"math/bits"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// maxExactNodes is the most nodes that a stateGraph is tried for. A state has a bit for each.
const maxExactNodes = 16

// stateGraph has every state that safe moves reach under the caps, once the steps under way have ended.
type stateGraph struct {
	*rationState
	movable []fleet.NodeID
	// states begins with the first state. index finds a state by which of the movable nodes have been switched.
	states    []graphState
	index     map[uint32]int
	maxStates int
}

type graphState struct {
	switched uint32
	// moves has a bit for each node that may be switched next.
	moves  uint32
	excess []fleet.Milliwatts
	levels []int64
	// cost is what decides between states that serve the claims equally.
	cost []int64
}

// bestSequence returns the moves that serve the claims best of all, and their target. The target is nil if there are
// too many states to try.
func (r *rationing) bestSequence(maxStates int) (moves []powerMove, target nodeSet) {
	g := &stateGraph{index: map[uint32]int{}, movable: r.movableNodes(), maxStates: maxStates}
	if len(g.movable) > maxExactNodes {
		return nil, nil
	}
	g.rationState = r.newState(r.withRole(running, starting))
	isComplete := g.visit(0)
	if !isComplete {
		return nil, nil
	}
	floors := make([]int64, len(r.claims))
	ends := keepBest(g.reach(floors).order, func(a, b int) int { return slices.Compare(g.states[b].excess, g.states[a].excess) })
	for i, c := range r.claims {
		if c.keeps {
			ends = g.raiseFloor(floors, i, ends)
		} else {
			ends = keepBest(ends, func(a, b int) int { return int(g.states[a].levels[i] - g.states[b].levels[i]) })
		}
	}
	end := keepBest(ends, func(a, b int) int { return slices.Compare(g.states[b].cost, g.states[a].cost) })[0]
	return g.pathTo(end, g.reach(floors).parents)
}

// movableNodes leaves out the nodes that are off and that nothing could need.
func (r *rationing) movableNodes() (ids []fleet.NodeID) {
	useful, walk := make(nodeSet, len(r.roles)), needWalker{}
	for _, d := range r.demands {
		r.addWithNeeds(useful, walk, d.Needs)
	}
	for id, role := range r.roles {
		node := &r.Fleet.Nodes[id]
		r.addWithNeeds(useful, walk, node.OffNeeds)
		r.addWithNeeds(useful, walk, fleet.AllOf(fleet.Of(node.Wants...)...))
		if role == running || role == starting {
			r.addWithNeeds(useful, walk, node.RunNeeds)
		}
	}
	for _, id := range r.withRole(running, starting, startable).members() {
		if _, pinned := r.pins[id]; !pinned && (r.roles[id] != startable || useful[id] && r.allStarted.Holds(circuit.Signal(id))) {
			ids = append(ids, id)
		}
	}
	return ids
}

// visit adds the present state and all that follow it. It returns false if those are too many.
func (g *stateGraph) visit(switched uint32) bool {
	if _, isKnown := g.index[switched]; isKnown || len(g.states) == g.maxStates {
		return isKnown
	}
	at := len(g.states)
	g.index[switched], g.states = at, append(g.states, graphState{switched: switched, excess: g.excess(g.use), levels: g.levels(), cost: g.cost()})
	for i, id := range g.movable {
		wasOn := g.fleet.on[id]
		if !wasOn && (g.roles[id] != startable || !g.fleet.tally.Holds(g.mayStart[id]) || !g.hasRoom(id, g.shedHelpers[id] && g.isAwaitedByStop(id))) {
			continue
		}
		broke, isComplete := g.set(id, !wasOn), true
		if !wasOn || !broke && g.fleet.tally.Holds(g.mayStop[id]) {
			g.states[at].moves |= 1 << i
			isComplete = g.visit(switched ^ 1<<i)
		}
		g.set(id, wasOn)
		if !isComplete {
			return false
		}
	}
	return true
}

// isAwaitedByStop reports whether a running node cannot be stopped now, and this helper could have a part in changing that.
func (g *stateGraph) isAwaitedByStop(helper fleet.NodeID) bool {
	awaited, walk := make(nodeSet, len(g.roles)), needWalker{}
	for _, id := range g.movable {
		if g.roles[id] == running && g.fleet.on[id] && !g.fleet.tally.Holds(g.off[id]) {
			g.addWithNeeds(awaited, walk, g.Fleet.Nodes[id].OffNeeds)
		}
	}
	return awaited[helper]
}

// cost counts the wants that are not served, then the objective, the starts and the nodes that are on.
func (g *stateGraph) cost() []int64 {
	cost := make([]int64, 4)
	for id, isOn := range g.fleet.on {
		if !isOn {
			continue
		}
		for wanted := range g.wantsOf(fleet.NodeID(id)) {
			if !g.fleet.tally.Holds(g.counts[wanted]) {
				cost[0]++
			}
		}
		cost[1], cost[3] = cost[1]+g.onCost(fleet.NodeID(id)), cost[3]+1
		if g.roles[id] == startable {
			cost[2]++
		}
	}
	if !g.minimisesPlainly() {
		// Whether a swap is worth making is the solver's to say.
		cost[1], cost[2] = cost[2], cost[1]
	}
	return cost
}

// minimisesPlainly reports whether the best target is simply the one with the lowest score.
func (in *Input) minimisesPlainly() bool { return in.Objective.MinSaving == 0 && !in.minimisesTotal() }

// reachable lists states by their distance from the first, and has the state that each is reached from, or -1.
type reachable struct{ order, parents []int }

// reach goes only through states in which each claim is at its floor or above.
func (g *stateGraph) reach(floors []int64) reachable {
	found := reachable{order: []int{0}, parents: slices.Repeat([]int{-1}, len(g.states))}
	found.parents[0] = 0
	isAboveFloors := func(levels []int64) bool {
		for i, floor := range floors {
			if levels[i] < floor {
				return false
			}
		}
		return true
	}
	for i := 0; i < len(found.order); i++ {
		state := &g.states[found.order[i]]
		for moves := state.moves; moves != 0; moves &= moves - 1 {
			if next := g.index[state.switched^moves&-moves]; found.parents[next] < 0 && isAboveFloors(g.states[next].levels) {
				found.parents[next], found.order = found.order[i], append(found.order, next)
			}
		}
	}
	return found
}

// raiseFloor sets the highest floor for a claim with which one of the ends is still reached, and returns those ends.
func (g *stateGraph) raiseFloor(floors []int64, claim int, ends []int) []int {
	var levels []int64
	for _, state := range g.states {
		levels = append(levels, min(state.levels[claim], g.states[0].levels[claim]))
	}
	for _, level := range slices.Backward(distinct(levels)) {
		if level == 0 {
			break
		}
		floors[claim] = level
		parents := g.reach(floors).parents
		if reached := slices.DeleteFunc(slices.Clone(ends), func(end int) bool { return parents[end] < 0 }); len(reached) > 0 {
			return reached
		}
	}
	floors[claim] = 0
	return ends
}

func (g *stateGraph) pathTo(end int, parents []int) (moves []powerMove, target nodeSet) {
	var nodes []fleet.NodeID
	for ; end != 0; end = parents[end] {
		nodes = append(nodes, g.movable[bits.TrailingZeros32(g.states[end].switched^g.states[parents[end]].switched)])
	}
	target = g.fleet.on
	for _, id := range slices.Backward(nodes) {
		target[id] = !target[id]
		action := Stop
		if target[id] {
			action = Start
		}
		moves = append(moves, powerMove{action, id})
	}
	return moves, target
}

// keepBest returns the items that no other one is greater than.
func keepBest(items []int, compare func(a, b int) int) []int {
	best := slices.MaxFunc(items, compare)
	return slices.DeleteFunc(items, func(item int) bool { return compare(item, best) < 0 })
}
