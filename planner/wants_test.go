package planner_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

func TestWantsAreKeptBlockNothingAndSettle(t *testing.T) {
	forEachFleet(t, func(r *rules, without *planner.Plan, rng *rand.Rand) {
		nodes := r.Fleet.Nodes
		for i := range nodes {
			if rng.IntN(3) == 0 {
				nodes[i].Wants = []fleet.NodeID{fleet.NodeID(rng.IntN(len(nodes)))}
			}
		}
		plan, err := planner.Make(r.Input)
		if err != nil {
			t.Fatal(err)
		}
		if len(plan.Unmet) != len(without.Unmet) {
			t.Errorf("wants changed what is unmet to %v", plan.Unmet)
		}
		for _, id := range plan.Target {
			if plan.Why[id].Cause == planner.Unneeded {
				t.Errorf("n%d stays on for no reason", id)
			}
			for _, wanted := range nodes[id].Wants {
				in := r.Input
				in.Demands = append(slices.Clone(in.Demands), fleet.Demand{Name: "wanted", Needs: all(wanted)})
				demanded, err := planner.Make(in)
				canBeHad := err == nil && !slices.ContainsFunc(demanded.Unmet, func(u planner.Unmet) bool { return u.Demand == "wanted" })
				if canBeHad && !slices.Contains(plan.Target, wanted) {
					t.Errorf("n%d is on without n%d", id, wanted)
				}
			}
		}
		if again, err := planner.Make(r.statusesAt(instant{on: maskOf(plan.Target)})); err != nil || plan.Optimal() && len(again.Steps) > 0 {
			t.Errorf("planning again gave %+v, %v", again, err)
		}
	})
}
