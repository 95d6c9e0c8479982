package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/util/wait"
)

const (
	lookEvery = 100 * time.Millisecond
	leastRest = 200 * time.Millisecond
	// restsPerReading keeps a busy site from reading its devices without a break, unless a caller waits.
	restsPerReading = 4
)

var errOutdated = errors.New("the configuration, the overlays or the discovered nodes have changed, and nothing is switched until they are loaded")

// watch turns changes of the ledger, and the boundaries of schedules and leases, into rounds.
func (g *generation) watch(ctx context.Context) {
	triggers, last := control.NewTriggers(g.forRounds.Workspace), g.basis
	for first := true; first || wait.For(ctx, lookEvery); first = false {
		trigger, err := triggers.Check(ctx)
		if err != nil {
			continue // The next observation reports it.
		}
		if first || trigger.Starts {
			signal(g.startSoon)
		}
		if trigger.Stops {
			signal(g.observeSoon)
		}
		if trigger.Ledger != last {
			if trigger.Ledger.Configuration != last.Configuration {
				signal(g.outdated)
			}
			last = trigger.Ledger
			_, _ = g.forCallers.Workspace.ReadLedger(ctx) // Its clock goes by the last run.
			g.board.publish("fleet", struct{}{})
		}
	}
}

// reading is an observation that callers wait for.
type reading struct {
	done        chan struct{}
	observation *observe.Observation
	err         error
}

func (g *generation) nextReading() *reading {
	defer signal(g.observeSoon)
	for {
		if r := g.awaited.Load(); r != nil {
			return r
		}
		r := &reading{done: make(chan struct{})}
		isFirst := g.awaited.CompareAndSwap(nil, r)
		if isFirst {
			return r
		}
	}
}

func (g *generation) observe(ctx context.Context) {
	samples := &sampler{g: g}
	defer samples.running.Wait()
	for {
		began := time.Now()
		asked := g.awaited.Swap(nil)
		if asked != nil || g.daemon.leads() {
			observed := samples.prepare(ctx)
			observed(g.observeOnce(ctx, asked))
		} else {
			samples.post(nil)
			g.daemon.fail(&g.board.health.observing, nil)
			g.daemon.fail(&g.board.health.switching, nil)
		}
		took := time.Since(began)

		due := time.After(g.daemon.Interval)
		if g.daemon.member != nil && g.board.Health().observing != "" {
			due = time.After(min(g.daemon.Interval, time.Second)) // etcd is seldom away for long.
		}
		if !wait.For(ctx, min(leastRest, g.daemon.Interval)) {
			return
		}
		var triggered <-chan time.Time
		for isDue := false; !isDue; {
			select {
			case <-g.observeSoon:
				isDue, triggered = g.awaited.Load() != nil, time.After(time.Until(began.Add((1+restsPerReading)*took)))
			case <-triggered:
				isDue = true
			case <-due:
				isDue = true
			case <-ctx.Done():
				return
			}
		}
	}
}

func (g *generation) observeOnce(ctx context.Context, asked *reading) error {
	began := time.Now()
	o, err := g.read(ctx, asked != nil)
	took := time.Since(began)
	if ctx.Err() != nil {
		if asked != nil {
			asked.err = errors.New("the daemon is reloading or stopping; try again")
			close(asked.done)
		}
		return ctx.Err()
	}
	g.daemon.fail(&g.board.health.observing, err)
	if asked != nil {
		asked.observation, asked.err = o, err
		close(asked.done)
	}
	if err == nil {
		g.lastRead.Store(int64(took))
		g.board.postObservation(o, o.RecordedProblems(g.base))
		g.show(o)
		offer(g.observed, o)
	} else {
		g.queueNotification(control.Round{Err: err})
	}
	return err
}

// read observes the whole site, and has the configuration loaded again if it is out of date.
func (g *generation) read(ctx context.Context, measure bool) (*observe.Observation, error) {
	o, err := g.readBy(ctx, measure, func() (*observe.Observation, error) {
		if _, err := g.forRounds.Observer.Relist(ctx); err != nil {
			return nil, err
		}
		return g.forRounds.Observer.Observe(ctx)
	})
	if errors.Is(err, errOutdated) {
		signal(g.outdated)
	}
	if err != nil {
		return nil, err
	}
	if g.daemon.DryRun {
		isStored := func(p problem.Problem) bool { return p.Kind == problem.Manager || p.Kind == problem.Alert }
		o.Problems = append(slices.DeleteFunc(o.Problems, isStored), g.managers.DryRunProblems()...)
	}
	return o, nil
}

// readNodes is for a caller who asks about some nodes. No round learns of it.
func (g *generation) readNodes(ctx context.Context, ids []fleet.NodeID) (*observe.Observation, error) {
	return g.readBy(ctx, true, func() (*observe.Observation, error) { return g.forRounds.Observer.ObserveNodes(ctx, ids) })
}

// readBy calls read if this generation may use the devices, and adds the problems and, if asked, the measurements.
func (g *generation) readBy(ctx context.Context, measure bool, read func() (*observe.Observation, error)) (*observe.Observation, error) {
	if err := g.daemon.objectionToObserving(); err != nil {
		return nil, err
	}
	defer g.useDevices()()
	o, err := read()
	if err != nil {
		return nil, err
	}
	if !ledger.SameFleet(g.base, g.basis, o.Ledger) {
		return nil, errOutdated
	}
	observe.AddSiteProblems(g.forRounds.Workspace, o)
	if measure {
		g.forRounds.Observer.Measure(ctx, o)
	}
	return o, nil
}

// recall shows the managers what steps have done, without waiting for the slowest of a round.
func (g *generation) recall(ctx context.Context) {
	for {
		select {
		case <-g.recallSoon:
		case <-ctx.Done():
			return
		}
		// A step is reported just before it is journalled, and steps end in bursts.
		if !wait.For(ctx, 500*time.Millisecond) {
			return
		}
		if o, err := observe.LastReadings(ctx, g.forRounds.Workspace); err == nil {
			g.show(o)
		}
	}
}

func (g *generation) show(o *observe.Observation) {
	g.showing.Lock()
	defer g.showing.Unlock()
	g.managers.Observed(o)
	g.board.publish("fleet", struct{}{})
}
