package planner_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// planners has Make, and Make as it plans a fleet that is too large to try every state of.
var planners = map[string]func(planner.Input) (*planner.Plan, error){
	"as it is":    planner.Make,
	"as if large": func(in planner.Input) (*planner.Plan, error) { return planner.MakeWithin(in, 40, 0) },
}

// forEachCappedFleet stops at the first fleet that fails check. It returns once all have been checked.
func forEachCappedFleet(t *testing.T, makePlan func(planner.Input) (*planner.Plan, error), check func(in planner.Input, plan *planner.Plan, rng *rand.Rand)) {
	t.Helper()
	for seed := range fleetCount() {
		in := cappedInput(seed)
		plan, err := makePlan(in)
		if err != nil {
			t.Error(err)
		} else {
			check(in, plan, rand.New(rand.NewPCG(seed, 1)))
		}
		if t.Failed() {
			t.Fatalf("seed %d:\n%s", seed, describe(in, plan))
		}
	}
}

func forEachPlanner(t *testing.T, test func(t *testing.T, makePlan func(planner.Input) (*planner.Plan, error))) {
	t.Helper()
	t.Parallel()
	for name, makePlan := range planners {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, makePlan)
		})
	}
}

func TestNoInterleavingBreaksACapOrAnEarlierRule(t *testing.T) {
	forEachPlanner(t, func(t *testing.T, makePlan func(planner.Input) (*planner.Plan, error)) {
		var shedding, waiting uint64
		forEachCappedFleet(t, makePlan, func(in planner.Input, plan *planner.Plan, rng *rand.Rand) {
			r := rulesFor(in, plan)
			if err := newCapRules(in).breach(r, plan.Steps); err != nil {
				t.Error(err)
			}
			if end, _ := r.replay(r.outset(), plan.Steps, math.MaxInt, rng.IntN); end.on != maskOf(plan.Target) {
				t.Errorf("ended in %012b", end.on)
			}
			if again, _ := makePlan(in); !reflect.DeepEqual(plan, again) {
				t.Errorf("the same input then gave\n%s", describe(in, again))
			}
			if slices.ContainsFunc(plan.Steps, func(step planner.Step) bool { return step.Reason.Cause == planner.Shed }) {
				shedding++
			}
			if slices.ContainsFunc(plan.Steps, func(step planner.Step) bool {
				return step.Action == planner.Start && slices.ContainsFunc(step.After, func(id int) bool { return plan.Steps[id-1].Action == planner.Stop })
			}) {
				waiting++
			}
		})
		if t.Logf("%d plans shed, and in %d a start waits for a stop", shedding, waiting); shedding < fleetCount()/10 || waiting < fleetCount()/30 {
			t.Error("that is too few to test much")
		}
	})
}

func TestServiceUnderCapsEqualsBruteForce(t *testing.T) {
	forEachPlanner(t, func(t *testing.T, makePlan func(planner.Input) (*planner.Plan, error)) {
		var equal, optimal uint64
		forEachCappedFleet(t, makePlan, func(in planner.Input, plan *planner.Plan, _ *rand.Rand) {
			r := newCapRules(in)
			best := r.bruteForce()
			isEqual := slices.Equal(r.service(maskOf(plan.Target)), r.service(best[0]))
			if isEqual {
				equal++
			}
			if !plan.Optimal() {
				return
			}
			optimal++
			if !isEqual {
				t.Errorf("it is called optimal, and %012b serves %v in the place of %v", best[0], r.service(best[0]), r.service(maskOf(plan.Target)))
			}
			if len(plan.Shortfalls) > 0 && slices.ContainsFunc(best, func(on mask) bool { return r.draw(on) < r.draw(maskOf(plan.Target)) }) {
				t.Errorf("it is called optimal, and one of %012b draws less", best)
			}
		})
		share, least := float64(equal)/float64(fleetCount()), 0.99
		if t.Name() == "TestServiceUnderCapsEqualsBruteForce/as_if_large" {
			least = 0.95
		}
		if t.Logf("equal in %.2f%% of %d fleets, and called optimal in %d", 100*share, fleetCount(), optimal); share < least {
			t.Error("that is too few")
		}
	})
}

func TestRepeatedAppliesSettleUnderCaps(t *testing.T) {
	forEachPlanner(t, func(t *testing.T, makePlan func(planner.Input) (*planner.Plan, error)) {
		applies := map[int]int{}
		forEachCappedFleet(t, makePlan, func(in planner.Input, plan *planner.Plan, _ *rand.Rand) {
			count, story := 0, ""
			for ; len(plan.Steps) > 0; count++ {
				in = newRules(in).statusesAt(instant{on: maskOf(plan.Target)})
				var err error
				plan, err = makePlan(in)
				if story += fmt.Sprintln(describe(in, plan)); err != nil || count == 5 {
					t.Errorf("it does not settle: %v\n%s", err, story)
					return
				}
			}
			applies[count]++
		})
		t.Logf("fleets by the applies that have steps: %v", applies)
	})
}

// An edge is needed if some order of the steps breaks a rule without it.
func TestVerifyRefusesAPlanThatLacksANeededEdge(t *testing.T) {
	forEachPlanner(t, func(t *testing.T, makePlan func(planner.Input) (*planner.Plan, error)) {
		var refused uint64
		forEachCappedFleet(t, makePlan, func(in planner.Input, plan *planner.Plan, _ *rand.Rand) {
			r, earlier := newCapRules(in), rulesFor(in, plan)
			in.Shortfalls = plan.Shortfalls
			for i, step := range plan.Steps {
				for j := range step.After {
					steps := slices.Clone(plan.Steps)
					steps[i].After = slices.Delete(slices.Clone(step.After), j, j+1)
					if planner.Verify(in, steps) != nil {
						refused++
					} else if err := r.breach(earlier, steps); err != nil {
						t.Errorf("it is accepted although step %d does not wait for step %d: %v", step.ID, step.After[j], err)
					}
				}
			}
		})
		if t.Logf("%d plans were refused", refused); refused < fleetCount()/2 {
			t.Error("that is too few to test much")
		}
	})
}

func TestANewPlanCanTakeOverUnderCaps(t *testing.T) {
	forEachPlanner(t, func(t *testing.T, makePlan func(planner.Input) (*planner.Plan, error)) {
		forEachCappedFleet(t, makePlan, func(in planner.Input, plan *planner.Plan, rng *rand.Rand) {
			r := rulesFor(in, plan)
			now, _ := r.replay(r.outset(), plan.Steps, rng.IntN(2*len(plan.Steps)+1), rng.IntN)
			in.Nodes = newRules(in).statusesAt(now).Nodes
			for id := range in.Nodes {
				if now.stopping.has(fleet.NodeID(id)) {
					in.Nodes[id].Spared = ""
				}
			}
			next, err := makePlan(in)
			if err != nil {
				t.Errorf("%v\n%s", err, describe(in, nil))
				return
			}
			for _, id := range next.Abandoned {
				in.Nodes[id] = planner.Status{}
				now.starting, now.stopping = now.starting&^bit(id), now.stopping&^bit(id)
			}
			if end, err := rulesFor(in, next).replay(now, next.Steps, math.MaxInt, rng.IntN); err != nil || end != (instant{on: maskOf(next.Target)}) {
				t.Errorf("ended in %012b: %v\n%s", end, err, describe(in, next))
			}
		})
	})
}

func TestEverythingHasAReasonUnderCaps(t *testing.T) {
	forEachPlanner(t, func(t *testing.T, makePlan func(planner.Input) (*planner.Plan, error)) {
		forEachCappedFleet(t, makePlan, func(in planner.Input, plan *planner.Plan, _ *rand.Rand) {
			for _, step := range plan.Steps {
				if step.Action == planner.Start && step.Reason.Cause == planner.Unneeded {
					t.Errorf("step %d has no reason", step.ID)
				}
			}
			for _, id := range plan.Target {
				if plan.Why[id].Cause == planner.Unneeded {
					t.Errorf("n%d stays on for no reason", id)
				}
			}
			counts := newRules(in).counting(instant{on: maskOf(plan.Target)})
			for _, demand := range in.Demands {
				listed := slices.ContainsFunc(plan.Unmet, func(u planner.Unmet) bool { return u.Demand == demand.Name && u.Reason != "" })
				if listed == counts.meets(demand.Needs) {
					t.Errorf("demand %s: listed as unmet is %t", demand.Name, listed)
				}
			}
		})
	})
}
