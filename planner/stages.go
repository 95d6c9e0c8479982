package planner

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// stager makes moves in stages. The moves of a stage are safe in any order, and a stage begins when the one before it
// has ended. So a start counts towards no need until the next stage, and a stop frees no room until then.
type stager struct {
	*rationState
	stages [][]powerMove
	// open has the moves of the stage that has not ended.
	open []powerMove
	// awaited has the nodes that the steps under way name in their needs, until the first stage ends.
	awaited nodeSet
	// lowest is each claim's least level so far.
	lowest []int64
	// interrupted says, by demand, that a stop has broken the met-demand rule.
	interrupted []bool
	// stopped has the nodes that have been stopped, none of which is started again.
	stopped nodeSet
}

// outcome is a safe way to a target, and what it does for the claims.
type outcome struct {
	stages      [][]powerMove
	target      nodeSet
	interrupted []bool
	excess      []fleet.Milliwatts
	// levels is by claim. For a claim that keeps, it is the least level on the way.
	levels []int64
}

func (r *rationing) newStager() *stager {
	n := len(r.roles)
	t := &stager{rationState: r.newState(r.poweredNow()), awaited: make(nodeSet, n), stopped: make(nodeSet, n), interrupted: make([]bool, len(r.demands))}
	t.lowest = r.newState(r.withRole(running, starting)).levels()
	walk := needWalker{}
	for _, id := range r.withRole(starting, stopping).members() {
		node, other := &r.Fleet.Nodes[id], r.Fleet.Nodes[id].OffNeeds
		if r.roles[id] == starting {
			t.beginStart(id)
			other = node.OnNeeds
		} else {
			t.count(id, false)
			t.beginStop(id)
		}
		for _, need := range []*fleet.Need{node.RunNeeds, other} {
			walk.visit(need, func(id fleet.NodeID) { t.awaited[id] = true })
		}
	}
	return t
}

func (t *stager) beginStart(id fleet.NodeID) {
	t.power(id, true)
	t.fleet.guards[t.on[id]]++
	t.open = append(t.open, powerMove{Start, id})
}

func (t *stager) beginStop(id fleet.NodeID) {
	t.stopped[id] = true
	t.fleet.guards[t.off[id]]++
	t.open = append(t.open, powerMove{Stop, id})
}

// tryStart adds a start to the open stage, if it is safe there.
func (t *stager) tryStart(id fleet.NodeID, helpsToShed bool) bool {
	if t.roles[id] != startable || t.fleet.on[id] || t.stopped[id] || !t.fleet.tally.Holds(t.mayStart[id]) || !t.hasRoom(id, helpsToShed) {
		return false
	}
	t.beginStart(id)
	return true
}

// tryStop adds a stop to the open stage, if it is safe there and takes no claim below its floor. It interrupts no demand
// that isProtected is true of.
func (t *stager) tryStop(id fleet.NodeID, floors []int64, isProtected func(demand int) bool) bool {
	if _, pinned := t.pins[id]; pinned || t.awaited[id] || !t.fleet.tally.Holds(circuit.Signal(id)) {
		return false
	}
	fallen := t.count(id, false)
	isSafe := !t.isAnyGuarded(fallen) && t.fleet.tally.Holds(t.mayStop[id])
	var lowered []int
	for _, signal := range fallen {
		for _, f := range t.feeds[signal] {
			isSafe, lowered = isSafe && t.level(f.claim) >= floors[f.claim], append(lowered, f.claim)
		}
	}
	interrupts := slices.DeleteFunc(slices.Clone(t.namedBy[id]), func(demand int) bool {
		return t.fleet.tally.Holds(t.strict(t.demands[demand].Needs)) || t.Nodes[id].isGivenUp()
	})
	if !isSafe || slices.ContainsFunc(interrupts, isProtected) {
		t.count(id, true)
		return false
	}
	for _, claim := range lowered {
		t.lowest[claim] = min(t.lowest[claim], t.level(claim))
	}
	for _, demand := range interrupts {
		t.interrupted[demand] = true
	}
	t.beginStop(id)
	return true
}

// endStage returns the moves of the stage.
func (t *stager) endStage() []powerMove {
	ended := t.open
	for _, m := range ended {
		if m.action == Start {
			t.fleet.guards[t.on[m.node]]--
			t.count(m.node, true)
		} else {
			t.fleet.guards[t.off[m.node]]--
			t.power(m.node, false)
		}
	}
	if len(ended) > 0 {
		t.stages, t.open = append(t.stages, ended), nil
		clear(t.awaited)
	}
	return ended
}

func (t *stager) outcome() *outcome {
	o := &outcome{stages: t.stages, target: t.fleet.on, interrupted: t.interrupted, excess: t.excess(t.use), levels: t.levels()}
	for i, c := range t.claims {
		if c.keeps {
			o.levels[i] = min(o.levels[i], t.lowest[i])
		}
	}
	return o
}

// inStages puts a safe sequence into as few stages as its order allows, or with oneByOne into a stage for each move. It
// returns nil for a sequence that starts a node twice, which no plan can.
func (r *rationing) inStages(moves []powerMove, oneByOne bool) *outcome {
	t, floors := r.newStager(), make([]int64, len(r.claims))
	try := func(m powerMove) bool {
		if m.action == Start {
			return t.tryStart(m.node, r.shedHelpers[m.node])
		}
		return t.tryStop(m.node, floors, func(int) bool { return false })
	}
	for _, m := range moves {
		// A stop may rely on a start that comes before it.
		mayJoin := !oneByOne && !slices.ContainsFunc(t.open, func(open powerMove) bool { return open.action != m.action })
		isMade := mayJoin && try(m)
		if !isMade {
			t.endStage()
			isMade = try(m)
		}
		if !isMade {
			return nil
		}
	}
	t.endStage()
	return t.outcome()
}

// stagedSteps has each stage wait for the one before it.
func stagedSteps(s *compiledInput, stages [][]powerMove) []Step {
	g := newStepGraph(len(s.roles))
	var previous []vertex
	for _, stage := range stages {
		vertices := make([]vertex, len(stage))
		for i, m := range stage {
			vertices[i] = g.add(m)
		}
		g.link(previous, vertices)
		previous = g.join(vertices)
	}
	return g.steps()
}
