package control

import (
	"slices"
	"sync"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/state"
)

func TestAManagersWantsAreDemandThatARunFollows(t *testing.T) {
	nodes := []fleet.Node{{Name: "n1", Watts: 1}, {Name: "n2", Watts: 2}, {Name: "n3", Watts: 3}}
	onVirtualClock(t, nodes, nil, func(t *testing.T, w *world) {
		w.site.Management = &policy.Model{Objects: []policy.Object{{Name: "hpc"}}}
		want := func(m state.Manager) {
			m.Pool = "n[1-3]"
			w.session(func(site *Site) {
				w.must(site.SaveManagers(t.Context(), map[string]*state.Manager{"hpc": &m}, nil, "", ""))
			})
		}
		meanwhile := func(m state.Manager) []string {
			change := sync.OnceFunc(func() { want(m) })
			sent, _ := w.applyWith(t.Context(), func(executor.Report) { change() })
			return sent
		}
		w.expectApply()
		w.request.Unattended = true

		want(state.Manager{Wants: 1})
		if sent := meanwhile(state.Manager{Wants: 2}); !slices.Equal(sent, []string{"on n1", "on n2"}) {
			t.Errorf("a rise during a start sent %q", sent)
		}
		want(state.Manager{Wants: 1})
		if sent := meanwhile(state.Manager{Wants: 2}); sent != nil {
			t.Errorf("a rise just before a stop sent %q", sent)
		}
		want(state.Manager{Wants: 1})
		w.expectApply("shutdown n2")
		want(state.Manager{Wants: 1, Blocked: true})
		w.expectApply("shutdown n1")
		want(state.Manager{Wants: 1})
		w.site.Management = nil
		w.expectApply()
	})
}

func TestAnEndedTermStoresNothingAndRunsNothing(t *testing.T) {
	onVirtualClock(t, []fleet.Node{{Name: "n1", Watts: 1}}, nil, func(t *testing.T, w *world) {
		w.expectApply()
		w.session(func(site *Site) {
			ctx := t.Context()
			site.Crew = new(cluster.Member)
			if _, err := site.TakeManagers(ctx, map[string]int{"hpc": 0}); err == nil {
				t.Error("a member took a manager without the configuration in force")
			}
			w.must(site.PutInForce(ctx))
			take := func(last int) int {
				taken, err := site.TakeManagers(ctx, map[string]int{"hpc": last})
				w.must(err)
				return taken["hpc"].Term
			}
			ended := take(0)
			present := take(ended)
			if _, err := site.TakeManagers(ctx, map[string]int{"hpc": ended}); err == nil {
				t.Error("a member took a manager without knowing of its last term")
			}
			for _, term := range []int{present, ended} {
				ran := false
				saving := site.SaveManagers(ctx, map[string]*state.Manager{"hpc": {Wants: term, Term: term}}, map[string]int{"hpc": term}, "", "")
				acting := site.Actuate(ctx, "hpc", term, "", "", func() error { ran = true; return nil })
				if may := term == present; ran != may || (saving == nil) != may || (acting == nil) != may {
					t.Errorf("in term %d of %d, saving gave %v and a command %v", term, present, saving, acting)
				}
			}
			if saved, err := site.SavedManagers(ctx); err != nil || saved["hpc"].Wants != present {
				t.Errorf("the state has %v, %v", saved, err)
			}
		})
	})
}
