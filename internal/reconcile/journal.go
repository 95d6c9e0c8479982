package reconcile

import (
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/state"
)

// changeFor returns the journal entry for a report, and what it does to the node's record.
func (s *Site) changeFor(report executor.Report) state.Change {
	node, now := &s.Fleet.Nodes[report.Step.Node], s.Now()
	entry := &state.Entry{Time: now, User: s.User, Node: node.Name, Action: string(report.Step.Action)}
	switch report.Outcome {
	case executor.Begun:
		entry.Event, entry.Detail = state.Begun, report.Step.Reason.Describe(s.Fleet)
	case executor.Cutting:
		entry.Action, entry.Event, entry.Detail = string(fleet.Cut), state.Begun, "force_after has passed"
	case executor.Done:
		entry.Event = state.Done
	case executor.Failed:
		entry.Event, entry.Detail = state.Failed, report.Cause.Error()
	case executor.Skipped:
		entry.Event, entry.Detail = state.Skipped, report.Cause.Error()
	}
	return state.Change{Node: node.Name, Entry: entry, Edit: func(r *state.Record) {
		if r.Updated = now; report.Seen != fleet.Unknown {
			r.LastSeen = report.Seen
		}
		if errors.Is(report.Cause, providers.ErrRefused) {
			s.backOff(&r.RefusedLogin, node, report.Cause, now)
		}
		if report.Step.Action == planner.Start {
			s.noteStart(r, node, report, now)
		} else {
			s.noteStop(r, node, report, now)
		}
	}}
}

func (s *Site) noteStart(r *state.Record, node *fleet.Node, report executor.Report, now time.Time) {
	switch report.Outcome {
	case executor.Begun:
		if report.Adopts {
			setAdopted(r, node, true)
		}
		// If this run dies, the node may well be on. Never having been seen is
		// what makes the next one keep its needs on, should it be unreadable.
		r.LastSeen, r.UnreadySince = fleet.Unknown, now
	case executor.Done:
		r.FailedStart, r.UnreadySince = state.Backoff{}, time.Time{}
	case executor.Failed:
		s.backOff(&r.FailedStart, node, report.Cause, now)
	}
	if report.Outcome.Ends() && report.Seen != fleet.On {
		// Whoever switches it on next is owed the whole timeout.
		r.UnreadySince = time.Time{}
	}
}

func (s *Site) noteStop(r *state.Record, node *fleet.Node, report executor.Report, now time.Time) {
	switch report.Outcome {
	case executor.Begun, executor.Cutting:
		r.Stopping = true
	case executor.Done:
		r.Stopping, r.FailedStop, r.UnreadySince = false, state.Backoff{}, time.Time{}
		if report.Phase == planner.Unready {
			s.backOff(&r.FailedStart, node, errors.New("it never became ready"), now)
		}
	case executor.Failed:
		r.Stopping = false
		s.backOff(&r.FailedStop, node, report.Cause, now)
	case executor.Skipped:
		r.Stopping = report.Phase == planner.Stopping
	}
}

// abandonedStops turns each interrupted stop that cannot be finished into a failed one.
func (s *Site) abandonedStops(p *Proposal) []state.Change {
	var changes []state.Change
	for _, id := range p.Abandoned {
		changes = append(changes, s.changeFor(executor.Report{
			Step: planner.Step{Action: planner.Stop, Node: id}, Outcome: executor.Failed,
			Cause: errors.New("it was interrupted, and the node is wanted again"),
		}))
	}
	return changes
}
