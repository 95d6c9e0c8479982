package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/supervisor"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// site has two racks. A worker needs its rack's switch to run, and the guest was on before napctl came.
const site = `
node "switch[1-2]" {
  watts   = 50
  timeout = "10s"
  power "world" {}
}
node "worker[1-4]" {
  watts     = 200
  timeout   = "10s"
  run_needs = each.number <= 2 ? "switch1" : "switch2"
  power "world" {}
}
node "guest" {
  watts = 100
  power "world" {}
}
`

var (
	workers  = []string{"worker1", "worker2", "worker3", "worker4"}
	switchOf = map[string]string{"worker1": "switch1", "worker2": "switch1", "worker3": "switch2", "worker4": "switch2"}
)

// fault is what a device does wrong for a time.
type fault int

const (
	works fault = iota
	silent
	ignoresCommands
	// losesReplies obeys a command, and answers with an error.
	losesReplies
	faults
)

// world is a real daemon on a real state, with devices and users that run on synctest's clock.
// Each command that reaches a device is checked against what the users have been promised.
type world struct {
	t      *testing.T
	daemon *Daemon

	mu     sync.Mutex
	on     map[string]bool
	faults map[string]fault
	// leasedUntil, held and paused are what the users have asked for, and been granted.
	leasedUntil map[string]time.Time
	held        map[string]bool
	paused      bool
	// story has every event, for the report of a failure.
	story []string
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) locked(work func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
}

func (w *world) tell(event string) {
	w.story = append(w.story, time.Now().UTC().Format("04:05.000 ")+event)
}

// readTakes leaves time, between a plan and its commands, for users to ask for something else.
const readTakes = 700 * time.Millisecond

func (w *world) Read(ctx context.Context, device fleet.Device) (providers.State, error) {
	if !wait.For(ctx, readTakes) {
		return providers.Unknown, ctx.Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.faults[device.Node] == silent:
		return providers.Unknown, providers.ErrUnreachable
	case w.on[device.Node]:
		return providers.On, nil
	default:
		return providers.Off, nil
	}
}

func (w *world) Switch(_ context.Context, device fleet.Device, op fleet.Operation) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tell(fmt.Sprint(op, " ", device.Node))
	if wrong := w.whyWrong(device.Node, op); wrong != "" {
		w.t.Errorf("%s %s, although %s", op, device.Node, wrong)
	}
	switch w.faults[device.Node] {
	case silent:
		return providers.ErrUnreachable
	case ignoresCommands:
		return nil
	case losesReplies:
		w.on[device.Node] = op == fleet.PowerOn
		return providers.ErrUnconfirmed
	default:
		w.on[device.Node] = op == fleet.PowerOn
		return nil
	}
}

func (w *world) whyWrong(node string, op fleet.Operation) string {
	switch {
	case w.paused:
		return "the site is paused"
	case w.held[node]:
		return "it is held"
	case op == fleet.PowerOn && switchOf[node] != "" && !w.on[switchOf[node]]:
		return "its switch is off"
	case op == fleet.PowerOn:
		return ""
	case node == "guest":
		return "it is not adopted"
	case time.Now().Before(w.leasedUntil[node]):
		return "it is leased"
	case slices.ContainsFunc(workers, func(worker string) bool { return switchOf[worker] == node && w.on[worker] }):
		return "a running worker needs it"
	default:
		return ""
	}
}

func (*world) Close() error { return nil }

func (w *world) kind() providers.Kind {
	describe := func(fleet.Settings) (fleet.DeviceInfo, error) {
		return fleet.DeviceInfo{Operations: []fleet.Operation{fleet.PowerOn, fleet.Shutdown}}, nil
	}
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{Name: "world", Describe: describe}, Parallel: 100, Poll: time.Second,
		New: func(providers.Env) providers.Provider { return w },
	}
}

type silentWatcher struct{}

func (silentWatcher) Planned(*planner.Plan)    {}
func (silentWatcher) Reported(executor.Report) {}
func (silentWatcher) WindingDown(int, string)  {}

// newWorld applies the site once, as an administrator must, and returns a function that starts a daemon on it.
func newWorld(t *testing.T) (w *world, start func() (stop func(crash bool))) {
	w = &world{t: t, on: map[string]bool{"guest": true}, faults: map[string]fault{}, leasedUntil: map[string]time.Time{}, held: map[string]bool{}}
	dir, kind := t.TempDir(), w.kind()
	w.must(os.WriteFile(filepath.Join(dir, "site.hcl"), []byte(site), 0o600))
	loader := accepted.Loader{Input: config.Input{Dir: dir, Kinds: []fleet.ProviderKind{kind.ProviderKind}}}
	open := func(ctx context.Context, source *accepted.Source, site *config.Site, _ *cluster.Member) (*control.Controller, error) {
		return control.Open(ctx, site, workspace.Options{Source: source, Dir: dir, Kinds: []providers.Kind{kind}, User: "napctl", Now: time.Now})
	}
	draft, err := loader.Draft(t.Context())
	w.must(err)
	c, err := open(t.Context(), draft, draft.Site, nil)
	w.must(err)
	w.must(c.Run(t.Context(), control.Job{Watch: func(*propose.Proposal) (run.Watcher, func()) { return silentWatcher{}, func() {} }}).Err)
	w.must(c.Close())
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("what happened:\n" + strings.Join(w.story, "\n"))
		}
	})
	return w, func() func(bool) {
		ctx, kill := context.WithCancel(t.Context())
		w.daemon, err = New(ctx, Options{
			Load: loader.Accepted, Open: open, Interval: interval, Log: slog.New(slog.DiscardHandler),
			NewManagers: func(ctx context.Context, w *workspace.Workspace, dryRun bool) (Managers, error) {
				return supervisor.New(ctx, w, dryRun)
			},
		})
		w.must(err)
		windDown := make(chan struct{})
		go w.daemon.Run(ctx, windDown)
		return func(crash bool) {
			defer kill()
			if crash {
				kill()
			}
			close(windDown)
			<-w.daemon.Stopped()
			w.must(w.daemon.Close())
		}
	}
}

const interval = 20 * time.Second

// ask makes a call as a user would. If it is granted, promise notes what now holds.
// Nothing else runs meanwhile, because no call comes at the same instant as one of the daemon's timers.
func (w *world) ask(event string, call func(context.Context, *workspace.Workspace) error, promise func()) {
	err := w.daemon.Use(Caller{User: "ann", Admin: true}, func(c *control.Controller, _ Managers) error { return call(w.t.Context(), c.Workspace) })
	w.locked(func() {
		w.tell(event + phrase.If(err != nil, fmt.Sprint(", refused: ", err)))
		if err == nil {
			promise()
		}
	})
}

func (w *world) lease(node string, term time.Duration) {
	var lease state.Lease
	w.ask(fmt.Sprint("lease ", node, " for ", term), func(ctx context.Context, ws *workspace.Workspace) (err error) {
		id, _ := ws.Config.Fleet.Lookup(node)
		lease, _, err = ledger.RequestLease(ctx, ws, ledger.LeaseRequest{Nodes: []fleet.NodeID{id}, Term: term})
		return err
	}, func() { w.leasedUntil[node] = lease.Until })
}

func (w *world) release(node string) {
	w.ask("release "+node, func(ctx context.Context, ws *workspace.Workspace) error {
		_, err := ledger.Release(ctx, ws, []string{node}, "")
		return err
	}, func() { delete(w.leasedUntil, node) })
}

func (w *world) setHeld(node string, held bool) {
	w.ask(fmt.Sprint("hold ", node, ": ", held), func(ctx context.Context, ws *workspace.Workspace) (err error) {
		if held {
			_, _, err = ledger.Hold(ctx, ws, []string{node}, false, "", 0)
		} else {
			_, err = ledger.Unhold(ctx, ws, []string{node})
		}
		return err
	}, func() { w.held[node] = held })
}

func (w *world) setPaused(paused bool) {
	w.ask(fmt.Sprint("pause: ", paused), func(ctx context.Context, ws *workspace.Workspace) (err error) {
		if paused {
			_, err = ledger.Pause(ctx, ws, 0, "")
		} else {
			_, _, err = ledger.Unpause(ctx, ws)
		}
		return err
	}, func() { w.paused = paused })
}

func (w *world) setFault(node string, f fault) {
	w.locked(func() {
		w.faults[node] = f
		w.tell(fmt.Sprint(node, " ", [...]string{"works", "is silent", "ignores commands", "loses replies"}[f]))
	})
}

func (w *world) running() (names []string) {
	w.locked(func() {
		names = collect.Filter(slices.Sorted(maps.Keys(w.on)), func(name string) bool { return w.on[name] })
	})
	return names
}

func (w *world) expectRunning(want ...string) {
	w.t.Helper()
	if got := w.running(); !slices.Equal(got, want) {
		w.t.Errorf("%q are running, want %q", got, want)
	}
}
