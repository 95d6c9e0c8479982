package planner

import (
	"fmt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/needcache"
)

// Verify proves that the steps are safe in every order that respects After, or says which step is not. It checks the
// start-needs, stop-needs, run-needs, met-demand, protected-nodes, unknown-nodes and unknown-dependencies rules, the
// caps rule, and the rules for VMs. It shares no reasoning with Make.
//
// Verify never accepts an unsafe plan. It may refuse a plan that is safe only by a coincidence of its edges, which Make
// never relies on.
func Verify(in Input, steps []Step) error {
	if err := in.validate(); err != nil {
		return err
	}
	v := &verifier{Input: in, steps: steps}
	if err := v.readSteps(); err != nil {
		return err
	}
	v.readInitialState()
	for _, check := range []func() error{v.checkCaps, v.checkSubjects, v.checkMoves, v.checkRunNeeds, v.checkDemands, v.checkGuests} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// verifier refers to steps by ID. The ID 0 means no step: a span from 0 begins before the plan, and a span until 0 never
// ends.
type verifier struct {
	Input
	steps []Step
	order *stepOrder
	// start and stop are each node's steps.
	start, stop []int
	hasStops    bool
	// underWay has the input's moves that have begun.
	underWay []Step

	// The initial state, by NodeID.
	unknown, running, counts []bool
	initially                needcache.Cache
	// exceeded is by cap. unmetPriority caches highestUnmet.
	exceeded      []bool
	unmetPriority *int

	proofs map[proofKey]bool
	// mightHoldAt caches mightHold.
	mightHoldAt map[momentKey]bool
}

func (v *verifier) readSteps() error {
	v.start, v.stop = make([]int, len(v.Nodes)), make([]int, len(v.Nodes))
	for i, step := range v.steps {
		if step.ID != i+1 {
			return fmt.Errorf("step %d is listed in place %d", step.ID, i+1)
		}
		for _, earlier := range step.After {
			if earlier < 1 || earlier >= step.ID {
				return fmt.Errorf("step %d waits for step %d, which is not listed before it", step.ID, earlier)
			}
		}
		stepOf := v.start
		switch step.Action {
		case Wait:
			continue
		case Start, StartVM, StopVM, Migrate, SetQuota:
		case Stop:
			stepOf, v.hasStops = v.stop, true
		default:
			return fmt.Errorf("step %d has the action %q, which this version does not know", step.ID, step.Action)
		}
		if min(step.Node, step.From) < 0 || int(max(step.Node, step.From)) >= len(v.Nodes) {
			return fmt.Errorf("step %d names no node of the fleet", step.ID)
		}
		if step.Action.IsOfVM() {
			continue
		}
		if stepOf[step.Node] != 0 {
			return v.refuse(step.ID, "step %d does that already", stepOf[step.Node])
		}
		stepOf[step.Node] = step.ID
	}
	v.order = newStepOrder(v.steps)
	v.proofs, v.mightHoldAt = map[proofKey]bool{}, map[momentKey]bool{}
	return nil
}

func (v *verifier) readInitialState() {
	n := len(v.Nodes)
	v.unknown, v.running = make([]bool, n), make([]bool, n)
	for id, status := range v.Nodes {
		v.unknown[id] = status.Power == fleet.Unknown ||
			status.Phase == Starting && v.start[id] == 0 || status.Phase == Stopping && v.stop[id] == 0
		v.running[id] = !v.unknown[id] && status.Phase != Starting && (status.Power == fleet.On || status.Phase == Stopping)
	}
	v.counts, v.initially = v.counting(func(_ fleet.NodeID, works bool) bool { return works })
}

// counting works out which nodes count in some state, and which needs then hold. rule is told whether a node works: it is
// ready initially, and its run needs hold with unknown nodes counted, by the unknown-dependencies rule. Package infer has a
// similar walk, which is not used here so that the proof can be read by itself.
func (v *verifier) counting(rule func(id fleet.NodeID, works bool) bool) ([]bool, needcache.Cache) {
	counts := make([]bool, len(v.Nodes))
	lenient := needcache.New(func(id fleet.NodeID) bool { return counts[id] || v.unknown[id] })
	for _, id := range v.Fleet.RunOrder() {
		counts[id] = rule(id, v.isReady(id) && lenient.Holds(v.Fleet.Nodes[id].RunNeeds))
	}
	return counts, needcache.New(func(id fleet.NodeID) bool { return counts[id] })
}

// isReady reports whether a node would count initially, if its run needs held.
func (v *verifier) isReady(id fleet.NodeID) bool { return v.running[id] && v.Nodes[id].Phase == Steady }

func (v *verifier) refuse(step int, format string, args ...any) error {
	s := v.steps[step-1]
	return fmt.Errorf("step %d (%s %s) is not safe: %s", step, s.Action, s.Subject(v.Fleet), fmt.Sprintf(format, args...))
}

func (v *verifier) name(id fleet.NodeID) string { return v.Fleet.Nodes[id].Name }

// checkSubjects checks that each node may be switched at all, by the protected-nodes, unknown-nodes and inferred-power
// rules.
func (v *verifier) checkSubjects() error {
	for _, step := range v.steps {
		if !step.Action.Switches() {
			continue
		}
		if objection := v.objection(step); objection != "" {
			return v.refuse(step.ID, "%s", objection)
		}
	}
	walked := map[*fleet.Need]bool{nil: true}
	for id := range v.Nodes {
		var needs [3]*fleet.Need
		if node := &v.Fleet.Nodes[id]; v.unknown[id] {
			needs = [...]*fleet.Need{node.RunNeeds, node.OnNeeds, node.OffNeeds}
		} else if v.Nodes[id].MayBeRunning {
			needs[0] = node.RunNeeds
		}
		for _, need := range needs {
			if need == nil || walked[need] {
				continue
			}
			walked[need] = true
			for named := range need.Names() {
				if v.running[named] && v.stop[named] != 0 {
					return v.refuse(v.stop[named], "%s may be running, and may need it", v.Fleet.Nodes[id].Name)
				}
			}
		}
	}
	return nil
}

func (v *verifier) objection(step Step) string {
	id, status := step.Node, v.Nodes[step.Node]
	underWay := step.Action == Start && status.Phase == Starting || step.Action == Stop && status.Phase == Stopping
	switch {
	case v.unknown[id]:
		return "its power is unknown"
	case underWay && len(step.After) > 0:
		return "it is under way, and cannot wait for another step"
	case underWay && step.Action == Start:
		return ""
	case v.Fleet.Nodes[id].AlwaysOn:
		return "it is always_on"
	case status.Held:
		return "it is held"
	case step.Action == Start && v.running[id]:
		return "it is on already"
	case step.Action == Start && status.BackedOff:
		return "it is backed off"
	case step.Action == Start:
		return status.KeptOff
	case !v.running[id] && !v.order.precedes(v.start[id], step.ID):
		return "it is off already"
	case !v.running[id]:
		return ""
	case status.Busy:
		return "it is busy"
	case !status.Adopted:
		return "it is not adopted"
	case status.Yields && step.Reason.Cause == Shed && v.mayShed():
		return ""
	default:
		return status.Spared
	}
}

// checkMoves checks the start-needs and stop-needs rules, and the run-needs rule for the nodes that are started.
func (v *verifier) checkMoves() error {
	for _, step := range v.steps {
		if !step.Action.Switches() {
			continue
		}
		node, during := &v.Fleet.Nodes[step.Node], span{from: step.ID, until: step.ID}
		switch {
		case step.Action == Stop && !v.holdsThroughout(condition{need: node.OffNeeds}, during):
			return v.refuse(step.ID, "its off_needs may not hold while it stops")
		case step.Action == Start && !v.holdsThroughout(condition{need: node.OnNeeds}, during):
			return v.refuse(step.ID, "its on_needs may not hold while it starts")
		case step.Action == Start && !v.holdsThroughout(condition{need: node.RunNeeds}, span{step.ID, v.stop[step.Node]}):
			return v.refuse(step.ID, "its run_needs may not hold for as long as it is on")
		}
	}
	return nil
}

// checkRunNeeds checks the run-needs and unknown-dependencies rules for the running nodes.
func (v *verifier) checkRunNeeds() error {
	for i := 0; v.hasStops && i < len(v.Nodes); i++ {
		id := fleet.NodeID(i)
		needs := v.Fleet.Nodes[id].RunNeeds
		if !v.running[id] || needs == nil {
			continue
		}
		// A degraded node may come to count by the unknown-dependencies rule, and must then go on counting.
		if step := v.breakingStop(needs, v.stop[id], v.isReady(id) && !v.counts[id], false); step != 0 {
			return v.refuse(step, "%s may need it to run", v.name(id))
		}
	}
	return nil
}

// checkDemands checks the met-demand rule.
func (v *verifier) checkDemands() error {
	if !v.hasStops {
		return nil
	}
	_, atEnd := v.counting(func(id fleet.NodeID, works bool) bool {
		return v.stop[id] == 0 && (v.start[id] != 0 || v.counts[id] || works)
	})
	shortfalls := v.shortfalls()
	for _, demand := range v.Demands {
		if keeps, isShort := shortfalls[demand.Name]; isShort && demand.Needs != nil {
			if err := v.checkShortfall(&demand, keeps); err != nil {
				return err
			}
		} else if step := v.stopBreakingDemand(demand.Needs, atEnd); step != 0 {
			return v.refuse(step, "demand %s may need it", demand.Name)
		}
	}
	return nil
}

// stopBreakingDemand is breakingStop for a demand. If the plan leaves the demand unmet, each of its parts is a demand too,
// by the unmet-demand rule.
func (v *verifier) stopBreakingDemand(need *fleet.Need, atEnd needcache.Cache) int {
	step := v.breakingStop(need, 0, false, true)
	if step != 0 || atEnd.Holds(need) {
		return step
	}
	for _, part := range need.Parts {
		if part.Need != nil {
			step = v.stopBreakingDemand(part.Need, atEnd)
		} else if part.Weight > 0 && !v.Nodes[part.Node].isGivenUp() {
			step = v.stop[part.Node]
		}
		if step != 0 {
			return step
		}
	}
	return 0
}

// breakingStop returns a stop that may break a need before step until ends, or that may stop a running node of the need
// while the need does not hold. It returns 0 if there is no such stop.
func (v *verifier) breakingStop(need *fleet.Need, until int, lenientToo, isDemand bool) int {
	strict, lenient := condition{need: need}, condition{need: need, lenient: true}
	if v.initially.Holds(need) && v.holdsThroughout(strict, span{0, until}) {
		return 0
	}
	for id := range need.Names() {
		stop := v.stop[id]
		if stop == 0 || isDemand && v.Nodes[id].isGivenUp() || v.order.precedes(until, stop) || v.holdsThroughout(strict, span{stop, until}) {
			continue
		}
		if v.running[id] || v.mightHold(strict, stop) ||
			lenientToo && v.mightHold(lenient, stop) && !v.holdsThroughout(lenient, span{stop, until}) {
			return stop
		}
	}
	return 0
}
