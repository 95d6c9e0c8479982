package planner

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// compiledInput is one Input with the rules applied, compiled to a circuit whose inputs say which nodes are on. The searches
// work on its signals.
type compiledInput struct {
	Input
	*compiler
	roles []role
	// degraded holds the running nodes whose run needs do not hold initially.
	degraded map[fleet.NodeID]*degradedNode
	// abandoned lists the nodes whose step under way the rules forbid.
	abandoned []fleet.NodeID

	// By NodeID: the three needs, and what it takes to start, stay on and stop.
	run, on, off               []circuit.Signal
	mayStart, mayStay, mayStop []circuit.Signal

	// now has the running nodes on, and allStarted has every startable node on as well.
	now, allStarted *circuit.Tally

	goals []goal
	unmet []fleet.Demand
	// pins says why a running node must stay on, whatever the target.
	pins map[fleet.NodeID]pin
}

// role is the part that a node can play in a plan.
type role uint8

const (
	unknown role = iota
	// unstartable nodes are off, and may not be started.
	unstartable
	startable
	starting
	running
	stopping
)

// degradedNode is a running node whose run needs are broken, or hold only if unknown nodes are counted. The run-needs and
// unknown-dependencies rules apply to it.
type degradedNode struct {
	// lenient is its run needs with unknown nodes counted.
	lenient circuit.Signal
}

// repair is how far a plan has to mend a degraded node's run needs, unless it stops the node first.
type repair uint8

const (
	noRepair repair = iota
	repairLeniently
	repairFully
)

// compileInput compiles the input. A step under way that has become unsafe makes its node unknown, which may make another
// step unsafe in turn.
func compileInput(in Input) *compiledInput {
	roles := make([]role, len(in.Nodes))
	for id, status := range in.Nodes {
		roles[id] = roleOf(&in.Fleet.Nodes[id], status)
	}
	var abandoned []fleet.NodeID
	for {
		s := compileWithRoles(in, roles, nil)
		forbidden := s.forbiddenUnderWay()
		if len(forbidden) == 0 {
			slices.Sort(abandoned)
			s.abandoned = abandoned
			return s
		}
		for _, id := range forbidden {
			roles[id] = unknown
		}
		abandoned = append(abandoned, forbidden...)
	}
}

func roleOf(node *fleet.Node, status Status) role {
	switch {
	case status.Power == fleet.Unknown:
		return unknown
	case status.Phase == Starting:
		return starting
	case status.Phase == Stopping:
		return stopping
	case status.Power == fleet.On:
		return running
	case node.AlwaysOn || status.Held || status.BackedOff || status.KeptOff != "":
		return unstartable
	default:
		return startable
	}
}

func compileWithRoles(in Input, roles []role, repairs map[fleet.NodeID]repair) *compiledInput {
	s := &compiledInput{Input: in, roles: roles, degraded: map[fleet.NodeID]*degradedNode{}, pins: map[fleet.NodeID]pin{}}
	s.compiler = newCompiler(roles)
	for _, signals := range []*[]circuit.Signal{&s.run, &s.on, &s.off, &s.mayStart, &s.mayStay, &s.mayStop} {
		*signals = make([]circuit.Signal, len(roles))
	}
	for _, id := range in.Fleet.RunOrder() {
		s.compileRunNeeds(id, repairs[id])
	}
	for id := range in.Fleet.Nodes {
		s.compileMoves(fleet.NodeID(id))
	}
	for _, demand := range in.Demands {
		s.strict(demand.Needs)
	}
	for _, need := range in.otherNeeds {
		s.strict(need)
	}

	s.now = s.tallyOf(s.withRole(running))
	s.allStarted = s.now.Clone()
	s.buildUp(s.allStarted, s.withRole(startable, starting).members(), s.mayStart, nil)
	s.pinNodes()
	s.setGoals()
	return s
}

// compileRunNeeds decides when a node counts and when it may stay on. The nodes that it names must be compiled first.
func (s *compiledInput) compileRunNeeds(id fleet.NodeID, mustRepair repair) {
	needs := s.Fleet.Nodes[id].RunNeeds
	s.run[id] = s.strict(needs)
	s.mayStay[id] = s.run[id]
	s.counts[id] = circuit.Signal(id)

	if s.isOn(id) && !s.holdsNow(s.run[id]) {
		node := &degradedNode{lenient: s.lenient(needs)}
		s.degraded[id] = node
		if mustRepair != repairFully {
			s.mayStay[id] = s.gates.Either(s.run[id], s.runningNamed(needs))
		}
		if mustRepair == repairLeniently {
			s.mayStay[id] = s.gates.Both(s.mayStay[id], node.lenient)
		}
		if !s.holdsNow(node.lenient) {
			s.counts[id] = s.gates.Both(circuit.Signal(id), node.lenient)
		}
	}
	if role := s.roles[id]; role == unknown || role == stopping || role == running && s.Nodes[id].Phase == Unready {
		s.counts[id] = s.gates.False
	}
}

func (s *compiledInput) compileMoves(id fleet.NodeID) {
	node := &s.Fleet.Nodes[id]
	s.on[id], s.off[id] = s.strict(node.OnNeeds), s.strict(node.OffNeeds)
	s.mayStart[id] = s.gates.Both(s.run[id], s.on[id])
	s.mayStop[id] = s.gates.Both(s.mayStay[id], s.off[id])
	if node.AlwaysOn || s.Nodes[id].Held {
		s.mayStop[id] = s.gates.False
	}
}

// isOn reports whether the node is on initially, which is what the rules call running.
func (s *compiledInput) isOn(id fleet.NodeID) bool {
	return s.roles[id] == running || s.roles[id] == stopping
}

func (s *compiledInput) poweredNow() nodeSet { return s.withRole(running, stopping) }

func (s *compiledInput) withRole(roles ...role) nodeSet {
	set := make(nodeSet, len(s.roles))
	for id, role := range s.roles {
		set[id] = slices.Contains(roles, role)
	}
	return set
}

// tallyOf raises the nodes of each set in turn, so that witnesses prefer the earlier sets.
func (s *compiledInput) tallyOf(sets ...nodeSet) *circuit.Tally {
	tally := s.gates.NewTally()
	for _, set := range sets {
		for id, in := range set {
			if in {
				tally.Raise(circuit.Signal(id))
			}
		}
	}
	return tally
}

// forbiddenUnderWay lists the steps under way that would not be safe to begin now.
func (s *compiledInput) forbiddenUnderWay() []fleet.NodeID {
	underWay := s.withRole(starting, stopping).members()
	if len(underWay) == 0 {
		return nil
	}
	// By the run-needs and met-demand rules, a need that does not hold keeps on the nodes that it names.
	named := make(nodeSet, len(s.roles))
	walk := needWalker{}
	for id := range s.degraded {
		walk.visit(s.Fleet.Nodes[id].RunNeeds, func(id fleet.NodeID) { named[id] = true })
	}
	for _, demand := range s.Demands {
		if !s.now.Holds(s.strict(demand.Needs)) {
			walk.visit(demand.Needs, func(id fleet.NodeID) { named[id] = named[id] || !s.Nodes[id].isGivenUp() })
		}
	}
	return slices.DeleteFunc(underWay, func(id fleet.NodeID) bool {
		if s.roles[id] == starting {
			return s.now.Holds(s.mayStart[id])
		}
		_, pinned := s.pins[id]
		return !pinned && !named[id] && s.now.Holds(s.off[id])
	})
}

// nodeSet says, by NodeID, which nodes are in it.
type nodeSet []bool

func (set nodeSet) members() []fleet.NodeID {
	var ids []fleet.NodeID
	for id, in := range set {
		if in {
			ids = append(ids, fleet.NodeID(id))
		}
	}
	return ids
}

func setOf(size int, ids []fleet.NodeID) nodeSet {
	set := make(nodeSet, size)
	for _, id := range ids {
		set[id] = true
	}
	return set
}
