package executor

import (
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/pqueue"
	"github.com/napctl/napctl/planner"
)

// Config is what an Executor works on.
type Config struct {
	Fleet *fleet.Fleet
	// Nodes is the status of each node, as the first plan saw it.
	Nodes  []planner.Status
	Guests []planner.Guest
	Pace
	// Poll is the shortest time between two reads of a device, by provider kind.
	Poll map[string]time.Duration
	// Drained lists the nodes that must be drained before they are switched.
	Drained map[fleet.NodeID]bool
	// Cut lists the nodes whose stop is a cut, with no shutdown first.
	Cut map[fleet.NodeID]bool
	// Deadline, if set, makes this an emergency: the steps share the time until
	// then, and one that fails holds up no other.
	Deadline time.Time
}

// Executor runs steps. It keeps each node's status up to date as they go, so
// that a new plan can be made at any instant.
type Executor struct {
	Config
	schedule   *schedule
	supply     *supply
	tasks      map[fleet.NodeID]*task
	guestSteps guestSteps
	// sleepers holds tasks by when they wake, in Unix nanoseconds.
	sleepers pqueue.Queue[int64, *task]
	commands []Command
	now      time.Time
	// shares says, in an emergency, how the steps divide the time left. It is by step ID.
	shares []timeShare

	// unmet counts the demands that the present plan leaves unmet.
	unmet       int
	stale       bool
	windingDown bool
	err         error
}

// New returns an executor with no steps.
func New(config Config) *Executor {
	config.Nodes = slices.Clone(config.Nodes)
	e := &Executor{
		Config: config, schedule: newSchedule(config.Pace), supply: newSupply(config.Fleet),
		tasks: map[fleet.NodeID]*task{}, guestSteps: guestSteps{moves: map[string]*move{}},
	}
	e.RefreshGuests(config.Guests)
	return e
}

// Statuses returns what the planner must be told now, the steps under way included.
func (e *Executor) Statuses() []planner.Status {
	statuses := slices.Clone(e.Nodes)
	for id, t := range e.tasks {
		switch {
		case t.calledOff:
			// It goes on running, and can have no other step until this one has ended.
			statuses[id].Busy = true
		case t.step.Action == planner.Stop:
			statuses[id].Power, statuses[id].Phase = fleet.On, planner.Stopping
		default:
			statuses[id].Phase = planner.Starting
		}
	}
	return statuses
}

// Load takes a plan in the place of the steps that have not begun. The plan
// must have been made from Statuses, Guests and Moves, with no call to Next or Handle since.
func (e *Executor) Load(plan *planner.Plan) {
	fallsShort := len(plan.Unmet) > e.unmet
	e.stale, e.unmet = false, len(plan.Unmet)
	for _, t := range e.tasks {
		t.step.ID, t.inherited = 0, true
	}
	for _, id := range plan.Abandoned {
		if e.tasks[id] == nil {
			e.Nodes[id].Power, e.Nodes[id].Phase = fleet.Unknown, planner.Steady
			e.Nodes[id].Note = "a step was interrupted"
		}
	}
	if e.isEmergency() {
		e.shares = timeShares(e.Fleet, plan.Steps)
	}
	e.loadMoves(plan.Steps)
	e.schedule.load(plan.Steps, func(step planner.Step) bool {
		if step.Action.IsOfVM() {
			return !e.guestSteps.waiting[step.ID]
		}
		t := e.tasks[step.Node]
		if step.Action == planner.Wait || t == nil || t.calledOff || t.step.Action != step.Action {
			return false
		}
		t.step.ID = step.ID
		return true
	})
	// A plan takes every stop under way as final. One that has not been sent is not, and the node may be just what is missing.
	for id, t := range e.tasks {
		status := e.Nodes[id]
		if t.step.Action == planner.Stop && !t.sent && !t.calledOff && status.Power == fleet.On && status.Phase == planner.Steady &&
			(t.step.ID == 0 || fallsShort) && !e.isEmergency() {
			t.step.ID, t.calledOff, e.stale = 0, true, true
		}
	}
}

// Refresh takes newer statuses for the nodes that have no step under way. Load must follow.
func (e *Executor) Refresh(statuses []planner.Status) {
	for id, status := range statuses {
		if !e.IsUnderWay(fleet.NodeID(id)) {
			e.Nodes[id] = status
		}
	}
}

// IsUnderWay reports whether the node has a step that has begun and not ended.
func (e *Executor) IsUnderWay(id fleet.NodeID) bool { return e.tasks[id] != nil }

// NeedsPlan reports whether a step has gone otherwise than planned. No step
// begins until the next Load.
func (e *Executor) NeedsPlan() bool { return e.stale && !e.windingDown }

// Reconsider asks for a new plan, because what is wanted has changed.
func (e *Executor) Reconsider() { e.stale = true }

// WindDown sends no further start or stop, and lets those that were sent run to their end.
func (e *Executor) WindDown() { e.windingDown = true }

// Err returns the failure to write the journal, if there was one. It drains the executor.
func (e *Executor) Err() error { return e.err }

// Next returns the commands that are due, and when to call it again if no reply
// comes first: the zero time for "only after a reply".
func (e *Executor) Next(now time.Time) (commands []Command, wake time.Time) {
	e.now = now
	for e.sleepers.Len() > 0 {
		at, t := e.sleepers.Peek()
		if at > now.UnixNano() {
			wake = time.Unix(0, at)
			break
		}
		e.sleepers.Pop()
		t.resume()
	}
	if !e.stale && !e.windingDown {
		for _, step := range e.schedule.admit(now) {
			if step.Action.IsOfVM() {
				e.beginMove(step)
			} else {
				e.begin(step)
			}
		}
		if at, waking := e.schedule.wake(); waking && (wake.IsZero() || at.Before(wake)) {
			wake = at
		}
	}
	return e.takeCommands(), wake
}

// takeCommands is the last gate before a device: a drain or a new plan may have
// come since a command was issued.
func (e *Executor) takeCommands() (commands []Command) {
	for i := 0; i < len(e.commands); i++ {
		command := e.commands[i]
		switch t, m := e.tasks[command.Node], e.guestSteps.moves[command.VM]; {
		case command.Kind == Move && (e.windingDown || m.step.ID == 0):
			m.end(Skipped, errWithdrawn)
		case command.Kind != Send:
			commands = append(commands, command)
		case t.isWithdrawn():
			t.withdraw()
		default:
			t.sent, commands = true, append(commands, command)
		}
	}
	e.commands = e.commands[:0]
	return commands
}

// Handle takes the reply to a command.
func (e *Executor) Handle(now time.Time, reply Reply) {
	e.now = now
	if reply.VM != "" {
		e.guestSteps.moves[reply.VM].onReply(reply)
	} else {
		e.tasks[reply.Node].onReply(reply)
	}
}

// UnderWay returns the number of steps that have begun and not ended.
func (e *Executor) UnderWay() int { return len(e.tasks) + len(e.guestSteps.moves) }

// HasWaiting reports, after Next, whether the plan has steps that have not begun.
func (e *Executor) HasWaiting() bool {
	s := e.schedule
	return s.anyWaiting() || len(s.ready)+len(e.guestSteps.waiting) > 0 || slices.ContainsFunc(s.waitsFor, func(n int) bool { return n > 0 })
}

// IsFinished reports, after Next, whether there is nothing left to do.
func (e *Executor) IsFinished() bool {
	return e.UnderWay() == 0 && (e.windingDown || !e.stale && !e.schedule.anyWaiting())
}

func (e *Executor) journalled(reply Reply) bool {
	if reply.Err != nil && e.err == nil {
		e.err, e.windingDown = reply.Err, true
	}
	return reply.Err == nil
}

// settle brings the books up to date with a step that has ended.
func (e *Executor) settle(t *task, report Report) {
	id := t.step.Node
	delete(e.tasks, id)
	e.schedule.release(e.now, t.step)
	if (report.Outcome == Done || e.isEmergency()) && t.step.ID != 0 {
		e.schedule.succeed(t.step.ID)
	} else {
		e.stale = true
	}
	e.noteEnd(t, report)
	e.stale = e.stale && !e.isEmergency()
}

func (e *Executor) noteEnd(t *task, report Report) {
	id := t.step.Node
	status := &e.Nodes[id]
	if report.Cause != nil {
		status.Note = report.Cause.Error()
	}
	switch starting := t.step.Action == planner.Start; {
	case report.Outcome == Done && starting:
		*status = planner.Status{Power: fleet.On, Adopted: status.Adopted || t.adopts, Held: status.Held, Closed: status.Closed}
		// A node that was running all along may be somebody else's, or be needed by
		// one that cannot be read. The plan did not know, and may mean to stop it.
		e.stale = e.stale || !t.adopts && report.Phase != planner.Starting
	case report.Outcome == Done:
		*status = planner.Status{Power: fleet.Off, Adopted: status.Adopted, Held: status.Held, Closed: status.Closed}
		status.BackedOff = report.Phase == planner.Unready
		// The plan could not use a node that was stopping. Now it can be started again.
		e.stale = e.stale || t.inherited && e.unmet > 0
	case errors.Is(report.Cause, errWithdrawn):
	case report.Outcome == Skipped:
		status.Busy = !starting
	case starting && report.Seen == fleet.Off:
		// A command that was taken may still have its effect.
		status.Power, status.Phase, status.BackedOff, status.MayBeRunning, status.Unsettled = fleet.Off, planner.Steady, true, t.accepted, t.accepted
	case starting && report.Seen == fleet.On && errors.Is(report.Cause, errTimeout):
		status.Power, status.Phase, status.Adopted = fleet.On, planner.Unready, status.Adopted || t.adopts
	default:
		status.Power, status.Phase = fleet.Unknown, planner.Steady
	}
}
