package executor

import (
	"errors"
	"time"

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
	// lastLook is the time given to the read that decides whether a step has timed out.
	lastLook = 10 * time.Second
)

func (t *task) waitAtMost(d time.Duration) {
	if t.isEmergency() {
		d = min(d, max(t.cutoff.Sub(t.now), leastShare))
	}
	t.since, t.deadline = t.now, t.now.Add(d)
}

func (t *task) isLate() bool { return !t.now.Before(t.deadline) }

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
		if t.resend.After(t.now) && t.resend.Before(t.deadline) {
			command.Until = t.resend
		}
	}
	t.issue(command, then)
}

func (t *task) read(then func(providers.State, error)) {
	t.probe(Read, func(reply Reply) {
		t.seen, t.gaveUp = reply.State, reply.StartFailure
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
