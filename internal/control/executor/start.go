package executor

import (
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// start goes on from a start's first reading.
func (t *task) start(state providers.State) {
	switch {
	case state == providers.Stopping && t.isLate():
		t.end(Failed, fmt.Errorf("still shutting down after %s", t.node.Timeout))
	case state == providers.Stopping:
		// A device ignores "on" during a shutdown, and reports success.
		t.pauseForDevice(t.lookFirst)
	case state == providers.Off:
		t.adopts = true
		// Unless it is drained, a scheduler may mark a node that comes back as down, and nobody would clear that.
		t.leaveService(func(error) { t.journal(Begun, func() { t.inTurn(t.sendStart) }) })
	default:
		t.adopts = t.wasUnpowered(t.step.Node)
		t.journal(Begun, t.confirm)
	}
}

// inTurn waits for the stagger between starts.
func (t *task) inTurn(then func()) {
	if t.isWithdrawn() {
		t.withdraw()
	} else if at := t.schedule.claimSend(t.now, t.step.Node); at.After(t.now) {
		t.sleepUntil(at, func() { t.inTurn(then) })
	} else {
		then()
	}
}

func (t *task) sendStart() {
	t.waitAtMost(t.node.Timeout)
	t.send(fleet.PowerOn)
}

// followStart notes a reading, and returns an error if the device has given up on the start.
func (t *task) followStart(state providers.State) error {
	switch {
	case t.step.Action != planner.Start:
	case state == providers.Starting:
		t.wasStarting, t.offSince = true, time.Time{}
	case state != providers.Off:
	case t.gaveUp != "" && t.accepted:
		return fmt.Errorf("the device gave up on the start: %s", t.gaveUp)
	case t.wasStarting && t.offSince.IsZero():
		// One reading may be stale, and firmware may switch off for a moment while it starts.
		t.offSince = t.now
	case t.wasStarting && t.now.Sub(t.offSince) >= effectWait:
		return errors.New("it began to start and went off again, and the device gives no reason")
	}
	return nil
}

func (t *task) awaitReady() {
	if len(t.node.Ready) == 0 && (!t.Drained[t.step.Node] || t.isEmergency()) {
		t.end(Done, nil)
		return
	}
	t.probe(CheckReady, func(reply Reply) {
		switch {
		case reply.Err == nil:
			t.end(Done, nil)
		case t.isLate() && errors.Is(reply.Err, ErrUnchecked):
			t.end(Failed, reply.Err) // It may be well, so it is left unknown.
		case t.isLate():
			t.failBoot(fmt.Errorf("%w: on but not ready after %s: %w", errTimeout, t.node.Timeout, reply.Err))
		default:
			t.pause(readyCheckPoll, t.awaitReady)
		}
	})
}

// failBoot ends a start whose node has not come up, unless a power cycle gives it one more boot.
func (t *task) failBoot(cause error) {
	// A node that was found on was not booted by napctl, and a command that may not have arrived says nothing of the node.
	t.failedBoot = (t.adopts || t.phase() == planner.Starting) && (t.seen == providers.On || t.sends > 0 && t.undelivered == nil)
	if !t.failedBoot || !t.node.Quarantine.PowerCycle || t.cycled || t.isWithdrawn() || t.isEmergency() {
		t.end(Failed, cause)
		return
	}
	t.cycled = true
	t.issue(t.withAffectedNodes(PowerCycle), func(reply Reply) {
		switch {
		case reply.Err != nil:
			t.end(Failed, fmt.Errorf("%w; it was not power-cycled: %s", cause, reply.Err.Error()))
		case reply.State != providers.Off:
			t.end(Failed, cause)
		default:
			t.seen, t.failedBoot, t.accepted, t.wasStarting, t.delivery = providers.Off, false, false, false, delivery{}
			t.inTurn(t.sendStart)
		}
	})
}
