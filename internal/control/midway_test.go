package control

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

func TestWhatOthersAskDuringARun(t *testing.T) {
	const base, top, other = 0, 1, 2
	pause := func(w *world) {
		w.open(func(site *workspace.Workspace) {
			_, err := ledger.Pause(w.t.Context(), site, 0, "")
			w.must(err)
		})
	}
	for name, c := range map[string]struct {
		unattended bool
		ask        func(*world)
		want       []string
	}{
		"a new lease keeps its node on":         {false, func(w *world) { w.lease(0, base) }, []string{"shutdown top"}},
		"a new hold keeps its node on":          {false, func(w *world) { w.hold(base) }, []string{"shutdown top"}},
		"an approved plan starts no more":       {false, func(w *world) { w.lease(0, other) }, []string{"shutdown base", "shutdown top"}},
		"an unattended run serves a new lease":  {true, func(w *world) { w.lease(0, other) }, []string{"on other", "shutdown base", "shutdown top"}},
		"a lease comes just in time for a stop": {true, func(w *world) { w.lease(0, top) }, nil},
		"a pause ends an unattended run":        {true, pause, nil},
		"a pause does not end an apply":         {false, pause, []string{"shutdown base", "shutdown top"}},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := []fleet.Node{{Name: "base"}, {Name: "top", RunNeeds: allOf(base)}, {Name: "other"}}
			onVirtualClock(t, nodes, allOf(top), func(t *testing.T, w *world) {
				w.apply()
				w.site.Demands = nil
				if c.unattended {
					w.request.Oversight = propose.Unattended
				}
				ask := sync.OnceFunc(func() { c.ask(w) })
				sent, _ := w.applyWith(t.Context(), func(executor.Report) { ask() })
				slices.Sort(sent)
				if !slices.Equal(sent, c.want) {
					t.Errorf("sent %q, want %q", sent, c.want)
				}
			})
		})
	}
}

// A wrapper that was suspended for longer than its term brings its lease back under the same ID.
func TestALeaseThatComesBackDuringARunKeepsItsNodeOn(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a"}}, allOf(0), func(t *testing.T, w *world) {
		w.apply()
		w.site.Demands = nil
		var lease state.Lease
		w.open(func(site *workspace.Workspace) {
			var err error
			lease, err = ledger.TakeKept(t.Context(), site, []fleet.NodeID{0})
			w.must(err)
		})
		time.Sleep(2 * ledger.KeptTerm)
		allOff, err := propose.MakeWithDetails(w.site, w.observe(), propose.Request{Mode: propose.AllOff})
		w.must(err)

		comeBack := sync.OnceFunc(func() {
			w.open(func(site *workspace.Workspace) {
				triggers := NewTriggers(site)
				_, err := triggers.Check(t.Context())
				w.must(err)
				ledger.RenewOnce(t.Context(), site, &lease)
				if trigger, err := triggers.Check(t.Context()); err != nil || !trigger.Starts {
					t.Errorf("a daemon would start nothing for the lease: %v", err)
				}
			})
		})
		if sent, _ := w.applyWith(t.Context(), func(executor.Report) { comeBack() }); sent != nil {
			t.Errorf("sent %q", sent)
		}
		if _, err := allOff.Refresh(w.site, w.observe()); err == nil {
			t.Error("a plan that waited at a prompt meanwhile would still stop the node")
		}
	})
}

// The virtual clock begins at midnight, UTC.
func TestNoStopBeginsOnceAWindowHasOpenedForItsNode(t *testing.T) {
	for _, oversight := range []propose.Oversight{propose.Unattended, propose.AutoApproved} {
		onVirtualClock(t, []fleet.Node{{Name: "a"}, {Name: "b", RunNeeds: allOf(0)}}, allOf(0), func(t *testing.T, w *world) {
			w.on["a"], w.on["b"] = true, true
			w.adoptAll()
			w.open(func(site *workspace.Workspace) {
				w.must(site.Store.Amend(t.Context(), func(ledger *state.Ledger) ([]state.Change, error) {
					ledger.Applied = true
					return nil, nil
				}))
			})
			w.site.Demands[0].During, w.request.Oversight = fleet.Schedule{{From: time.Second, To: time.Hour}}, oversight
			w.stopTakes = 1500 * time.Millisecond
			w.expectApply("shutdown b")
		})
	}
}

func TestASavedPlanSparesALeaseThatHadRunOutAndIsBack(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "a"}}, allOf(0), func(t *testing.T, w *world) {
		w.apply()
		w.open(func(site *workspace.Workspace) {
			lease, err := ledger.TakeKept(t.Context(), site, []fleet.NodeID{0})
			w.must(err)
			time.Sleep(2 * ledger.KeptTerm)
			allOff, err := propose.MakeWithDetails(w.site, w.observe(), propose.Request{Mode: propose.AllOff})
			w.must(err)
			allOff.Stamp(w.site, "", time.Hour)
			_, err = allOff.Refresh(w.site, w.observe())
			w.must(err)
			ledger.RenewOnce(t.Context(), site, &lease)
			if _, err := allOff.Refresh(w.site, w.observe()); err == nil {
				t.Error("the plan would still stop the node")
			}
		})
	})
}
