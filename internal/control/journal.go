package control

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// note returns the journal entry for something that was done, to a node or with no node to the site.
func (s *Site) note(node, action, detail string) state.Change {
	return state.Change{Node: node, Entry: &state.Entry{
		Time: s.Now(), User: s.User, Command: s.Command, Node: node, Action: action, Event: state.Done, Detail: detail,
	}}
}

func (s *Site) noteEach(nodes []string, action, detail string) []state.Change {
	changes, now := make([]state.Change, len(nodes)), s.Now()
	for i, node := range nodes {
		changes[i] = s.note(node, action, detail)
		changes[i].Entry.Time = now
	}
	return changes
}

// changeFor returns the journal entry for a report, and what it does to the
// node's record. A start adopts the node only with mayAdopt.
func (s *Site) changeFor(report executor.Report, mayAdopt bool) state.Change {
	node, now := &s.Fleet.Nodes[report.Step.Node], s.Now()
	entry := s.note(node.Name, string(report.Step.Action), report.Step.Reason.Describe(s.Fleet)).Entry
	if report.Outcome.Ends() {
		entry.Power = report.Seen
	} else if report.Adopts {
		entry.Power = fleet.On
	}
	if report.Cut {
		entry.Action = string(fleet.Cut)
	}
	entry.Event = eventOf(report.Outcome)
	if report.Outcome == executor.Cutting {
		entry.Action, entry.Detail = string(fleet.Cut), joinNotes("force_after has passed", report.Notes)
	} else if report.Cause != nil {
		entry.Detail = report.Cause.Error()
	}
	return state.Change{Node: node.Name, Entry: entry, Edit: s.editFor(report, mayAdopt, now)}
}

func eventOf(outcome executor.Outcome) state.Event {
	return [...]state.Event{
		executor.Begun: state.Begun, executor.Cutting: state.Begun, executor.Done: state.Done, executor.Failed: state.Failed, executor.Skipped: state.Skipped,
	}[outcome]
}

func (s *Site) editFor(report executor.Report, mayAdopt bool, now time.Time) func(*state.Record) {
	node := &s.Fleet.Nodes[report.Step.Node]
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
			setAdopted(r, node, true)
		}
		if errors.Is(report.Cause, providers.ErrRefused) {
			s.backOff(&r.RefusedLogin, node, report.Cause, now)
			r.RefusedBlocks |= uint16(blocksWithLogin(node, report.Step.Action))
		}
		if report.Step.Action == planner.Start {
			s.noteStart(r, node, report, now)
		} else {
			s.noteStop(r, node, report, now)
		}
	}
}

func (s *Site) noteStart(r *state.Record, node *fleet.Node, report executor.Report, now time.Time) {
	switch report.Outcome {
	case executor.Begun:
		r.Starting, r.Suspended = r.Starting || report.Adopts, r.Suspended && !report.Adopts
		// If this run dies, the node may well be on. Never having been seen is
		// what makes the next one keep its needs on, should it be unreadable.
		r.LastSeen, r.UnreadySince = fleet.Unknown, now
	case executor.Done:
		r.FailedStart, r.UnreadySince = state.Backoff{}, time.Time{}
	case executor.Failed:
		s.backOff(&r.FailedStart, node, report.Cause, now)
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

func (s *Site) noteStop(r *state.Record, node *fleet.Node, report executor.Report, now time.Time) {
	switch report.Outcome {
	case executor.Begun, executor.Cutting:
		r.Starting, r.Stopping = false, true
	case executor.Done:
		r.Stopping, r.FailedStop, r.UnreadySince, r.Since = false, state.Backoff{}, time.Time{}, now.Add(-node.Settle)
		if r.Guests != nil && panel.ReadsTruly(node) {
			haltGuests(r)
		}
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
	for _, id := range p.stage().Abandoned {
		if p.Input.Nodes[id].Phase != planner.Stopping {
			continue
		}
		changes = append(changes, s.changeFor(executor.Report{
			Step: planner.Step{Action: planner.Stop, Node: id}, Outcome: executor.Failed,
			Cause: errors.New("it was interrupted, and the node is wanted again"),
		}, false))
	}
	return changes
}

// journalled is for a change to a device that is no step.
func (s *Site) journalled(ctx context.Context, node, action, detail string, do func() error) error {
	begun := s.note(node, action, detail)
	begun.Entry.Event = state.Begun
	if err := s.store.Commit(ctx, begun); err != nil {
		return err
	}
	err := do()
	ended := s.note(node, action, errorText(err))
	if err != nil {
		ended.Entry.Event = state.Failed
	}
	return errors.Join(err, s.store.Commit(context.WithoutCancel(ctx), ended))
}
