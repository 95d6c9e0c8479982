package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/check"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/dispatch"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/planner"
)

// commandContext is what a command sees of its run. Commands go on in the background, and a renewal replaces the
// driver's proposal meanwhile, so each keeps the proposal that it began under.
type commandContext struct {
	driver     *driver
	workspace  *workspace.Workspace
	fleet      *fleet.Fleet
	dispatcher *dispatch.Dispatcher
	approved   *propose.Proposal
	// caps are those that the command's step was planned under.
	caps []planner.Cap
	// runningHosts is set for the start of a VM.
	runningHosts []fleet.NodeID
}

func (d *driver) commandContext() commandContext {
	return commandContext{driver: d, workspace: d.workspace, fleet: d.fleet, dispatcher: d.dispatcher, approved: d.approved}
}

// begin performs a command in the background.
func (d *driver) begin(ctx context.Context, command executor.Command) {
	if report := command.Report; command.Kind == executor.Journal {
		d.watcher.Reported(report)
		d.hasBegunStep = d.hasBegunStep || report.Outcome == executor.Begun
		if report.Adopts {
			d.started[command.Node] = true
		}
		if report.Outcome.Ends() {
			d.result.Ended = append(d.result.Ended, report)
			d.outcomes[keyOf(report.Step)] = report.Outcome
			delete(d.plannedCaps.ofEarlierSteps, command.Node)
		}
	}
	c, down := d.commandContext(), d.blocksWithViaDown(command)
	c.caps = d.plannedCaps.of(command.Node)
	if command.Kind == executor.Move && command.Report.Step.Action == planner.StartVM {
		c.runningHosts = collect.Filter(d.workspace.Config.Placement.Hosts, func(id fleet.NodeID) bool { return d.executor.Nodes[id].Power == fleet.On })
	}
	d.commands.Go(func() {
		bounded := ctx
		if !command.Deadline.IsZero() {
			var cancel context.CancelFunc
			bounded, cancel = context.WithTimeout(ctx, command.Deadline.Sub(d.now()))
			defer cancel()
		}
		select {
		case d.replies <- c.perform(bounded, command, down):
		case <-ctx.Done():
		}
	})
}

func (d *driver) blocksWithViaDown(command executor.Command) (down devices.Blocks) {
	for i, device := range d.fleet.Nodes[command.Node].Devices {
		for _, name := range device.Needs {
			if id, found := d.fleet.Lookup(name); found && d.executor.Nodes[id].Power != fleet.On {
				down |= 1 << i
			}
		}
	}
	return down
}

func (c commandContext) lockout(id fleet.NodeID) devices.Lockout {
	return c.approved.Observation.Lockouts[id]
}

func (c commandContext) read(ctx context.Context, command executor.Command) devices.Reading {
	var hold time.Duration
	if !command.Until.IsZero() {
		hold = command.Until.Sub(c.driver.now())
	}
	return c.dispatcher.Poll(ctx, command.Node, c.lockout(command.Node), command.Was, hold)
}

func (c commandContext) perform(ctx context.Context, command executor.Command, down devices.Blocks) executor.Reply {
	reply := executor.Reply{Node: command.Node, VM: command.VM}
	if command.VM != "" {
		ctx = trace.WithNode(ctx, command.VM)
	} else {
		ctx = trace.WithNode(ctx, c.fleet.Nodes[command.Node].Name)
	}
	switch command.Kind {
	case executor.Read:
		reading := c.read(ctx, command)
		reply.State, reply.StartFailure, reply.Err = reading.State, reading.StartFailure, reading.Unreadable
	case executor.Send:
		veto := func() error { return c.veto(ctx, command) }
		reply.Fallback, reply.Err = c.dispatcher.Switch(ctx, c.driver.lock.epoch, command.Node, command.Operation, c.lockout(command.Node), down, veto)
		if reply.Fallback != "" {
			// A journal that cannot be written ends the run at the step's next entry.
			_ = c.workspace.Store.Commit(context.WithoutCancel(ctx), c.workspace.Entry(c.fleet.Nodes[command.Node].Name, state.ActionFallback, reply.Fallback))
		}
	case executor.CheckReady:
		reply.Err = c.checkReady(ctx, command.Node)
	case executor.Clear:
		reply.NotOff, reply.Err = c.clear(ctx, command)
	case executor.Drain:
		reply.Unfinished, reply.Err = c.drain(ctx, command)
	case executor.Prepare:
		reply.Err = c.prepareStop(ctx, command)
	case executor.Resume:
		// A scheduler takes no quarantined node back. The step's last entry tries again if this cannot be written.
		_ = c.workspace.Store.Commit(ctx, c.endOfQuarantine(command.Report.Step)...)
		c.driver.resume(ctx, command.Node)
	case executor.PowerCycle:
		reply.State, reply.Err = c.powerCycle(ctx, command, down)
	case executor.Journal:
		reply.Err = c.workspace.Store.Commit(ctx, c.changesFor(ctx, command)...)
	case executor.Move:
		reply.Err = c.move(ctx, command)
	}
	traceCommand(ctx, command, reply)
	return reply
}

// clear says why a node may no longer be stopped, and which other nodes stand in the way.
func (c commandContext) clear(ctx context.Context, command executor.Command) (notOff map[fleet.NodeID]fleet.Power, err error) {
	notOff, err = c.stillPowered(ctx, command.Powered)
	if err == nil {
		notOff, err = c.runningDependents(ctx, command.Dependents)
	}
	if err == nil && !c.approved.Request.IsEmergency() {
		err = c.objectionToStop(ctx, command.Node)
	}
	return notOff, err
}

// changesFor returns all that a Journal command writes.
func (c commandContext) changesFor(ctx context.Context, command executor.Command) []state.Change {
	report := command.Report
	if command.VM != "" {
		return changesForMove(c.workspace, report)
	}
	step := changeFor(c.workspace, report, c.mayAdopt(command.Node))
	step.Entry.Ordered = c.approved.Request.StopsNamedNodes() || c.approved.Request.IsEmergency()
	changes := []state.Change{step, c.driver.changeWhenOff(report)}
	switch {
	case report.Outcome == executor.Done:
		return append(changes, c.endOfQuarantine(report.Step)...)
	case report.FailedBoot && c.isOwnFault(ctx, command.Node):
		return append(changes, c.failedBoot(command.Node))
	default:
		return changes
	}
}

// checkReady runs the ready checks of a node, and then asks its drainers.
func (c commandContext) checkReady(ctx context.Context, id fleet.NodeID) error {
	switch err := c.dispatcher.CheckReady(ctx, id); {
	case errors.Is(err, check.ErrCannotRun):
		return fmt.Errorf("%w: %w", executor.ErrUnchecked, err)
	case err != nil || c.approved.Request.IsEmergency():
		return err
	default:
		return c.checkDrainersReady(ctx, id)
	}
}

// mayAdopt is false for a node that a restart only brings back, and for --all-on, which says nothing of what is needed.
func (c commandContext) mayAdopt(id fleet.NodeID) bool {
	return c.approved.Request.Mode != propose.AllOn && (c.approved.Request.Mode != propose.Restart || !c.approved.Observation.Nodes[id].IsRunning)
}

// traceCommand reports how one of the executor's commands ended. Readings have been reported by then.
func traceCommand(ctx context.Context, command executor.Command, reply executor.Reply) {
	switch report := command.Report; {
	case !trace.Enabled() || command.Kind == executor.Read:
	case command.Kind == executor.Journal:
		trace.Printf(ctx, "step", "%s", phrase.Join(phrase.Join(string(report.Step.Action)+" "+report.Outcome.String(), phrase.OfError(report.Cause)), report.Notes))
	case reply.Err != nil:
		trace.Printf(ctx, "step", "%s%s: %v", command.Kind, phrase.If(command.Operation != "", " "+string(command.Operation)), reply.Err)
	default:
		trace.Printf(ctx, "step", "%s%s: ok", command.Kind, phrase.If(command.Operation != "", " "+string(command.Operation)))
	}
}
