package executor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// move is a step of a VM that is under way. It is journalled, handed to the driver whole, and journalled again.
type move struct {
	*Executor
	// step has the ID 0 if the present plan no longer has it.
	step    planner.Step
	began   time.Time
	onReply func(Reply)
}

// guestSteps is what the executor knows of the VMs.
type guestSteps struct {
	positions map[string]int
	// moves is by the name of the VM. waiting has the IDs of the present plan's that have not begun.
	moves   map[string]*move
	waiting map[int]bool
	// expected has, for each host, the guests that the plan knows to be there at some time. Load replaces it whole.
	expected map[fleet.NodeID]map[string]bool
}

// RefreshGuests takes newer guests, among which those with a step under way must be as they were. Load must follow.
func (e *Executor) RefreshGuests(guests []planner.Guest) {
	e.Guests, e.guestSteps.positions = slices.Clone(guests), make(map[string]int, len(guests))
	for i := range guests {
		if !guests[i].Foreign {
			e.guestSteps.positions[guests[i].Name] = i
		}
	}
}

// Moves returns the steps of VMs that have not ended, as the planner must be told them.
func (e *Executor) Moves() (moves []planner.Step) {
	for _, m := range e.guestSteps.moves {
		step := m.step
		step.Reason.Cause = planner.UnderWay
		moves = append(moves, step)
	}
	slices.SortFunc(moves, func(a, b planner.Step) int { return fleet.CompareNames(a.VM, b.VM) })
	for _, step := range e.schedule.steps {
		if e.guestSteps.waiting[step.ID] {
			moves = append(moves, step)
		}
	}
	return moves
}

// MovingGuest returns a VM as it was when its step began, if it has one under way.
func (e *Executor) MovingGuest(name string) (planner.Guest, bool) {
	i, isKnown := e.guestSteps.positions[name]
	if !isKnown || e.guestSteps.moves[name] == nil {
		return planner.Guest{}, false
	}
	return e.Guests[i], true
}

func (e *Executor) loadMoves(steps []planner.Step) {
	b := &e.guestSteps
	b.waiting, b.expected = map[int]bool{}, map[fleet.NodeID]map[string]bool{}
	for _, m := range b.moves {
		m.step.ID = 0
	}
	for _, step := range steps {
		if m := b.moves[step.VM]; m != nil && step.Reason.Cause == planner.UnderWay {
			m.step.ID = step.ID
		} else if step.Action.IsOfVM() {
			b.waiting[step.ID] = true
		} else {
			continue
		}
		if b.expected[step.Node] == nil {
			b.expected[step.Node] = map[string]bool{}
		}
		b.expected[step.Node][step.VM] = true
	}
	for i := range e.Guests {
		if names := b.expected[e.Guests[i].Host]; names != nil {
			names[e.Guests[i].Name] = true
		}
	}
}

func (e *Executor) beginMove(step planner.Step) {
	m := &move{Executor: e, step: step, began: e.now}
	e.guestSteps.moves[step.VM] = m
	delete(e.guestSteps.waiting, step.ID)
	m.issue(Command{Kind: Journal, Report: m.report(Begun, nil)}, func(reply Reply) {
		if e.journalled(reply) {
			m.send()
		} else {
			m.end(Skipped, reply.Err)
		}
	})
}

func (m *move) issue(command Command, then func(Reply)) {
	command.Node, command.VM = m.step.Node, m.step.VM
	m.commands, m.onReply = append(m.commands, command), then
}

func (m *move) send() {
	command := Command{
		Kind: Move, Report: m.report(Begun, nil), Deadline: m.now.Add(m.Placement.Timeout),
		Expected: m.guestSteps.expected[m.step.Node], JustStarted: m.supply.restored[m.step.Node],
	}
	m.issue(command, func(reply Reply) {
		switch {
		case reply.Err == nil:
			m.end(Done, nil)
		case errors.Is(reply.Err, ErrVetoed):
			m.end(Skipped, reply.Err)
		default:
			m.end(Failed, reply.Err)
		}
	})
}

func (m *move) report(outcome Outcome, cause error) Report {
	guest, _ := m.MovingGuest(m.step.VM)
	return Report{Step: m.step, Outcome: outcome, Cause: cause, Took: m.now.Sub(m.began), Guest: guest.After(m.step)}
}

func (m *move) end(outcome Outcome, cause error) {
	report := m.report(outcome, cause)
	m.issue(Command{Kind: Journal, Report: report}, func(reply Reply) {
		m.journalled(reply)
		delete(m.guestSteps.moves, m.step.VM)
		m.schedule.release(m.now, m.step)
		if outcome == Done && m.step.ID != 0 {
			m.schedule.succeed(m.step.ID)
		} else {
			m.stale = true
		}
		m.noteEnd(report)
	})
}

func (m *move) noteEnd(report Report) {
	i, isKnown := m.guestSteps.positions[m.step.VM]
	if !isKnown {
		return
	}
	if report.Outcome == Done {
		m.Guests[i] = m.Guests[i].After(m.step)
		return
	}
	m.Guests[i].Fixed = fmt.Sprintf("its %s %s: %v", m.step.Action, report.Outcome, report.Cause)
	// The VM may be there after all, and the host may be what is at fault.
	if m.step.Source() != m.step.Node {
		m.Nodes[m.step.Node].Closed = m.step.VM + " did not arrive"
	}
}
