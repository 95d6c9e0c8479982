package executor

import (
	"errors"
	"fmt"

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
	t.clear(func() { t.leaveService(t.afterLeavingService) })
}

// clear goes on only if the node may still be stopped.
func (t *task) clear(then func()) {
	t.issue(t.withAffectedNodes(Clear), func(reply Reply) { t.afterClear(reply, then) })
}

// withAffectedNodes returns a command that lists the nodes which must be off before this one may be.
func (t *task) withAffectedNodes(kind CommandKind) Command {
	command := Command{Kind: kind, Powered: t.losingPower(t.step.Node), Deadline: t.clearBy()}
	if !t.isEmergency() {
		command.Dependents = t.dependentsTakenAsOff(t.step.Node, command.Powered)
	}
	return command
}

func (t *task) afterClear(reply Reply, then func()) {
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
		then()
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
	// A stop that an earlier run began has had its hooks.
	if len(t.node.BeforeStop) > 0 && t.outOfService && !t.prepared && t.phase() != planner.Stopping {
		t.prepare()
		return
	}
	t.isCut = t.Cut[t.step.Node] || !t.node.Offers(fleet.Shutdown)
	t.journal(Begun, t.sendStop)
}

// prepare runs the before_stop hooks. They may take minutes, so the last checks and the drain are repeated afterwards.
func (t *task) prepare() {
	if t.isWithdrawn() {
		t.withdraw()
		return
	}
	t.issue(Command{Kind: Prepare, Report: t.report(Begun, nil)}, func(reply Reply) {
		if reply.Err != nil {
			t.veto(reply.Err)
			return
		}
		t.prepared = true
		t.waitAtMost(t.node.Timeout)
		t.clear(func() { t.leaveService(t.afterLeavingService) })
	})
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

func (t *task) force() {
	if t.undelivered != nil {
		t.refusal = fmt.Sprintf("the shutdown was sent %d times, and not taken: %v", t.sends, t.undelivered)
	}
	t.forced, t.accepted, t.delivery = true, false, delivery{}
	t.journal(Cutting, func() {
		t.waitAtMost(t.node.Timeout)
		t.send(fleet.Cut)
	})
}

// ErrBackOn ends the stop of a node that went off and then came on, perhaps because somebody pressed its button.
var ErrBackOn = errors.New("it read as off")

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
				t.end(Failed, fmt.Errorf("%w, and is %s again", ErrBackOn, state))
			} else {
				t.seen = providers.Off
				t.end(Done, nil)
			}
		})
	})
}
