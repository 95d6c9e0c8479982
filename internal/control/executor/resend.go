package executor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

const (
	// Weak BMCs can crash under commands that come closer together than shortestResend.
	shortestResend, longestResend = 5 * time.Second, 30 * time.Second
	// busyPatience is how long a busy device is tried. An iDRAC turns "on" away for up to a minute after a power-off.
	busyPatience = 2 * time.Minute
	// maxLostSends bounds the sends of a command that gets no answer.
	maxLostSends = 3
	// effectWait is how long a command that may have arrived is given to show an effect.
	effectWait = 10 * time.Second
)

// delivery is what has become of the operation that a step is sending.
type delivery struct {
	operation fleet.Operation
	sends     int
	firstSent time.Time
	// undelivered is why no send is known to have arrived.
	undelivered error
	// mayHaveActed is false for as long as the device has certainly done nothing.
	mayHaveActed bool
	// resend is when to send it again. It is zero if that is not to be.
	resend time.Time
}

// noteAnswer takes the answer to a send, and decides whether another may follow.
func (t *task) noteAnswer(err error) {
	t.sends++
	if t.sends == 1 {
		t.firstSent = t.now
	}
	isUnconfirmed := errors.Is(err, providers.ErrUnconfirmed)
	isBusy := errors.Is(err, providers.ErrTransient) && !isUnconfirmed
	isUnsent := errors.Is(err, providers.ErrUnreachable) && !isUnconfirmed
	// The node gets all of its time from when the command is delivered.
	if err == nil && t.undelivered != nil && t.mayForce() {
		t.waitAtMost(t.node.ForceAfter)
	} else if err == nil && t.undelivered != nil && !t.mayHaveActed {
		t.waitAtMost(t.node.Timeout)
	}
	// One feed may have been switched while another was busy.
	t.mayHaveActed = t.mayHaveActed || !isBusy && !isUnsent || t.anyBlock(func(d fleet.Device) bool { return d.Feed != "" })
	t.undelivered, t.resend = err, time.Time{}

	switch {
	case isOurFault(err):
	case t.mayForce() && isUnconfirmed:
		// Some systems take a second press of the button for an order to hurry, so this one comes late.
		t.resendAfter(t.node.ForceAfter / 2)
	case t.mayForce() && err != nil:
		t.resendAfter(min(t.node.ForceAfter/4, longestResend))
	case isBusy && t.now.Sub(t.firstSent) < busyPatience:
		t.resendAfter(min(t.now.Sub(t.firstSent), effectWait))
	case t.sends >= maxLostSends:
	case isUnsent:
		t.resendAfter(0)
	case !t.isHarmlessTwice():
	case isUnconfirmed:
		t.resendAfter(effectWait)
	case err == nil && t.isSentBlind() && !t.schedule.isStaggered(t.step.Node):
		// Under a stagger, each of these would take the turn of another node's start.
		t.resendAfter(effectWait)
	}
}

func (t *task) resendAfter(pause time.Duration) { t.resend = t.now.Add(max(pause, t.shortestResend())) }

func (t *task) shortestResend() time.Duration {
	if t.isEmergency() {
		return leastShare
	}
	return shortestResend
}

// anyBlock looks at the power blocks that offer the operation.
func (t *task) anyBlock(is func(fleet.Device) bool) bool {
	return slices.ContainsFunc(t.node.Devices, func(d fleet.Device) bool { return d.Offers(t.operation) && is(d) })
}

// isSentBlind is true where no block can tell that a command has arrived, as with Wake-on-LAN.
func (t *task) isSentBlind() bool {
	return !t.anyBlock(func(d fleet.Device) bool { return !d.SendOnly })
}

func (t *task) isHarmlessTwice() bool {
	return t.operation != fleet.Shutdown && !t.anyBlock(func(d fleet.Device) bool { return !d.Idempotent })
}

// isResendDue takes a new reading. It also holds once force_after has passed, if only one shutdown was sent in all that time.
func (t *task) isResendDue(state providers.State) bool {
	switch {
	case t.resend.IsZero() || t.isWithdrawn() || state == providers.Unknown:
		return false
	case t.operation == fleet.PowerOn && state != providers.Off:
		return false
	case t.isLate():
		return t.mayForce() && t.sends == 1 && t.now.Sub(t.since) >= t.node.ForceAfter
	}
	return !t.now.Before(t.resend)
}

// sendAgain first repeats what came before the first send, which may be minutes old.
func (t *task) sendAgain() {
	switch {
	case t.operation == fleet.PowerOn:
		t.inTurn(func() { t.send(fleet.PowerOn) })
	case t.mayHaveActed || t.forced:
		// A node that may be going down could pass no idle check.
		t.send(t.operation)
	default:
		t.clear(func() { t.send(t.operation) })
	}
}

// awaitResend leaves a device alone that has turned a command away, until it is time to look at it and try again.
func (t *task) awaitResend(state providers.State) {
	switch {
	case t.isWithdrawn():
		t.withdraw()
	case t.isResendDue(state):
		t.sendAgain()
	case t.isLate() || t.now.Sub(t.firstSent) >= busyPatience:
		t.giveUp()
	default:
		pause := min(max(t.resend.Sub(t.now), t.shortestResend()), t.deadline.Sub(t.now))
		t.sleepUntil(t.now.Add(pause), func() { t.read(t.afterRejection) })
	}
}

// keepsPolling is for a resend that is held back. It reports whether the step goes on, since an earlier send may yet have its effect.
func (t *task) keepsPolling() bool {
	if !t.accepted || t.sends == 0 || t.mayForce() {
		return false
	}
	t.resend = time.Time{}
	t.confirm()
	return true
}

// giveUp fails a step whose command was never taken.
func (t *task) giveUp() {
	if t.sends > 1 {
		t.lastError = fmt.Errorf("it was sent %d times in %s, and not taken: %w", t.sends, t.now.Sub(t.firstSent).Round(time.Second), t.lastError)
	}
	t.end(Failed, t.lastError)
}
