package planner_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

var fleets = flag.Uint64("fleets", 4000, "how many random fleets each property is tested on")

// fleetCount is the flag -fleets, or an eighth of it under -short.
func fleetCount() uint64 {
	if testing.Short() {
		return *fleets / 8
	}
	return *fleets
}

// forEachFleet plans for each seeded fleet, and stops at the first that fails check.
func forEachFleet(t *testing.T, check func(r *rules, plan *planner.Plan, rng *rand.Rand)) {
	t.Helper()
	t.Parallel()
	for seed := range fleetCount() {
		in := randomInput(seed)
		plan, err := planner.Make(in)
		if err != nil {
			t.Error(err)
		} else {
			check(newRules(in), plan, rand.New(rand.NewPCG(seed, 1)))
		}
		if t.Failed() {
			t.Fatalf("seed %d:\n%s", seed, describe(in, plan))
		}
	}
}

func maskOf(ids []fleet.NodeID) (m mask) {
	for _, id := range ids {
		m |= bit(id)
	}
	return m
}

func TestTargetEqualsBruteForce(t *testing.T) {
	forEachFleet(t, func(r *rules, plan *planner.Plan, _ *rand.Rand) {
		least, fewestStarts := r.bruteForce()
		end := instant{on: maskOf(plan.Target)}
		if plan.TargetDraw != least || r.draw(end.on) != least || !plan.Optimal() || !r.serves(end) {
			t.Errorf("the least draw is %d", least)
		}
		if countSteps(plan, planner.Start) != fewestStarts {
			t.Errorf("%d starts would do", fewestStarts)
		}
		for _, id := range plan.Target {
			if r.mayStop(end, id) == nil {
				t.Errorf("n%d could simply be switched off", id)
			}
		}
	})
}

func TestAnyInterleavingIsSafe(t *testing.T) {
	forEachFleet(t, func(r *rules, plan *planner.Plan, rng *rand.Rand) {
		for range 10 {
			end, err := r.replay(r.outset(), plan.Steps, math.MaxInt, rng.IntN)
			if err != nil || end != (instant{on: maskOf(plan.Target)}) {
				t.Errorf("ended in %012b: %v", end, err)
				return
			}
		}
	})
}

func TestPlanningAgainGivesNoSteps(t *testing.T) {
	forEachFleet(t, func(r *rules, plan *planner.Plan, _ *rand.Rand) {
		again, err := planner.Make(r.statusesAt(instant{on: maskOf(plan.Target)}))
		if err != nil || len(again.Steps) > 0 {
			t.Errorf("planning again gave %+v, %v", again, err)
		}
	})
}

func TestSameInputGivesSamePlan(t *testing.T) {
	forEachFleet(t, func(r *rules, plan *planner.Plan, _ *rand.Rand) {
		if again, _ := planner.Make(r.Input); !reflect.DeepEqual(plan, again) {
			t.Errorf("got %+v, then %+v", plan, again)
		}
	})
}

func TestEverythingHasAReason(t *testing.T) {
	forEachFleet(t, func(r *rules, plan *planner.Plan, _ *rand.Rand) {
		for _, step := range plan.Steps {
			if step.Action == planner.Start && step.Reason.Cause == planner.Unneeded {
				t.Errorf("step %d has no reason", step.ID)
			}
		}
		for _, id := range plan.Target {
			links := 0
			for ; plan.Why[id].Cause == planner.NeededToRun && links <= len(plan.Why); links++ {
				id = plan.Why[id].Node
			}
			if cause := plan.Why[id].Cause; cause != planner.Demanded && cause != planner.Protected && cause != planner.Stuck {
				t.Errorf("the chain of reasons ends at n%d with %q", id, cause)
			}
		}
		counts := r.counting(instant{on: maskOf(plan.Target)})
		for _, demand := range r.Demands {
			listed := slices.ContainsFunc(plan.Unmet, func(u planner.Unmet) bool { return u.Demand == demand.Name && u.Reason != "" })
			if listed == counts.meets(demand.Needs) {
				t.Errorf("demand %s: listed as unmet is %t", demand.Name, listed)
			}
		}
	})
}

// A plan is cut off at a random instant, and a new one made for other demand
// takes over the steps under way.
func TestANewPlanCanTakeOverAtAnyInstant(t *testing.T) {
	forEachFleet(t, func(r *rules, plan *planner.Plan, rng *rand.Rand) {
		now, _ := r.replay(r.outset(), plan.Steps, rng.IntN(2*len(plan.Steps)+1), rng.IntN)
		in := r.statusesAt(now)
		if rng.IntN(2) == 0 {
			in.Demands = []fleet.Demand{{Name: "new", Needs: randomNeed(rng, r.ids(), 1)}}
		}
		next, err := planner.Make(in)
		if err != nil {
			t.Errorf("%v\n%s", err, describe(in, nil))
			return
		}
		for _, id := range next.Abandoned {
			in.Nodes[id] = planner.Status{}
			now.starting, now.stopping = now.starting&^bit(id), now.stopping&^bit(id)
		}
		end, err := newRules(in).replay(now, next.Steps, math.MaxInt, rng.IntN)
		if err != nil || end != (instant{on: maskOf(next.Target)}) {
			t.Errorf("ended in %012b: %v\n%s", end, err, describe(in, next))
		}
	})
}

// Whatever the verifier lets through of a damaged plan must still be safe.
func TestVerifyAcceptsNothingUnsafe(t *testing.T) {
	refused := 0
	forEachFleet(t, func(r *rules, plan *planner.Plan, rng *rand.Rand) {
		for range 6 {
			steps := damage(plan.Steps, len(r.Nodes), rng)
			if planner.Verify(r.Input, steps) != nil {
				refused++
				continue
			}
			for range 10 {
				if _, err := r.replay(r.outset(), steps, math.MaxInt, rng.IntN); err != nil {
					t.Errorf("accepted %v: %v", steps, err)
					return
				}
			}
		}
	})
	if refused < int(fleetCount()) {
		t.Errorf("only %d damaged plans were refused, so the damage is too slight to test much", refused)
	}
}

func damage(steps []planner.Step, nodes int, rng *rand.Rand) []planner.Step {
	steps = slices.Clone(steps)
	extra := planner.Step{
		ID: len(steps) + 1, Node: fleet.NodeID(rng.IntN(nodes)), Action: []planner.Action{planner.Start, planner.Stop}[rng.IntN(2)],
	}
	if len(steps) == 0 || rng.IntN(3) == 0 {
		for id := range steps {
			if rng.IntN(2) == 0 {
				extra.After = append(extra.After, id+1)
			}
		}
		return append(steps, extra)
	}
	switch step := &steps[rng.IntN(len(steps))]; {
	case len(step.After) > 0:
		i := rng.IntN(len(step.After))
		step.After = slices.Delete(slices.Clone(step.After), i, i+1)
	case rng.IntN(2) == 0:
		step.Action = planner.Wait
	default:
		step.Node = extra.Node
	}
	return steps
}

// With its limits reached, the planner is still safe, honest and settled.
func TestPlansThatAreCutShort(t *testing.T) {
	forEachFleet(t, func(r *rules, best *planner.Plan, rng *rand.Rand) {
		for _, rounds := range []int{0, 40} {
			plan, err := planner.MakeWithin(r.Input, rounds, 0)
			if err != nil {
				t.Errorf("with %d rounds: %v", rounds, err)
				return
			}
			end, err := r.replay(r.outset(), plan.Steps, math.MaxInt, rng.IntN)
			if err != nil || end.on != maskOf(plan.Target) || !r.serves(end) || plan.LowerBound > best.TargetDraw {
				t.Errorf("with %d rounds: %v\n%s", rounds, err, describe(r.Input, plan))
			}
			if slices.ContainsFunc(plan.Target, func(id fleet.NodeID) bool { return r.mayStop(end, id) == nil }) {
				t.Errorf("with %d rounds, a node could simply be switched off\n%s", rounds, describe(r.Input, plan))
			}
			again, err := planner.MakeWithin(r.statusesAt(end), rounds, 0)
			if err != nil || len(again.Steps) > 0 && again.TargetDraw >= plan.TargetDraw {
				t.Errorf("with %d rounds, planning again gave %+v, %v", rounds, again, err)
			}
		}
	})
}

func TestUnknownNodesThatWereRunningAddToEveryDrawAndChangeNoStep(t *testing.T) {
	t.Parallel()
	for seed := range fleetCount() {
		in := randomInput(seed)
		if seed%2 == 1 {
			in.Objective.Thermal, in.Objective.MinimiseTotal = &fleet.Thermal{PUE: 2}, true
		}
		before, err := planner.Make(in)
		var added fleet.Milliwatts
		for id := range in.Nodes {
			in.Nodes[id].WasRunning = true
			if node := &in.Fleet.Nodes[id]; in.Nodes[id].Power == fleet.Unknown && !slices.Contains(before.Target, fleet.NodeID(id)) {
				added += node.Watts - node.StandbyWatts
			}
		}
		after, otherErr := planner.Make(in)
		if err != nil || otherErr != nil || !reflect.DeepEqual(after.Steps, before.Steps) || after.Optimal() != before.Optimal() ||
			after.TargetDraw != before.TargetDraw+added || after.CurrentDraw != before.CurrentDraw+added {
			t.Fatalf("seed %d: with %d mW more, got\n%s\nin the place of\n%s", seed, added, describe(in, after), describe(in, before))
		}
	}
}
