package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
)

// veto is the last look in the ledger before a command goes to a device. The step
// is in the journal by now, so whoever writes to the ledger later can see it.
func (d errand) veto(ctx context.Context, command executor.Command) error {
	c, err := d.readClaims(ctx)
	if err == nil {
		err = d.takeover(c.Ledger, d.approved.Observation.Ledger, d.emergency)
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
	if reason := d.objectionToGoingOn(c.Ledger); reason != "" {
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
	if reason := d.objectionToStops(c.Ledger); reason != "" && d.approved.Unattended && command.Operation != fleet.PowerOn {
		return reason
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
	if command.Operation != fleet.PowerOn {
		return d.newDemand.naming(d.approved, c, d.clock.wall(), command.Node)
	}
	return ""
}

// objectionToStop looks for what may have changed since the plan was made.
func (d errand) objectionToStop(ctx context.Context, id fleet.NodeID) error {
	node := &d.Fleet.Nodes[id]
	if err := d.objectionOfGuests(ctx, id); err != nil {
		return err
	}
	if len(node.Idle) > 0 && !d.named[id] {
		if err := d.crew.CheckIdle(ctx, id); err != nil {
			return err
		}
	}
	record, err := d.store.Record(ctx, node.Name)
	if err != nil {
		return err
	}
	if known := d.approved.Observation.records[id].Machines; known != "" {
		if replaced := replacement(panel.Machines(known), d.crew.Identify(ctx, id, d.barred(id))); replaced != "" {
			return errors.New(replaced)
		}
	}
	adoptByDiscovery(d.Site.Site, node, &record)
	if !d.named[id] && !isAdopted(record, node) && !d.approved.stopsUnadopted(d.approved.Observation, id) {
		return errors.New("it is not adopted")
	}
	return d.objectionOfPowerSaver(ctx, id, record.Suspended)
}

// runningDependents returns those of the nodes that have come on, and an error if there are any. One that cannot be read is as the plan took it.
func (d errand) runningDependents(ctx context.Context, ids []fleet.NodeID) (map[fleet.NodeID]fleet.Power, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	isOn, err := d.dependents.Do(ctx, dependentsOf{d, ids})
	running, powers := filter(ids, func(id fleet.NodeID) bool { return isOn[id] }), map[fleet.NodeID]fleet.Power{}
	for _, id := range running {
		powers[id] = fleet.On
	}
	if len(running) > 0 {
		return powers, fmt.Errorf("%s has come on, and needs it", nodeset.Fold(d.Fleet, running))
	}
	return nil, err
}

type dependentsOf struct {
	errand
	ids []fleet.NodeID
}

// readDependents reads each node once for all the stops that begin together.
func readDependents(ctx context.Context, stops []dependentsOf) []batch.Result[map[fleet.NodeID]bool] {
	asked := map[fleet.NodeID]bool{}
	for _, stop := range stops {
		for _, id := range stop.ids {
			asked[id] = true
		}
	}
	ids, d := slices.Collect(maps.Keys(asked)), stops[0].errand
	powers := make([]fleet.Power, len(ids))
	wait.All(len(ids), panel.MaxProbes, func(i int) { powers[i] = d.powerNow(ctx, ids[i]) })
	for i, id := range ids {
		asked[id] = powers[i] == fleet.On
	}
	return slices.Repeat([]batch.Result[map[fleet.NodeID]bool]{{Value: asked}}, len(stops))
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

func (d errand) objectionToMove(c *claims, step planner.Step) string {
	if hold := c.holds[step.Node]; hold != nil && step.Source() != step.Node {
		return d.Fleet.Nodes[step.Node].Name + " is " + DescribeHold(hold)
	}
	for _, lease := range c.leases[step.Node] {
		if !lease.Shared && step.Source() != step.Node {
			return d.Fleet.Nodes[step.Node].Name + " is now " + DescribeLease(lease)
		}
	}
	if submission := findSubmission(c.Ledger, step.VM); step.Action == planner.StartVM && !isDeclared(d.Site.Site, step.VM) && (submission == nil || submission.Removed) {
		return "it has been removed"
	}
	return ""
}

// objectionOfGuests is the last look at a host before its stop.
func (d errand) objectionOfGuests(ctx context.Context, id fleet.NodeID) error {
	if d.Placement == nil || !slices.Contains(d.Placement.Hosts, id) || d.named[id] && d.approved.givesUpGuests(id) {
		return nil
	}
	guests, err := d.crew.List(ctx, id)
	switch names := activeGuests(guests, nil); {
	case err != nil && d.approved.Input.Nodes[id].Phase == planner.Stopping:
		return nil // An earlier run found it empty, and began the shutdown.
	case err != nil:
		return fmt.Errorf("its guests cannot be listed: %w", err)
	case names != "":
		return errors.New("it runs " + names)
	default:
		return nil
	}
}

// unseenLease returns a lease of the node that the plan did not reckon with: one that is newer, or that had run out and is back.
func (p *Proposal) unseenLease(now *claims, id fleet.NodeID) *state.Lease {
	for _, lease := range now.leases[id] {
		wasSeen := slices.ContainsFunc(p.Observation.claims.leases[id], func(seen *state.Lease) bool { return seen.ID == lease.ID })
		if p.Saved != nil && p.Saved.Leases != nil {
			wasSeen = wasSeen && slices.Contains(p.Saved.Leases, lease.ID)
		}
		if lease.ID > p.LastLease || !wasSeen {
			return lease
		}
	}
	return nil
}
