package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/dispatch"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/lease"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
)

// watchEvery is how often a run looks in the ledger for what others have asked.
const watchEvery = 250 * time.Millisecond

// driver runs the executor against the providers, the store and the clock.
type driver struct {
	lock       *Lock
	workspace  *workspace.Workspace
	fleet      *fleet.Fleet
	dispatcher *dispatch.Dispatcher
	began      time.Time
	approved   *propose.Proposal
	watcher    Watcher
	executor   *executor.Executor
	commands   sync.WaitGroup
	// replies has room for one from each node, so that a burst of them is handled together.
	replies chan executor.Reply
	// latest is the ledger as it was last read. Commands read it too.
	latest atomic.Pointer[workspace.LedgerIndex]
	// named holds the nodes of a stop or a restart.
	named map[fleet.NodeID]bool

	guestListings batch.Batcher[[]fleet.NodeID, hostsByGuest]
	dependents    batch.Batcher[dependentsOf, map[fleet.NodeID]bool]
	newDemand     newDemand
	caps          capWatch
	plannedCaps   plannedCaps
	// whenOff has, by node, the []func(*state.Record) of its drainers' verdicts.
	whenOff sync.Map
	// notResumed is the first failure to end a drain.
	notResumed atomic.Pointer[error]

	// basis is what each new plan is made from, apart from the nodes' progress.
	basis    planner.Input
	gatherer *propose.Gatherer
	// lastLease is the newest lease that is in the basis, and turn the managers' last change that is.
	lastLease, managersTurn int
	// restarting holds what a restart has stopped, once it is to be started again.
	restarting map[fleet.NodeID]bool
	// stops holds the approved stops, and started the nodes that this run brought up.
	stops, started map[fleet.NodeID]bool
	outcomes       map[stepKey]executor.Outcome
	hasBegunStep   bool
	// handOverAt, if set, is when the run leaves its steps, and the lock, to an administrator.
	handOverAt time.Time
	result     Result
}

func newDriver(l *Lock, p *propose.Proposal, watcher Watcher) *driver {
	site, dispatcher := l.workspace.Config, l.runner.dispatcher
	d := &driver{
		lock: l, workspace: l.workspace, fleet: site.Fleet, dispatcher: dispatcher, began: l.workspace.Clock.Wall(), watcher: watcher,
		replies: make(chan executor.Reply, len(site.Fleet.Nodes)), named: collect.Set(p.Request.Named), gatherer: propose.NewGatherer(site),
		executor: executor.New(executor.Config{
			Fleet: site.Fleet, Nodes: p.Input.Nodes, Guests: p.Input.Guests, Pace: p.Request.Pace(site), Poll: dispatcher.Devices.Polls(),
			Drained: collect.Set(slices.Collect(maps.Keys(l.runner.drainers))), Cut: p.Request.ForcedCuts(), Deadline: p.Request.Deadline.Round(0),
		}),
	}
	d.guestListings.Run, d.dependents.Run = d.listGuests, readDependents
	d.newDemand.site, d.newDemand.schedules = site, schedule.New(site)
	d.caps.gatherer = propose.NewGatherer(site)
	d.approve(p)
	if p.Request.WhenIdle {
		d.lastLease = 0 // A batch's plan serves no lease, and some may be waiting for the lock.
	}
	return d
}

func (d *driver) approve(p *propose.Proposal) {
	d.approved, d.basis, d.lastLease, d.managersTurn = p, p.Input, p.LastLease, p.Observation.Ledger.Turn
	d.stops, d.started, d.outcomes = propose.NodesWith(p.Plan.Steps, planner.Stop), map[fleet.NodeID]bool{}, map[stepKey]executor.Outcome{}
	d.latest.Store(p.Observation.Index)
	d.notePlanned()
	d.caps.forget()
	d.plannedCaps.replace(p.Input.Caps, d.executor.Statuses())
	d.executor.Load(p.FirstStage())
	d.result = Result{Final: p.FirstStage()}
	d.watcher.Planned(p.Plan)
}

// notePlanned records which demands the present plan has allowed for. That includes the leases that the run began with, since a plan such
// as --all-off ignores them on purpose.
func (d *driver) notePlanned() {
	o := d.approved.Observation
	d.newDemand.plannedFor(d.basis.Demands, lease.Demands(d.workspace.Config, o.Ledger, o.At))
}

// now is the executor's clock. It only ever runs on, whatever is done to the wall clock meanwhile.
func (d *driver) now() time.Time {
	return d.began.Round(0).Add(d.workspace.Clock.Wall().Sub(d.began))
}

func (d *driver) loop(ctx context.Context, windDown <-chan struct{}, renewer Renewer) {
	timer, watch := time.NewTimer(0), time.NewTicker(watchEvery)
	defer timer.Stop()
	defer watch.Stop()
	var observations <-chan *observe.Observation
	if renewer != nil {
		observations = renewer.Observations()
	}
	for {
		select {
		case <-windDown:
			windDown = nil
			d.stopBeginningSteps("")
		default:
		}
		for d.executor.NeedsPlan() {
			d.replan(ctx)
		}
		commands, wake := d.executor.Next(d.now())
		for _, command := range commands {
			d.begin(ctx, command)
		}
		timer.Stop()
		if !wake.IsZero() {
			timer.Reset(wake.Sub(d.now()))
		}
		if d.executor.IsFinished() {
			d.askForMoreWork(ctx)
			if !d.executor.NeedsPlan() {
				return
			}
			continue
		}
		select {
		case reply := <-d.replies:
			d.executor.Handle(d.now(), reply)
			// Failures come in bursts, and one new plan does for all of them.
			for range len(d.replies) {
				d.executor.Handle(d.now(), <-d.replies)
			}
		case <-watch.C:
			if isTakenOver := d.watch(ctx); isTakenOver {
				return
			}
		case seen := <-observations:
			d.renew(ctx, seen, renewer)
		case <-timer.C:
		case <-windDown:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			d.result.Interrupted = true
			return
		}
	}
}

func (d *driver) stopBeginningSteps(reason string) {
	d.executor.WindDown()
	if !d.result.Interrupted {
		d.result.Interrupted = true
		d.watcher.WindingDown(d.executor.UnderWay(), reason)
	}
}

func (d *driver) fail(err error) {
	d.executor.WindDown()
	if d.result.Err == nil {
		d.result.Err = err
	}
}

// watch acts on what others have put in the ledger.
func (d *driver) watch(ctx context.Context) (isTakenOver bool) {
	index, err := d.readIndex(ctx)
	if err != nil {
		if ctx.Err() == nil {
			d.fail(err)
		}
		return false
	}
	return d.followLedger(index)
}

func (d *driver) followLedger(index *workspace.LedgerIndex) (isTakenOver bool) {
	if err := d.workspace.CheckEmergency(index.Ledger, d.approved.Observation.Ledger, d.lock.emergency); err != nil {
		d.stopBeginningSteps(err.Error())
		return true
	}
	if !ledger.SameOverlays(d.workspace.Config, index.Ledger, d.approved.Observation.Ledger) && !d.approved.Request.IsEmergency() {
		d.stopBeginningSteps(ledger.OverlaysChanged)
	}
	if _, err := d.lock.epoch.Number(); err != nil {
		d.fail(fmt.Errorf("a command that was not answered could not be taken back: %w", err))
		return true // Its step would wait out its timeout, where the next run sends it again at once.
	}
	present := d.caps.present(d.approved.Request, index.Ledger, d.workspace.Clock.Wall())
	if tighter, looser := caps.Compare(d.plannedCaps.latest, present); tighter != nil || looser != nil {
		d.executor.Reconsider()
	}
	if d.approved.Request.WhenIdle {
		return d.followLeases(index)
	}
	if !d.approved.Request.IsUnattended() {
		return false
	}
	if d.handOverAt.IsZero() && mustGiveWay(d.workspace, index.Ledger) {
		d.handOverAt, d.result.GaveWay = d.now().Add(giveWayWithin), true
		d.stopBeginningSteps("an administrator is waiting for the lock")
	}
	if reason := d.commandContext().objectionToGoingOn(index.Ledger); reason != "" {
		d.stopBeginningSteps(reason)
	} else if index.LastLease != d.lastLease || index.Turn != d.managersTurn || d.newDemand.hasOpened(d.approved, d.workspace.Clock.Wall()) {
		d.executor.Reconsider()
	}
	return !d.handOverAt.IsZero() && d.now().After(d.handOverAt)
}

// objectionToGoingOn says why an unattended run may send no more commands, if that is so.
func (c commandContext) objectionToGoingOn(stored *state.Ledger) string {
	switch {
	case !c.approved.Request.IsUnattended():
		return ""
	case c.workspace.IsSuperseded(stored):
		return workspace.ErrSuperseded.Error()
	default:
		return c.workspace.PauseReason(stored)
	}
}

// askForMoreWork asks for another plan if the last one is done and the work is not.
func (d *driver) askForMoreWork(ctx context.Context) {
	p := d.approved
	if p.Request.IsUnattended() || p.Request.WhenIdle {
		d.watch(ctx)
	}
	d.beginSecondStage()
}

// beginSecondStage has a restart start its nodes again, unless it is at that already.
func (d *driver) beginSecondStage() {
	if p := d.approved; p.Request.Mode == propose.Restart && d.restarting == nil {
		d.basis = p.SecondStage(p.Request.Demands(d.gatherer, p.Observation.Index, p.Observation, p.Observation.At), d.executor.Statuses())
		d.restarting = collect.Set(slices.Concat(p.Request.Named, p.Dependents))
		d.executor.Reconsider()
	}
}

// readIndex is cheap while the ledger is unchanged. Any goroutine may call it.
func (d *driver) readIndex(ctx context.Context) (*workspace.LedgerIndex, error) {
	stored, err := d.workspace.Store.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	index := d.latest.Load()
	if index.Ledger != stored {
		index = workspace.NewLedgerIndex(d.workspace.Config, stored, d.workspace.Now())
		d.latest.Store(index)
	}
	return index, nil
}
