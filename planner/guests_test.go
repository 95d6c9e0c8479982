package planner_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

func host(watts fleet.Milliwatts, needs *fleet.Need) fleet.Node {
	return fleet.Node{Watts: watts * 1000, RunNeeds: needs, Capacity: map[string]int64{fleet.Cores: 4000}}
}

func guest(name string, cores int64, on fleet.NodeID, hosts ...fleet.NodeID) planner.Guest {
	return planner.Guest{VM: fleet.VM{Name: name, Size: map[string]int64{fleet.Cores: cores * 1000}, Hosts: hosts}, Host: on}
}

// withGuests makes a host of each node with a capacity.
func withGuests(in planner.Input, guests ...planner.Guest) planner.Input {
	in.Guests, in.Placement = guests, &fleet.Placement{}
	for id, node := range in.Fleet.Nodes {
		if node.Capacity != nil {
			in.Placement.Hosts = append(in.Placement.Hosts, fleet.NodeID(id))
		}
	}
	return in
}

func TestPlansWithGuests(t *testing.T) {
	foreign, wanting := guest("x", 1, 0), host(100, nil)
	foreign.Foreign, wanting.Wants = true, []fleet.NodeID{2}
	for name, c := range map[string]struct {
		in   planner.Input
		want []string
	}{
		"the destination is woken first, and the source stopped last": {
			withGuests(inputOf(t, "10", all(), host(200, nil), host(100, nil)), guest("x", 2, 0)),
			[]string{"on b after []: demand VM x", "migrate b after [1]: to empty a", "off a after [2]: no longer needed"},
		},
		"a host costs what it keeps on": {
			withGuests(inputOf(t, "111", all(), host(100, all(2)), host(150, nil), fleet.Node{Watts: 60_000}), guest("x", 2, 0), guest("y", 2, 1)),
			[]string{"migrate b after []: to empty a", "off a after [1]: no longer needed", "off c after [2]: no longer needed"},
		},
		"but not what is on in any case": {
			withGuests(inputOf(t, "111", all(2), host(100, all(2)), host(150, nil), fleet.Node{Watts: 60_000}), guest("x", 2, 0), guest("y", 2, 1)),
			[]string{"migrate a after []: to empty b", "off b after [1]: no longer needed"},
		},
		"and what it wants": {
			withGuests(inputOf(t, "111", all(), wanting, host(150, nil), fleet.Node{Watts: 60_000}), guest("x", 2, 0), guest("y", 2, 1)),
			[]string{"migrate b after []: to empty a", "off c after []: no longer needed", "off a after [1]: no longer needed"},
		},
		"a host that stays overfilled is reported": {
			withGuests(inputOf(t, "1", all(), host(100, nil)), guest("x", 3, 0), guest("y", 3, 0)),
			[]string{"unmet a: its guests take more cores than it has, and too few of them can be moved"},
		},
		"a host with a foreign guest stays on, and so takes the others": {
			withGuests(inputOf(t, "11", all(), host(200, nil), host(100, nil)), foreign, guest("y", 2, 1)),
			[]string{"migrate a after []: to empty b", "off b after [1]: no longer needed"},
		},
		"a swap borrows a host, and gives it back": {
			withGuests(inputOf(t, "110", all(), host(100, nil), host(100, nil), host(300, nil)), guest("x", 3, 0, 1, 2), guest("y", 3, 1, 0)),
			[]string{
				"on c after []: demand moving VMs", "migrate c after [1]: a is not among its hosts", "migrate a after [2]: b is not among its hosts",
				"migrate b after [2 3]: a is not among its hosts", "wait a after [1 2 3 4]: no longer needed", "off c after [5]: no longer needed",
			},
		},
		"with no host to borrow, nothing moves": {
			withGuests(inputOf(t, "11", all(), host(100, nil), host(100, nil)), guest("x", 3, 0, 1), guest("y", 3, 1, 0)),
			[]string{"unmet x: a is not among its hosts, and no other host can take it", "unmet y: b is not among its hosts, and no other host can take it"},
		},
		"a guest of an unknown host is neither moved nor started": {
			withGuests(inputOf(t, "?0", all(), host(200, nil), host(100, nil)), guest("x", 2, 0)),
			[]string{"unmet VM x: a is unknown"},
		},
	} {
		plan, err := placeAndMake(c.in)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := summary(c.in.Fleet, plan); !slices.Equal(got, c.want) {
			t.Errorf("%s:\n%s", name, strings.Join(got, "\n"))
		}
	}
}

// The response time falls from 3 s to 0.5 s over 1 to 3 cores, so the SLA is met in full from 2.6 cores on.
// Each core adds 25 W, which costs 0.025 an hour, and below 2.6 earns 1.25.
func TestProfitBuysJustEnoughCPU(t *testing.T) {
	server, g := host(100, nil), guest("x", 3, 0)
	server.PeakWatts = 200_000
	g.RevenuePerHour, g.SLA = 1e9, &fleet.SLA{Agreed: 1, Worst: 2, MinQuota: 1000, Responses: []float64{3, 0.5}}
	in := withGuests(inputOf(t, "1", all(), server), g)
	in.Placement.Profit, in.Objective.PricePerKWh = true, 1e9
	plan, err := placeAndMake(in)
	if err != nil {
		t.Fatal(err)
	}
	want := planner.Profit{Revenue: 1e9, Power: 0.165e9}
	if len(plan.Steps) != 1 || plan.Steps[0].Action != planner.SetQuota || plan.Steps[0].Quota != 2600 || *plan.Profit != want {
		t.Errorf("got %+v and %+v", plan.Steps, plan.Profit)
	}
}

func TestMovesUnderWayAreCarriedOn(t *testing.T) {
	in := withGuests(inputOf(t, "111", all(), host(100, nil), host(100, nil), host(100, nil)), guest("x", 2, 0), guest("y", 2, 1), guest("z", 2, 2))
	in.Moves = []planner.Step{
		{Action: planner.Migrate, VM: "x", From: 0, Node: 1, Reason: planner.Reason{Cause: planner.UnderWay}},
		{Action: planner.Migrate, VM: "z", From: 2, Node: 1},
	}
	plan, err := planner.Make(in)
	if err != nil {
		t.Fatal(err)
	}
	// There is no room for z any more, so its host stays on.
	if got, want := summary(in.Fleet, plan), []string{"migrate b after []: begun earlier", "off a after [1]: no longer needed"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if err := planner.Verify(in, nil); err == nil {
		t.Error("a plan that overlooks the migration passes")
	}
}
