package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/sources/queue"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// drainNode takes a node out of service, and then looks again: a job may have landed in between.
// An error says why the node may not be stopped.
func (d errand) drainNode(ctx context.Context, id fleet.NodeID) error {
	scheduler, name := d.schedulerOf[id], d.Fleet.Nodes[id].Name
	node, err := scheduler.Node(ctx, name)
	if err == nil && node.Service == queue.InService {
		if err = d.journalled(ctx, name, "drain", "", func() error { return scheduler.Drain(ctx, node) }); err == nil {
			node, err = scheduler.Node(ctx, name)
		}
	}
	if err == nil {
		d.slurmds.Store(id, node.Slurmd)
	}
	switch {
	case d.named[id]:
		return d.objectionOfJobs(id, node)
	case err != nil:
		return fmt.Errorf("queue %q cannot drain it: %w", scheduler.Name, err)
	case node.Objection() != "":
		return errors.New(node.Objection())
	case node.Service == queue.InService:
		return fmt.Errorf("queue %q still has it in service after its drain", scheduler.Name)
	default:
		return nil
	}
}

// objectionOfJobs is for a node that a person has named, and who has not been told of the job that has landed on it since.
func (d errand) objectionOfJobs(id fleet.NodeID, node queue.Node) error {
	if node.HasJobs && len(d.approved.Observation.jobsOn(id)) == 0 && !d.approved.allows(runningJobs) {
		return errors.New("a job has started on it since the plan was made")
	}
	return nil
}

// objectionOfPowerSaver is the last look at a node of a Slurm that calls napctl, which cannot be drained.
func (d errand) objectionOfPowerSaver(ctx context.Context, id fleet.NodeID, isSuspended bool) error {
	scheduler := d.powerSaverOf[id]
	if scheduler == nil {
		return nil
	}
	node, err := scheduler.Node(ctx, d.Fleet.Nodes[id].Name)
	if d.named[id] {
		return d.objectionOfJobs(id, node)
	}
	return busyUnderPowerSave(scheduler, node, err, isSuspended || d.approved.Observation.Nodes[id].Power == fleet.Off)
}

var errNotRegistered = errors.New("Slurm has not heard from its slurmd since it came on") //nolint:staticcheck // Slurm is a name.

// noteSlurmd remembers, of a node that is off, which slurmd Slurm heard from last.
func (d *driver) noteSlurmd(report executor.Report) state.Change {
	isOff := report.Outcome == executor.Begun && report.Adopts || report.Outcome == executor.Done && report.Step.Action == planner.Stop
	started, isKnown := d.slurmds.Load(report.Step.Node)
	if !isOff || !isKnown {
		return state.Change{}
	}
	return state.Change{Node: d.Fleet.Nodes[report.Step.Node].Name, Edit: func(r *state.Record) { r.LastSlurmd = started.(time.Time) }}
}

// checkRegistered leaves a scheduler that cannot be read to resumeNode, which reports it.
func (d *driver) checkRegistered(ctx context.Context, id fleet.NodeID) error {
	if scheduler := d.schedulerOf[id]; scheduler != nil {
		if node, err := scheduler.Node(ctx, d.Fleet.Nodes[id].Name); err == nil && node.Service == queue.DrainedByNapctl {
			return d.objectionToResume(ctx, id, node)
		}
	}
	return nil
}

func (d *driver) objectionToResume(ctx context.Context, id fleet.NodeID, node queue.Node) error {
	record, err := d.store.Record(ctx, d.Fleet.Nodes[id].Name)
	if err == nil && !node.HasRegistered(record.LastSlurmd) {
		return errNotRegistered
	}
	return err
}

// resumeNode ends napctl's own drain, and no other. A failure is left to the next run.
func (d *driver) resumeNode(ctx context.Context, id fleet.NodeID) {
	scheduler, name := d.schedulerOf[id], d.Fleet.Nodes[id].Name
	node, err := scheduler.Node(ctx, name)
	if err == nil && (node.Service == queue.DrainedByNapctl || node.HasStaleMark) {
		if err = d.objectionToResume(ctx, id, node); err == nil {
			err = d.journalled(ctx, name, "resume", "", func() error { return scheduler.Resume(ctx, node) })
		}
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
