package daemon

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/state"
)

// generation is the daemon's work on one set of nodes and needs.
type generation struct {
	daemon *Daemon
	board  *Board
	log    *slog.Logger
	// source has the site as it was loaded, and base has its discovered nodes. The open sites add the overlays of basis.
	source *accepted.Source
	base   *config.Site
	basis  *state.Ledger
	// own is for the loops, which close its devices between uses. shared is for callers, managers and other members.
	own, shared *control.Controller
	closed      chan struct{}

	managers     Managers
	stopManagers func()
	// stopLoops waits for the steps under way until giveUp, which may be nil.
	stopLoops func(giveUp <-chan time.Time)

	// These have room for one signal each.
	startSoon, observeSoon, recallSoon, outdated chan struct{}
	// These hold the newest that has not been taken.
	observed chan *observe.Observation
	toNotify chan control.Round

	// devices is held for reading while those of own are in use, and sharedDevices for those of shared.
	devices, sharedDevices sync.RWMutex
	// showing keeps calls of Managers.Observed apart.
	showing sync.Mutex
	// lastRead is how long the last observation took.
	lastRead atomic.Int64
	// asked is the observation that callers wait for, if any do.
	asked atomic.Pointer[reading]
}

// discover makes a generation of a configuration that has just been loaded.
func (d *Daemon) discover(ctx context.Context, source *accepted.Source) (*generation, error) {
	site, err := d.Open(ctx, source, source.Site, nil)
	if err != nil {
		return nil, err
	}
	defer site.Close()
	if err := site.Workspace.MayManage(ctx); err != nil {
		return nil, err
	}
	base, err := site.Observer.Discover(ctx)
	if err != nil {
		return nil, err
	}
	accepted.HideSecrets(base)
	ledger, err := site.Workspace.ReadLedger(ctx)
	if err != nil {
		return nil, err
	}
	return d.newGeneration(ctx, source, base, ledger.Overlays)
}

func (d *Daemon) newGeneration(ctx context.Context, source *accepted.Source, base *config.Site, overlays []state.Overlay) (*generation, error) {
	basis := &state.Ledger{Configuration: source.Ledger.Configuration, Discovered: base.Listings, Overlays: overlays}
	newSignal := func() chan struct{} { return make(chan struct{}, 1) }
	g := &generation{
		daemon: d, board: &d.Board, log: d.Log, source: source, base: base, basis: basis, closed: make(chan struct{}),
		startSoon: newSignal(), observeSoon: newSignal(), recallSoon: newSignal(), outdated: newSignal(),
		observed: make(chan *observe.Observation, 1), toNotify: make(chan control.Round, 1),
	}
	site, warnings := ledger.Overlaid(base, basis)
	var err error
	if g.own, err = d.Open(ctx, source, site, d.member); err != nil {
		return nil, err
	}
	for _, warning := range slices.Concat(warnings, base.Warnings, history.PriceWarnings(base, g.own.Workspace.Dir)) {
		d.Log.Warn("configuration", "warning", warning.String())
	}
	if g.shared, err = d.Open(ctx, source, site, d.member); err != nil {
		return nil, errors.Join(err, g.own.Close())
	}
	return g, nil
}

func (g *generation) close() error {
	close(g.closed)
	return errors.Join(g.own.Close(), g.shared.Close())
}

func (g *generation) startLoops(ctx context.Context) {
	var loops sync.WaitGroup
	stepping, abandon := context.WithCancel(ctx)
	running, stop := context.WithCancel(stepping)
	for _, loop := range []func(context.Context){g.watch, g.observe, g.recall, g.notify} {
		loops.Go(func() { loop(running) })
	}
	loops.Go(func() { g.runRounds(stepping, running.Done()) })
	stopServing := func(time.Duration) {}
	if g.daemon.member != nil {
		stopServing = g.shared.ServeMembers(func() func() { return g.use(g.shared, &g.sharedDevices) })
		loops.Go(func() { g.followCluster(running) })
	}
	g.stopLoops = func(giveUp <-chan time.Time) {
		defer stopServing(reloadGrace)
		defer abandon()
		stop()
		go func() {
			select {
			case <-giveUp:
				abandon()
			case <-stepping.Done():
			}
		}()
		loops.Wait()
	}
}

// useDevices ends the sessions once nothing uses them: a BMC has only a few to give.
func (g *generation) useDevices() (done func()) { return g.use(g.own, &g.devices) }

func (g *generation) use(site *control.Controller, devices *sync.RWMutex) (done func()) {
	devices.RLock()
	return func() {
		devices.RUnlock()
		if devices.TryLock() {
			defer devices.Unlock()
			if err := site.CloseDevices(); err != nil {
				g.log.Warn("cannot close a device's session", "error", err)
			}
		}
	}
}
