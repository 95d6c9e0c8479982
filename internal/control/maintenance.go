package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
)

// MaintenanceJob is a restart, a stop or an --all-off that drains its nodes, and waits until they are idle.
type MaintenanceJob struct {
	// Request is for the whole maintenance. Each batch has it with fewer nodes.
	Request propose.Request
	// MaxFailures is how many nodes must fail for the maintenance to end, or 0 for no bound.
	MaxFailures int
	// Resume carries on an interrupted restart, however long ago that was.
	Resume bool
	// Approve is shown what will happen, before anything is drained. An error from it ends the job.
	Approve func(*MaintenancePreview) error
	// Waiting is told why each node holds the maintenance up, whenever that changes.
	Waiting func(Reasons)
	// Watch and WindDown are as in Job.
	Watch    func(*propose.Proposal) (watcher run.Watcher, done func())
	WindDown <-chan struct{}
}

// Reasons has a clause for each of some nodes.
type Reasons map[fleet.NodeID]string

// MaintenanceResult is how far a maintenance got.
type MaintenanceResult struct {
	Fleet  *fleet.Fleet
	Record state.Maintenance
	// Done includes the nodes that were done before a maintenance was resumed.
	Done                       []fleet.NodeID
	Failed, LeftOut, Remaining Reasons
	// Steps has the last report of each step of each batch.
	Steps                []executor.Report
	Resumed, Interrupted bool
	// HoldFor is the request's.
	HoldFor time.Duration
	// Advice says how to resume the maintenance, if it can be.
	Advice string
	Took   time.Duration
	// Err is what ended the maintenance early.
	Err error
}

// IsComplete reports whether every node is done, but for those that were left out.
func (r *MaintenanceResult) IsComplete() bool {
	return len(r.Failed)+len(r.Remaining) == 0 && r.Err == nil && !r.Interrupted
}

const (
	// The time between two rounds grows from shortestRest to longestRest while nothing is switched, since each reads the whole site.
	shortestRest, longestRest = 250 * time.Millisecond, 30 * time.Second
	// mostTries is how often in a row a node, or the maintenance as a whole, may get nowhere with no job to wait for.
	mostTries = 3
	// mostCalledOff is higher, since on a lively site cron often gets in between.
	mostCalledOff = 20
	// A batch waits for the lock for lockWait at a time. After lockPatience it has an unattended run give way, as any stop does.
	lockWait, lockPatience = 2 * time.Second, time.Minute
)

// maintenance is one command's work on a MaintenanceJob. Each round observes the site, chooses the nodes to drain, and runs a batch
// for those of them that are idle. Only a batch holds the run lock.
type maintenance struct {
	MaintenanceJob
	controller *Controller
	workspace  *workspace.Workspace
	// record is this command's copy of what stored has in the ledger.
	record state.Maintenance
	stored *ledger.Maintenance
	// first is the observation that the preview was made from.
	first *observe.Observation

	done map[fleet.NodeID]bool
	// seenBooting marks the nodes whose start another run began, and that this command has waited for.
	seenBooting map[fleet.NodeID]bool
	// tries counts the batches that got nowhere with a node, and stalls the rounds that had nothing to do or to wait for.
	tries  map[fleet.NodeID]int
	stalls int
	// calledOff counts the batches in a row that errChanged has ended.
	calledOff int
	// lastBatch is when a batch last ran, and lockedSince when the next first found the lock taken. Each may be zero.
	lastBatch, lockedSince time.Time
	told                   Reasons
	result                 MaintenanceResult
}

func (c *Controller) newRecord(request propose.Request) state.Maintenance {
	kinds := map[propose.Mode]state.MaintenanceKind{
		propose.Restart: state.MaintenanceRestart, propose.Stop: state.MaintenanceStop, propose.AllOff: state.MaintenanceAllOff,
	}
	return state.Maintenance{
		Kind: kinds[request.Mode], Nodes: nodeset.Fold(c.Workspace.Config.Fleet, slices.Concat(request.Named, request.Targets)),
		Rolling: request.Rolling, By: c.Workspace.User, Reason: request.Reason,
	}
}

// CancelMaintenance ends each maintenance that has the request's mode and any of its nodes, and puts their nodes back into service.
func (c *Controller) CancelMaintenance(ctx context.Context, request propose.Request) ([]state.Maintenance, error) {
	cancelled, err := ledger.CancelMaintenance(ctx, c.Workspace, c.newRecord(request))
	if err == nil {
		c.endDrains(ctx)
	}
	return cancelled, err
}

func (c *Controller) endDrains(ctx context.Context) {
	if err := c.TellSchedulers(ctx); err != nil {
		c.Workspace.Warn("the drained nodes may be out of service until the next run: " + err.Error())
	}
}

// Maintain carries out a maintenance, or resumes the interrupted one that has the same mode and the same nodes.
// An error means that nothing was drained or switched.
func (c *Controller) Maintain(ctx context.Context, job MaintenanceJob) (*MaintenanceResult, error) {
	job.Request.WhenIdle, job.Request.Named = true, nodeset.Of(job.Request.Named)
	m := &maintenance{
		MaintenanceJob: job, controller: c, workspace: c.Workspace, record: c.newRecord(job.Request),
		done: map[fleet.NodeID]bool{}, seenBooting: map[fleet.NodeID]bool{}, tries: map[fleet.NodeID]int{},
		result: MaintenanceResult{Fleet: c.Workspace.Config.Fleet, Failed: Reasons{}, HoldFor: job.Request.HoldFor},
	}
	preview, err := m.preview(ctx)
	if err == nil {
		err = job.Approve(preview)
	}
	if err != nil {
		return nil, err
	}
	for _, hazard := range preview.Hazards {
		if hazard.Withheld {
			m.result.Record, m.result.Err = m.record, fmt.Errorf("nothing was drained or switched, for want of --allow %s", hazard.Name)
			return &m.result, nil
		}
		m.Request.Allow = append(slices.Clip(m.Request.Allow), hazard.Name)
	}
	m.Request.Oversight = propose.AutoApproved
	if !m.result.Resumed {
		m.record.Since = m.workspace.Now()
	}
	if m.stored, err = ledger.BeginMaintenance(ctx, m.workspace, m.record); err != nil {
		return nil, err
	}
	began := time.Now()
	m.runRounds(ctx)
	m.end(context.WithoutCancel(ctx))
	m.result.Took = time.Since(began)
	return &m.result, nil
}

// runRounds goes on until the maintenance is over, is interrupted, or is lost to another command.
func (m *maintenance) runRounds(ctx context.Context) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	// Once going has ended, no more steps begin.
	going, windDown := context.WithCancel(ctx)
	defer windDown()
	renewing, stopRenewing := context.WithCancel(ctx)
	defer stopRenewing()
	helpers.Go(func() {
		m.stored.RenewUntilLost(renewing)
		windDown()
	})
	helpers.Go(func() {
		select {
		case <-m.WindDown:
			windDown()
		case <-going.Done():
		}
	})
	for began := time.Now(); ; {
		o, err := m.controller.Observer.Observe(going)
		isOver := false
		if err == nil {
			isOver, err = m.round(ctx, o, going.Done())
		}
		if going.Err() != nil {
			m.result.Interrupted = true
			return
		}
		if isOver || err != nil {
			m.result.Err = err
			return
		}
		wait.For(going, min(max(time.Since(cmp.Or(m.lastBatch, began))/4, shortestRest), longestRest))
	}
}

func (m *maintenance) end(ctx context.Context) {
	result := &m.result
	result.Record, result.Done = m.record, slices.Sorted(maps.Keys(m.done))
	maps.DeleteFunc(result.Remaining, func(id fleet.NodeID, _ string) bool { return m.done[id] || result.Failed[id] != "" })
	err := m.stored.End(ctx, result.IsComplete())
	if errors.Is(err, ledger.ErrMaintenanceLost) {
		result.Err = err
	} else if err != nil || !result.IsComplete() {
		result.Err = errors.Join(result.Err, err)
		result.Record.Until = m.workspace.Now()
		result.Advice = result.Record.Advice(result.Record.Until)
	}
	m.controller.endDrains(ctx)
}

// round drains the next nodes, and switches those that are idle.
func (m *maintenance) round(ctx context.Context, o *observe.Observation, windDown <-chan struct{}) (isOver bool, err error) {
	if err := m.objectionToGoingOn(o.Ledger); err != nil {
		return true, err
	}
	s, err := m.survey(o)
	switch {
	case err != nil:
		return true, err
	case m.MaxFailures > 0 && len(m.result.Failed) >= m.MaxFailures && len(m.result.Remaining) > 0:
		return true, fmt.Errorf("the failures have reached --max-failures %d", m.MaxFailures)
	case len(m.result.Remaining) == 0 && !m.mustPause():
		return true, nil
	}
	next := m.choose(s)
	m.record.Draining, m.record.Chosen = m.result.Fleet.Names(next.draining), o.At
	m.record.Down = m.result.Fleet.Names(nodeset.Of(s.down, s.failed))
	if err := m.store(ctx); err != nil {
		return true, err
	}
	maps.Copy(m.result.Remaining, next.obstacles)
	maps.Copy(m.result.Remaining, next.waiting)
	for id := range next.waiting {
		delete(m.tries, id)
	}
	if err := m.controller.TellSchedulers(ctx); err != nil {
		// A node that is not drained could get a job at any moment.
		m.tell(reasonForAll(next.draining, "the drain failed: "+err.Error()))
		return false, nil //nolint:nilerr // The next round tries again.
	}
	m.stalls++
	if len(next.batch)+len(next.waiting) > 0 || m.mustPause() {
		m.stalls = 0
	}
	if len(next.batch) == 0 && !m.mustPause() {
		m.tell(next.waiting)
		return m.stalls >= mostTries, nil
	}
	return false, m.runBatch(ctx, next.batch, windDown)
}

// mustPause is true of an --all-off until its first batch, which pauses the site even if every node is busy.
func (m *maintenance) mustPause() bool {
	return m.Request.Mode == propose.AllOff && m.lastBatch.IsZero()
}

func (m *maintenance) objectionToGoingOn(stored *state.Ledger) error {
	switch {
	case m.workspace.IsSuperseded(stored):
		return workspace.ErrSuperseded
	case !ledger.SameOverlays(m.workspace.Config, stored, m.first.Ledger):
		return errors.New(ledger.OverlaysChanged)
	case m.Request.Mode == propose.AllOff && !m.mustPause() && stored.Pause == nil:
		return errors.New("somebody has unpaused the site")
	default:
		return m.workspace.CheckEmergency(stored, m.first.Ledger, "")
	}
}

// pauseReason is set by a pause or a freeze that has begun since the command did. Without it, a restart would undo somebody's --all-off.
func (m *maintenance) pauseReason(stored *state.Ledger) string {
	wasPaused := workspace.PauseReason(m.workspace.Config, m.first.Ledger, m.first.At) != ""
	if m.Request.Mode == propose.AllOff || wasPaused && (stored.Pause == nil || stored.Pause.Since.Before(m.first.At)) {
		return ""
	}
	return m.workspace.PauseReason(stored)
}

func (m *maintenance) store(ctx context.Context) error {
	return m.stored.Edit(ctx, func(stored *state.Maintenance) {
		stored.Draining, stored.Chosen, stored.Down, stored.Batch = m.record.Draining, m.record.Chosen, m.record.Down, m.record.Batch
	})
}

func (m *maintenance) tell(waiting Reasons) {
	if len(waiting) > 0 && !maps.Equal(waiting, m.told) {
		m.Waiting(waiting)
	}
	m.told = waiting
}

func reasonForAll(ids []fleet.NodeID, why string) Reasons {
	reasons := Reasons{}
	for _, id := range ids {
		reasons[id] = why
	}
	return reasons
}

// errChanged calls a batch off, because the site is no longer as it was when the batch was chosen.
var errChanged = errors.New("each batch was called off, because the site had changed since it was chosen")

func (m *maintenance) runBatch(ctx context.Context, batch []fleet.NodeID, windDown <-chan struct{}) error {
	round := m.controller.Run(ctx, Job{
		Request: m.requestFor(batch), Watch: m.Watch, WindDown: windDown, LockTimeout: lockWait,
		isPatient: m.lockedSince.IsZero() || time.Since(m.lockedSince) < lockPatience,
		vet:       func(p *propose.Proposal) error { return m.beginBatch(ctx, p) },
	})
	if locked, isLocked := errors.AsType[*state.LockedError](round.Err); isLocked {
		m.lockedSince = cmp.Or(m.lockedSince, time.Now())
		m.tell(reasonForAll(batch, "the lock is held by "+locked.Holder))
		return nil
	}
	m.lockedSince = time.Time{}
	switch {
	case round.Result != nil:
		m.lastBatch, m.told, m.calledOff = time.Now(), nil, 0
		m.noteSteps(batch, round.Result)
		if round.Result.Err != nil {
			m.noteFailedHooks(ctx, batch)
		}
		return round.Result.Err
	case errors.Is(round.Err, errChanged) && m.calledOff < mostCalledOff:
		m.calledOff++
		return nil
	case round.Observation != nil && round.Proposal == nil:
		return nil // The next round finds out what has changed, such as a job that started before the drain.
	default:
		return round.Err
	}
}

// beginBatch looks at a batch again under the lock. It then stores which nodes go down, so that they are started again after a crash.
func (m *maintenance) beginBatch(ctx context.Context, p *propose.Proposal) error {
	o := p.Observation
	if err := m.objectionToGoingOn(o.Ledger); err != nil {
		return err
	}
	s, err := m.survey(o)
	if err != nil {
		return err
	}
	stops := runningStops(p)
	// Cron may have restarted a node, somebody may have held it, or a dependent may have come on.
	if slices.ContainsFunc(p.Request.Named, func(id fleet.NodeID) bool { return !nodeset.Has(s.pending, id) }) ||
		slices.ContainsFunc(stops, func(id fleet.NodeID) bool { return !isDrained(o, id) }) ||
		m.pauseReason(o.Ledger) != "" || m.objectionTo(s, p) != nil || withheldHazard(p) != nil {
		return errChanged
	}
	if p.Request.Mode == propose.Restart {
		// The restart found these nodes running. A start that only brings a node back must not adopt it.
		for _, id := range s.down {
			o.Nodes[id].IsRunning = true
		}
		m.record.Down, m.record.Batch = m.result.Fleet.Names(nodeset.Of(s.down, s.failed, p.Request.Named, p.Dependents)), o.At
	}
	return m.store(ctx)
}

// isDrained is false for a node that was not chosen, and for one that another run has since started and put back into service.
func isDrained(o *observe.Observation, id fleet.NodeID) bool {
	m := o.Index.DrainingFor[id]
	return m.DrainReason(o.Records[id]) != "" || m != nil && workspace.IsAhead(o.Records[id].Booted, o.At)
}

// runningStops lists the nodes that a plan stops and that are not off, which leaves out its helpers.
func runningStops(p *propose.Proposal) []fleet.NodeID {
	return collect.Filter(slices.Sorted(maps.Keys(propose.NodesWith(p.FirstStage().Steps, planner.Stop))), func(id fleet.NodeID) bool {
		return p.Observation.Nodes[id].Power != fleet.Off
	})
}

// noteSteps finds which nodes of a batch are done, and which have failed.
func (m *maintenance) noteSteps(batch []fleet.NodeID, result *run.Result) {
	m.result.Steps = append(m.result.Steps, result.Ended...)
	nouns := map[planner.Action]string{planner.Start: "start", planner.Stop: "stop"}
	own := collect.Set(slices.Concat(batch, m.workspace.Config.ResolveAll(m.record.Draining)))
	cause, wasNotIdle := "its step was not begun", false
	for _, report := range result.Ended {
		switch id, action := report.Step.Node, report.Step.Action; {
		case report.Outcome == executor.Failed && own[id] && action.Switches():
			m.result.Failed[id] = fmt.Sprintf("its %s failed: %v", nouns[action], report.Cause)
		case report.Outcome != executor.Done:
			cause = fmt.Sprintf("a step of %s did not succeed: %v", report.Step.Subject(m.result.Fleet), report.Cause)
			wasNotIdle = wasNotIdle || errors.Is(report.Cause, run.ErrNotIdle)
		case m.Request.Mode == propose.Restart && action == planner.Start && own[id] && nodeset.Has(m.Request.Named, id):
			m.done[id] = true
		}
	}
	for _, id := range batch {
		switch status := result.Statuses[id]; {
		case m.done[id] || m.result.Failed[id] != "":
		case status.Power == fleet.Off && m.Request.Mode != propose.Restart:
			m.done[id] = true
		case status.Power == fleet.Off && result.Interrupted:
			m.result.Remaining[id] = "it is off, and has not been started again"
		case !wasNotIdle && !result.Interrupted:
			m.tries[id]++
			if m.tries[id] >= mostTries {
				m.result.Failed[id] = cause
			}
		}
	}
}

// noteFailedHooks finds the nodes of a restart that have come back, and that their hooks have not put into service.
func (m *maintenance) noteFailedHooks(ctx context.Context, batch []fleet.NodeID) {
	for _, id := range batch {
		// The batch's own error ends the maintenance, even if the record cannot be read.
		record, _ := m.workspace.Store.Record(ctx, m.result.Fleet.Nodes[id].Name)
		if failed := record.Hooks.FailedResume; m.done[id] && failed.Count > 0 {
			m.result.Failed[id] = failed.Cause
			delete(m.done, id)
		}
	}
}
