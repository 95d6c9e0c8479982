package control

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/util/nodeset"
)

func (w *world) anyNode(rng *rand.Rand) fleet.NodeID {
	return fleet.NodeID(rng.IntN(len(w.site.Fleet.Nodes)))
}

// The world itself fails a test when a stop breaks a node that works.
func TestCronKeepsItsPromisesAmongTimersHoldsLeasesAndHazards(t *testing.T) {
	forEachWorld(t, func(w *world, rng *rand.Rand) {
		nodes := w.site.Fleet.Nodes
		for i := range nodes {
			for _, timer := range []*time.Duration{&nodes[i].MinOn, &nodes[i].MinOff, &nodes[i].Linger} {
				*timer = time.Duration(rng.IntN(5)/4) * time.Hour
			}
		}
		w.apply()
		self, most := nodes[w.anyNode(rng)].Name, 1+rng.IntN(4)
		w.request, w.site.Settings.MaxStops = propose.Request{Oversight: propose.Unattended, Host: self}, &most
		for range 6 {
			if id := w.anyNode(rng); rng.IntN(4) == 0 {
				w.hold(id)
			} else if w.observe().Nodes[id].Hold == nil {
				w.lease(time.Duration(1+rng.IntN(3))*time.Hour, id)
			}
			w.site.Demands[0].Needs = allOf(w.anyNode(rng))
			time.Sleep(time.Duration(rng.IntN(120)) * time.Minute)

			before := w.observe()
			sent, _ := w.apply()
			stops := 0
			for i, node := range before.Nodes {
				started, stopped := slices.Contains(sent, "on "+nodes[i].Name), slices.Contains(sent, "shutdown "+nodes[i].Name)
				if stopped && node.Power == fleet.On {
					stops++
				}
				young := func(timer time.Duration) bool { return before.At.Sub(node.Since) < timer }
				if node.Hold != nil && (started || stopped) || stopped && nodes[i].Name == self ||
					stopped && node.Ready && (len(node.Leases) > 0 || young(nodes[i].MinOn)) ||
					started && node.Power == fleet.Off && young(nodes[i].MinOff) {
					w.t.Fatalf("sent %q on %s, though %s was %+v", sent, self, nodes[i].Name, node)
				}
			}
			if stops > most {
				w.t.Fatalf("sent %q, with max_stops %d", sent, most)
			}
		}
	})
}

func TestRepeatedAppliesSettleWithTimers(t *testing.T) {
	forEachWorld(t, func(w *world, rng *rand.Rand) {
		nodes := w.site.Fleet.Nodes
		for i := range nodes {
			nodes[i].MinOn, nodes[i].Linger = time.Duration(rng.IntN(2))*time.Hour, time.Duration(rng.IntN(2))*time.Hour
		}
		for range 2 * len(nodes) {
			w.apply()
			time.Sleep(2 * nodestate.LongestBackoff)
		}
		w.expectApply()
	})
}

func TestARestartBringsBackAllThatItStops(t *testing.T) {
	restarts := make(chan bool, *worlds)
	t.Cleanup(func() {
		if len(restarts) == 0 {
			t.Error("every restart was refused")
		}
	})
	forEachWorld(t, func(w *world, rng *rand.Rand) {
		clear(w.dead)
		w.settles(2 * nodestate.LongestBackoff)
		w.open(func(site *workspace.Workspace) {
			_, err := ledger.Adopt(w.t.Context(), site, nodeset.All(w.site.Fleet), false)
			w.must(err)
		})
		id, working, o := w.anyNode(rng), w.working(), w.observe()
		w.request = propose.Request{Named: []fleet.NodeID{id}, Mode: propose.Restart, Oversight: propose.Reviewed}
		if _, err := propose.MakeWithDetails(w.site, o, w.request); err != nil {
			if text := err.Error(); !strings.Contains(text, "cannot be stopped") && !strings.Contains(text, "could not be started again") {
				w.t.Fatal(err)
			}
			return
		}
		restarts <- true
		sent, result := w.apply()
		lost := slices.DeleteFunc(working, w.works)
		if result.IsComplete() && (len(lost) > 0 || !o.Nodes[id].Assumed && !slices.Contains(sent, fmt.Sprint("on n", id))) {
			w.t.Errorf("a restart of n%d sent %q, and lost %v", id, sent, lost)
		}
	})
}
