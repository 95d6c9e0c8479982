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

// timeShares returns, by step ID, each step's part of the longest chain that begins with it.
// So a node that hangs leaves time for those that must stop after it.
func timeShares(f *fleet.Fleet, steps []planner.Step) []float64 {
	shares, afterwards := make([]float64, len(steps)+1), make([]time.Duration, len(steps)+1)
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
		chain := takes + afterwards[step.ID]
		shares[step.ID] = float64(takes) / float64(max(chain, 1))
		for _, earlier := range step.After {
			afterwards[earlier] = max(afterwards[earlier], chain)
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

func (t *task) takeShare() {
	share := time.Duration(float64(t.Deadline.Sub(t.now)) * t.shares[t.step.ID])
	t.cutoff = t.now.Add(share)
	t.waitAtMost(min(share/firstLookShare, lastLook))
}
