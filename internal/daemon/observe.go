package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control"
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
	cues, last := g.own.Cues(), g.basis
	for first := true; first || wait.For(ctx, lookEvery); first = false {
		cue, err := cues.Look(ctx)
		if err != nil {
			continue // The next observation reports it.
		}
		if first || cue.Starts {
			poke(g.startSoon)
		}
		if cue.Stops {
			poke(g.observeSoon)
		}
		if cue.Ledger != last {
			if cue.Ledger.Configuration != last.Configuration {
				poke(g.outdated)
			}
			last = cue.Ledger
			_, _ = g.shared.ReadLedger(ctx) // Its clock goes by the last run.
			g.publish("fleet", struct{}{})
		}
	}
}

// reading is an observation that callers wait for.
type reading struct {
	done        chan struct{}
	observation *control.Observation
	err         error
}

func (g *generation) nextReading() *reading {
	defer poke(g.observeSoon)
	for {
		if r := g.asked.Load(); r != nil {
			return r
		}
		if r := (&reading{done: make(chan struct{})}); g.asked.CompareAndSwap(nil, r) {
			return r
		}
	}
}

func (g *generation) observe(ctx context.Context) {
	for {
		began := time.Now()
		if asked := g.asked.Swap(nil); asked != nil || g.leads() {
			g.observeOnce(ctx, asked)
		} else {
			g.fail(&g.health.observing, nil)
			g.fail(&g.health.switching, nil)
		}
		took := time.Since(began)

		due := time.After(g.Interval)
		if g.crew != nil && g.Health().observing != "" {
			due = time.After(min(g.Interval, time.Second)) // etcd is seldom away for long.
		}
		if !wait.For(ctx, min(leastRest, g.Interval)) {
			return
		}
		var cued <-chan time.Time
		for isDue := false; !isDue; {
			select {
			case <-g.observeSoon:
				isDue, cued = g.asked.Load() != nil, time.After(time.Until(began.Add((1+restsPerReading)*took)))
			case <-cued:
				isDue = true
			case <-due:
				isDue = true
			case <-ctx.Done():
				return
			}
		}
	}
}

func (g *generation) observeOnce(ctx context.Context, asked *reading) {
	began := time.Now()
	o, err := g.read(ctx, asked != nil)
	took := time.Since(began)
	if ctx.Err() != nil {
		if asked != nil {
			asked.err = errors.New("the daemon is reloading or stopping; try again")
			close(asked.done)
		}
		return
	}
	g.fail(&g.health.observing, err)
	if asked != nil {
		asked.observation, asked.err = o, err
		close(asked.done)
	}
	if err == nil {
		g.lastRead.Store(int64(took))
		g.postObservation(o)
		g.show(o)
		offer(g.observed, o)
	} else {
		g.toTell(control.Round{Err: err})
	}
}

// read observes the whole site, and has the configuration loaded again if it is out of date.
func (g *generation) read(ctx context.Context, measure bool) (*control.Observation, error) {
	o, err := g.readBy(ctx, measure, func() (*control.Observation, error) {
		if _, err := g.own.Relist(ctx); err != nil {
			return nil, err
		}
		return g.own.Observe(ctx)
	})
	if errors.Is(err, errOutdated) {
		poke(g.outdated)
	}
	return o, err
}

// readNodes is for a caller who asks about some nodes. No round learns of it.
func (g *generation) readNodes(ctx context.Context, ids []fleet.NodeID) (*control.Observation, error) {
	return g.readBy(ctx, true, func() (*control.Observation, error) { return g.own.ObserveNodes(ctx, ids) })
}

// readBy runs observe if this generation may use the devices, and adds the troubles and, if asked, the measurements.
func (g *generation) readBy(ctx context.Context, measure bool, observe func() (*control.Observation, error)) (*control.Observation, error) {
	if err := g.objectionToObserving(); err != nil {
		return nil, err
	}
	defer g.useDevices()()
	o, err := observe()
	if err != nil {
		return nil, err
	}
	if !control.SameFleet(g.base, g.basis, o.Ledger) {
		return nil, errOutdated
	}
	g.own.AddTroubles(o)
	if measure {
		g.own.Measure(ctx, o)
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
		if o, err := g.own.Recall(ctx); err == nil {
			g.show(o)
		}
	}
}

func (g *generation) show(o *control.Observation) {
	g.showing.Lock()
	defer g.showing.Unlock()
	g.managers.Observed(o)
	g.publish("fleet", struct{}{})
}
