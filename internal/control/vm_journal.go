package control

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// changesForMove returns the journal entry for a report, and what it does to the guests of the step's hosts.
func (s *Site) changesForMove(report executor.Report) []state.Change {
	step, now := report.Step, s.Now()
	entry := s.note(step.VM, string(step.Action), DescribeStep(s.Fleet, step)).Entry
	entry.Event = eventOf(report.Outcome)
	if report.Cause != nil {
		entry.Detail = report.Cause.Error()
	}
	changes := []state.Change{{Entry: entry}}
	s.editsForMove(report, now, func(host fleet.NodeID, edit func(*state.Record)) {
		changes = append(changes, state.Change{Node: s.Fleet.Nodes[host].Name, Edit: edit})
	})
	return changes
}

// editsForMove gives each edit to add. Edits are made in order of name, so none may rest on another.
func (s *Site) editsForMove(report executor.Report, now time.Time, add func(fleet.NodeID, func(*state.Record))) {
	step := report.Step
	on := func(host fleet.NodeID, edit func(*state.Guest)) {
		add(host, func(r *state.Record) {
			r.Updated = now
			editGuest(r, step.VM, edit)
		})
	}
	switch isArrival := step.Source() != step.Node; {
	case report.Outcome == executor.Begun && isArrival:
		// If this run dies, the VM may well be there.
		on(step.Node, func(g *state.Guest) { g.State = state.GuestActive })
	case report.Outcome == executor.Skipped && isArrival:
		on(step.Node, func(g *state.Guest) { g.State = "" })
	case report.Outcome == executor.Failed && step.Action == planner.Migrate:
		on(step.From, func(g *state.Guest) {
			s.backOff(&g.Failed, &s.Fleet.Nodes[step.From], report.Cause, now)
			g.FailedTo = s.Fleet.Nodes[step.Node].Name
		})
	case report.Outcome == executor.Failed:
		on(step.Node, func(g *state.Guest) { s.backOff(&g.Failed, &s.Fleet.Nodes[step.Node], report.Cause, now) })
	case report.Outcome == executor.Done:
		if step.Action == planner.Migrate {
			on(step.From, func(g *state.Guest) { *g = state.Guest{Name: g.Name} })
		}
		on(step.Node, func(g *state.Guest) {
			g.State, g.Failed, g.FailedTo = state.GuestRunning, (state.Backoff{}), ""
			if step.Action == planner.StopVM {
				g.State = state.GuestOff
			}
			g.Quota = report.Guest.Quota
			if isArrival {
				g.Use, g.Cores, g.MemoryGB = report.Guest.Use, report.Guest.Size[fleet.Cores], report.Guest.Size[fleet.MemoryGB]
			}
		})
	}
}
