package planner

import (
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// explain gives the plan its reasons.
func (r *route) explain(plan *Plan, end *circuit.Tally) {
	why := make([]Reason, len(r.roles))
	r.explainStuck(why)
	r.explainTarget(why, end)
	obstacles := &obstacles{situation: r.situation, behind: map[*fleet.Need]fleet.NodeID{}}
	for i, role := range r.roles {
		if id := fleet.NodeID(i); role == unknown {
			why[id] = Reason{Cause: InDoubt, Detail: "it " + obstacles.ownFault(id)}
		}
	}
	for _, demand := range r.unmet {
		plan.Unmet = append(plan.Unmet, obstacles.explain(demand, why))
	}
	plan.Why = why
	r.explainSteps(plan)
}

// explainStuck finds the nodes of the target that nothing in it needs (rule 8).
func (r *route) explainStuck(why []Reason) {
	var state *fleetState
	wanted := r.wantedBy(r.target)
	for _, id := range r.target.members() {
		// Any other node would have been stopped, were it not needed.
		p, pinned := r.pins[id]
		if pinned && p.isProtection() || !pinned && r.mayStop[id] == r.mayStay[id] {
			continue
		}
		if state == nil {
			state = r.newFleetState(r.target)
		}
		if !wanted[id] && !state.isNeeded(id) {
			why[id] = Reason{Cause: Stuck, Detail: r.whyStuck(id, state)}
		}
	}
}

func (r *route) whyStuck(id fleet.NodeID, state *fleetState) string {
	if p, pinned := r.pins[id]; pinned {
		return r.describePin(id, p)
	}
	state.set(id, false)
	defer state.set(id, true)
	var missing []fleet.NodeID
	for named := range r.Fleet.Nodes[id].OffNeeds.Names() {
		if !state.tally.Holds(r.counts[named]) {
			missing = append(missing, named)
		}
	}
	if len(missing) == 0 {
		return "it is held"
	}
	names := fleet.FoldHosts(r.Fleet.Names(missing))
	if !r.utmost.Holds(r.off[id]) {
		return fmt.Sprintf("stopping it needs %s, which cannot be brought up", names)
	}
	return fmt.Sprintf("stopping it needs %s, and no safe order that uses that saves power", names)
}

func (s *situation) describePin(id fleet.NodeID, p pin) string {
	switch p.kind {
	case alwaysOn:
		return "it is always_on"
	case held:
		return "it is held" + s.note(id)
	case busy:
		return "it is busy" + s.note(id)
	case notAdopted:
		return "it is not adopted"
	case spared:
		return s.Nodes[id].Spared
	case namedByUnknown:
		return p.by + " is unknown, and may need it"
	case namedByMayBeRunning:
		return p.by + " may still be running, and would need it"
	default:
		return "demand " + p.by + " is unmet, and names it"
	}
}

func (s *situation) note(id fleet.NodeID) string {
	if note := s.Nodes[id].Note; note != "" {
		return " (" + note + ")"
	}
	return ""
}

// explainTarget links each node of the target to a demand by the shortest chain
// of run needs, or else to a node that stays on for a reason of its own.
func (r *route) explainTarget(why []Reason, tally *circuit.Tally) {
	var (
		seen  = make([]bool, r.gates.Len())
		queue []fleet.NodeID
		claim func(circuit.Signal, Reason)
	)
	claim = func(signal circuit.Signal, reason Reason) {
		if seen[signal] {
			return
		}
		seen[signal] = true
		if r.gates.IsInput(signal) {
			queue = append(queue, fleet.NodeID(signal))
			if why[signal].Cause == Unneeded {
				why[signal] = reason
			}
		}
		for _, part := range r.gates.Parts(signal) {
			// A broken node's repair is claimed through that node's own run needs.
			if tally.Holds(part.Signal) && (part.Signal == r.gates.Parts(signal)[0].Signal || !r.isCountOfShaky(signal)) {
				claim(part.Signal, reason)
			}
		}
	}
	followNeeds := func() {
		for ; len(queue) > 0; queue = queue[1:] {
			id := queue[0]
			claim(r.mayStay[id], Reason{Cause: NeededToRun, Node: id})
			if shaky := r.shaky[id]; shaky != nil && tally.Holds(shaky.lenient) {
				claim(shaky.lenient, Reason{Cause: NeededToRun, Node: id})
			}
			for wanted := range r.wantsOf(id) {
				claim(r.counts[wanted], Reason{Cause: Wanted, Node: id})
			}
		}
	}

	for id, p := range r.pins {
		if p.kind == alwaysOn {
			why[id] = Reason{Cause: Protected, Detail: r.describePin(id, p)}
		}
	}
	r.creditDemands(why, tally)
	for _, g := range r.goals {
		if g.demand != nil {
			claim(g.signal, Reason{Cause: Demanded, Demand: g.demand.Name})
		}
	}
	followNeeds()
	for _, id := range r.target.members() {
		if p, pinned := r.pins[id]; pinned && p.isProtection() {
			claim(circuit.Signal(id), Reason{Cause: Protected, Detail: r.describePin(id, p)})
		} else if why[id].Cause == Stuck {
			claim(circuit.Signal(id), why[id])
		}
	}
	followNeeds()
	// What is left is nodes that want one another, held up by one that cannot be stopped.
	for _, id := range r.target.members() {
		if _, pinned := r.pins[id]; why[id].Cause == Unneeded && (pinned || r.mayStop[id] != r.mayStay[id]) {
			claim(circuit.Signal(id), Reason{Cause: Stuck, Detail: r.whyStuck(id, r.newFleetState(r.target))})
			followNeeds()
		}
	}
}

// creditDemands gives each demand only as many nodes as it takes to meet it. Otherwise
// one that asks for any of a pool would be named for all that another has started there.
func (r *route) creditDemands(why []Reason, tally *circuit.Tally) {
	seen := make([]bool, r.gates.Len())
	var credit func(signal circuit.Signal, demand string)
	credit = func(signal circuit.Signal, demand string) {
		if seen[signal] || !tally.Holds(signal) {
			return
		}
		seen[signal] = true
		switch {
		case r.gates.IsInput(signal):
			if why[signal].Cause == Unneeded {
				why[signal] = Reason{Cause: Demanded, Demand: demand}
			}
		case r.isCountOfShaky(signal):
			credit(r.gates.Parts(signal)[0].Signal, demand)
		default:
			for part := range tally.Witness(signal) {
				credit(part, demand)
			}
		}
	}
	for _, g := range r.goals {
		if g.demand != nil {
			credit(g.signal, g.demand.Name)
		}
	}
}

// isCountOfShaky reports whether a gate is the one that says when a broken node counts.
func (s *situation) isCountOfShaky(gate circuit.Signal) bool {
	parts := s.gates.Parts(gate)
	return len(parts) > 0 && s.gates.IsInput(parts[0].Signal) && s.counts[parts[0].Signal] == gate
}

// explainSteps gives each start the reason that its node is in the target, or,
// for a helper, the step that it serves.
func (r *route) explainSteps(plan *Plan) {
	isHelper := func(id fleet.NodeID) bool {
		return r.roles[id] == startable && (!r.target[id] || plan.Why[id].Cause == Stuck)
	}
	serves := map[fleet.NodeID]Reason{}
	if slices.ContainsFunc(plan.Steps, func(step Step) bool { return step.Action == Start && isHelper(step.Node) }) {
		serves = r.servedSteps(plan.Steps)
	}
	for i := range plan.Steps {
		switch step := &plan.Steps[i]; {
		case step.Action == Wait:
		case step.Action == Stop && r.roles[step.Node] == stopping, step.Action == Start && r.roles[step.Node] == starting:
			step.Reason.Cause = UnderWay
		case step.Action == Start && isHelper(step.Node):
			step.Reason = serves[step.Node]
		case step.Action == Start:
			step.Reason = plan.Why[step.Node]
		}
	}
}

// servedSteps says, for each node that another's step or repair needs, which.
func (r *route) servedSteps(steps []Step) map[fleet.NodeID]Reason {
	serves := map[fleet.NodeID]Reason{}
	walk := nameWalk{}
	record := func(need *fleet.Need, reason Reason) {
		walk.visit(need, func(id fleet.NodeID) {
			if _, known := serves[id]; !known {
				serves[id] = reason
			}
		})
	}
	for _, step := range steps {
		switch node := &r.Fleet.Nodes[step.Node]; step.Action {
		case Start:
			record(node.OnNeeds, Reason{Cause: NeededToStart, Node: step.Node})
			record(node.RunNeeds, Reason{Cause: NeededToRun, Node: step.Node})
		case Stop:
			record(node.OffNeeds, Reason{Cause: NeededToStop, Node: step.Node})
		}
	}
	for _, id := range r.withRole(running).members() {
		record(r.Fleet.Nodes[id].RunNeeds, Reason{Cause: NeededToRun, Node: id})
	}
	return serves
}
