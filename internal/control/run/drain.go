package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
)

// drain has each of a node's drainers take it out of service. An error says why the node may not be stopped.
func (c commandContext) drain(ctx context.Context, command executor.Command) (unfinished bool, err error) {
	id := command.Node
	step := sources.Step{Node: id, IsStop: command.Report.Step.Action == planner.Stop, WasOff: c.approved.Observation.Nodes[id].Power == fleet.Off}
	var whenOff []func(*state.Record)
	for _, drainer := range c.driver.lock.runner.drainers[id] {
		verdict, objection := drainer.Drain(ctx, c.workspace, step)
		if verdict.WhenOff != nil {
			whenOff = append(whenOff, verdict.WhenOff)
			c.driver.whenOff.Store(id, whenOff)
		}
		unfinished, err = unfinished || verdict.Unfinished, cmp.Or(err, c.weigh(id, verdict, objection))
	}
	return unfinished, err
}

// weigh returns a source's objection, unless a person has named the node. Then only a job that the plan did not show counts.
func (c commandContext) weigh(id fleet.NodeID, verdict sources.Verdict, objection error) error {
	switch {
	case !c.overridesSources(id):
		return objection
	case verdict.HasJobs && len(c.approved.Observation.JobsOn(id)) == 0 && !c.approved.Request.Allows(propose.RunningJobsHazard):
		return errors.New("a job has started on it since the plan was made")
	default:
		return nil
	}
}

// changeWhenOff returns the drainers' edits of a node's record, if a report shows that the node is off.
func (d *driver) changeWhenOff(report executor.Report) state.Change {
	isOff := report.Outcome == executor.Begun && report.Adopts || report.Outcome == executor.Done && report.Step.Action == planner.Stop
	edits, hasEdits := d.whenOff.Load(report.Step.Node)
	if !isOff || !hasEdits {
		return state.Change{}
	}
	return state.Change{Node: d.fleet.Nodes[report.Step.Node].Name, Edit: func(r *state.Record) {
		for _, edit := range edits.([]func(*state.Record)) {
			edit(r)
		}
	}}
}

func (c commandContext) checkDrainersReady(ctx context.Context, id fleet.NodeID) (err error) {
	for _, drainer := range c.driver.lock.runner.drainers[id] {
		err = cmp.Or(err, drainer.CheckReady(ctx, c.workspace, id))
	}
	return err
}

// resume puts a node back into service. The next run tries again after a failure.
func (d *driver) resume(ctx context.Context, id fleet.NodeID) {
	for _, drainer := range d.lock.runner.drainers[id] {
		if err := drainer.Resume(ctx, d.workspace, id); err != nil {
			d.notResumed.CompareAndSwap(nil, new(fmt.Errorf("%s is on, but %w", d.fleet.Nodes[id].Name, err)))
		}
	}
}

// resumeLeftDrained puts back into service the working nodes that an earlier run drained, and left so because it died or failed.
func (d *driver) resumeLeftDrained(ctx context.Context) {
	statuses := d.executor.Statuses()
	drained := collect.Filter(d.approved.Observation.Drained, func(id fleet.NodeID) bool {
		return statuses[id].Power == fleet.On && statuses[id].Phase == planner.Steady && !statuses[id].Held &&
			!d.result.Interrupted && !d.approved.Request.IsEmergency() && d.approved.Observation.Nodes[id].Ready
	})
	observe.InParallel(len(drained), func(i int) { d.resume(ctx, drained[i]) })
}
