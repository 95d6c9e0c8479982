package planner_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/recirculation"
	"github.com/napctl/napctl/planner"
)

func randomMatrix(rng *rand.Rand, n int, most float64) [][]float64 {
	matrix := make([][]float64, n)
	for i := range matrix {
		for range n {
			matrix[i] = append(matrix[i], most*rng.Float64()*rng.Float64()*rng.Float64())
		}
	}
	return matrix
}

func allIDs(f *fleet.Fleet) (ids []fleet.NodeID) {
	for id := range f.Nodes {
		ids = append(ids, fleet.NodeID(id))
	}
	return ids
}

func totalWith(f *fleet.Fleet, room *fleet.Thermal, on []fleet.NodeID) float64 {
	draws := make([]fleet.Milliwatts, len(f.Nodes))
	for id := range draws {
		draws[id] = f.Nodes[id].StandbyWatts
	}
	for _, id := range on {
		draws[id] = f.Nodes[id].DrawAt(0, room.PlanningLoad)
	}
	return planner.EstimateHeat(f, room, draws).TotalWatts
}

// planCoolest wants any count of the nodes, of which some are on.
func planCoolest(t *testing.T, f *fleet.Fleet, room *fleet.Thermal, count int, on []fleet.NodeID, minSaving fleet.Milliwatts) *planner.Plan {
	t.Helper()
	in := planner.Input{
		Fleet: f, Nodes: slices.Repeat([]planner.Status{{Power: fleet.Off, Adopted: true}}, len(f.Nodes)),
		Demands:   []fleet.Demand{{Name: "some", Needs: fleet.AtLeast(count, fleet.Of(allIDs(f)...)...)}},
		Objective: planner.Objective{Thermal: room, MinimiseTotal: true, MinSaving: minSaving},
	}
	for _, id := range on {
		in.Nodes[id].Power = fleet.On
	}
	plan, err := planner.Make(in)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func byRecirculation(f *fleet.Fleet, room *fleet.Thermal) []fleet.NodeID {
	warming := recirculation.ByNode(f, room)
	return slices.SortedStableFunc(slices.Values(allIDs(f)), func(a, b fleet.NodeID) int { return cmp.Compare(warming[a], warming[b]) })
}

// With -v, this prints the figures of docs/concepts/heat.md.
func TestCoolestInTheMeasuredRoom(t *testing.T) {
	for _, scale := range []float64{1, 13} {
		f, room := measuredRoom(t, scale)
		baseline := totalWith(f, room, byRecirculation(f, room)[:25])
		for _, on := range [][]fleet.NodeID{nil, allIDs(f), allIDs(f)[:25]} {
			plan := planCoolest(t, f, room, 25, on, 0)
			total, it := totalWith(f, room, plan.Target), plan.Cooling.Target.ITWatts
			t.Logf("scale %v, %d on at first: IT %.0f W; cooling %.1f W, by least recirculation %.1f W, with the first 25 %.1f W; gap %.2f%%",
				scale, len(on), it, total-it, baseline-it, totalWith(f, room, allIDs(f)[:25])-it, 100*plan.Gap())
			if total > baseline || plan.Optimal() || len(plan.Target) != 25 {
				t.Errorf("%d nodes draw %v W against %v W; optimal is %v", len(plan.Target), total, baseline, plan.Optimal())
			}
		}
	}
}

func TestCoolestKeepsTheRulesAndSettles(t *testing.T) {
	t.Parallel()
	for seed := range fleetCount() / 4 {
		in, rng := randomInput(seed), rand.New(rand.NewPCG(seed, 2))
		// These fleets draw milliwatts, so the matrix is large.
		_, room := roomOf(t, randomMatrix(rng, len(in.Nodes), 60))
		in.Objective = planner.Objective{Thermal: room, MinimiseTotal: true, MinSaving: fleet.Milliwatts(rng.IntN(2) * rng.IntN(100))}
		plan, err := planner.Make(in)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		r, end := newRules(in), instant{on: maskOf(plan.Target)}
		if reached, err := r.replay(r.outset(), plan.Steps, 1<<30, rng.IntN); err != nil || reached != end || !r.serves(end) {
			t.Errorf("ended in %012b: %v", reached, err)
		}
		if same, _ := planner.Make(in); !reflect.DeepEqual(plan, same) {
			t.Errorf("the same input gave %+v", same)
		}
		after := r.statusesAt(end)
		after.Objective = in.Objective
		if again, err := planner.Make(after); err != nil || len(again.Steps) > 0 {
			t.Errorf("planning again gave %+v, %v", again, err)
		}
		if t.Failed() {
			t.Fatalf("seed %d:\n%s", seed, describe(in, plan))
		}
	}
}

func TestCoolestAgainstEveryChoice(t *testing.T) {
	t.Parallel()
	const rooms, nodes = 100, 10
	var exact int
	for seed := range uint64(rooms) {
		rng := rand.New(rand.NewPCG(seed, 3))
		f, room := roomOf(t, randomMatrix(rng, nodes, 0.02))
		count, least := 1+rng.IntN(nodes-1), 1e18
		for set := range 1 << nodes {
			if on := slices.DeleteFunc(allIDs(f), func(id fleet.NodeID) bool { return set>>id&1 == 0 }); len(on) == count {
				least = min(least, totalWith(f, room, on))
			}
		}
		plan := planCoolest(t, f, room, count, slices.DeleteFunc(allIDs(f), func(fleet.NodeID) bool { return rng.IntN(2) == 0 }), 0)
		total := totalWith(f, room, plan.Target)
		if total < least+0.001 {
			exact++
		}
		if total != plan.Cooling.Target.TotalWatts || plan.Cooling.LowerBound.Watts() > least+0.001 || total > totalWith(f, room, byRecirculation(f, room)[:count])+0.001 {
			t.Errorf("seed %d: the total is %v and the least %v, but the plan says %+v", seed, total, least, plan.Cooling)
		}
		if again := planCoolest(t, f, room, count, plan.Target, 0); len(again.Steps) > 0 {
			t.Errorf("seed %d: planning again gave %v", seed, again.Steps)
		}
	}
	t.Logf("the minimum was found in %d of %d rooms", exact, rooms)
	if exact < rooms*8/10 {
		t.Error("that is too few")
	}
}

func TestCoolestSwapsOnlyForEnough(t *testing.T) {
	f, room := roomOf(t, [][]float64{{0.03, 0, 0}, {0, 0.01, 0}, {0, 0, 0.02}})
	hot := []fleet.NodeID{0}
	saving := fleet.Milliwatts(1000 * (totalWith(f, room, hot) - totalWith(f, room, []fleet.NodeID{1})))
	for least, want := range map[fleet.Milliwatts]fleet.NodeID{0: 1, saving - 2: 1, saving + 2: 0} {
		if got := planCoolest(t, f, room, 1, hot, least).Target; !slices.Equal(got, []fleet.NodeID{want}) {
			t.Errorf("with a saving of %d mW and %d asked for, the target is %v", saving, least, got)
		}
	}
	if got := planCoolest(t, f, room, 2, hot, 1e9).Target; !slices.Equal(got, []fleet.NodeID{0, 1}) {
		t.Errorf("with no swap allowed, one more node gave %v", got)
	}
}

func TestCoolestIsProvenWithAPlainPUE(t *testing.T) {
	f, _ := roomOf(t, make([][]float64, 2))
	f.Nodes[1].Watts, f.Nodes[1].PeakWatts = 150_000, 200_000
	for load, want := range map[float64]fleet.NodeID{0: 0, 1: 1} {
		if plan := planCoolest(t, f, &fleet.Thermal{PUE: 1.5, PlanningLoad: load}, 1, nil, 0); !plan.Optimal() || plan.Target[0] != want {
			t.Errorf("at a load of %v the target is %v, with a gap of %v", load, plan.Target, plan.Gap())
		}
	}
}

// In a row of like racks the prices tie, and the search runs out of work.
func TestCoolestSettlesInRacks(t *testing.T) {
	t.Parallel()
	const racks, each, wanted = 120, 10, 555
	f, room := roomOf(t, make([][]float64, racks*each))
	room.Slots = nil
	for nodes := range slices.Chunk(allIDs(f), each) {
		slot, i := fleet.Slot{Nodes: nodes}, len(room.Slots)
		for j := range racks {
			slot.Rise = append(slot.Rise, math.Ldexp(0.001, -max(i-j, j-i)))
		}
		room.Slots = append(room.Slots, slot)
	}
	plan := planCoolest(t, f, room, wanted, allIDs(f)[:wanted], 0)
	if again := planCoolest(t, f, room, wanted, plan.Target, 0); len(again.Steps) > 0 || len(plan.Target) != wanted {
		t.Errorf("planning again for %d nodes gave %d steps", len(plan.Target), len(again.Steps))
	}
	switched := map[fleet.NodeID]planner.Action{}
	for _, step := range plan.Steps {
		if rack := step.Node / each; step.Action != planner.Wait {
			if cmp.Or(switched[rack], step.Action) != step.Action {
				t.Fatalf("rack %d has both a start and a stop", rack)
			}
			switched[rack] = step.Action
		}
	}
}

// Each rack has a switch that its servers need, and the servers are of three kinds.
func TestCoolestSettlesWithSwitches(t *testing.T) {
	t.Parallel()
	const racks, each = 6, 7
	for seed := range fleetCount() / 200 {
		rng := rand.New(rand.NewPCG(seed, 5))
		f, room := roomOf(t, randomMatrix(rng, racks*each, 0.001))
		in := planner.Input{Objective: planner.Objective{Thermal: room, MinimiseTotal: true, MinSaving: fleet.Milliwatts(rng.IntN(2) * 20_000)}}
		var servers []fleet.NodeID
		for _, id := range allIDs(f) {
			in.Nodes = append(in.Nodes, planner.Status{Power: fleet.Off, Adopted: true})
			if id%each > 0 {
				servers, f.Nodes[id].RunNeeds = append(servers, id), fleet.AllOf(fleet.Of(id-id%each)...)
				f.Nodes[id].PeakWatts += fleet.Milliwatts(rng.IntN(3) * 10_000)
			}
		}
		var err error
		if in.Fleet, err = fleet.New(f.Nodes); err != nil {
			t.Fatal(err)
		}
		for range 3 {
			in.Demands = []fleet.Demand{{Name: "some", Needs: fleet.AtLeast(1+rng.IntN(len(servers)), fleet.Of(servers...)...)}}
			plan, err := planner.Make(in)
			if err != nil {
				t.Fatal(err)
			}
			for id := range in.Nodes {
				in.Nodes[id].Power = fleet.Off
				if slices.Contains(plan.Target, fleet.NodeID(id)) {
					in.Nodes[id].Power = fleet.On
				}
			}
			if again, err := planner.Make(in); err != nil || len(again.Steps) > 0 {
				t.Errorf("seed %d: planning again gave steps, or %v", seed, err)
			}
		}
	}
}
