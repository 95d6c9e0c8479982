package planner_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// capped rates each node at 100 and puts them all under one cap. The demands take the place of the input's.
func capped(in planner.Input, watts fleet.Milliwatts, demands ...fleet.Demand) planner.Input {
	in.Ratings = slices.Repeat([]planner.Rating{{On: 100}}, len(in.Nodes))
	in.Caps, in.Demands = []planner.Cap{{Name: "site", Nodes: allIDs(in.Fleet), Watts: watts}}, demands
	return in
}

func pool(name string, priority, count int, ids ...fleet.NodeID) fleet.Demand {
	return fleet.Demand{Name: name, Priority: priority, IsPool: true, Needs: fleet.AtLeast(count, fleet.Of(ids...)...)}
}

func whole(name string, priority int, ids ...fleet.NodeID) fleet.Demand {
	return fleet.Demand{Name: name, Priority: priority, Needs: all(ids...)}
}

func TestTheRulesForCaps(t *testing.T) {
	with := func(in planner.Input, edit func(nodes []planner.Status)) planner.Input {
		edit(in.Nodes)
		return in
	}
	const noRoom = `there is no room for it under cap "site"`
	for name, c := range map[string]struct {
		in   planner.Input
		want []string
	}{
		"a pool gets as much as fits": {
			capped(inputOf(t, "000", nil), 200, pool("p", 0, 3, 0, 1, 2)),
			[]string{`on a after []: demand p`, `on b after []: demand p`, `unmet p: there is room for only 2 of 3 under cap "site"`},
		},
		"any other demand gets all or nothing": {
			capped(inputOf(t, "100", nil), 200, whole("w", 0, 0, 1, 2)),
			[]string{`off a after []: shed from demand w, for cap "site"`, "unmet w: " + noRoom},
		},
		"a higher priority waits for the stop of a lower one": {
			capped(inputOf(t, "10", nil), 100, whole("low", -1, 0), whole("high", 0, 1)),
			[]string{`off a after []: shed from demand low, for cap "site"`, `on b after [1]: demand high`, "unmet low: " + noRoom},
		},
		"nothing is interrupted for an equal": {
			capped(inputOf(t, "10", nil), 100, whole("z", 0, 0), whole("a", 0, 1)), []string{"unmet a: " + noRoom},
		},
		"a start leaves room for an unknown node": {
			capped(inputOf(t, "?0", nil), 100, whole("w", 0, 1)), []string{"unmet w: " + noRoom + ", where unknown nodes count as on"},
		},
		"doubt sheds nothing": {capped(inputOf(t, "?1", nil), 100, whole("w", 0, 1)), nil},
		"a busy node is not shed": {
			with(capped(inputOf(t, "11", nil), 100, whole("low", -1, 0), whole("high", 1, 1)), func(nodes []planner.Status) { nodes[0].Busy = true }),
			[]string{`off b after []: shed from demand high, for cap "site"`, "unmet high: " + noRoom},
		},
		"a timer gives way": {
			with(capped(inputOf(t, "11", nil), 100, whole("w", 0, 1)), func(nodes []planner.Status) { nodes[0].Spared, nodes[0].Yields = "it lingers", true }),
			[]string{`off a after []: shed for cap "site", although it lingers`},
		},
		"a helper may start in order to shed": {
			capped(inputOf(t, "110", nil, fleet.Node{OffNeeds: all(2)}), 100, whole("w", 0, 1)),
			[]string{"on c after []: a needs it to stop", "off a after [1]: no longer needed", "off c after [2]: no longer needed"},
		},
		"a swap that does not fit is not made": {capped(inputOf(t, "10", nil, fleet.Node{Watts: 9}), 100, pool("p", 0, 1, 0, 1)), nil},
		"a swap goes in batches": {
			capped(inputOf(t, "1100", nil, fleet.Node{Watts: 9}, fleet.Node{Watts: 9}), 300, pool("p", 0, 2, 0, 1, 2, 3)),
			[]string{`on c after []: demand p`, "off a after [1]: no longer needed", `on d after [2]: demand p`, "off b after [3]: no longer needed"},
		},
	} {
		if got := summary(c.in.Fleet, mustMake(t, c.in)); !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

func TestAStopUnderACapShedsNothingAndStartsOnlyWhatFits(t *testing.T) {
	for watts, want := range map[fleet.Milliwatts][]fleet.NodeID{300: {1, 2}, 200: {2}, 0: {2}} {
		in, _ := planner.ToStop(capped(inputOf(t, "101", nil), watts, fleet.Demand{Name: "web", Needs: anyOf(0, 1)}, whole("other", -1, 2)), []fleet.NodeID{0})
		if plan := mustMake(t, in); !slices.Equal(plan.Target, want) {
			t.Errorf("under %d the target is %v, want %v", watts, plan.Target, want)
		}
	}
}

func TestAVMIsPlacedOnAHostThatItsCapHasRoomFor(t *testing.T) {
	in := capped(withGuests(inputOf(t, "00", nil, host(100, nil), host(200, nil)), guest("web", 1, fleet.Nowhere)), 0)
	for _, c := range []struct {
		under []fleet.NodeID
		want  []fleet.NodeID
	}{{[]fleet.NodeID{1}, []fleet.NodeID{0}}, {[]fleet.NodeID{0}, []fleet.NodeID{1}}, {[]fleet.NodeID{0, 1}, nil}} {
		in.Caps[0].Nodes = c.under
		plan, err := placeAndMake(in)
		if err != nil || !slices.Equal(plan.Target, c.want) || len(plan.Placement) != len(c.want) || len(plan.Unmet) != 1-len(c.want) {
			t.Errorf("with no room for %v: %+v, %v", c.under, plan, err)
		}
	}
}

func TestNoInterleavingBreaksACapOrHarmsAGuest(t *testing.T) {
	t.Parallel()
	moved := 0
	for seed := range fleetCount() / 4 {
		in, limited, rng := randomSite(seed), cappedInput(seed), rand.New(rand.NewPCG(seed, 1))
		in.Caps, in.Ratings, in.Demands = limited.Caps, limited.Ratings, limited.Demands
		plan, err := placeAndMake(in)
		if err == nil {
			_, err = interleave(in, plan.Steps, rng)
		}
		if err == nil {
			forNodes := slices.Clone(plan.Steps)
			for i, step := range forNodes {
				if step.Action.IsOfVM() {
					forNodes[i].Action, moved = planner.Wait, moved+1
				}
			}
			err = newCapRules(in).breach(rulesFor(in, plan), forNodes)
		}
		if err != nil {
			t.Fatalf("seed %d: %v\n%s%s", seed, err, describe(in, plan), describeGuests(in, plan))
		}
	}
	if moved < int(fleetCount()/40) {
		t.Errorf("the plans had only %d steps of VMs", moved)
	}
}

func TestNoStopByNameBreaksACap(t *testing.T) {
	t.Parallel()
	for seed := range fleetCount() / 4 {
		whole := cappedInput(seed)
		in, _ := planner.ToStop(whole, []fleet.NodeID{fleet.NodeID(seed) % fleet.NodeID(len(whole.Nodes))})
		plan, err := planner.Make(in)
		if err == nil {
			err = newCapRules(in).breach(rulesFor(in, plan), plan.Steps)
		}
		if err != nil || slices.ContainsFunc(plan.Steps, func(step planner.Step) bool { return step.Reason.Cause == planner.Shed }) {
			t.Fatalf("seed %d: %v\n%s", seed, err, describe(in, plan))
		}
	}
}
