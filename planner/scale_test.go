package planner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/fleetgen"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/planner"
)

// withOn returns the input in which just the given nodes are on.
func withOn(f *fleet.Fleet, demands []fleet.Demand, on []fleet.NodeID) planner.Input {
	statuses := slices.Repeat([]planner.Status{{Power: fleet.Off, Adopted: true}}, len(f.Nodes))
	for _, id := range on {
		statuses[id].Power = fleet.On
	}
	return planner.Input{Fleet: f, Demands: demands, Nodes: statuses}
}

func generate(t testing.TB, family string, size int, seed uint64) (*fleetgen.Instance, planner.Input) {
	t.Helper()
	instance, err := fleetgen.Generate(family, size, seed)
	if err != nil {
		t.Fatal(err)
	}
	return instance, withOn(instance.Fleet, instance.Demands, nil)
}

func mustMake(t testing.TB, in planner.Input) *planner.Plan {
	t.Helper()
	plan, err := planner.Make(in)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestBoundsAndAnswersAgreeWithHiGHS(t *testing.T) {
	highs := peer.Program(t, "highs")
	t.Parallel()
	for _, c := range []struct {
		family string
		size   int
		proven bool
	}{
		{"hpc", 1500, true}, {"capacity", 500, true}, {"replicas", 400, true}, {"services", 500, true},
		// These are too large to search, and go by way of decomposition.
		{"capacity", 4500, false}, {"services", 6000, false},
	} {
		instance, in := generate(t, c.family, c.size, 7)
		plan := mustMake(t, in)
		theirs, err := instance.HiGHS(t.Context(), highs, 10*time.Second)
		if err != nil {
			t.Fatal(err)
		}
		if draw, err := instance.Check(plan.Target); err != nil || draw != plan.TargetDraw {
			t.Errorf("%v: the target draws %d, not %d: %v", c, draw, plan.TargetDraw, err)
		}
		if theirs.Found && plan.LowerBound > theirs.Draw || plan.TargetDraw < theirs.Bound || c.proven && !plan.Optimal() || plan.Gap() > 0.0025 {
			t.Errorf("%v: ours is [%d, %d], and HiGHS's [%d, %d]", c, plan.LowerBound, plan.TargetDraw, theirs.Bound, theirs.Draw)
		}
	}
}

func TestSetCoverInstancesAreProven(t *testing.T) {
	data := os.Getenv("NAPCTL_DATA")
	if data == "" {
		t.Skip("NAPCTL_DATA does not name a folder with the OR-Library's instances in setcover/")
	}
	t.Parallel()
	for name, optimum := range map[string]float64{"scp41": 429, "scp51": 253, "scp61": 138, "scpa1": 253, "scpe1": 5} {
		text, err := os.ReadFile(filepath.Join(data, "setcover", name+".txt"))
		if err != nil {
			t.Fatal(err)
		}
		instance, err := fleetgen.SetCover(text)
		if err != nil {
			t.Fatal(err)
		}
		if plan := mustMake(t, withOn(instance.Fleet, instance.Demands, nil)); plan.TargetDraw.Watts() != optimum || !plan.Optimal() {
			t.Errorf("%s: [%d, %d], want %g W", name, plan.LowerBound, plan.TargetDraw, optimum)
		}
	}
}

func TestThePlanDoesNotDependOnTheCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for family, size := range map[string]int{"hpc": 6000, "capacity": 5000, "replicas": 600, "services": 1000} {
		_, in := generate(t, family, size, 8)
		runtime.GOMAXPROCS(1)
		alone := mustMake(t, in)
		runtime.GOMAXPROCS(5)
		if !reflect.DeepEqual(alone, mustMake(t, in)) {
			t.Errorf("%s: the plans differ", family)
		}
	}
}

func TestAnUnprovenPlanSwapsOnlyForLess(t *testing.T) {
	t.Parallel()
	_, in := generate(t, "capacity", 5000, 9)
	plan := mustMake(t, in)
	if plan.Optimal() {
		t.Fatal("this fleet is meant to be too hard to prove")
	}
	for round := 0; len(plan.Steps) > 0; round++ {
		plan = mustMake(t, withOn(in.Fleet, in.Demands, plan.Target))
		if len(plan.Steps) > 0 && plan.TargetDraw >= plan.CurrentDraw || round > 5 {
			t.Fatalf("round %d has %d steps, from %d to %d", round, len(plan.Steps), plan.CurrentDraw, plan.TargetDraw)
		}
	}
}

func TestEffortNarrowsTheGap(t *testing.T) {
	t.Parallel()
	_, in := generate(t, "capacity", 5000, 9)
	usual := mustMake(t, in)
	in.Effort = 4
	if harder := mustMake(t, in); harder.Gap() >= usual.Gap() {
		t.Errorf("the gap went from %g to %g", usual.Gap(), harder.Gap())
	}
}

// racks returns racks of a leaf and 40 nodes, and the nodes. watts gives a rack's nodes their draw.
func racks(t testing.TB, n int, watts func(rack int) fleet.Milliwatts) (*fleet.Fleet, []fleet.NodeID) {
	var (
		nodes   []fleet.Node
		workers []fleet.NodeID
	)
	for rack := range n {
		leaf := all(fleet.NodeID(len(nodes)))
		nodes = append(nodes, fleet.Node{Name: fmt.Sprint("leaf", rack), Watts: 150_000})
		for slot := range 40 {
			workers = append(workers, fleet.NodeID(len(nodes)))
			nodes = append(nodes, fleet.Node{Name: fmt.Sprint("r", rack, "n", slot), Watts: watts(rack), RunNeeds: leaf})
		}
	}
	f, err := fleet.New(nodes)
	if err != nil {
		t.Fatal(err)
	}
	return f, workers
}

// lastWorkersOn has the last n workers on, with their leaves, and asks for k.
func lastWorkersOn(f *fleet.Fleet, workers []fleet.NodeID, n, k int) planner.Input {
	on := slices.Clone(workers[len(workers)-n:])
	for _, id := range on[:n] {
		on = append(on, f.Nodes[id].RunNeeds.Parts[0].Node)
	}
	return withOn(f, []fleet.Demand{{Name: "queue", Needs: fleet.AtLeast(k, fleet.Of(workers...)...)}}, on)
}

func countSteps(plan *planner.Plan, action planner.Action) int {
	return len(slices.DeleteFunc(slices.Clone(plan.Steps), func(step planner.Step) bool { return step.Action != action }))
}

func TestChangingDemandKeepsTheRunningOfLikeNodes(t *testing.T) {
	t.Parallel()
	for _, size := range []int{5, 60, 250} {
		f, workers := racks(t, size, func(int) fleet.Milliwatts { return 250_500 })
		for _, c := range []struct{ wanted, starts, stops int }{{90, 0, 0}, {105, 15, 0}, {130, 41, 0}, {50, 0, 41}} {
			plan := mustMake(t, lastWorkersOn(f, workers, 90, c.wanted))
			if starts, stops := countSteps(plan, planner.Start), countSteps(plan, planner.Stop); starts != c.starts || stops != c.stops || !plan.Optimal() {
				t.Errorf("%d racks, from 90 to %d: %d starts and %d stops, with the gap %g", size, c.wanted, starts, stops, plan.Gap())
			}
		}
	}
}

func TestASwapMustSaveTheLeastThatIsSet(t *testing.T) {
	// The first rack's nodes draw 1 W less, so moving there saves 1 W for each.
	f, workers := racks(t, 5, func(rack int) fleet.Milliwatts { return 250_000 + 1000*fleet.Milliwatts(min(rack, 1)) })
	for _, c := range []struct {
		least                 fleet.Milliwatts
		wanted, starts, stops int
	}{{30_000, 30, 31, 31}, {30_001, 30, 0, 0}, {50_000, 35, 5, 0}, {50_000, 20, 0, 10}} {
		in := lastWorkersOn(f, workers, 30, c.wanted)
		in.Objective.MinSaving = c.least
		plan := mustMake(t, in)
		if starts, stops := countSteps(plan, planner.Start), countSteps(plan, planner.Stop); starts != c.starts || stops != c.stops {
			t.Errorf("%+v: %d starts and %d stops", c, starts, stops)
		}
	}
}

func TestANodeThatDrawsNothingIsNoFreeSwap(t *testing.T) {
	f, workers := racks(t, 2, func(rack int) fleet.Milliwatts { return 1000 * fleet.Milliwatts(rack) })
	f.Nodes[0].Watts, f.Nodes[41].Watts = 0, 0
	in := lastWorkersOn(f, workers, 30, 30)
	in.Objective.MinSaving = 31_000
	if plan := mustMake(t, in); len(plan.Steps) > 0 {
		t.Errorf("%d steps save %d mW", len(plan.Steps), plan.CurrentDraw-plan.TargetDraw)
	}
}

// BenchmarkScaling reports how much longer ten times the nodes take, for the
// shapes that would make ordering or verifying quadratic.
func BenchmarkScaling(b *testing.B) {
	for name, input := range map[string]func(nodes int) planner.Input{
		"wide-swap": func(nodes int) planner.Input { return wideSwap(b, nodes/3) },
		"all-off": func(nodes int) planner.Input {
			instance, _ := generate(b, "hpc", nodes, 1)
			return withOn(instance.Fleet, nil, instance.Fleet.RunOrder())
		},
		"from-all-on": func(nodes int) planner.Input {
			instance, _ := generate(b, "hpc", nodes, 1)
			return withOn(instance.Fleet, instance.Demands, instance.Fleet.RunOrder())
		},
		"like-racks": func(nodes int) planner.Input {
			f, workers := racks(b, nodes/41, func(int) fleet.Milliwatts { return 250_000 })
			return lastWorkersOn(f, workers, nodes/4, nodes/3)
		},
		"clients": func(nodes int) planner.Input {
			// Each client needs a host of its own, and half of all the servers.
			n := nodes / 3
			site, ids := make([]fleet.Node, 3*n), make([]fleet.NodeID, 3*n)
			for i := range site {
				site[i].Name, site[i].Watts, ids[i] = fmt.Sprint("n", i), 1000, fleet.NodeID(i)
			}
			half := fleet.AtLeast(n/2, fleet.Of(ids[:n]...)...)
			for i := range n {
				site[2*n+i].RunNeeds = fleet.AllOf(fleet.Of(ids[n+i])[0], half.Part())
			}
			f, _ := fleet.New(site)
			return withOn(f, []fleet.Demand{{Needs: all(ids[2*n:]...)}}, nil)
		},
		"chain": func(nodes int) planner.Input {
			chain := make([]fleet.Node, nodes)
			for i := range chain {
				chain[i].Name = fmt.Sprint("n", i)
				if i > 0 {
					chain[i].RunNeeds = all(fleet.NodeID(i - 1))
				}
			}
			f, _ := fleet.New(chain)
			return withOn(f, []fleet.Demand{{Needs: all(fleet.NodeID(nodes - 1))}}, nil)
		},
	} {
		b.Run(name, func(b *testing.B) {
			inputs, took := []planner.Input{input(10_000), input(100_000)}, [2]float64{}
			for b.Loop() {
				for i, in := range inputs {
					began := time.Now()
					mustMake(b, in)
					took[i] += time.Since(began).Seconds()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[1]/float64(b.N), "100k-s")
			b.ReportMetric(took[1]/took[0], "100k/10k")
		})
	}
}
