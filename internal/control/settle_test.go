package control

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
)

var worlds = flag.Uint64("worlds", 40, "how many random fleets each settling test runs")

// randomWorld has nodes that are read through others, and some that are dead.
func randomWorld(t *testing.T, rng *rand.Rand) *world {
	nodes := make([]fleet.Node, 3+rng.IntN(8))
	someOf := func(chance float64, below int) *fleet.Need {
		if below == 0 || rng.Float64() > chance {
			return nil
		}
		var parts []fleet.Part
		for _, i := range rng.Perm(below)[:1+rng.IntN(min(below, 3))] {
			parts = append(parts, fleet.Of(fleet.NodeID(i))...)
		}
		return fleet.AtLeast(1+rng.IntN(len(parts)), parts...)
	}
	for i := range nodes {
		path := someOf(0.6, i)
		nodes[i] = fleet.Node{
			Name: fmt.Sprint("n", i), Watts: fleet.Milliwatts(rng.IntN(4) * 100),
			RunNeeds: someOf(0.4, i), OnNeeds: path, OffNeeds: path, PoweredBy: someOf(0.15, i),
		}
	}
	w := newWorld(t, nodes, someOf(0.9, len(nodes)))
	for i := range nodes {
		node := &nodes[i]
		w.on[node.Name] = rng.IntN(2) == 0 && node.PoweredBy.Holds(w.works)
		w.dead[node.Name] = rng.IntN(8) == 0
	}
	w.adoptAll()
	return w
}

// settles applies until a run sends nothing, and then some more.
func (w *world) settles(between time.Duration) {
	var history [][]string
	for quiet := 0; quiet < 2; time.Sleep(between) {
		sent, _ := w.apply()
		history, quiet = append(history, sent), quiet+1
		if len(sent) > 0 {
			quiet = 0
		}
		if len(history) > len(w.site.Fleet.Nodes)+4 {
			w.t.Fatalf("it does not settle: %q", history)
		}
	}
}

func forEachWorld(t *testing.T, test func(w *world, rng *rand.Rand)) {
	t.Parallel()
	for seed := range *worlds {
		if testing.Short() && seed >= 5 {
			break
		}
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rng := rand.New(rand.NewPCG(seed, 2))
				test(randomWorld(t, rng), rng)
			})
		})
	}
}

// The runs are further apart than any back-off, so that none hides a cycle.
func TestRepeatedAppliesSettleWithDeadDevices(t *testing.T) {
	forEachWorld(t, func(w *world, rng *rand.Rand) {
		w.settles(2 * nodestate.LongestBackoff)
		w.site.Demands[0].Needs = allOf(fleet.NodeID(rng.IntN(len(w.site.Fleet.Nodes))))
		w.dead[fmt.Sprint("n", rng.IntN(len(w.site.Fleet.Nodes)))] = true
		w.settles(2 * nodestate.LongestBackoff)
	})
}

// A step that fails is meant to be tried again, so these runs are within its back-off.
func TestRepeatedAppliesSettleWithFailingSteps(t *testing.T) {
	forEachWorld(t, func(w *world, rng *rand.Rand) {
		for i := range w.site.Fleet.Nodes {
			name := w.site.Fleet.Nodes[i].Name
			w.failsToStart[name], w.failsToStop[name] = rng.IntN(5) == 0, rng.IntN(5) == 0
		}
		w.settles(time.Second)
	})
}

// In the fleet of seed 333, n3 and the helper n0 together power n6. Once n0 is starting, the stop of n3 has to see n6 off, and cannot.
func TestAStopThatKeepsFailingStartsNoHelperForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := randomWorld(t, rand.New(rand.NewPCG(333, 2)))
		w.settles(2 * nodestate.LongestBackoff)
		if supply := w.observe().Nodes[3]; !w.on["n3"] || !supply.Degraded || !strings.Contains(supply.Note, "its stop has failed 2 times (it powers n6") {
			t.Errorf("the supply is %+v", supply)
		}
	})
}
