package nodestate

import (
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// EditFor returns what a step's report does to its node's record. A start adopts the node only if mayAdopt is set.
func EditFor(w *workspace.Workspace, report executor.Report, mayAdopt bool, now time.Time) func(*state.Record) {
	node := &w.Config.Fleet.Nodes[report.Step.Node]
	return func(r *state.Record) {
		// A start that finds its node on has found what a reading would have.
		foundOn := report.Step.Action == planner.Start && !report.Adopts && report.Phase != planner.Starting
		if foundOn && report.Outcome == executor.Begun && r.LastSeen == fleet.Off && !r.Starting && r.FailedStart.Count == 0 {
			r.Drift = true
		}
		r.Updated = now
		if report.Seen != fleet.Unknown {
			r.LastSeen, r.Unreadable, r.Mark = report.Seen, "", state.Mark{}
		}
		if report.Outcome == executor.Done {
			r.Since, r.Drift, r.UnneededSince, r.Unready, r.Busy = now, r.Drift && foundOn, time.Time{}, "", ""
			r.Unchecked, r.Unpowered, r.RanWhileHeld = "", false, false
		}
		if report.Outcome == executor.Begun && report.Adopts && mayAdopt && mayBeAdoptedUnasked(r) {
			SetAdopted(r, node, true)
		}
		if errors.Is(report.Cause, providers.ErrRefused) {
			backOff(w, &r.RefusedLogin, node, report.Cause, now)
			r.RefusedBlocks |= uint16(blocksWithLogin(node, report.Step.Action))
		}
		if report.Step.Action == planner.Start {
			noteStart(w, r, node, report, now)
		} else {
			noteStop(w, r, node, report, now)
		}
	}
}

func noteStart(w *workspace.Workspace, r *state.Record, node *fleet.Node, report executor.Report, now time.Time) {
	switch report.Outcome {
	case executor.Begun:
		r.Starting, r.Suspended = r.Starting || report.Adopts, r.Suspended && !report.Adopts
		if report.Adopts {
			r.Booted = now
		}
		if report.Phase != planner.Starting {
			noteOffForHooks(r, node)
		}
		// If this run dies, the node may well be on. Never having been seen is
		// what makes the next one keep its needs on, should it be unreadable.
		r.LastSeen, r.UnreadySince = fleet.Unknown, now
	case executor.Done:
		r.FailedStart, r.FailedBoots, r.UnreadySince = state.Backoff{}, 0, time.Time{}
	case executor.Failed:
		backOff(w, &r.FailedStart, node, report.Cause, now)
		if errors.Is(report.Cause, executor.ErrUnchecked) {
			r.Unchecked = report.Cause.Error()
		} else if report.Seen == fleet.On {
			r.Unready = report.Cause.Error()
		}
	}
	if !report.Outcome.Ends() || report.Outcome == executor.Skipped && report.Phase == planner.Starting {
		return
	}
	r.Starting = false
	if report.Seen != fleet.On {
		// Whoever switches it on next is owed the whole timeout.
		r.UnreadySince = time.Time{}
	}
}

func noteStop(w *workspace.Workspace, r *state.Record, node *fleet.Node, report executor.Report, now time.Time) {
	switch report.Outcome {
	case executor.Begun, executor.Cutting:
		r.Starting, r.Stopping = false, true
	case executor.Done:
		r.Stopping, r.FailedStop, r.UnreadySince, r.Since = false, state.Backoff{}, time.Time{}, now.Add(-node.Settle)
		noteOffForHooks(r, node)
		if r.Guests != nil && devices.ReadsTruly(node) {
			haltGuests(r)
		}
		if report.Phase == planner.Unready {
			// The back-off begins again, and a start that has failed already is not counted twice.
			r.FailedStart.Count = max(r.FailedStart.Count-1, 0)
			backOff(w, &r.FailedStart, node, errors.New("it never became ready"), now)
		}
	case executor.Failed:
		r.Stopping = false
		backOff(w, &r.FailedStop, node, report.Cause, now)
		if errors.Is(report.Cause, executor.ErrBackOn) {
			r.Drift, r.Since, r.UnneededSince = true, now, time.Time{}
		}
	case executor.Skipped:
		r.Stopping = report.Phase == planner.Stopping
	}
}

// EditsForMove calls add with what the report of a VM's step does to the record of each of its hosts. The store makes the edits in order
// of name, so none may depend on another.
func EditsForMove(w *workspace.Workspace, report executor.Report, now time.Time, add func(fleet.NodeID, func(*state.Record))) {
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
			backOff(w, &g.Failed, &w.Config.Fleet.Nodes[step.From], report.Cause, now)
			g.FailedTo = w.Config.Fleet.Nodes[step.Node].Name
		})
	case report.Outcome == executor.Failed:
		on(step.Node, func(g *state.Guest) { backOff(w, &g.Failed, &w.Config.Fleet.Nodes[step.Node], report.Cause, now) })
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
