package planner_test

import (
	"math/rand/v2"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// Make verifies each plan, so this also holds the verifier and the planner to the same rule.
func TestAFailedBootOnlyEverFreesNodes(t *testing.T) {
	freed := 0
	for seed := range fleetCount() {
		in, rng := randomInput(seed), rand.New(rand.NewPCG(seed, 2))
		var failed []int
		for id := range in.Nodes {
			if in.Nodes[id].Power == fleet.On && rng.IntN(3) == 0 {
				in.Nodes[id].Phase, failed = planner.Unready, append(failed, id)
			}
		}
		before, err := planner.Make(in)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, id := range failed {
			in.Nodes[id].FailedBoot = true
		}
		after, err := planner.Make(in)
		if err != nil || after.TargetDraw > before.TargetDraw || len(after.Unmet) != len(before.Unmet) {
			t.Fatalf("seed %d: %v\n%s", seed, err, describe(in, after))
		}
		if after.TargetDraw < before.TargetDraw {
			freed++
		}
	}
	if freed == 0 {
		t.Error("no node was ever freed")
	}
}
