// Package daemon is the long-running mode: it observes a site, runs a round
// whenever there is cause, and hosts the managers.
//
// Readings and rounds go on side by side. A round that is asked for at once
// rests on the last readings, and only starts nodes. Stops wait for an
// observation that has just ended, and in which the node had no step.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Options is all that a daemon is made from.
type Options struct {
	// Load finds the state, and the configuration that it has accepted.
	Load func(context.Context) (*accepted.Source, error)
	// Open opens a site's state. The member may be nil.
	Open func(context.Context, *accepted.Source, *config.Site, *cluster.Member) (*control.Controller, error)
	// NewManagers is called at the start and at each reload, after the Run of the
	// previous managers has returned.
	NewManagers func(ctx context.Context, w *workspace.Workspace, dryRun bool) (Managers, error)
	// Request is what each round asks for. The daemon makes it unattended.
	Request propose.Request
	// Interval is the longest rest between two observations.
	Interval time.Duration
	DryRun   bool
	// Name and Sites are the member's, for a state in etcd.
	Name  string
	Sites []string
	Log   *slog.Logger
}

// Daemon manages one state. Its methods are safe for concurrent use.
type Daemon struct {
	Options
	// StateDir is absolute.
	StateDir string
	// StatePrefix is empty without etcd.
	StatePrefix string
	// Board is what the daemon shows of its work.
	Board Board

	// member is nil for a daemon that is on its own, as a dry run always is.
	member *cluster.Member
	leave  func()

	lock    *flock.Flock
	changes chan change
	stopped chan struct{}

	// mu is held for reading by whoever uses current, and for writing while Run replaces it.
	mu      sync.RWMutex
	current *generation
}

// ErrStopping answers a call that comes too late.
var ErrStopping = errors.New("the daemon is stopping")

// New claims the state, and makes the managers. Nothing is read or switched until Run. Close must follow.
func New(ctx context.Context, options Options) (*Daemon, error) {
	options.Request.Oversight = propose.Unattended
	d := &Daemon{Options: options, changes: make(chan change), stopped: make(chan struct{})}
	source, err := d.Load(ctx)
	if err != nil {
		return nil, err
	}
	d.StateDir, d.StatePrefix = source.State.LocalDir(), source.State.Prefix()
	lockName, etcd := "daemon-lock", source.State.Etcd
	if etcd != nil {
		lockName += "-" + d.Name
	}
	d.lock, d.leave = flock.New(filepath.Join(d.StateDir, lockName)), func() {}
	if etcd != nil && !d.DryRun {
		if err := d.join(ctx, etcd); err != nil {
			return nil, err
		}
	}
	if d.current, err = d.discover(ctx, source); err != nil {
		d.leave()
		return nil, err
	}
	locked, err := d.lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another `napctl manage` is running on the state in %s", d.StateDir)
	}
	if err == nil {
		err = d.current.makeManagers(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.Board.health.Started, d.Board.health.Loaded = time.Now(), time.Now()
	return d, nil
}

// Close gives up the state.
func (d *Daemon) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.leave()
	return errors.Join(d.current.close(), d.lock.Unlock())
}

// Run works until windDown is closed, and then waits for the steps under way. Once ctx ends it leaves them to the next run.
func (d *Daemon) Run(ctx context.Context, windDown <-chan struct{}) {
	defer close(d.stopped)
	d.current.startManagers(ctx)
	d.current.startLoops(ctx)
	refresh := time.NewTicker(d.Interval)
	defer refresh.Stop()
	for {
		select {
		case c := <-d.changes:
			c.done <- d.applyChange(ctx, c)
			continue
		case <-d.current.outdated:
			_ = d.applyChange(ctx, change{outdated: d.current}) // It is on the board, and is tried again after the next observation.
			continue
		case <-refresh.C:
			d.refresh(ctx)
			continue
		case <-windDown:
		case <-ctx.Done():
		}
		d.Log.Info("stopping")
		d.current.stopLoops(nil)
		d.current.stopManagers()
		return
	}
}

// Caller is somebody who uses the daemon, and the command that the journal is to name.
type Caller struct {
	User, Command string
	Admin         bool
}

// Use lends the site and the managers to a caller. A reload waits for work, which
// must therefore be brief, and must call no other method of the daemon but the Board's.
func (d *Daemon) Use(caller Caller, work func(*control.Controller, Managers) error) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	select {
	case <-d.stopped:
		return ErrStopping
	default:
		return work(d.current.forCallers.As(caller.User, caller.Command, caller.Admin), d.current.managers)
	}
}

// Stopped is closed once Run has returned.
func (d *Daemon) Stopped() <-chan struct{} { return d.stopped }

func (d *Daemon) generation() *generation {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.current
}

// Settings are those of the configuration in force.
func (d *Daemon) Settings() config.Settings { return d.generation().base.Settings }

// ObserveSoon asks for an observation, and does not wait for it.
func (d *Daemon) ObserveSoon() { signal(d.generation().observeSoon) }

// Observe returns an observation that begins after the call, with its measurements and the site that it is of.
// Callers who ask meanwhile share it, unless host lists name the only nodes that are wanted.
func (d *Daemon) Observe(ctx context.Context, lists []string) (*config.Site, *observe.Observation, error) {
	for {
		g := d.generation()
		if ids := nodeset.FindOrNil(g.forRounds.Workspace.Config.Fleet, lists); ids != nil {
			// If it fails, a reload may have closed the site, and the shared observation waits for the next.
			if o, err := g.readNodes(ctx, ids); err == nil {
				return g.forRounds.Workspace.Config, o, nil
			}
		}
		r := g.nextReading()
		select {
		case <-r.done:
			if r.err == nil || !d.CatchUp(ctx, g.forCallers.Workspace.Config) {
				return g.forRounds.Workspace.Config, r.observation, r.err
			}
		case <-g.closed:
		case <-d.stopped:
			return nil, nil, ErrStopping
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}

// signal leaves one signal in a channel with room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// offer puts a value in the place of any in a channel with room for one.
func offer[T any](c chan T, value T) {
	for {
		select {
		case c <- value:
			return
		case <-c:
		}
	}
}
