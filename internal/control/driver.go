package control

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
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/planner"
)

// watchEvery is how often a run looks in the ledger for what others have asked.
const watchEvery = 250 * time.Millisecond

// driver runs the executor against the providers, the store and the clock.
type driver struct {
	*Run
	began    time.Time
	approved *Proposal
	watcher  Watcher
	executor *executor.Executor
	commands sync.WaitGroup
	// replies has room for one from each node, so that a burst of them is handled together.
	replies chan executor.Reply
	// latest is the ledger as it was last read. Commands read it too.
	latest atomic.Pointer[claims]
	// named holds the nodes of a stop or a restart, whose holds do not count.
	named map[fleet.NodeID]bool

	sweeps     batch.Batcher[[]fleet.NodeID, hostsByGuest]
	dependents batch.Batcher[dependentsOf, map[fleet.NodeID]bool]
	newDemand  newDemand
	// slurmds has, by node, the queue.Node.Slurmd that was read at its drain.
	slurmds sync.Map
	// notResumed is the first failure to end a drain.
	notResumed atomic.Pointer[error]

	// basis is what each new plan is made from, apart from the nodes' progress.
	basis planner.Input
	leads *leads
	// followed is the newest lease that is in the basis, and turn the managers' last change that is.
	followed, turn int
	// comingBack holds what a restart has stopped, once it is to be started again.
	comingBack map[fleet.NodeID]bool
	// stops holds the approved stops, and started the nodes that this run brought up.
	stops, started map[fleet.NodeID]bool
	outcomes       map[stepKey]executor.Outcome
	hasBegunStep   bool
	// leaves, if set, is when the run leaves its steps, and the lock, to an administrator.
	leaves time.Time
	result Result
}

func newDriver(r *Run, p *Proposal, watcher Watcher) *driver {
	d := &driver{
		Run: r, began: r.clock.wall(), watcher: watcher, replies: make(chan executor.Reply, len(r.Fleet.Nodes)),
		named: setOf(p.Stop), leads: newLeads(r.Site.Site),
		executor: executor.New(executor.Config{
			Fleet: r.Fleet, Nodes: p.Input.Nodes, Guests: p.Input.Guests, Pace: p.pace(r.Site.Site), Poll: r.panel.Polls(),
			Queued: setOf(slices.Collect(maps.Keys(r.schedulerOf))), Cut: p.cut(), Deadline: p.Deadline.Round(0),
		}),
	}
	d.sweeps.Run, d.dependents.Run, d.newDemand.leads = d.sweep, readDependents, newLeads(r.Site.Site)
	d.approve(p)
	return d
}

func (d *driver) approve(p *Proposal) {
	d.approved, d.basis, d.followed, d.turn = p, p.Input, p.LastLease, p.Observation.Ledger.Turn
	d.stops, d.started, d.outcomes = nodesWith(p.Steps, planner.Stop), map[fleet.NodeID]bool{}, map[stepKey]executor.Outcome{}
	d.latest.Store(p.Observation.claims)
	d.notePlanned()
	d.executor.Load(p.stage())
	d.result = Result{Final: p.stage()}
	d.watcher.Planned(p.Plan)
}

// notePlanned counts the leases that the run began with too, since some plans set them aside on purpose.
func (d *driver) notePlanned() {
	o := d.approved.Observation
	d.newDemand.plannedFor(d.basis.Demands, leaseDemands(d.Site.Site, o.Ledger, o.At))
}

// now is the executor's clock. It only ever runs on, whatever is done to the wall clock meanwhile.
func (d *driver) now() time.Time { return d.began.Round(0).Add(d.clock.wall().Sub(d.began)) }

func (d *driver) loop(ctx context.Context, drain <-chan struct{}) {
	timer, watch := time.NewTimer(0), time.NewTicker(watchEvery)
	defer timer.Stop()
	defer watch.Stop()
	var observations <-chan *Observation
	renewer, isRenewed := d.watcher.(Renewer)
	if isRenewed {
		observations = renewer.Observations()
	}
	for {
		select {
		case <-drain:
			drain = nil
			d.drain("")
		default:
		}
		for d.executor.NeedsPlan() {
			d.replan(ctx)
		}
		commands, wake := d.executor.Next(d.now())
		for _, command := range commands {
			d.dispatch(ctx, command)
		}
		timer.Stop()
		if !wake.IsZero() {
			timer.Reset(wake.Sub(d.now()))
		}
		if d.executor.IsFinished() {
			d.findMore(ctx)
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
		case <-drain:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			d.result.Interrupted = true
			return
		}
	}
}

func (d *driver) drain(reason string) {
	d.executor.Drain()
	if !d.result.Interrupted {
		d.result.Interrupted = true
		d.watcher.Draining(d.executor.UnderWay(), reason)
	}
}

func (d *driver) fail(err error) {
	d.executor.Drain()
	if d.result.Err == nil {
		d.result.Err = err
	}
}

// watch acts on what others have put in the ledger.
func (d *driver) watch(ctx context.Context) (isTakenOver bool) {
	c, err := d.readClaims(ctx)
	if err != nil {
		if ctx.Err() == nil {
			d.fail(err)
		}
		return false
	}
	return d.heed(c)
}

func (d *driver) heed(c *claims) (isTakenOver bool) {
	if err := d.takeover(c.Ledger, d.approved.Observation.Ledger, d.emergency); err != nil {
		d.drain(err.Error())
		return true
	}
	if !sameOverlays(d.Site.Site, c.Ledger, d.approved.Observation.Ledger) && !d.approved.IsEmergency() {
		d.drain(overlaysChanged)
	}
	if _, err := d.epoch.Number(); err != nil {
		d.fail(fmt.Errorf("a command that was not answered could not be taken back: %w", err))
		return true // Its step would wait out its timeout, where the next run sends it again at once.
	}
	if !d.approved.Unattended {
		return false
	}
	if d.leaves.IsZero() && d.mustGiveWay(c.Ledger) {
		d.leaves, d.result.GaveWay = d.now().Add(giveWayWithin), true
		d.drain("an administrator is waiting for the lock")
	}
	if reason := (errand{driver: d, approved: d.approved}).objectionToGoingOn(c.Ledger); reason != "" {
		d.drain(reason)
	} else if c.LastLease != d.followed || c.Turn != d.turn || d.newDemand.hasOpened(d.approved, d.clock.wall()) {
		d.executor.Reconsider()
	}
	return !d.leaves.IsZero() && d.now().After(d.leaves)
}

// objectionToGoingOn says why an unattended run may send no more commands, if that is so.
func (d errand) objectionToGoingOn(ledger *state.Ledger) string {
	switch {
	case !d.approved.Unattended:
		return ""
	case d.isSuperseded(ledger):
		return ErrSuperseded.Error()
	default:
		return d.paused(ledger)
	}
}

// findMore asks for another plan if the last one is done and the work is not.
func (d *driver) findMore(ctx context.Context) {
	p := d.approved
	if p.Unattended {
		d.watch(ctx)
	}
	if p.Restart && d.comingBack == nil {
		d.basis = p.secondStage(p.demands(d.leads, p.Observation.claims, p.Observation, p.Observation.At), d.executor.Statuses())
		d.comingBack = setOf(slices.Concat(p.Stop, p.Dependents))
		d.executor.Reconsider()
	}
}

// readClaims is cheap while the ledger is unchanged. Any goroutine may call it.
func (d *driver) readClaims(ctx context.Context) (*claims, error) {
	ledger, err := d.store.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	c := d.latest.Load()
	if c.Ledger != ledger {
		c = newClaims(d.Site.Site, ledger, d.Now())
		d.latest.Store(c)
	}
	return c, nil
}
