package daemon

import (
	"context"
	"errors"
	"fmt"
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
	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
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
	// forRounds is for the loops, which close its devices between uses. shared is for callers, managers and other members.
	forRounds, forCallers *control.Controller
	closed                chan struct{}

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
	// awaited is the observation that callers wait for, if any do.
	awaited atomic.Pointer[reading]
}

// discover makes a generation of a configuration that has just been loaded.
func (d *Daemon) discover(ctx context.Context, source *accepted.Source) (*generation, error) {
	site, err := d.Open(ctx, source, source.Site, nil)
	if err != nil {
		return nil, err
	}
	defer site.Close()
	if err := site.Workspace.MayManage(ctx); err != nil && (!d.DryRun || !errors.Is(err, workspace.ErrNeverApplied)) {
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
	if g.forRounds, err = d.Open(ctx, source, site, d.member); err != nil {
		return nil, err
	}
	for _, warning := range slices.Concat(warnings, base.Warnings, history.PriceWarnings(base, g.forRounds.Workspace.Dir)) {
		d.Log.Warn("configuration", "warning", warning.String())
	}
	if g.forCallers, err = d.Open(ctx, source, site, d.member); err != nil {
		return nil, errors.Join(err, g.forRounds.Close())
	}
	return g, nil
}

func (g *generation) close() error {
	close(g.closed)
	return errors.Join(g.forRounds.Close(), g.forCallers.Close())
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
		stopServing = g.forCallers.ServeMembers(func() func() { return g.use(g.forCallers, &g.sharedDevices) })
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
func (g *generation) useDevices() (done func()) { return g.use(g.forRounds, &g.devices) }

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

// Managers are the autonomic managers of one configuration. The methods are called from
// many goroutines. Errors wrap engine.ErrNotFound or engine.ErrInvalid.
type Managers interface {
	// Run works until ctx ends.
	Run(ctx context.Context, decided func(engine.Decision)) error
	// Observed gets each observation, and a recollection after steps end. It must not alter them.
	Observed(*observe.Observation)
	Statuses() []engine.Status
	// Measured gets each reading of the devices' sensors and of the meters. It must not alter them.
	Measured(*metering.Measurements)
	// DryRunState and DryRunProblems are for a dry run, in which their demand and their problems are not stored.
	DryRunState() map[string]state.Manager
	DryRunProblems() []problem.Problem
	// Heat is false until the devices have been read.
	Heat() (planner.Heat, bool)
	SetProfile(ctx context.Context, user, name, profile string) error
	Stop(ctx context.Context, user, name string, clearDemand bool) error
	Start(ctx context.Context, user, name string) error
	Arrive(ctx context.Context, user string, object engine.Object) error
	Leave(ctx context.Context, user, name string) error
	Raise(ctx context.Context, user, name, event string) error
}

func (g *generation) makeManagers(ctx context.Context) error {
	managers, err := g.daemon.NewManagers(ctx, g.forCallers.Workspace, g.daemon.DryRun)
	if err == nil {
		g.managers = managers
	}
	return err
}

func (g *generation) startManagers(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	ended, managers := make(chan struct{}), g.managers
	go func() {
		defer close(ended)
		if err := managers.Run(ctx, g.decided); err != nil && ctx.Err() == nil {
			g.daemon.fail(&g.board.health.managers, fmt.Errorf("the managers have ended: %w", err))
		}
	}()
	g.stopManagers = func() {
		cancel()
		<-ended
	}
}

func (g *generation) decided(decision engine.Decision) {
	log := g.log.Info
	if decision.Fault {
		log = g.log.Warn
	}
	fields := []any{"manager", decision.Manager, "event", decision.Event, "policy", decision.Policy, "text", decision.Text}
	if readings := decision.DescribeReadings(); readings != "" {
		fields = append(fields, "readings", readings)
	}
	log("decision", fields...)
	g.board.postDecision(decision)
	if g.daemon.DryRun {
		signal(g.observeSoon)
	}
}
