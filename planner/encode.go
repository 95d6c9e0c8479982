package planner

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
	"github.com/napctl/napctl/planner/internal/solver"
)

// encoder expresses the choice of a target and a peak as a solver.Model.
//
// A variable is made only when a goal depends on it. If the on needs and off needs hold already, the model has only the run
// needs of the demanded nodes.
type encoder struct {
	*compiledInput
	model *solver.Model
	// inTarget and inPeak are each node's variables, by NodeID.
	inTarget, inPeak []solver.Var
	// atTarget and atPeak give the variable for a signal in those two states.
	atTarget, atPeak *layer
	// These list the variables whose requirements have yet to be added.
	newInTarget, newInPeak []fleet.NodeID
}

// solvePeakAndTarget returns the best target and peak that avoid the given loops, and a lower bound on the target's score.
func solvePeakAndTarget(s *compiledInput, loops []loop) (target, peak nodeSet, bound int64) {
	e := &encoder{
		compiledInput: s,
		model:         &solver.Model{},
		inTarget:      make([]solver.Var, len(s.roles)),
		inPeak:        make([]solver.Var, len(s.roles)),
	}
	e.atTarget = e.newLayer(e.targetVar, nil)
	e.atPeak = e.newLayer(e.peakVar, s.now)
	e.requireGoals()
	for _, l := range loops {
		e.forbid(l)
	}
	e.stateRequirements()
	solution := e.model.Solve(int64(s.Effort), s.Objective.valueOf(s.Objective.MinSaving))

	target, peak = make(nodeSet, len(s.roles)), s.withRole(running, starting)
	pinned := make(nodeSet, len(s.roles))
	for id := range s.roles {
		pinned[id] = e.inTarget[id] == solver.True
		target[id] = solution.Holds(e.inTarget[id])
		peak[id] = peak[id] || target[id] || solution.Holds(e.inPeak[id])
	}
	return target, peak, s.score(pinned) + solution.LowerBound
}

func (e *encoder) requireGoals() {
	for i, role := range e.roles {
		id := fleet.NodeID(i)
		if _, pinned := e.pins[id]; pinned {
			e.inTarget[id] = solver.True
			e.newInTarget = append(e.newInTarget, id)
		}
		if role == running || role == starting {
			e.newInPeak = append(e.newInPeak, id)
		}
	}
	for _, g := range e.goals {
		e.model.Require(solver.True, e.atTarget.varOf(g.signal))
	}
}

func (e *encoder) targetVar(id fleet.NodeID) solver.Var {
	if e.inTarget[id] == solver.None {
		e.inTarget[id] = e.model.Choice(e.onCost(id), e.roles[id] != startable)
		e.newInTarget = append(e.newInTarget, id)
	}
	return e.inTarget[id]
}

func (e *encoder) peakVar(id fleet.NodeID) solver.Var {
	if e.roles[id] != startable {
		return solver.True
	}
	if e.inPeak[id] == solver.None {
		e.inPeak[id] = e.model.Choice(0, false)
		e.newInPeak = append(e.newInPeak, id)
	}
	return e.inPeak[id]
}

func (e *encoder) stateRequirements() {
	for len(e.newInTarget)+len(e.newInPeak) > 0 {
		inTarget, inPeak := e.newInTarget, e.newInPeak
		e.newInTarget, e.newInPeak = nil, nil
		for _, id := range inTarget {
			e.model.Require(e.inTarget[id], e.atTarget.varOf(e.mayStay[id]))
			for wanted := range e.wantsOf(id) {
				e.model.Require(e.inTarget[id], e.atTarget.varOf(e.counts[wanted]))
			}
			if e.roles[id] == startable {
				e.model.Require(e.inTarget[id], e.atPeak.varOf(e.on[id]))
			}
		}
		for _, id := range inPeak {
			if e.roles[id] == startable {
				e.model.Require(e.inPeak[id], e.atPeak.varOf(e.mayStart[id]))
			}
			// Whatever is on at the peak stays on, or can be stopped from there.
			if mayStop := e.atPeak.varOf(e.mayStop[id]); mayStop != solver.True {
				e.model.Require(e.peakVar(id), e.model.AnyOf(e.targetVar(id), mayStop))
			}
		}
	}
	for id, inPeak := range e.inPeak {
		if inTarget := e.inTarget[id]; inPeak != solver.None && inTarget != solver.None {
			e.model.Require(inTarget, inPeak)
			e.model.CountNoChange(inTarget) // It is one start, and inPeak has counted it.
		}
	}
}

// layer translates signals to variables, for one state of the fleet.
type layer struct {
	*encoder
	input func(fleet.NodeID) solver.Var
	// floor, if set, has only nodes on that are certain to be on in this state.
	floor *circuit.Tally
	vars  []solver.Var
}

func (e *encoder) newLayer(input func(fleet.NodeID) solver.Var, floor *circuit.Tally) *layer {
	return &layer{encoder: e, input: input, floor: floor, vars: make([]solver.Var, e.gates.Len())}
}

func (l *layer) varOf(signal circuit.Signal) solver.Var {
	switch {
	case !l.allStarted.Holds(signal):
		return solver.False
	case l.floor != nil && l.floor.Holds(signal):
		return solver.True
	case l.gates.IsInput(signal):
		return l.input(fleet.NodeID(signal))
	case l.vars[signal] == solver.None:
		l.vars[signal] = l.gateOver(signal, l.varOf)
	}
	return l.vars[signal]
}

// gateOver returns the variable of a gate, given how to find those of its parts.
func (e *encoder) gateOver(gate circuit.Signal, varOf func(circuit.Signal) solver.Var) solver.Var {
	terms := make([]solver.Term, len(e.gates.Parts(gate)))
	for i, part := range e.gates.Parts(gate) {
		terms[i] = solver.Term{Var: varOf(part.Signal), Weight: part.Weight}
	}
	return e.model.Gate(e.gates.Threshold(gate), terms)
}
