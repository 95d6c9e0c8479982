package control

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/run"
	"github.com/napctl/napctl/internal/control/workspace"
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
			w.open(func(site *workspace.Workspace) {
				w.must(ledger.SaveManagers(t.Context(), site, map[string]*state.Manager{"hpc": &m}, nil, nil))
			})
		}
		meanwhile := func(m state.Manager) []string {
			change := sync.OnceFunc(func() { want(m) })
			sent, _ := w.applyWith(t.Context(), func(executor.Report) { change() })
			return sent
		}
		w.expectApply()
		w.request.Oversight = propose.Unattended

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
		w.control(func(c *Controller) {
			ctx, site := t.Context(), c.Workspace
			site.Member = new(cluster.Member)
			if _, err := ledger.TakeManagers(ctx, site, map[string]int{"hpc": 0}); err == nil {
				t.Error("a member took a manager without the configuration in force")
			}
			w.must(c.Compare(ctx, &state.Ledger{}))
			take := func(last int) int {
				taken, err := ledger.TakeManagers(ctx, site, map[string]int{"hpc": last})
				w.must(err)
				return taken["hpc"].Term
			}
			ended := take(0)
			present := take(ended)
			if _, err := ledger.TakeManagers(ctx, site, map[string]int{"hpc": ended}); err == nil {
				t.Error("a member took a manager without knowing of its last term")
			}
			for _, term := range []int{present, ended} {
				witness := filepath.Join(w.dir, fmt.Sprint("ran-", term))
				saving := ledger.SaveManagers(ctx, site, map[string]*state.Manager{"hpc": {Wants: term, Term: term}}, map[string]int{"hpc": term}, nil)
				acting := run.Actuate(ctx, site, &executor.Actuation{Manager: "hpc", Term: term, Args: []string{"touch", witness}, Timeout: time.Hour})
				_, missing := os.Stat(witness)
				if may := term == present; (missing == nil) != may || (saving == nil) != may || (acting == nil) != may {
					t.Errorf("in term %d of %d, saving gave %v and a command %v", term, present, saving, acting)
				}
			}
			if saved, err := ledger.SavedManagers(ctx, site); err != nil || saved["hpc"].Wants != present {
				t.Errorf("the state has %v, %v", saved, err)
			}
		})
	})
}
