package planner_test

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// Avoiding a node must come to the same as giving it more watts than the whole fleet has.
func TestTheTargetHasTheFewestAvoidedNodesAndThenTheLeastDraw(t *testing.T) {
	const huge = 1 << 40
	forEachFleet(t, func(r *rules, _ *planner.Plan, rng *rand.Rand) {
		in, costly := r.Input, r.Input
		in.Nodes = slices.Clone(in.Nodes)
		nodes, avoided := slices.Clone(in.Fleet.Nodes), mask(0)
		for id := range in.Nodes {
			if rng.IntN(3) == 0 && in.Nodes[id].Power != fleet.Unknown {
				in.Nodes[id].Avoided, avoided = "it is hot", avoided|bit(fleet.NodeID(id))
				nodes[id].Watts += huge
			}
		}
		plan, err := planner.Make(in)
		if err != nil {
			t.Fatal(err)
		}
		costly.Fleet = new(*in.Fleet)
		costly.Fleet.Nodes = nodes
		least, _ := newRules(costly).bruteForce()
		used := bits.OnesCount(uint(maskOf(plan.Target) & avoided))
		if int(least/huge) != used || plan.TargetDraw != least%huge || !plan.Optimal() {
			t.Errorf("avoiding %012b: the plan uses %d of them and draws %d, and %d and %d would do", avoided, used, plan.TargetDraw, least/huge, least%huge)
		}
	})
}

func avoiding(in planner.Input, ids ...fleet.NodeID) planner.Input {
	for _, id := range ids {
		in.Nodes[id].Avoided = "it is hot"
	}
	return in
}

func TestPlansAroundAvoidedNodes(t *testing.T) {
	small, large := fleet.Node{Watts: 100_000}, fleet.Node{Watts: 900_000}
	either := fleet.AnyOf(fleet.Of(0, 1)...)
	busy := avoiding(inputOf(t, "10", either, small, large), 0)
	busy.Nodes[0].Busy = true
	stingy := avoiding(inputOf(t, "10", either, small, large), 0)
	stingy.Objective.MinSaving = 5_000_000
	cooled := avoiding(inputOf(t, "10", either, small, large), 0)
	cooled.Objective = planner.Objective{MinimiseTotal: true, MinSaving: 50_000, Thermal: &fleet.Thermal{
		RedLine: 30, COP: []float64{0.5, 0.1}, Slots: []fleet.Slot{{Nodes: []fleet.NodeID{0}, Rise: []float64{0.001, 0.001}}, {Nodes: []fleet.NodeID{1}, Rise: []float64{0.001, 0.01}}},
	}}
	leased := avoiding(inputOf(t, "01", either, small, large), 0)
	leased.Demands = append(leased.Demands, fleet.Demand{Name: "lease", Needs: all(0)})
	const moved = "on b: demand work|off a: no longer needed; it is hot"
	for name, c := range map[string]struct {
		in   planner.Input
		want string
	}{
		"the load moves, whatever that costs":   {avoiding(inputOf(t, "10", either, small, large), 0), moved},
		"and whatever min_saving_watts says":    {stingy, moved},
		"and where cooling is minimised":        {cooled, moved},
		"the note names the demand without one": {leased, "on a: demand lease; it is hot, but no other node will do|off b: no longer needed"},
		"a busy node stays on":                  {busy, ""},
		"a demand with no alternative is met":   {avoiding(inputOf(t, "00", all(0), small, large), 0), "on a: demand work; it is hot, but no other node will do"},
		"VMs leave an avoided host": {
			withGuests(avoiding(inputOf(t, "10", all(), host(100, nil), host(200, nil)), 0), guest("x", 2, 0)),
			"on b: demand VM x|migrate b: its host is avoided: it is hot|off a: no longer needed; it is hot",
		},
		"unless no other has room": {withGuests(avoiding(inputOf(t, "11", all(), host(100, nil), host(200, nil)), 0), guest("x", 3, 0), guest("y", 3, 1)), ""},
		"and a VM that fits nowhere else starts there": {
			withGuests(avoiding(inputOf(t, "01", all(), host(100, nil), host(200, nil)), 0), guest("x", 3, fleet.Nowhere), guest("y", 3, 1)),
			"on a: demand VM x; it is hot, but no other node will do|start_vm a: not running",
		},
	} {
		in, err := planner.Place(c.in)
		if err != nil {
			t.Fatal(err)
		}
		plan, err := planner.Make(in)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, step := range plan.Steps {
			got = append(got, string(step.Action)+" "+in.Fleet.Nodes[step.Node].Name+": "+step.Reason.Describe(in.Fleet))
		}
		if strings.Join(got, "|") != c.want || len(plan.Unmet) > 0 {
			t.Errorf("%s: got %q, with %v unmet", name, got, plan.Unmet)
		}
	}
}
