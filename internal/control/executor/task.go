package executor

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// firstReadTries is how often a device may fail to answer before its step does.
const firstReadTries = 3

var (
	errTimeout   = errors.New("timed out")
	errWithdrawn = errors.New("withdrawn before it was sent")
)

// task is a start or a stop under way. Each state is a method, which issues one
// command or sleeps, and names the state that follows:
//
//	lookFirst ─ start ─ inTurn ─ sendStart ─── send ─ confirm ─ awaitReady ─ end
//	         └─ stop ─ afterClear ─ sendStop ─ send ─ confirm ─ settleDown ─ end
//	                                            └─ force ─┘
//
// The two rows are in start.go and stop.go, and what they share is in send.go and resend.go.
// Any state may go straight to end.
type task struct {
	*Executor
	// step has the ID 0 if the present plan no longer has it.
	step planner.Step
	node *fleet.Node

	// The next state is one of these: after a command, or after a sleep.
	onReply func(Reply)
	resume  func()

	began time.Time
	// The wait that is going on began at since and must end by deadline.
	since, deadline time.Time
	// cutoff is when the step's share of an emergency ends.
	cutoff time.Time

	// seen is the last reading, and gaveUp the StartFailure that came with it.
	seen        providers.State
	gaveUp      string
	failedReads int
	// lastError is the latest error that the step put up with.
	lastError error

	// sent says that a command has left for the device. A stop that is calledOff will send none.
	sent, calledOff bool
	// accepted says that the device took a command, or may have.
	accepted bool
	// forced says that force_after has passed, and isCut that a cut was journalled in the place of a shutdown.
	forced, isCut bool
	delivery
	// refusal says why no shutdown was delivered before the cut.
	refusal string
	// wasStarting says that the device has read as Starting, and offSince when it first read as Off after that.
	wasStarting bool
	offSince    time.Time
	// fallback is the last that a command took.
	fallback string
	// adopts says that napctl is what brings the node up.
	adopts bool
	// outOfService says that the step has asked the node's scheduler to drain it.
	outOfService bool
	// prepared says that the node's before_stop hooks have run, and cycled that its power cycle has been asked for.
	prepared, cycled bool
	failedBoot       bool
	// inherited says that the step was under way when the present plan was made.
	inherited bool
}

func (e *Executor) begin(step planner.Step) {
	t := &task{Executor: e, step: step, node: &e.Fleet.Nodes[step.Node], began: e.now}
	t.inherited = e.Nodes[step.Node].Phase == planner.Stopping
	e.tasks[step.Node] = t
	t.waitAtMost(t.node.Timeout)
	if e.isEmergency() {
		t.takeShare()
	}
	t.lookFirst()
}

// phase is the node's when the step began.
func (t *task) phase() planner.Phase { return t.Nodes[t.step.Node].Phase }

func (t *task) issue(command Command, then func(Reply)) {
	command.Node = t.step.Node
	t.commands, t.onReply = append(t.commands, command), then
}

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
			t.failedReads++
			if t.isLate() || t.failedReads >= firstReadTries && !t.wasUnpowered(t.step.Node) {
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

// leaveService drains a node that has drainers. A stop waits for a drain that takes time, until the node's timeout.
func (t *task) leaveService(then func(objection error)) {
	if !t.Drained[t.step.Node] || t.isEmergency() {
		then(nil)
		return
	}
	t.outOfService = true
	t.issue(Command{Kind: Drain, Report: Report{Step: t.step}}, func(reply Reply) {
		switch {
		case reply.Err != nil || !reply.Unfinished || t.step.Action == planner.Start:
			then(reply.Err)
		case t.isWithdrawn():
			t.withdraw()
		case t.isLate():
			then(fmt.Errorf("its drain has not finished after %s", t.node.Timeout))
		default:
			// The last checks are repeated, so that they are fresh when the drain finishes.
			t.pauseForDevice(func() { t.clear(func() { t.leaveService(then) }) })
		}
	})
}

func (t *task) report(outcome Outcome, cause error) Report {
	var notes []string
	if t.fallback != "" {
		notes = append(notes, t.fallback)
	}
	if t.refusal != "" {
		notes = append(notes, t.refusal)
	}
	return Report{
		Cut: t.isCut, Forced: t.forced, Notes: strings.Join(notes, "; "),
		Step: t.step, Outcome: outcome, Cause: cause, Seen: PowerOf(t.seen), Adopts: t.adopts, FailedBoot: t.failedBoot,
		Phase: t.phase(), Took: t.now.Sub(t.began),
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

// isWithdrawn reports whether nothing more may be sent for the step.
func (t *task) isWithdrawn() bool { return t.windingDown || t.step.ID == 0 }

// withdraw ends a step in the place of a command that it was about to send.
func (t *task) withdraw() {
	if t.keepsPolling() {
		return
	}
	switch {
	case t.forced:
		t.end(Failed, errors.New("the shutdown has not ended, and the cut was withdrawn"))
	case t.mayHaveActed:
		t.end(Failed, fmt.Errorf("the command was not sent again: %w", cmp.Or(t.undelivered, errWithdrawn)))
	default:
		t.end(Skipped, errWithdrawn)
	}
}

// veto ends a step whose command the driver held back.
func (t *task) veto(cause error) {
	if t.keepsPolling() {
		return
	}
	if t.forced || t.mayHaveActed || t.phase() != planner.Steady && t.phase() != planner.Unready {
		// An earlier command may yet have its effect.
		t.end(Failed, cause)
	} else {
		t.end(Skipped, cause)
	}
}

// end gives a node that is up back to its scheduler, and then finishes.
func (t *task) end(outcome Outcome, cause error) {
	cameUp := t.step.Action == planner.Start && outcome == Done && t.Drained[t.step.Node]
	stayedUp := t.step.Action == planner.Stop && outcome == Skipped && t.outOfService && t.phase() == planner.Steady
	if (cameUp || stayedUp) && !t.isEmergency() {
		t.issue(Command{Kind: Resume, Report: Report{Step: t.step}}, func(Reply) { t.finish(outcome, cause) })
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
