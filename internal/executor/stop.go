package executor

import (
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// stop goes on from a stop's first reading.
func (t *task) stop(state providers.State) {
	// A node that is going down by itself cannot be counted on, whatever becomes of the step.
	t.sent = state != providers.On
	if state == providers.Off {
		t.settleDown()
		return
	}
	command := Command{Kind: Clear, Powered: t.losingPower(t.step.Node), Deadline: t.clearBy()}
	if !t.isEmergency() {
		command.Dependents = t.dependentsTakenAsOff(t.step.Node, command.Powered)
	}
	t.issue(command, t.afterClear)
}

func (t *task) afterClear(reply Reply) {
	unreadable := false
	for id, power := range reply.NotOff {
		unreadable = unreadable || power == fleet.Unknown
		if t.tasks[id] == nil {
			// Even one that reads as on has passed no ready check, so nothing may count on it.
			t.Nodes[id].Power, t.Nodes[id].Note = fleet.Unknown, "it did not read as off"
		}
	}
	switch {
	case reply.Err == nil:
		t.leaveService(t.afterLeavingService)
	case t.phase() == planner.Stopping:
		// An earlier run may have sent it, so the node cannot be counted on.
		t.end(Failed, reply.Err)
	case unreadable:
		// The next plan would know no better, so without a back-off it would try again for ever.
		t.end(Failed, reply.Err)
	default:
		t.end(Skipped, reply.Err)
	}
}

func (t *task) afterLeavingService(objection error) {
	if objection != nil {
		t.veto(objection)
		return
	}
	t.isCut = t.Cut[t.step.Node] || !t.node.Offers(fleet.Shutdown)
	t.journal(Begun, t.sendStop)
}

func (t *task) sendStop() {
	operation := fleet.Cut
	t.waitAtMost(t.node.Timeout)
	if !t.isCut {
		operation = fleet.Shutdown
		if t.mayForce() {
			t.waitAtMost(t.node.ForceAfter)
		}
	}
	if t.seen == providers.Stopping && !t.Cut[t.step.Node] {
		t.confirm()
	} else {
		t.send(operation)
	}
}

// mayForce reports whether a graceful stop that takes too long ends in a cut.
func (t *task) mayForce() bool {
	return t.step.Action == planner.Stop && !t.forced && !t.Cut[t.step.Node] && MayForce(t.node)
}

// MayForce reports whether the node's shutdown is followed by a cut once force_after has passed.
func MayForce(node *fleet.Node) bool {
	return node.ForceAfter > 0 && node.Offers(fleet.Shutdown) && node.Offers(fleet.Cut)
}

// noteShutdown takes the answer to a shutdown that a cut may follow. The system gets all of force_after from when one is delivered.
func (t *task) noteShutdown(err error) {
	if t.shutdowns++; err == nil && t.undelivered != nil {
		t.waitAtMost(t.node.ForceAfter)
	}
	pause := min(t.node.ForceAfter/4, longestResend)
	if errors.Is(err, providers.ErrUnconfirmed) {
		// It may have arrived, and some systems take a second press of the button for an order to hurry.
		pause = t.node.ForceAfter / 2
	}
	t.undelivered, t.resend = err, t.now.Add(max(pause, shortestResend))
}

// A shutdown that was turned away is sent again at a pace that a weak BMC can bear.
const shortestResend, longestResend = time.Second, 30 * time.Second

// isResendDue also holds once force_after has passed, if only one shutdown was sent in all that time.
func (t *task) isResendDue() bool {
	if t.undelivered == nil || !t.mayForce() || t.isWithdrawn() {
		return false
	}
	if t.isLate() {
		return t.shutdowns == 1 && t.now.Sub(t.since) >= t.node.ForceAfter
	}
	return !t.now.Before(t.resend)
}

func (t *task) force() {
	t.forced = true
	t.journal(Cutting, func() {
		t.waitAtMost(t.node.Timeout)
		t.send(fleet.Cut)
	})
}

// settleDown ends a stop, once a node that reads as off has had time to really be so.
func (t *task) settleDown() {
	if t.node.Settle == 0 {
		t.end(Done, nil)
		return
	}
	t.waitAtMost(t.node.Settle)
	t.sleepUntil(t.deadline, func() {
		t.waitAtMost(lastLook)
		t.read(func(state providers.State, _ error) {
			if state == providers.On || state == providers.Starting {
				t.end(Failed, fmt.Errorf("it read as off, and is %s again", state))
			} else {
				t.seen = providers.Off
				t.end(Done, nil)
			}
		})
	})
}
