package server

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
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
	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/daemon"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers/all"
)

const nodes = `
node "switch" {
  watts = 1
  peak_watts = 1
  power "sim" {}
}
node "n[1-3]" {
  watts     = 10
  kind      = "cpu"
  tags      = ["compute"]
  run_needs = "switch"
  capacity  = { cores = 4 }
  power "sim" {}
  hypervisor "sim" {}
}
placement { template = "not-to-be-shown" }
thermal {
  red_line = 30
  slots    = ["switch", "n[1-3]"]
  matrix   = "0 0.01\n0 0.1"
}`

// testAPI is a daemon on loopback. The token of each of its callers is made from the name.
type testAPI struct {
	*Server
	t        *testing.T
	url      string
	managers *fakeManagers
	dir      string
	// apply accepts the files in dir.
	apply func()
}

func tokenOf(name string) string { return name + "-01234567890123456789" }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newAPI(t *testing.T, options Options) *testAPI {
	t.Helper()
	ctx, dir := context.Background(), t.TempDir()
	stateDir, tokens := filepath.Join(dir, "state"), ""
	for name, role := range map[string]role{"viewer": viewer, "user": member, "other": member, "admin": admin} {
		tokens += fmt.Sprintln(name, role, tokenOf(name))
	}
	options.Socket, options.Address, options.TokenFile = filepath.Join(dir, "s"), "127.0.0.1:0", filepath.Join(dir, "tokens")
	must(t, os.WriteFile(options.TokenFile, []byte(tokens), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "main.hcl"), fmt.Appendf(nil, "%s\nsettings { state_dir = %q }", nodes, stateDir), 0o600))

	a, input := &testAPI{t: t, dir: dir, managers: &fakeManagers{}}, config.Input{Dir: dir}
	for _, kind := range all.Kinds() {
		input.Kinds = append(input.Kinds, kind.ProviderKind)
	}
	loader := accepted.Loader{Input: input}
	a.apply = func() {
		draft, err := loader.Draft(ctx)
		must(t, err)
		store, err := state.Open(ctx, stateDir)
		must(t, err)
		must(t, draft.Accept(ctx, store, draft.Site, func(ledger *state.Ledger, _ bool) ([]state.Change, error) {
			ledger.Applied = true
			return nil, nil
		}, func(warning string) { t.Error(warning) }))
		must(t, store.Close())
	}
	a.apply()
	d, err := daemon.New(ctx, daemon.Options{
		Load: loader.Accepted,
		Open: func(ctx context.Context, source *accepted.Source, site *config.Site, _ *cluster.Member) (*control.Controller, error) {
			return control.Open(ctx, site, workspace.Options{Source: source, Dir: dir, Kinds: all.Kinds(), User: "daemon", Now: time.Now})
		},
		NewManagers: a.managers.make, Interval: time.Hour, Log: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	a.Server, err = Listen(ctx, d, options)
	must(t, err)
	a.url = "http://" + a.listeners[0].Addr().String()
	drain := make(chan struct{})
	go d.Run(ctx, drain)
	t.Cleanup(func() {
		close(drain)
		<-d.Stopped()
		must(t, a.Close())
		must(t, d.Close())
	})
	_, _, err = d.Observe(ctx, nil)
	must(t, err)
	return a
}

// send takes headers as names and values in turn.
func (a *testAPI) send(who, route, body string, headers ...string) *http.Response {
	a.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(a.t.Context(), method, a.url+path, strings.NewReader(body))
	must(a.t, err)
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	if who != "" {
		request.Header.Set("Authorization", "Bearer "+tokenOf(who))
	}
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
		if header[0] == "Host" {
			request.Host = header[1]
		}
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	must(a.t, err)
	return response
}

func (a *testAPI) want(status int, who, route, body string, headers ...string) string {
	a.t.Helper()
	response := a.send(who, route, body, headers...)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(a.t, err)
	if response.StatusCode != status {
		a.t.Fatalf("%s by %q with %v gave %d, want %d: %s", route, who, headers, response.StatusCode, status, answer)
	}
	return string(answer)
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %s", part, text)
		}
	}
}

// fakeManagers has one manager, and records what is asked of it.
type fakeManagers struct {
	mu      sync.Mutex
	calls   []string
	decided func(engine.Decision)
	// refusals is how many more times it cannot be made.
	refusals int
	heat     planner.Heat
}

func (f *fakeManagers) record(words ...any) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, strings.TrimSpace(fmt.Sprintln(words...)))
	return nil
}

func (f *fakeManagers) history() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.calls, "; ")
}

func (f *fakeManagers) make(_ context.Context, site *workspace.Workspace, _ bool) (daemon.Managers, error) {
	f.heat = planner.EstimateHeat(site.Config.Fleet, site.Config.Thermal, slices.Repeat([]fleet.Milliwatts{10_000}, len(site.Config.Fleet.Nodes)))
	if f.refusals > 0 {
		f.refusals--
		return nil, engine.ErrInvalid
	}
	return f, f.record("made")
}

func (f *fakeManagers) Run(ctx context.Context, decided func(engine.Decision)) error {
	f.mu.Lock()
	f.decided = decided
	f.mu.Unlock()
	<-ctx.Done()
	return f.record("ended")
}

func (f *fakeManagers) Observed(*observe.Observation) {}

func (f *fakeManagers) DryRunState() map[string]state.Manager { return nil }

func (f *fakeManagers) Heat() (planner.Heat, bool) { return f.heat, true }

func (f *fakeManagers) Statuses() []engine.Status {
	return []engine.Status{{Object: engine.Object{Name: "room", Class: "room"}, State: "running"}}
}

func (f *fakeManagers) SetProfile(_ context.Context, user, name, profile string) error {
	return f.record(user, "profile", name, profile)
}

func (f *fakeManagers) Stop(_ context.Context, user, name string, clearDemand bool) error {
	return f.record(user, "stop", name, clearDemand)
}

func (f *fakeManagers) Start(_ context.Context, user, name string) error {
	return f.record(user, "start", name)
}

func (f *fakeManagers) Arrive(_ context.Context, user string, object engine.Object) error {
	return f.record(user, "arrive", object.Name)
}

func (f *fakeManagers) Leave(_ context.Context, user, name string) error {
	return f.record(user, "leave", name)
}

func (f *fakeManagers) Raise(_ context.Context, user, name, event string) error {
	f.mu.Lock()
	decided := f.decided
	f.mu.Unlock()
	if decided != nil {
		decided(engine.Decision{Manager: name, Event: event, Text: "woke"})
	}
	return f.record(user, "raise", name)
}

func (*fakeManagers) DryRunProblems() []problem.Problem { return nil }

func (*fakeManagers) Measured(*metering.Measurements) {}
