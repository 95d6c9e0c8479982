package executor

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

const (
	// leastShare is the time that a command gets even when the deadline has passed.
	leastShare = time.Second
	// usualStep weighs a step whose node does not declare how long it takes, and usualCut one that only switches an outlet off.
	usualStep, usualCut = time.Minute, 5 * time.Second
	// The first look at a device may take one part in firstLookShare of a step's time.
	firstLookShare = 4
)

func (e *Executor) isEmergency() bool { return !e.Deadline.IsZero() }

// timeShare is how long a step usually takes, and how long the longest chain of steps after it does.
type timeShare struct{ takes, afterwards time.Duration }

// timeShares returns each step's timeShare, by step ID.
func timeShares(f *fleet.Fleet, steps []planner.Step) []timeShare {
	shares := make([]timeShare, len(steps)+1)
	for _, step := range slices.Backward(steps) {
		var takes time.Duration
		switch step.Action {
		case planner.Start:
			takes = cmp.Or(f.Nodes[step.Node].StartTakes, usualStep)
		case planner.Stop:
			node, usual := &f.Nodes[step.Node], usualStep
			if node.StopOperation() == fleet.Cut {
				usual = usualCut
			}
			takes = cmp.Or(node.StopTakes, usual) + node.Settle
		}
		shares[step.ID].takes = takes
		for _, earlier := range step.After {
			shares[earlier].afterwards = max(shares[earlier].afterwards, takes+shares[step.ID].afterwards)
		}
	}
	return shares
}

// clearBy bounds the look at the nodes that would lose power. Only an emergency is in a hurry.
func (t *task) clearBy() time.Time {
	if !t.isEmergency() {
		return time.Time{}
	}
	return t.now.Add(max(t.cutoff.Sub(t.now)/firstLookShare, leastShare))
}

// takeShare gives the step its part of the time left, so that a node that hangs leaves time for those that must stop after it.
// The step gets more if that lets its force_after pass, and the later steps still have their usual time.
func (t *task) takeShare() {
	left, usual := t.Deadline.Sub(t.now), t.shares[t.step.ID]
	share := time.Duration(float64(left) * (float64(usual.takes) / float64(max(usual.takes+usual.afterwards, 1))))
	if untilCut := t.node.ForceAfter + usualCut; t.mayForce() && untilCut <= left-usual.afterwards {
		share = max(share, untilCut)
	}
	t.cutoff = t.now.Add(share)
	t.waitAtMost(min(share/firstLookShare, lastLook))
}
