package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/internal/reconcile/internal/panel"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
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
		if report.Adopts {
			d.started[command.Node] = true
		}
		if report.Outcome.Ends() {
			d.result.Ended = append(d.result.Ended, report)
			d.outcomes[moveOf(report.Step)] = report.Outcome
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

func (d errand) read(ctx context.Context, command executor.Command) (providers.State, error) {
	if command.Until.IsZero() {
		return d.crew.Read(ctx, command.Node, d.barred(command.Node))
	}
	return d.crew.Poll(ctx, command.Node, d.barred(command.Node), command.Was, command.Until.Sub(d.now()))
}

func (d errand) perform(ctx context.Context, command executor.Command, down panel.Blocks) executor.Reply {
	reply := executor.Reply{Node: command.Node, VM: command.VM}
	switch command.Kind {
	case executor.Read:
		reply.State, reply.Err = d.read(ctx, command)
	case executor.Send:
		if reply.Err = d.veto(ctx, command); reply.Err == nil {
			reply.Err = d.crew.Switch(ctx, d.epoch, command.Node, command.Operation, d.barred(command.Node), down)
		}
	case executor.CheckReady:
		reply.Err = d.crew.CheckReady(ctx, command.Node)
	case executor.Clear:
		reply.Powered, reply.Err = d.stillPowered(ctx, command.Powered)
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
			reply.Err = d.store.Commit(ctx, d.changeFor(command.Report, d.mayAdopt(command.Node)))
		}
	case executor.Move:
		reply.Err = d.move(ctx, command)
	}
	return reply
}

// mayAdopt is false for a node that a restart only brings back.
func (d errand) mayAdopt(id fleet.NodeID) bool {
	return !d.approved.Restart || d.approved.Observation.Nodes[id].Power != fleet.On
}

// veto is the last look in the ledger before a command goes to a device. The step
// is in the journal by now, so whoever writes to the ledger later can see it.
func (d errand) veto(ctx context.Context, command executor.Command) error {
	c, err := d.readClaims(ctx)
	if err == nil {
		err = d.takeover(c.Ledger, d.approved.Observation.Ledger)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", executor.ErrVetoed, err)
	}
	if objection := d.objectionToSend(c, command); objection != "" {
		return fmt.Errorf("%w: %s", executor.ErrVetoed, objection)
	}
	return nil
}

func (d errand) objectionToSend(c *claims, command executor.Command) string {
	if d.approved.IsEmergency() {
		return ""
	}
	if reason := Paused(d.Site.Site, c.Ledger, d.Now()); reason != "" && d.approved.Unattended {
		return reason
	}
	if !sameOverlays(d.Site.Site, c.Ledger, d.approved.Observation.Ledger) {
		return overlaysChanged
	}
	if command.Kind == executor.Move {
		return d.objectionToMove(c, command.Report.Step)
	}
	if d.approved.startsOnly && command.Operation != fleet.PowerOn {
		return onlyStarts
	}
	if hold := c.holds[command.Node]; hold != nil && !d.named[command.Node] {
		return "it is " + DescribeHold(hold)
	}
	if c.Turn != d.approved.Observation.Ledger.Turn && command.Operation != fleet.PowerOn && d.approved.isWhole() {
		if name := c.askingForMore(d.Site.Site, command.Node, d.approved.Observation.Ledger); name != "" {
			return "manager " + name + " now wants more of its nodes"
		}
	}
	if lease := d.approved.unseenLease(c, command.Node); lease != nil && command.Operation != fleet.PowerOn {
		return "it is now " + DescribeLease(lease)
	}
	return ""
}

// stillPowered returns those of the nodes that do not read as off, and an error if there are any.
func (d errand) stillPowered(ctx context.Context, ids []fleet.NodeID) (map[fleet.NodeID]fleet.Power, error) {
	powers := make([]fleet.Power, len(ids))
	inParallel(len(ids), func(i int) {
		powers[i] = d.powerNow(ctx, ids[i])
	})
	notOff := map[fleet.NodeID]fleet.Power{}
	var names []string
	for i, power := range powers {
		if power == fleet.On || power == fleet.Unknown && !d.approved.IsEmergency() {
			notOff[ids[i]], names = power, append(names, d.Fleet.Nodes[ids[i]].Name)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	return notOff, fmt.Errorf("it powers %s, which did not read as off", fleet.FoldHosts(names))
}

func (d errand) powerNow(ctx context.Context, id fleet.NodeID) fleet.Power {
	if d.latest.Load().isAbsent(id) {
		return fleet.Off
	}
	reading, err := d.crew.Read(ctx, id, d.barred(id))
	if err != nil {
		return d.approved.Observation.records[id].Mark.Power
	}
	return executor.PowerOf(reading)
}

// objectionToStop looks for what may have changed since the plan was made.
func (d errand) objectionToStop(ctx context.Context, id fleet.NodeID) error {
	if err := d.objectionOfGuests(ctx, id); err != nil || d.named[id] {
		return err
	}
	node := &d.Fleet.Nodes[id]
	if len(node.Idle) > 0 {
		if err := d.crew.CheckIdle(ctx, id); err != nil {
			return err
		}
	}
	record, err := d.store.Record(ctx, node.Name)
	if err == nil && !isAdopted(record, node) && !isAdoptedByDiscovery(d.Site.Site, node) && !d.approved.stopsUnadopted(d.approved.Observation, id) {
		return errors.New("it is not adopted")
	}
	return err
}
