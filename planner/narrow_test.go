package planner_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

func TestAPlanWithoutSomeStepsIsSafeAndAddsNone(t *testing.T) {
	forEachFleet(t, func(r *rules, plan *planner.Plan, rng *rand.Rand) {
		barred := mask(rng.Uint32() & rng.Uint32())
		narrowed, err := planner.Without(r.Input, plan, func(step planner.Step) string {
			if barred.has(step.Node) {
				return "it is barred"
			}
			return ""
		})
		if err != nil {
			t.Error(err)
			return
		}
		for _, step := range narrowed.Steps {
			planned := slices.ContainsFunc(plan.Steps, func(s planner.Step) bool { return s.Action == step.Action && s.Node == step.Node })
			if step.Action != planner.Wait && (barred.has(step.Node) || !planned) {
				t.Errorf("step %+v is barred or new", step)
			}
		}
		end, err := r.replay(r.outset(), narrowed.Steps, math.MaxInt, rng.IntN)
		if err != nil || end != (instant{on: maskOf(narrowed.Target)}) || r.draw(end.on) != narrowed.TargetDraw {
			t.Errorf("without %012b it ended in %012b: %v", barred, end, err)
		}
	})
}

func TestStoppingByNameIsSafeAndStopsOnlyDependents(t *testing.T) {
	forEachFleet(t, func(r *rules, _ *planner.Plan, rng *rand.Rand) {
		named := fleet.NodeID(rng.IntN(len(r.Nodes)))
		in, dependents := planner.ToStop(r.Input, []fleet.NodeID{named})
		plan, err := planner.Make(in)
		if err != nil {
			t.Error(err)
			return
		}
		stopping := newRules(in)
		end, err := stopping.replay(stopping.outset(), plan.Steps, math.MaxInt, rng.IntN)
		if err != nil {
			t.Error(err)
		}
		if others := r.running &^ end.on &^ bit(named) &^ maskOf(dependents); others != 0 {
			t.Errorf("stopping n%d also stops %012b", named, others)
		}
		if end.on.has(named) && stopping.mayStop(end, named) == nil {
			t.Errorf("n%d is left on, and could be stopped", named)
		}
	})
}
