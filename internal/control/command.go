package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/check"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/planner"
)

// errand is a command's view of its run, which a renewal does not change under it.
type errand struct {
	*driver
	approved *Proposal
	// runningHosts is set for the start of a VM.
	runningHosts []fleet.NodeID
}

// dispatch runs a command in the background.
func (d *driver) dispatch(ctx context.Context, command executor.Command) {
	if report := command.Report; command.Kind == executor.Journal {
		d.watcher.Reported(report)
		d.hasBegunStep = d.hasBegunStep || report.Outcome == executor.Begun
		if report.Adopts {
			d.started[command.Node] = true
		}
		if report.Outcome.Ends() {
			d.result.Ended = append(d.result.Ended, report)
			d.outcomes[keyOf(report.Step)] = report.Outcome
		}
	}
	e, down := errand{driver: d, approved: d.approved}, d.blocksWithViaDown(command)
	if command.Kind == executor.Move && command.Report.Step.Action == planner.StartVM {
		e.runningHosts = filter(d.Placement.Hosts, func(id fleet.NodeID) bool { return d.executor.Nodes[id].Power == fleet.On })
	}
	d.commands.Go(func() {
		bounded := ctx
		if !command.Deadline.IsZero() {
			var cancel context.CancelFunc
			bounded, cancel = context.WithTimeout(ctx, command.Deadline.Sub(d.now()))
			defer cancel()
		}
		select {
		case d.replies <- e.perform(bounded, command, down):
		case <-ctx.Done():
		}
	})
}

func (d *driver) blocksWithViaDown(command executor.Command) (down panel.Blocks) {
	for i, device := range d.Fleet.Nodes[command.Node].Devices {
		for _, name := range device.Needs {
			if id, found := d.Fleet.Lookup(name); found && d.executor.Nodes[id].Power != fleet.On {
				down |= 1 << i
			}
		}
	}
	return down
}

func (d errand) barred(id fleet.NodeID) panel.Lockout { return d.approved.Observation.barred[id] }

func (d errand) read(ctx context.Context, command executor.Command) panel.Reading {
	var hold time.Duration
	if !command.Until.IsZero() {
		hold = command.Until.Sub(d.now())
	}
	return d.crew.Poll(ctx, command.Node, d.barred(command.Node), command.Was, hold)
}

func (d errand) perform(ctx context.Context, command executor.Command, down panel.Blocks) executor.Reply {
	reply := executor.Reply{Node: command.Node, VM: command.VM}
	if command.VM != "" {
		ctx = trace.WithNode(ctx, command.VM)
	} else {
		ctx = trace.WithNode(ctx, d.Fleet.Nodes[command.Node].Name)
	}
	switch command.Kind {
	case executor.Read:
		reading := d.read(ctx, command)
		reply.State, reply.StartFailure, reply.Err = reading.State, reading.StartFailure, reading.Unreadable
	case executor.Send:
		veto := func() error { return d.veto(ctx, command) }
		reply.Fallback, reply.Err = d.crew.Switch(ctx, d.epoch, command.Node, command.Operation, d.barred(command.Node), down, veto)
		if reply.Fallback != "" {
			// A journal that cannot be written ends the run at the step's next entry.
			_ = d.store.Commit(context.WithoutCancel(ctx), d.note(d.Fleet.Nodes[command.Node].Name, "fallback", reply.Fallback))
		}
	case executor.CheckReady:
		reply.Err = d.checkReady(ctx, command.Node)
	case executor.Clear:
		reply.NotOff, reply.Err = d.stillPowered(ctx, command.Powered)
		if reply.Err == nil {
			reply.NotOff, reply.Err = d.runningDependents(ctx, command.Dependents)
		}
		if reply.Err == nil && !d.approved.IsEmergency() {
			reply.Err = d.objectionToStop(ctx, command.Node)
		}
	case executor.Drain:
		reply.Err = d.drainNode(ctx, command.Node)
	case executor.Resume:
		d.resumeNode(ctx, command.Node)
	case executor.Journal:
		if command.VM != "" {
			reply.Err = d.store.Commit(ctx, d.changesForMove(command.Report)...)
		} else {
			reply.Err = d.store.Commit(ctx, d.changeFor(command.Report, d.mayAdopt(command.Node)), d.noteSlurmd(command.Report))
		}
	case executor.Move:
		reply.Err = d.move(ctx, command)
	}
	traceCommand(ctx, command, reply)
	return reply
}

// checkReady has a node of a queue wait for its scheduler too.
func (d errand) checkReady(ctx context.Context, id fleet.NodeID) error {
	switch err := d.crew.CheckReady(ctx, id); {
	case errors.Is(err, check.ErrCannotRun):
		return fmt.Errorf("%w: %w", executor.ErrUnchecked, err)
	case err != nil || d.approved.IsEmergency():
		return err
	default:
		return d.checkRegistered(ctx, id)
	}
}

// mayAdopt is false for a node that a restart only brings back, and for --all-on, which says nothing of what is needed.
func (d errand) mayAdopt(id fleet.NodeID) bool {
	return !d.approved.AllOn && (!d.approved.Restart || !d.approved.Observation.Nodes[id].isRunning)
}
