package executor

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

func (t *task) send(operation fleet.Operation) {
	t.operation = operation
	deadline := t.deadline
	if t.sends > 0 && !t.isEmergency() && deadline.Sub(t.now) < lastLook {
		deadline = t.now.Add(lastLook)
	}
	t.issue(Command{Kind: Send, Operation: operation, Deadline: deadline, Report: Report{Step: t.step}}, t.afterSend)
}

func (t *task) afterSend(reply Reply) {
	if errors.Is(reply.Err, ErrVetoed) {
		t.veto(reply.Err)
		return
	}
	// No cut may follow, since the shutdown may never have been sent.
	if errors.Is(reply.Err, ErrAbandoned) {
		t.end(Failed, reply.Err)
		return
	}
	t.lastError, t.fallback = reply.Err, cmp.Or(reply.Fallback, t.fallback)
	t.noteAnswer(reply.Err)
	if !isOurFault(reply.Err) && (reply.Err == nil || errors.Is(reply.Err, providers.ErrUnconfirmed) || t.isLate()) {
		t.accepted = true
		t.confirm()
		return
	}
	t.read(t.afterRejection)
}

// afterRejection allows for devices that reject a command for the state that they are in, or are heading for.
func (t *task) afterRejection(state providers.State, _ error) {
	switch wanted, onTheWay := t.wanted(); {
	case state == wanted || state == onTheWay && (t.operation != fleet.Cut || t.resend.IsZero()):
		t.accepted = true
		t.judge(state, nil)
	case t.mayForce() && !isOurFault(t.lastError):
		// A system too sick to take a shutdown is what force_after is for.
		t.confirm()
	case t.accepted && t.sends > 1:
		// An earlier send may yet have its effect.
		t.confirm()
	case t.resend.IsZero():
		t.giveUp()
	default:
		t.awaitResend(state)
	}
}

// isOurFault is true of a command that the device never got to judge.
func isOurFault(err error) bool {
	return errors.Is(err, providers.ErrRefused) || errors.Is(err, providers.ErrLocal)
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
		t.lastError = err
	}
	wanted, onTheWay := t.wanted()
	if state == onTheWay && t.operation != fleet.Cut {
		t.undelivered, t.resend = nil, time.Time{}
	}
	failure := t.followStart(state)
	switch {
	case state == providers.Off && wanted == providers.Off:
		t.settleDown()
	case state == wanted:
		t.awaitReady()
	case failure != nil:
		t.failBoot(failure)
	case t.isResendDue(state):
		t.sendAgain()
	case !t.isLate():
		t.pauseForDevice(t.confirm)
	// Doubt cuts nothing: the device has to say that it is still running.
	case t.mayForce() && err == nil && !t.isWithdrawn() && t.now.Sub(t.since) >= t.node.ForceAfter && (t.undelivered == nil || t.sends > 1):
		t.force()
	case t.step.Action == planner.Start && err == nil:
		t.failBoot(t.timeoutError(state))
	default:
		t.end(Failed, t.timeoutError(state))
	}
}

func (t *task) timeoutError(state providers.State) error {
	if t.lastError != nil {
		return fmt.Errorf("%w: %s after %s: %w", errTimeout, state, t.deadline.Sub(t.since), t.lastError)
	}
	return fmt.Errorf("%w: still %s after %s", errTimeout, state, t.deadline.Sub(t.since))
}
