package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/executor"
)

// dispatch runs a command in the background.
func (d *driver) dispatch(ctx context.Context, command executor.Command) {
	if report := command.Report; command.Kind == executor.Journal {
		d.watcher.Reported(report)
		if report.Adopts {
			d.started[command.Node] = true
		}
		if report.Outcome.Ends() {
			d.result.Ended = append(d.result.Ended, report)
		}
	}
	d.commands.Go(func() {
		if !command.Deadline.IsZero() {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, command.Deadline.Sub(d.now()))
			defer cancel()
		}
		d.replies <- d.perform(ctx, command)
	})
}

func (d *driver) perform(ctx context.Context, command executor.Command) executor.Reply {
	node, reply := &d.Fleet.Nodes[command.Node], executor.Reply{Node: command.Node}
	switch command.Kind {
	case executor.Read:
		reply.State, reply.Err = d.observer.read(ctx, node)
	case executor.Send:
		reply.Err = d.devices.Switch(ctx, node.Devices[0], command.Operation)
	case executor.CheckReady:
		reply.Err = d.observer.check(ctx, "ready", node.Ready)
	case executor.Clear:
		reply.Powered, reply.Err = d.stillPowered(ctx, command.Powered)
		if reply.Err == nil {
			reply.Err = d.objectionToStop(ctx, node)
		}
	case executor.Journal:
		reply.Err = d.store.Commit(ctx, d.changeFor(command.Report))
	}
	return reply
}

// stillPowered returns those of the nodes that do not read as off, and an error if there are any.
func (d *driver) stillPowered(ctx context.Context, ids []fleet.NodeID) (map[fleet.NodeID]fleet.Power, error) {
	powers := make([]fleet.Power, len(ids))
	inParallel(len(ids), func(i int) {
		state, _ := d.observer.read(ctx, &d.Fleet.Nodes[ids[i]]) // An error leaves it unknown, which is not off.
		powers[i] = executor.PowerOf(state)
	})
	notOff := map[fleet.NodeID]fleet.Power{}
	var names []string
	for i, power := range powers {
		if power != fleet.Off {
			notOff[ids[i]], names = power, append(names, d.Fleet.Nodes[ids[i]].Name)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	return notOff, fmt.Errorf("it powers %s, which did not read as off", fleet.FoldHosts(names))
}

// objectionToStop looks for what may have changed since the plan was made.
func (d *driver) objectionToStop(ctx context.Context, node *fleet.Node) error {
	if err := d.observer.check(ctx, "idle", node.Idle); err != nil {
		return err
	}
	record, err := d.store.Record(ctx, node.Name)
	if err == nil && !isAdopted(record, node) && !d.approved.stopsUnadopted(d.approved.Observation) {
		return errors.New("it is not adopted")
	}
	return err
}
