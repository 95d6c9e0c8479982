package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/nodeset"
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

// prepareStop runs the before_stop hooks of a node whose drainers have agreed to its stop.
func (c commandContext) prepareStop(ctx context.Context, command executor.Command) error {
	id := command.Node
	if c.approved.Request.SkipsHooks && c.driver.named[id] {
		return nil
	}
	record, err := c.workspace.Store.Record(ctx, c.fleet.Nodes[id].Name)
	if err == nil {
		err = c.veto(ctx, command)
	}
	// A node that has not been ready since it was off has not been put into service, and could hardly pass its hooks.
	isUnready := command.Report.Phase == planner.Unready
	if err != nil || isUnready && record.Hooks.WasOff {
		return err
	}
	for _, drainer := range c.driver.lock.runner.drainers[id] {
		if preparer, prepares := drainer.(sources.Preparer); prepares && err == nil {
			err = preparer.PrepareStop(ctx, c.workspace, id)
		}
	}
	c.driver.noteHooks(ctx, id, err, func(h *state.Hooks) *state.Backoff { return &h.FailedStop })
	if err == nil {
		return nil
	}
	if isUnready {
		// The executor gives no unready node back to its scheduler, and so asks for no Resume.
		c.driver.resumeWith(ctx, id, isPreparer)
	}
	return fault.Mark(err, errHookFailed)
}

// errHookFailed marks the cause of a stop that a hook has called off.
var errHookFailed = errors.New("a hook has failed")

func isPreparer(drainer sources.Drainer) bool {
	_, is := drainer.(sources.Preparer)
	return is
}

// noteHooks records how some hooks have ended, in the back-off that pick returns. A hook that ended with the run has not failed.
func (d *driver) noteHooks(ctx context.Context, id fleet.NodeID, failure error, pick func(*state.Hooks) *state.Backoff) {
	node, now := &d.fleet.Nodes[id], d.workspace.Now()
	if ctx.Err() == nil {
		// A state that cannot be written ends the run at its next journal entry.
		_ = d.workspace.Store.Commit(ctx, state.Change{Node: node.Name, Edit: func(r *state.Record) {
			nodestate.NoteHooks(d.workspace, pick(&r.Hooks), node, failure, now)
		}})
	}
}

// resume puts a node back into service. A later run tries again after a failure.
func (d *driver) resume(ctx context.Context, id fleet.NodeID) {
	d.resumeWith(ctx, id, func(sources.Drainer) bool { return true })
}

func (d *driver) resumeWith(ctx context.Context, id fleet.NodeID, isDue func(sources.Drainer) bool) {
	for _, drainer := range collect.Filter(d.lock.runner.drainers[id], isDue) {
		err := drainer.Resume(ctx, d.workspace, id)
		if isPreparer(drainer) {
			d.noteHooks(ctx, id, err, func(h *state.Hooks) *state.Backoff { return &h.FailedResume })
		}
		if err != nil {
			d.notResumed.CompareAndSwap(nil, new(fmt.Errorf("%s is on, but %w", d.fleet.Nodes[id].Name, err)))
		}
	}
}

// finishHooks runs the hooks that an earlier run has left on working nodes, because it died or they failed.
func (d *driver) finishHooks(ctx context.Context) {
	if d.result.Interrupted || d.approved.Request.IsEmergency() {
		return
	}
	statuses := d.executor.Statuses()
	left := collect.Filter(nodeset.All(d.fleet), func(id fleet.NodeID) bool {
		isWorking := statuses[id].Power == fleet.On && statuses[id].Phase == planner.Steady && d.approved.Observation.Nodes[id].Ready
		return isWorking && !d.executor.IsUnderWay(id) && d.hasHooksLeft(id)
	})
	observe.InParallel(len(left), func(i int) { d.resumeWith(ctx, left[i], isPreparer) })
}

// hasHooksLeft reports whether this run is to finish the undo or after_start hooks that an earlier run has left.
// A held node that has been off may be on for a repair, so its hooks wait for the end of its hold.
func (d *driver) hasHooksLeft(id fleet.NodeID) bool {
	o, node := d.approved.Observation, &d.fleet.Nodes[id]
	hooks, isNamedRun := &o.Records[id].Hooks, d.approved.Request.StopsNamedNodes()
	switch {
	case !node.HasHooks() || !hooks.ArePending() || o.OnlyStarts || d.approved.Request.Mode == propose.MeetLeases:
		return false
	case isNamedRun && !d.named[id] && (d.approved.Request.Mode == propose.Stop || hooks.FailedResume.Count > 0):
		// Another node's hook must not fail a person's command. A restart does finish what an earlier batch's death has left.
		return false
	case o.Index.HoldOf[id] != nil && hooks.WasOff, nodestate.BackoffApplies(d.workspace, hooks.FailedResume, node):
		return false
	default:
		// A step that ran hooks in this round has also seen to what was left.
		return !slices.ContainsFunc(d.result.Ended, func(report executor.Report) bool {
			return report.Step.Node == id && (report.Step.Action == planner.Start || errors.Is(report.Cause, errHookFailed))
		})
	}
}

// waitsForHooks reports whether a running node is not as a run of the whole site would have it, because its hooks have a back-off.
func (d *driver) waitsForHooks(id fleet.NodeID) bool {
	node, hooks := &d.fleet.Nodes[id], &d.approved.Observation.Records[id].Hooks
	if request := d.approved.Request; !node.HasHooks() || !request.IsWholeSite() && request.Mode != propose.AllOff {
		return false
	}
	return nodestate.BackoffApplies(d.workspace, hooks.FailedResume, node) ||
		nodestate.BackoffApplies(d.workspace, hooks.FailedStop, node) && !d.result.Final.Why[id].Cause.IsUse()
}
