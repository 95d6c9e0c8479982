package planner

import (
	"slices"

	"github.com/napctl/napctl/fleet"
)

// maxSequenceNodes is where trying every sequence becomes hopeless.
const maxSequenceNodes = 24

// sequenceSearch tries every safe sequence of moves. It is for the one case that a peak cannot express: a helper has to be
// stopped again before another node starts. Otherwise the two together would repair a degraded node, and the helper could
// then never stop.
type sequenceSearch struct {
	*fleetState
	movable []fleet.NodeID
	// awaited lists, by NodeID, the demands that keep the node on until they are met, by the met-demand rule.
	awaited map[fleet.NodeID][]*fleet.Need
	// A state is which of the movable nodes have been started, and which stopped.
	seen      map[[2]uint32]bool
	maxStates int
	path      []powerMove

	best      *route
	bestScore [3]int64
}

// searchAllSequences returns the best route of all, or nil if there are too many to try.
func searchAllSequences(s *compiledInput, maxStates int) *route {
	search := &sequenceSearch{
		fleetState: s.newFleetState(s.withRole(running, starting)),
		awaited:    map[fleet.NodeID][]*fleet.Need{},
		seen:       map[[2]uint32]bool{},
		maxStates:  maxStates,
	}
	for _, id := range s.withRole(running, starting, startable).members() {
		if _, pinned := s.pins[id]; !pinned {
			search.movable = append(search.movable, id)
		}
		if s.roles[id] == starting {
			search.path = append(search.path, powerMove{Start, id})
		}
	}
	if len(search.movable) > maxSequenceNodes {
		return nil
	}
	for _, demand := range s.Demands {
		for id := range demand.Needs.Names() {
			if s.isOn(id) {
				search.awaited[id] = append(search.awaited[id], demand.Needs)
			}
		}
	}
	complete := search.visit(0, 0)
	if !complete {
		return nil
	}
	return search.best
}

// visit explores from the present state. It returns false if there are more than maxStates states.
func (s *sequenceSearch) visit(started, stopped uint32) bool {
	if s.seen[[2]uint32{started, stopped}] {
		return true
	}
	s.seen[[2]uint32{started, stopped}] = true
	if len(s.seen) > s.maxStates {
		return false
	}
	s.consider()
	for i, id := range s.movable {
		bit, complete := uint32(1)<<i, true
		switch {
		case stopped&bit != 0:
		case !s.on[id] && s.tally.Holds(s.mayStart[id]):
			s.set(id, true)
			s.path = append(s.path, powerMove{Start, id})
			complete = s.visit(started|bit, stopped)
			s.path = s.path[:len(s.path)-1]
			s.set(id, false)
		case !s.isAwaited(id):
			isSafe := s.tryStop(id)
			if !isSafe {
				continue
			}
			s.path = append(s.path, powerMove{Stop, id})
			complete = s.visit(started, stopped|bit)
			s.path = s.path[:len(s.path)-1]
			s.set(id, true)
		}
		if !complete {
			return false
		}
	}
	return true
}

func (s *sequenceSearch) isAwaited(id fleet.NodeID) bool {
	return slices.ContainsFunc(s.awaited[id], func(need *fleet.Need) bool { return !s.tally.Holds(s.strict(need)) })
}

// consider keeps the present state if it meets every goal, and is the best so
// far by the objective, then by starts, then by the number of nodes on.
func (s *sequenceSearch) consider() {
	if slices.ContainsFunc(s.goals, func(g goal) bool { return !s.tally.Holds(g.signal) }) {
		return
	}
	var score [3]int64
	for _, id := range s.movable {
		if s.on[id] {
			score[0] += s.onCost(id)
			score[2]++
		}
	}
	for _, m := range s.path {
		if m.action == Start {
			score[1]++
		}
	}
	if s.best == nil || slices.Compare(score[:], s.bestScore[:]) < 0 {
		s.bestScore = score
		s.best = &route{compiledInput: s.compiledInput, target: slices.Clone(s.on), moves: append([]powerMove{}, s.path...)}
	}
}
