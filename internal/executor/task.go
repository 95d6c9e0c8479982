package executor

import (
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

const (
	// The time between polls grows with the time spent, so that noticing the end
	// of a step adds at most 2% to it. Before the time that the node declares, less care is needed.
	pollShare      = 50
	earlyPollShare = 5
	longestPoll    = 5 * time.Second
	readyCheckPoll = 250 * time.Millisecond
	// firstReadTries is how often a device may fail to answer before its step does.
	firstReadTries = 3
	// lastLook is the time given to the read that decides whether a step has timed out.
	lastLook = 10 * time.Second
)

var (
	errTimeout   = errors.New("timed out")
	errWithdrawn = errors.New("withdrawn before it was sent")
)

// task is a step under way. Each of its methods is a state: it issues one
// command or sleeps, and names the state that follows.
type task struct {
	*Executor
	// step has the ID 0 if the present plan no longer has it.
	step planner.Step
	node *fleet.Node

	onReply func(Reply)
	resume  func()

	began time.Time
	// The wait that is going on began at since and must end by deadline.
	since, deadline time.Time
	// cutoff is when the step's share of an emergency ends.
	cutoff      time.Time
	failedReads int

	seen providers.State
	// trouble is the latest error that the step put up with.
	trouble error
	// accepted says that the device took a command, or may have.
	accepted bool
	forced   bool
	adopts   bool
	drained  bool
	// sent says that a command has left for the device. A stop that is calledOff will send none.
	sent, calledOff bool
	// inherited says that the step was under way when the present plan was made.
	inherited bool
}

func (e *Executor) begin(step planner.Step) {
	t := &task{Executor: e, step: step, node: &e.Fleet.Nodes[step.Node], began: e.now}
	t.inherited = e.Nodes[step.Node].Phase == planner.Stopping
	e.tasks[step.Node] = t
	if t.waitAtMost(t.node.Timeout); e.isEmergency() {
		t.takeShare()
	}
	t.lookFirst()
}

func (t *task) waitAtMost(d time.Duration) {
	if t.isEmergency() {
		d = min(d, max(t.cutoff.Sub(t.now), leastShare))
	}
	t.since, t.deadline = t.now, t.now.Add(d)
}

func (t *task) isLate() bool { return !t.now.Before(t.deadline) }

func (t *task) issue(command Command, then func(Reply)) {
	command.Node = t.step.Node
	t.commands, t.onReply = append(t.commands, command), then
}

// probe issues a command that changes nothing. One begun near the deadline is
// let finish, so that a step is never failed on a reading that was cut short.
func (t *task) probe(kind CommandKind, then func(Reply)) {
	grace := lastLook
	if t.isEmergency() {
		grace = leastShare
	}
	command := Command{Kind: kind, Deadline: t.deadline.Add(grace)}
	if wanted, _ := t.wanted(); kind == Read && t.accepted && t.seen != wanted {
		command.Was, command.Until = t.seen, t.deadline
	}
	t.issue(command, then)
}

func (t *task) read(then func(providers.State, error)) {
	t.probe(Read, func(reply Reply) {
		t.seen = reply.State
		if errors.Is(reply.Err, providers.ErrRefused) || errors.Is(reply.Err, providers.ErrGone) {
			t.end(Failed, reply.Err)
		} else {
			then(reply.State, reply.Err)
		}
	})
}

func (t *task) sleepUntil(at time.Time, then func()) {
	t.resume = then
	t.sleepers.Push(at.UnixNano(), t)
}

func (t *task) pause(atLeast time.Duration, then func()) {
	spent, takes := t.now.Sub(t.since), t.node.StartTakes
	if t.step.Action == planner.Stop {
		takes = t.node.StopTakes
	}
	delay := spent / pollShare
	if spent < takes {
		delay = min(spent/earlyPollShare, takes-spent)
	}
	t.sleepUntil(t.now.Add(min(max(min(delay, longestPoll), atLeast), t.deadline.Sub(t.now))), then)
}

func (t *task) pauseForDevice(then func()) {
	var slowest time.Duration
	for _, device := range t.node.Devices {
		if !device.SendOnly {
			slowest = max(slowest, t.Poll[device.Kind])
		}
	}
	t.pause(slowest, then)
}

// isWithdrawn reports whether nothing more may be sent for the step.
func (t *task) isWithdrawn() bool { return t.draining || t.step.ID == 0 }

// lookFirst reads the device before anything is sent: the plan may rest on an
// assumption, or on a reading that is minutes old.
func (t *task) lookFirst() {
	t.read(func(state providers.State, err error) {
		switch {
		case t.isWithdrawn():
			t.withdraw()
		case err != nil && t.isEmergency() && t.step.Action == planner.Stop:
			t.stop(providers.Unknown)
		case err != nil:
			// A BMC whose power has just come back takes a while to answer.
			if t.failedReads++; t.isLate() || t.failedReads >= firstReadTries && !t.wasUnpowered(t.step.Node) {
				t.end(Failed, fmt.Errorf("cannot be read: %w", err))
			} else {
				t.pauseForDevice(t.lookFirst)
			}
		case t.step.Action == planner.Start:
			t.start(state)
		default:
			t.stop(state)
		}
	})
}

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
		t.drain(func(error) { t.journal(Begun, t.sendInTurn) })
	default:
		t.adopts = t.wasUnpowered(t.step.Node)
		t.journal(Begun, t.confirm)
	}
}

func (t *task) sendInTurn() {
	if t.isWithdrawn() {
		t.withdraw()
	} else if at := t.schedule.claimSend(t.now, t.step.Node); at.After(t.now) {
		t.sleepUntil(at, t.sendInTurn)
	} else {
		t.waitAtMost(t.node.Timeout)
		t.send(fleet.PowerOn)
	}
}

func (t *task) stop(state providers.State) {
	// A node that is going down by itself cannot be counted on, whatever becomes of the step.
	if t.sent = state != providers.On; state == providers.Off {
		t.settleDown()
		return
	}
	t.issue(Command{Kind: Clear, Powered: t.losingPower(t.step.Node), Deadline: t.clearBy()}, func(reply Reply) {
		unreadable := false
		for id, power := range reply.Powered {
			unreadable = unreadable || power == fleet.Unknown
			if t.tasks[id] == nil {
				// Even one that reads as on has passed no ready check, so nothing may count on it.
				t.Nodes[id].Power, t.Nodes[id].Note = fleet.Unknown, "it did not read as off"
			}
		}
		switch {
		case reply.Err == nil:
			t.drain(func(objection error) {
				if objection != nil {
					t.veto(objection)
				} else {
					t.journal(Begun, func() { t.sendStop(state) })
				}
			})
		case t.Nodes[t.step.Node].Phase == planner.Stopping:
			// An earlier run may have sent it, so the node cannot be counted on.
			t.end(Failed, reply.Err)
		case unreadable:
			// The next plan would know no better, so without a back-off it would try again for ever.
			t.end(Failed, reply.Err)
		default:
			t.end(Skipped, reply.Err)
		}
	})
}

func (t *task) drain(then func(error)) {
	if !t.Queued[t.step.Node] || t.isEmergency() {
		then(nil)
		return
	}
	t.drained = true
	t.issue(Command{Kind: Drain}, func(reply Reply) { then(reply.Err) })
}

// withdraw ends a step in the place of a command that it was about to send.
func (t *task) withdraw() {
	if t.forced {
		t.end(Failed, errors.New("the shutdown has not ended, and the cut was withdrawn"))
	} else {
		t.end(Skipped, errWithdrawn)
	}
}

// veto ends a step whose command the driver held back.
func (t *task) veto(cause error) {
	if t.forced || t.Nodes[t.step.Node].Phase != planner.Steady && t.Nodes[t.step.Node].Phase != planner.Unready {
		// An earlier command may yet have its effect.
		t.end(Failed, cause)
	} else {
		t.end(Skipped, cause)
	}
}

func (t *task) sendStop(state providers.State) {
	operation := fleet.Cut
	t.waitAtMost(t.node.Timeout)
	if t.node.Offers(fleet.Shutdown) && !t.Cut[t.step.Node] {
		operation = fleet.Shutdown
		if t.mayForce() {
			t.waitAtMost(t.node.ForceAfter)
		}
	}
	if state == providers.Stopping && !t.Cut[t.step.Node] {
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
	t.forced = true
	t.journal(Cutting, func() {
		t.waitAtMost(t.node.Timeout)
		t.send(fleet.Cut)
	})
}

func (t *task) send(operation fleet.Operation) {
	t.issue(Command{Kind: Send, Operation: operation, Deadline: t.deadline}, func(reply Reply) {
		if errors.Is(reply.Err, ErrVetoed) {
			t.veto(reply.Err)
			return
		}
		if t.trouble = reply.Err; reply.Err == nil || errors.Is(reply.Err, providers.ErrUnconfirmed) || t.isLate() {
			t.accepted = true
			t.confirm()
			return
		}
		// Some devices reject a command for the state that they are in, or are heading for.
		t.read(func(state providers.State, _ error) {
			if wanted, onTheWay := t.wanted(); state == wanted || state == onTheWay {
				t.accepted = true
				t.judge(state, nil)
			} else if t.mayForce() && !errors.Is(reply.Err, providers.ErrRefused) {
				// A system too sick to take a shutdown is what force_after is for.
				t.confirm()
			} else {
				t.end(Failed, reply.Err)
			}
		})
	})
}

func (t *task) wanted() (state, onTheWay providers.State) {
	if t.step.Action == planner.Start {
		return providers.On, providers.Starting
	}
	return providers.Off, providers.Stopping
}

// confirm polls until the device reports the wanted state.
func (t *task) confirm() { t.read(t.judge) }

func (t *task) judge(state providers.State, err error) {
	if err != nil {
		t.trouble = err
	}
	switch wanted, _ := t.wanted(); {
	case state == providers.Off && wanted == providers.Off:
		t.settleDown()
	case state == wanted:
		t.awaitReady()
	case !t.isLate():
		t.pauseForDevice(t.confirm)
	// Doubt cuts nothing: the device has to say that it is still running.
	case t.mayForce() && err == nil && !t.isWithdrawn() && t.now.Sub(t.since) >= t.node.ForceAfter:
		t.force()
	case t.trouble != nil:
		t.end(Failed, fmt.Errorf("%w: %s after %s: %w", errTimeout, state, t.deadline.Sub(t.since), t.trouble))
	default:
		t.end(Failed, fmt.Errorf("%w: still %s after %s", errTimeout, state, t.deadline.Sub(t.since)))
	}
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

func (t *task) awaitReady() {
	if len(t.node.Ready) == 0 {
		t.end(Done, nil)
		return
	}
	t.probe(CheckReady, func(reply Reply) {
		switch {
		case reply.Err == nil:
			t.end(Done, nil)
		case t.isLate():
			t.end(Failed, fmt.Errorf("%w: on but not ready after %s: %w", errTimeout, t.node.Timeout, reply.Err))
		default:
			t.pause(readyCheckPoll, t.awaitReady)
		}
	})
}

func (t *task) report(outcome Outcome, cause error) Report {
	return Report{
		Step: t.step, Outcome: outcome, Cause: cause, Seen: PowerOf(t.seen), Adopts: t.adopts,
		Phase: t.Nodes[t.step.Node].Phase, Took: t.now.Sub(t.began),
	}
}

// journal goes on only once the entry is durable: a command that is not on
// record could not be finished after a crash.
func (t *task) journal(outcome Outcome, then func()) {
	t.issue(Command{Kind: Journal, Report: t.report(outcome, nil)}, func(reply Reply) {
		if t.journalled(reply) {
			then()
		} else {
			t.end(Failed, reply.Err)
		}
	})
}

func (t *task) end(outcome Outcome, cause error) {
	isUp := t.step.Action == planner.Start && outcome == Done && t.Queued[t.step.Node] ||
		t.step.Action == planner.Stop && outcome == Skipped && t.drained && t.Nodes[t.step.Node].Phase == planner.Steady
	if isUp && !t.isEmergency() {
		t.issue(Command{Kind: Resume}, func(Reply) { t.finish(outcome, cause) })
	} else {
		t.finish(outcome, cause)
	}
}

func (t *task) finish(outcome Outcome, cause error) {
	report := t.report(outcome, cause)
	if outcome == Done && t.adopts {
		t.supply.restored[t.step.Node] = true
	}
	t.issue(Command{Kind: Journal, Report: report}, func(reply Reply) {
		t.journalled(reply)
		t.settle(t, report)
	})
}
