package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/all"
)

// farm is a source that polls and drains, as a new one would be written.
type farm struct {
	name  string
	site  *config.Site
	nodes []fleet.NodeID
	// wants is how many nodes it asks for, and drainTakes how long each needs to finish its work.
	wants      int
	drainTakes time.Duration
	unreadable bool

	mu      sync.Mutex
	drained map[fleet.NodeID]time.Time
}

// addFarm adds a line to the registry, so its test must not run in parallel with others.
func (w *world) addFarm(name string, nodes ...fleet.NodeID) *farm {
	f := &farm{name: name, site: w.site, nodes: nodes, drained: map[fleet.NodeID]time.Time{}}
	registered := all.Kinds
	all.Kinds = append(slices.Clip(all.Kinds), func(*config.Site, string) sources.Set { return sources.Set{f} })
	w.t.Cleanup(func() { all.Kinds = registered })
	return f
}

func (f *farm) Name() string          { return f.name }
func (f *farm) Nodes() []fleet.NodeID { return f.nodes }

func (f *farm) Demands(in sources.Input) (demands []fleet.Demand) {
	for _, quota := range sources.StoredQuotas(f.site, in.Ledger.Ledger, f.name) {
		demands = append(demands, in.Demand(quota))
	}
	return demands
}

func (f *farm) Poll(_ context.Context, _ sources.PollInput, r *sources.Reading) error {
	if f.unreadable {
		r.StoreQuotas(f.site.Fleet, f.name, nil) // What a poll found before it failed does not count.
		return errors.New("no answer")
	}
	r.StoreQuotas(f.site.Fleet, f.name, []sources.Quota{{Name: f.name, Pool: f.nodes, Count: f.wants}})
	return nil
}

func (f *farm) Drain(_ context.Context, _ *workspace.Workspace, step sources.Step) (sources.Verdict, error) {
	id := step.Node
	f.mu.Lock()
	defer f.mu.Unlock()
	f.drained[id] = cmp.Or(f.drained[id], time.Now())
	return sources.Verdict{Unfinished: time.Since(f.drained[id]) < f.drainTakes}, nil
}

func (*farm) CheckReady(context.Context, *workspace.Workspace, fleet.NodeID) error { return nil }

func (f *farm) Resume(_ context.Context, _ *workspace.Workspace, id fleet.NodeID) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.drained, id)
	return nil
}

func TestASourceThatCannotBeReadKeepsItsDemandAndItsNodes(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a", Watts: 1}, {Name: "b", Watts: 2}}, nil, func(t *testing.T, w *world) {
		f := w.addFarm("render farm", 0, 1)
		f.wants = 1
		w.expectApply("on a")

		// b would be stopped if the source could say that it is idle.
		f.unreadable, w.on["a"], w.on["b"] = true, true, true
		w.adoptAll()
		w.expectApply()
		if got := w.observe().Problems; len(got) != 1 || got[0].Kind != problem.Source || got[0].Subject != "render farm" {
			t.Errorf("the problems are %+v", got)
		}
		// The last demand still starts a node.
		w.on["a"], w.on["b"] = false, false
		w.expectApply("on a")

		f.unreadable, f.wants = false, 0
		w.expectApply("shutdown a")
	})
}

func TestAStopWaitsForEveryDrainerOfItsNode(t *testing.T) {
	for name, c := range map[string]struct {
		drainTakes  time.Duration
		want        []string
		leftDrained int
	}{
		"the drain finishes":             {time.Second, []string{"shutdown a"}, 1},
		"the drain outlasts the timeout": {time.Hour, nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualClock(t, []fleet.Node{{Name: "a", Watts: 1}}, nil, func(t *testing.T, w *world) {
				quick, slow := w.addFarm("quick", 0), w.addFarm("slow", 0)
				slow.drainTakes, w.on["a"] = c.drainTakes, true
				w.adoptAll()
				if result := w.expectApply(c.want...); result.Took < time.Second {
					t.Errorf("the run took only %s", result.Took)
				}
				if len(quick.drained) != c.leftDrained || len(slow.drained) != c.leftDrained {
					t.Errorf("the sources have %v and %v drained", quick.drained, slow.drained)
				}
			})
		})
	}
}

func TestALeaseThatComesDuringALongDrainCallsTheStopOff(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a", Watts: 1}}, allOf(0), func(t *testing.T, w *world) {
		w.expectApply("on a")
		f := w.addFarm("farm", 0)
		w.site.Demands, f.drainTakes = nil, time.Second
		time.AfterFunc(time.Second/2, func() { w.lease(time.Hour, 0) })
		w.expectApply()
		if len(f.drained) > 0 {
			t.Error("the node was left drained")
		}
	})
}
