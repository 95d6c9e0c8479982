package planner

import (
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// explainer works out why each node ends as it does on a route, and why each step is taken.
type explainer struct{ *route }

// explain gives the plan its reasons.
func (x explainer) explain(plan *Plan, end *circuit.Tally) {
	why := make([]Reason, len(x.roles))
	x.explainStuck(why)
	x.explainTarget(why, end)
	found := &blockers{compiledInput: x.compiledInput, behind: map[*fleet.Need]fleet.NodeID{}}
	for i, role := range x.roles {
		if id := fleet.NodeID(i); role == unknown {
			why[id] = Reason{Cause: InDoubt, Detail: "it " + found.ownFault(id)}
		}
	}
	for _, demand := range x.unmet {
		plan.Unmet = append(plan.Unmet, found.explain(demand, why))
	}
	x.noteAvoided(why)
	plan.Why = why
	x.explainSteps(plan)
}

// explainStuck finds the nodes of the target that nothing in it needs, for the stuck-nodes rule.
func (x explainer) explainStuck(why []Reason) {
	var state *fleetState
	wanted := x.wantedBy(x.target)
	for _, id := range x.target.members() {
		// Any other node would have been stopped, were it not needed.
		p, pinned := x.pins[id]
		if p.isProtection || !pinned && x.mayStop[id] == x.mayStay[id] {
			continue
		}
		if state == nil {
			state = x.newFleetState(x.target)
		}
		if !wanted[id] && !state.isNeeded(id) {
			why[id] = Reason{Cause: Stuck, Detail: x.whyStuck(id, state)}
		}
	}
}

func (x explainer) whyStuck(id fleet.NodeID, state *fleetState) string {
	if p, pinned := x.pins[id]; pinned {
		return p.reason
	}
	state.set(id, false)
	defer state.set(id, true)
	var missing []fleet.NodeID
	for named := range x.Fleet.Nodes[id].OffNeeds.Names() {
		if !state.tally.Holds(x.counts[named]) {
			missing = append(missing, named)
		}
	}
	if len(missing) == 0 {
		return "it is held"
	}
	names := fleet.FoldHosts(x.Fleet.Names(missing))
	if !x.allStarted.Holds(x.off[id]) {
		return fmt.Sprintf("stopping it needs %s, which cannot be brought up", names)
	}
	return fmt.Sprintf("stopping it needs %s, and no safe way of doing that saves power", names)
}

// explainTarget links each node of the target to a demand by the shortest chain
// of run needs, or else to a node that stays on for a reason of its own.
func (x explainer) explainTarget(why []Reason, tally *circuit.Tally) {
	var (
		seen      = make([]bool, x.gates.Len())
		queue     []fleet.NodeID
		attribute func(circuit.Signal, Reason)
	)
	attribute = func(signal circuit.Signal, reason Reason) {
		if seen[signal] {
			return
		}
		seen[signal] = true
		if x.gates.IsInput(signal) {
			queue = append(queue, fleet.NodeID(signal))
			if why[signal].Cause == Unneeded {
				why[signal] = reason
			}
		}
		for _, part := range x.gates.Parts(signal) {
			// The nodes that repair a degraded node are reached through that node's own run needs.
			if tally.Holds(part.Signal) && (part.Signal == x.gates.Parts(signal)[0].Signal || !x.isCountOfDegraded(signal)) {
				attribute(part.Signal, reason)
			}
		}
	}
	followNeeds := func() {
		for ; len(queue) > 0; queue = queue[1:] {
			id := queue[0]
			attribute(x.mayStay[id], Reason{Cause: NeededToRun, Node: id})
			if degraded := x.degraded[id]; degraded != nil && tally.Holds(degraded.lenient) {
				attribute(degraded.lenient, Reason{Cause: NeededToRun, Node: id})
			}
			for wanted := range x.wantsOf(id) {
				if tally.Holds(x.counts[wanted]) { // A cap may have left no room for it.
					attribute(x.counts[wanted], Reason{Cause: Wanted, Node: id})
				}
			}
		}
	}

	for id, p := range x.pins {
		if x.Fleet.Nodes[id].AlwaysOn {
			why[id] = Reason{Cause: Protected, Detail: p.reason}
		}
	}
	x.creditDemands(why, tally)
	for _, g := range x.goals {
		if g.demand != nil {
			attribute(g.signal, Reason{Cause: Demanded, Demand: g.demand.Name})
		}
	}
	followNeeds()
	for _, id := range x.target.members() {
		if p := x.pins[id]; p.isProtection {
			attribute(circuit.Signal(id), Reason{Cause: Protected, Detail: p.reason})
		} else if why[id].Cause == Stuck {
			attribute(circuit.Signal(id), why[id])
		}
	}
	followNeeds()
	// What is left is nodes that want one another, held up by one that cannot be stopped.
	for _, id := range x.target.members() {
		if _, pinned := x.pins[id]; why[id].Cause == Unneeded && (pinned || x.mayStop[id] != x.mayStay[id]) {
			attribute(circuit.Signal(id), Reason{Cause: Stuck, Detail: x.whyStuck(id, x.newFleetState(x.target))})
			followNeeds()
		}
	}
}

// creditDemands attributes to each demand only as many nodes as it takes to meet it. Otherwise a demand for any one node of
// a pool would be named as the reason for every node that another demand has started there.
func (x explainer) creditDemands(why []Reason, tally *circuit.Tally) {
	seen := make([]bool, x.gates.Len())
	var credit func(signal circuit.Signal, demand string)
	credit = func(signal circuit.Signal, demand string) {
		if seen[signal] || !tally.Holds(signal) {
			return
		}
		seen[signal] = true
		switch {
		case x.gates.IsInput(signal):
			if why[signal].Cause == Unneeded {
				why[signal] = Reason{Cause: Demanded, Demand: demand}
			}
		case x.isCountOfDegraded(signal):
			credit(x.gates.Parts(signal)[0].Signal, demand)
		default:
			for part := range tally.Witness(signal) {
				credit(part, demand)
			}
		}
	}
	// An avoided node is said to have no alternative, which is true of the demand that names it outright.
	for _, g := range x.goals {
		if g.demand != nil && x.avoidance > 0 && g.demand.Needs.NeedsAll() {
			credit(g.signal, g.demand.Name)
		}
	}
	for _, g := range x.goals {
		if g.demand != nil {
			credit(g.signal, g.demand.Name)
		}
	}
}

// isCountOfDegraded reports whether a gate is the one that says when a degraded node counts.
func (s *compiledInput) isCountOfDegraded(gate circuit.Signal) bool {
	parts := s.gates.Parts(gate)
	return len(parts) > 0 && s.gates.IsInput(parts[0].Signal) && s.counts[parts[0].Signal] == gate
}

// explainSteps gives each start the reason that its node is in the target, or,
// for a helper, the step that it serves.
func (x explainer) explainSteps(plan *Plan) {
	isHelper := func(id fleet.NodeID) bool {
		return x.roles[id] == startable && (!x.target[id] || plan.Why[id].Cause == Stuck)
	}
	serves := map[fleet.NodeID]Reason{}
	if slices.ContainsFunc(plan.Steps, func(step Step) bool { return step.Action == Start && isHelper(step.Node) }) {
		serves = x.servedSteps(plan.Steps)
	}
	for i := range plan.Steps {
		switch step := &plan.Steps[i]; {
		case step.Action == Wait:
		case step.Action == Stop && x.roles[step.Node] == stopping, step.Action == Start && x.roles[step.Node] == starting:
			step.Reason.Cause = UnderWay
		case step.Action == Start && isHelper(step.Node):
			step.Reason = serves[step.Node]
		case step.Action == Start:
			step.Reason = plan.Why[step.Node]
		case x.roles[step.Node] == running:
			step.Reason.Avoided = plan.Why[step.Node].Avoided
		}
	}
}

// servedSteps returns the reason for each node that another node needs for its step or its repair.
func (x explainer) servedSteps(steps []Step) map[fleet.NodeID]Reason {
	serves := map[fleet.NodeID]Reason{}
	walk := needWalker{}
	record := func(need *fleet.Need, reason Reason) {
		walk.visit(need, func(id fleet.NodeID) {
			if _, known := serves[id]; !known {
				serves[id] = reason
			}
		})
	}
	for _, step := range steps {
		switch node := &x.Fleet.Nodes[step.Node]; step.Action {
		case Start:
			record(node.OnNeeds, Reason{Cause: NeededToStart, Node: step.Node})
			record(node.RunNeeds, Reason{Cause: NeededToRun, Node: step.Node})
		case Stop:
			record(node.OffNeeds, Reason{Cause: NeededToStop, Node: step.Node})
		}
	}
	for _, id := range x.withRole(running).members() {
		record(x.Fleet.Nodes[id].RunNeeds, Reason{Cause: NeededToRun, Node: id})
	}
	return serves
}
