package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/queue"
	"github.com/napctl/napctl/planner"
)

// drainNode takes a node out of service, and then looks again: a job may have landed in between.
// An error says why the node may not be stopped.
func (d *driver) drainNode(ctx context.Context, id fleet.NodeID) error {
	scheduler, name := d.schedulerOf[id], d.Fleet.Nodes[id].Name
	node, err := scheduler.Node(ctx, name)
	if err == nil && node.Service == queue.InService {
		if err = d.journalled(ctx, name, "drain", "", func() error { return scheduler.Drain(ctx, node) }); err == nil {
			node, err = scheduler.Node(ctx, name)
		}
	}
	switch {
	case d.named[id]:
		return nil
	case err != nil:
		return fmt.Errorf("queue %q cannot drain it: %w", scheduler.Name, err)
	case node.Busy != "":
		return errors.New(node.Busy)
	case node.Service == queue.InService:
		return fmt.Errorf("queue %q still has it in service after its drain", scheduler.Name)
	default:
		return nil
	}
}

// resumeNode ends napctl's own drain, and no other. A failure is left to the next run.
func (d *driver) resumeNode(ctx context.Context, id fleet.NodeID) {
	scheduler, name := d.schedulerOf[id], d.Fleet.Nodes[id].Name
	node, err := scheduler.Node(ctx, name)
	if err == nil && (node.Service == queue.DrainedByNapctl || node.HasStaleMark) {
		err = d.journalled(ctx, name, "resume", "", func() error { return scheduler.Resume(ctx, node) })
	}
	if err != nil {
		d.notResumed.CompareAndSwap(nil, new(fmt.Errorf("%s is on, but queue %q has not resumed it: %w", name, scheduler.Name, err)))
	}
}

// resumeStrays is for the drains that a run which died or failed has left on working nodes.
func (d *driver) resumeStrays(ctx context.Context) {
	statuses := d.executor.Statuses()
	strays := filter(d.approved.Observation.drained, func(id fleet.NodeID) bool {
		return statuses[id].Power == fleet.On && statuses[id].Phase == planner.Steady && !statuses[id].Held &&
			!d.result.Interrupted && !d.approved.IsEmergency() && d.approved.Observation.Nodes[id].Ready
	})
	inParallel(len(strays), func(i int) { d.resumeNode(ctx, strays[i]) })
}
