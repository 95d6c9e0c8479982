package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// isOwnFault reports whether a failed boot counts towards the node's quarantine. It does if the node's device still answers, and all that
// the node needs still works. Otherwise one file server that is down could put a whole cluster in quarantine.
func (c commandContext) isOwnFault(ctx context.Context, id fleet.NodeID) bool {
	failed := &c.fleet.Nodes[id]
	if failed.Quarantine.After == 0 || c.approved.Request.IsEmergency() {
		return false
	}
	if _, err := c.dispatcher.Read(ctx, id, c.lockout(id)); err != nil {
		return false
	}
	return c.holdNow(ctx, failed.RunNeeds, failed.OnNeeds)
}

// holdNow reads the nodes that some needs name, and runs their ready checks.
func (c commandContext) holdNow(ctx context.Context, needs ...*fleet.Need) bool {
	var works func(fleet.NodeID) bool
	known := map[fleet.NodeID]bool{}
	works = func(needed fleet.NodeID) bool {
		if _, isKnown := known[needed]; !isKnown {
			node := &c.fleet.Nodes[needed]
			isOn := len(node.Devices) == 0 || c.powerNow(ctx, needed) == fleet.On
			known[needed] = isOn && c.dispatcher.CheckReady(ctx, needed) == nil && node.RunNeeds.Holds(works)
		}
		return known[needed]
	}
	return !slices.ContainsFunc(needs, func(need *fleet.Need) bool { return !need.Holds(works) })
}

// failedBoot counts one, and journals the quarantine that may follow.
func (c commandContext) failedBoot(id fleet.NodeID) state.Change {
	node := &c.fleet.Nodes[id]
	change := c.workspace.Entry(node.Name, "", "")
	change.Edit = func(r *state.Record) {
		change.Entry.Action = ""
		isNew := nodestate.NoteFailedBoot(r, node)
		if isNew {
			change.Entry.Action, change.Entry.Detail = state.ActionQuarantine, r.Quarantine
		}
	}
	return change
}

// endOfQuarantine is for a step that has succeeded. It returns nothing unless that is the start of a node which a restart has named.
func (c commandContext) endOfQuarantine(step planner.Step) []state.Change {
	if step.Action != planner.Start || !c.driver.named[step.Node] || c.approved.Observation.Records[step.Node].Quarantine == "" {
		return nil
	}
	return []state.Change{ledger.EndQuarantine(c.workspace, c.fleet.Nodes[step.Node].Name, "it has been restarted")}
}

// powerCycle switches off a node whose boot has failed, if that failure would put it in quarantine. It returns Off if the node is to be started again.
func (c commandContext) powerCycle(ctx context.Context, command executor.Command, down devices.Blocks) (providers.State, error) {
	node := &c.fleet.Nodes[command.Node]
	record, err := c.workspace.Store.Record(ctx, node.Name)
	if err != nil || !nodestate.IsLastBoot(record, node) || !c.isOwnFault(ctx, command.Node) {
		return providers.Unknown, err
	}
	// While its start is under way, other runs keep the node's needs on, and do not take its next boot for somebody else's.
	renewStart := func(r *state.Record) {
		r.Starting, r.UnreadySince, r.Updated = true, c.workspace.Now(), c.workspace.Now()
	}
	err = c.workspace.Journal(ctx, node.Name, state.ActionPowerCycle, "one more boot before its quarantine", func() error {
		if err := c.workspace.Store.Commit(ctx, state.Change{Node: node.Name, Edit: renewStart}); err != nil {
			return err
		}
		if err := c.switchOff(ctx, command, down); err != nil {
			return err
		}
		return c.workspace.Store.Commit(ctx, state.Change{Node: node.Name, Edit: func(r *state.Record) {
			renewStart(r)
			r.FailedBoots, r.Booted = r.FailedBoots+1, c.workspace.Now()
		}})
	})
	if err != nil {
		return providers.Unknown, err
	}
	return providers.Off, nil
}

// switchOff makes the last checks of a stop, and returns once the node has been off for a while. It cuts the power where it can, since
// a node that hangs takes no shutdown.
func (c commandContext) switchOff(ctx context.Context, command executor.Command, down devices.Blocks) error {
	const pollEvery, leastTimeOff = time.Second, 5 * time.Second
	id, node := command.Node, &c.fleet.Nodes[command.Node]
	if c.powerNow(ctx, id) == fleet.Off {
		return nil
	}
	command.Operation = fleet.Shutdown
	if node.Offers(fleet.Cut) {
		command.Operation = fleet.Cut
	}
	if !c.holdNow(ctx, node.OffNeeds) {
		return errors.New("its off_needs do not hold")
	}
	if _, err := c.clear(ctx, command); err != nil {
		return err
	}
	// A node that fails its ready checks may have got a job from its scheduler all the same.
	for _, drainer := range c.driver.lock.runner.drainers[id] {
		if verdict, objection := drainer.Drain(ctx, c.workspace, sources.Step{Node: id, IsStop: true, WasOff: true}); verdict.HasJobs {
			return objection
		}
	}
	bounded, cancel := context.WithTimeout(ctx, node.Timeout)
	defer cancel()
	_, err := c.dispatcher.Switch(bounded, c.driver.lock.epoch, id, command.Operation, c.lockout(id), down, func() error { return c.veto(bounded, command) })
	if err != nil && !errors.Is(err, providers.ErrUnconfirmed) {
		return err
	}
	for c.powerNow(bounded, id) != fleet.Off {
		if !wait.For(bounded, pollEvery) {
			return fmt.Errorf("it has not gone off within %s", node.Timeout)
		}
	}
	wait.For(ctx, max(node.Settle, leastTimeOff))
	return ctx.Err()
}
