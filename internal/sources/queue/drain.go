package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/phrase"
)

// isSuspended reports whether Slurm has given the node up, and cannot have given it a job since.
func isSuspended(record *state.Record) bool { return record.Suspended && !record.Revived }

// objection says why a running node must stay on. unread is why the scheduler has not shown it.
func (s *source) objection(node scheduler.Node, unread error, record *state.Record) error {
	switch {
	case node.HasJobs:
		return errors.New(node.Busy)
	case s.PowerSave && isSuspended(record):
		return nil
	case unread == nil:
		return phrase.AsError(node.Objection())
	case s.PowerSave:
		return fault.Mark(fmt.Errorf("%s has not suspended it, and does not show it idle: %w", s.Name(), unread), sources.ErrNotListed)
	default:
		return fault.Mark(errors.New(s.Name()+" has no node of this name"), sources.ErrNotListed)
	}
}

// read asks for one node, and its record, now.
func (s *source) read(ctx context.Context, w *workspace.Workspace, id fleet.NodeID) (node scheduler.Node, record state.Record, err error) {
	if record, err = w.Store.Record(ctx, s.nameOf(id)); err != nil {
		return node, record, err
	}
	listed, err := s.list(ctx)
	if err == nil {
		node, err = s.find(listed, id, &record)
	}
	return node, record, err
}

// Drain reads the node again afterwards, since a job may have landed on it in between. It leaves in service a node that
// Slurm is waiting for, since a drain would requeue its job.
func (s *source) Drain(ctx context.Context, w *workspace.Workspace, step sources.Step) (sources.Verdict, error) {
	node, record, err := s.read(ctx, w, step.Node)
	if err == nil && node.Service == scheduler.InService && node.Sleep != scheduler.Waking {
		if err = s.drain(ctx, w, step.Node, node, scheduler.PowerSaving); err == nil {
			node, record, err = s.read(ctx, w, step.Node)
		}
	}
	verdict := sources.Verdict{HasJobs: node.HasJobs}
	if node.Name != "" {
		// Once the node is off, it is back only when Slurm has heard from another slurmd than this one.
		verdict.WhenOff = func(r *state.Record) { r.LastSlurmd = node.Slurmd }
	}
	record.Suspended = record.Suspended || step.WasOff && !record.Revived
	switch objection := s.objection(node, err, &record); {
	case s.PowerSave && (isSuspended(&record) || err != nil):
		return verdict, objection
	case err != nil:
		return verdict, fmt.Errorf("%s cannot drain it: %w", s.Name(), err)
	case objection == nil && node.Service == scheduler.InService:
		return verdict, errors.New(s.Name() + " still has it in service after its drain")
	default:
		return verdict, objection
	}
}

func (s *source) drain(ctx context.Context, w *workspace.Workspace, id fleet.NodeID, node scheduler.Node, reason string) error {
	return w.Journal(ctx, s.nameOf(id), state.ActionDrain, phrase.If(reason != scheduler.PowerSaving, reason), func() error {
		// Slurm erases the reason of a node that boots while Slurm takes it to be asleep.
		if node.HasNoRoomForMark || s.PowerSave {
			if err := s.edit(ctx, w, id, func(r *state.Record) { r.DrainedNote = strconv.Quote(node.Note) }); err != nil {
				return err
			}
		}
		return s.client.Drain(ctx, node, reason)
	})
}

func (s *source) edit(ctx context.Context, w *workspace.Workspace, id fleet.NodeID, edit func(*state.Record)) error {
	return w.Store.Commit(ctx, state.Change{Node: s.nameOf(id), Edit: edit})
}

var errNotRegistered = errors.New("Slurm has not heard from its slurmd since it came on") //nolint:staticcheck // Slurm is a name.

// checkRegistered says why a running node cannot be put into service yet.
func checkRegistered(node scheduler.Node, record *state.Record) error {
	// A node that Slurm has suspended and that is still on has not booted since.
	isBack := node.HasRegistered(record.LastSlurmd) || record.Suspended && record.FailedStart.Count == 0 && !record.Starting
	// After a failed start Slurm suspends the node, and stops waiting for it. The record may have been read before that failure.
	isGivenUp := record.FailedStart.Count > 0 || record.Starting && node.Sleep != scheduler.Awake
	isAwaited := node.Service == scheduler.DrainedByNapctl || isGivenUp
	if node.Sleep == scheduler.Waking || isAwaited && !isBack {
		return errNotRegistered
	}
	return nil
}

// CheckReady leaves a scheduler that cannot be read to Resume, which reports it.
func (s *source) CheckReady(ctx context.Context, w *workspace.Workspace, id fleet.NodeID) error {
	if node, record, err := s.read(ctx, w, id); err == nil {
		return checkRegistered(node, &record)
	}
	return nil
}

// Resume leaves drained a node that a maintenance is still waiting for, and one whose after_start hooks have failed.
func (s *source) Resume(ctx context.Context, w *workspace.Workspace, id fleet.NodeID) error {
	node, record, err := s.read(ctx, w, id)
	if err != nil && s.PowerSave {
		return nil // Slurm expects the nodes that it has resumed, and the next observation reports that it cannot be read.
	}
	var ledger *state.Ledger
	if err == nil && (node.Service == scheduler.DrainedByNapctl || node.HasStaleMark) && record.Hooks.FailedResume.Count == 0 {
		ledger, err = w.Store.Ledger(ctx)
	}
	if ledger != nil && (len(ledger.Maintenance) == 0 || workspace.NewLedgerIndex(s.site, ledger, w.Now()).DrainingFor[id].DrainReason(record) == "") {
		if err = checkRegistered(node, &record); err == nil {
			err = s.resumeRunning(ctx, w, id, node)
		}
	}
	if err != nil {
		return fmt.Errorf("%s has not resumed it: %w", s.Name(), err)
	}
	return nil
}

// resumeRunning puts a running node into service, even if Slurm has taken it to be asleep.
func (s *source) resumeRunning(ctx context.Context, w *workspace.Workspace, id fleet.NodeID, node scheduler.Node) error {
	if s.PowerSave {
		if err := s.edit(ctx, w, id, func(r *state.Record) { r.Revived = r.Suspended }); err != nil {
			return err
		}
	}
	if !isAsleep(node) {
		return s.resume(ctx, w, id, node)
	}
	return w.Journal(ctx, s.nameOf(id), state.ActionResume, "Slurm had suspended it, and it is running", func() error { return s.slurm.Revive(ctx, node) })
}

func isAsleep(node scheduler.Node) bool {
	return node.Sleep == scheduler.Suspending || node.Sleep == scheduler.Asleep
}

func (s *source) resume(ctx context.Context, w *workspace.Workspace, id fleet.NodeID, node scheduler.Node) error {
	return w.Journal(ctx, s.nameOf(id), state.ActionResume, "", func() error {
		if err := s.client.Resume(ctx, node); err != nil || !s.PowerSave {
			return err
		}
		// Slurm may erase the reason for somebody else's later drain, which would then match the note.
		return s.edit(ctx, w, id, func(r *state.Record) { r.DrainedNote = "" })
	})
}
