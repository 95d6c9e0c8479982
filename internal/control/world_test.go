package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// world is the true state of a fleet, behind a provider. A device answers only
// while it has power and the nodes of its on needs are up, as one behind a
// management switch does. Tests run it under synctest, on a virtual clock.
type world struct {
	t    *testing.T
	site *config.Site
	dir  string
	// request is what each apply is asked for.
	request propose.Request
	// stopTakes is how long a device takes to answer a shutdown.
	stopTakes time.Duration

	mu sync.Mutex
	// By node name.
	on, dead, refusing, failsToStart, failsToStop map[string]bool
	reads                                         map[string]int
	sent                                          []string
	workedAtOutset                                []fleet.NodeID
}

func newWorld(t *testing.T, nodes []fleet.Node, demand *fleet.Need) *world {
	for i := range nodes {
		nodes[i].Timeout = 2 * time.Second
		nodes[i].Devices = []fleet.Device{{Node: nodes[i].Name, Kind: "world", DeviceInfo: fleet.DeviceInfo{
			Identity: nodes[i].Name, Operations: []fleet.Operation{fleet.PowerOn, fleet.Shutdown},
		}}}
	}
	f, err := fleet.New(nodes)
	if err != nil {
		t.Fatal(err)
	}
	site := &config.Site{Fleet: f, Demands: []fleet.Demand{{Name: "d", Needs: demand}}, Settings: config.Settings{DefaultLease: time.Hour}}
	return &world{
		t: t, dir: t.TempDir(), site: site,
		on: map[string]bool{}, dead: map[string]bool{}, refusing: map[string]bool{},
		failsToStart: map[string]bool{}, failsToStop: map[string]bool{}, reads: map[string]int{},
	}
}

func allOf(ids ...fleet.NodeID) *fleet.Need { return fleet.AllOf(fleet.Of(ids...)...) }

func (w *world) works(id fleet.NodeID) bool {
	node := &w.site.Fleet.Nodes[id]
	return w.on[node.Name] && node.RunNeeds.Holds(w.works)
}

func (w *world) working() []fleet.NodeID {
	return slices.DeleteFunc(nodeset.All(w.site.Fleet), func(id fleet.NodeID) bool { return !w.works(id) })
}

func (w *world) Read(_ context.Context, device fleet.Device) (providers.State, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reads[device.Node]++
	id, _ := w.site.Fleet.Lookup(device.Node)
	switch node := &w.site.Fleet.Nodes[id]; {
	case w.dead[node.Name] || !node.OnNeeds.Holds(w.works) || !node.PoweredBy.Holds(w.works):
		return providers.Unknown, errors.New("no answer")
	case w.refusing[node.Name]:
		return providers.Unknown, providers.ErrRefused
	case w.on[node.Name]:
		return providers.On, nil
	default:
		return providers.Off, nil
	}
}

func (w *world) Switch(_ context.Context, device fleet.Device, op fleet.Operation) error {
	if op != fleet.PowerOn {
		time.Sleep(w.stopTakes)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent = append(w.sent, fmt.Sprint(op, " ", device.Node))
	if op == fleet.PowerOn {
		w.on[device.Node] = !w.failsToStart[device.Node]
		return nil
	}
	// A broken node that cannot be read may be mended by a helper unawares, so it does not count.
	worked := slices.DeleteFunc(w.working(), func(id fleet.NodeID) bool {
		return !slices.Contains(w.workedAtOutset, id) && !slices.Contains(w.sent, "on "+w.site.Fleet.Nodes[id].Name)
	})
	w.on[device.Node] = w.failsToStop[device.Node]
	for _, id := range worked {
		if name := w.site.Fleet.Nodes[id].Name; name != device.Node && !w.works(id) {
			w.t.Errorf("stopping %s broke %s", device.Node, name)
		}
	}
	return nil
}

func (*world) Close() error { return nil }

// control is one run of napctl.
func (w *world) control(use func(*Controller)) {
	w.t.Helper()
	kind := providers.Kind{
		ProviderKind: fleet.ProviderKind{Name: "world"}, Parallel: 100, Poll: 100 * time.Millisecond,
		New: func(providers.Env) providers.Provider { return w },
	}
	c, err := Open(w.t.Context(), w.site, workspace.Options{Dir: w.dir, Kinds: []providers.Kind{kind}, Now: time.Now})
	w.must(err)
	defer c.Close()
	use(c)
}

// open is control for what reaches no device.
func (w *world) open(use func(*workspace.Workspace)) {
	w.t.Helper()
	w.control(func(c *Controller) { use(c.Workspace) })
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) adoptAll() {
	w.open(func(site *workspace.Workspace) {
		_, err := ledger.Adopt(w.t.Context(), site, nodeset.All(w.site.Fleet), true)
		w.must(err)
	})
}

func (w *world) lease(term time.Duration, ids ...fleet.NodeID) {
	w.open(func(site *workspace.Workspace) {
		_, _, err := ledger.RequestLease(w.t.Context(), site, ledger.LeaseRequest{Nodes: ids, Term: term})
		w.must(err)
	})
}

func (w *world) hold(ids ...fleet.NodeID) {
	w.open(func(site *workspace.Workspace) {
		_, _, err := ledger.Hold(w.t.Context(), site, w.site.Fleet.Names(ids), false, "", 0)
		w.must(err)
	})
}

func (w *world) observe() (o *observe.Observation) {
	w.control(func(c *Controller) {
		var err error
		o, err = c.Observer.Observe(w.t.Context())
		w.must(err)
	})
	return o
}

// apply plans and applies, and returns the commands that reached devices.
func (w *world) apply() (sent []string, result *run.Result) {
	return w.applyWith(w.t.Context(), func(executor.Report) {})
}

func (w *world) applyWith(ctx context.Context, onReport reportFunc) (sent []string, result *run.Result) {
	w.sent, w.workedAtOutset = nil, w.working()
	w.control(func(c *Controller) {
		round := c.Run(ctx, Job{Request: w.request, Watch: onReport.watch})
		w.must(round.Err)
		w.must(round.Result.Err)
		result = round.Result
	})
	return w.sent, result
}

func (w *world) expectApply(want ...string) *run.Result {
	w.t.Helper()
	sent, result := w.apply()
	if !slices.Equal(sent, want) {
		w.t.Errorf("sent %q, want %q", sent, want)
	}
	return result
}

type reportFunc func(executor.Report)

func (reportFunc) Planned(*planner.Plan)             {}
func (reportFunc) WindingDown(int, string)           {}
func (f reportFunc) Reported(report executor.Report) { f(report) }

func (f reportFunc) watch(*propose.Proposal) (run.Watcher, func()) { return f, func() {} }
