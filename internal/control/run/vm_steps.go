package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// move carries out a step of a VM.
func (c commandContext) move(ctx context.Context, command executor.Command) error {
	step := command.Report.Step
	if step.Source() != step.Node {
		if err := c.checkDestination(ctx, command); err != nil {
			return err
		}
	}
	if step.Action == planner.StartVM {
		if err := c.checkNotRunning(ctx, step); err != nil {
			return err
		}
	}
	sent := c.dispatcher.Move(ctx, c.driver.lock.epoch, step, func() error { return c.veto(ctx, command) })
	if errors.Is(sent, executor.ErrVetoed) {
		return sent
	}
	switch step.Action {
	case planner.StopVM:
		return c.confirmGuest(ctx, step, sent, func(g providers.Guest) bool { return !g.Active })
	case planner.StartVM:
		if err := c.confirmGuest(ctx, step, sent, func(g providers.Guest) bool { return g.Running }); err != nil || step.Quota == 0 {
			return err
		}
		step.Action = planner.SetQuota
		if err := c.dispatcher.Move(ctx, c.driver.lock.epoch, step, func() error { return nil }); err != nil {
			// It is not wrapped, since a veto of the quota must not pass for one of the start.
			return errors.New("it is running, and its quota is not set: " + err.Error())
		}
		return nil
	default:
		return sent
	}
}

// checkDestination waits for a hypervisor that has only just booted, and holds a VM back from a host with guests that the plan has not counted.
func (c commandContext) checkDestination(ctx context.Context, command executor.Command) error {
	node := &c.fleet.Nodes[command.Node]
	waiting, cancel := context.WithTimeout(ctx, node.Timeout)
	defer cancel()
	guests, err := c.dispatcher.List(ctx, command.Node)
	for began := time.Now(); err != nil && command.JustStarted && !errors.Is(err, providers.ErrRefused) && wait.Backoff(waiting, began); {
		guests, err = c.dispatcher.List(ctx, command.Node)
	}
	if err != nil {
		return fmt.Errorf("the guests of %s cannot be listed: %w", node.Name, err)
	}
	if others := activeGuests(guests, command.Expected); others != "" {
		return fmt.Errorf("%w: %s now runs %s, which the plan did not count", executor.ErrVetoed, node.Name, others)
	}
	return nil
}

// checkNotRunning looks at the other hosts once more, since one may have booted, or minutes have passed, since the plan.
func (c commandContext) checkNotRunning(ctx context.Context, step planner.Step) error {
	hosts, err := c.driver.guestListings.Do(ctx, c.runningHosts)
	if others := collect.Filter(hosts[step.VM], func(id fleet.NodeID) bool { return id != step.Node }); len(others) > 0 {
		return fmt.Errorf("%w: it is now active on %s", executor.ErrVetoed, nodeset.Fold(c.fleet, others))
	}
	return err
}

// hostsByGuest has the hosts on which each guest is active.
type hostsByGuest map[string][]fleet.NodeID

// listGuests serves with one listing of each host all the starts that come together. A host that does not answer is as the plan took it.
func (d *driver) listGuests(ctx context.Context, calls [][]fleet.NodeID) []batch.Result[hostsByGuest] {
	hosts, active := calls[len(calls)-1], hostsByGuest{}
	for i, listed := range d.dispatcher.ListAll(ctx, hosts) {
		for _, g := range collect.Filter(listed.Guests, func(g providers.Guest) bool { return g.Active }) {
			active[g.Name] = append(active[g.Name], hosts[i])
		}
	}
	return slices.Repeat([]batch.Result[hostsByGuest]{{Value: active}}, len(calls))
}

func activeGuests(guests []providers.Guest, except map[string]bool) string {
	var names []string
	for _, g := range guests {
		if g.Active && !except[g.Name] {
			names = append(names, g.Name)
		}
	}
	return fleet.FoldHosts(names)
}

// confirmGuest polls until the VM is as it should be. An error from the command is success if it is so already.
func (c commandContext) confirmGuest(ctx context.Context, step planner.Step, sent error, isDone func(providers.Guest) bool) error {
	for began := time.Now(); ; {
		guests, err := c.dispatcher.List(ctx, step.Node)
		var guest providers.Guest
		if i := slices.IndexFunc(guests, func(g providers.Guest) bool { return g.Name == step.VM }); i >= 0 {
			guest = guests[i]
		}
		switch {
		case err == nil && isDone(guest):
			return nil
		case sent != nil && !errors.Is(sent, providers.ErrUnconfirmed):
			return sent
		case !wait.Backoff(ctx, began):
			return errors.Join(fmt.Errorf("timed out after %s", time.Since(began).Round(time.Second)), sent, err)
		}
	}
}
