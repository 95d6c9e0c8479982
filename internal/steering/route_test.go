package steering

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
)

func TestWaysToReject(t *testing.T) {
	// Only d, the fourth candidate, has three free nodes.
	const before = "a:oo b:oo- c:o- d:ooo----"
	for _, c := range []struct {
		rejection          Rejection
		recycles, refusals int
		complaint          string
	}{
		{Outright, 9, 0, "it has 8 nodes free, but 1 candidate could not bring 3 into one group"},
		{HandBack, 0, 3, ""},
		{Recycle, 2, 0, "but 3 candidates could not"},
		{Recycle, 3, 3, ""},
	} {
		s := sketchOf(t, before, func(s *Settings) { using(None, c.rejection)(s); s.MaxRecycles = c.recycles })
		grant, err := s.request(3)
		if (err != nil) != (c.complaint != "") || err != nil && !strings.Contains(err.Error(), c.complaint) || grant.Refusals != c.refusals {
			t.Errorf("%s with %d recycles: %+v, %v", c.rejection, c.recycles, grant, err)
		}
	}
}

func TestARequestLeavesASwitchWhoseGroupsAllRefuse(t *testing.T) {
	for _, rejection := range []Rejection{HandBack, Recycle} {
		s := sketchOf(t, "a:oo b:oo | c:ooo- d:----", func(s *Settings) { using(None, rejection)(s); s.SwitchSize, s.MaxRecycles = 2, 2 })
		grant, err := s.request(3)
		if want := []Hop{{"router", "", 0.583333}, {"switch", "s2", 0.375}, {"group", "c", 0.75}}; err != nil || !slices.Equal(grant.Hops, want) {
			t.Errorf("%s: got %v (%v), want %v", rejection, grant.Hops, err, want)
		}
	}
}

func TestKindsAndSitesAreKeptApart(t *testing.T) {
	east, west := fleet.Node{Kind: "gpu", Site: "east"}, fleet.Node{Kind: "gpu", Site: "west"}
	tree := New(Input{Fleet: fleetOf(t, []fleet.Node{east, east, west, west, west, {Kind: "cpu", Site: "west"}}), GroupSize: 1})
	readings := slices.Repeat([]Reading{{Free: true}}, 6)
	for count, want := range map[int]string{4: "it has 5 nodes free, but no more than 3 at one site", 6: "it has 5 nodes free, not 6"} {
		if _, err := tree.Route(Request{"gpu", count, readings}); err == nil || err.Error() != want {
			t.Errorf("for %d: %v", count, err)
		}
	}
	if grant, err := tree.Route(Request{"gpu", 3, readings}); err != nil || !slices.Equal(grant.Nodes, []fleet.NodeID{2, 3, 4}) {
		t.Errorf("got %v (%v)", grant.Nodes, err)
	}
}

func TestShapesOfTheManagementCost(t *testing.T) {
	// At a half, once and twice the mean: erfc(-1)/2, erfc(2)/2, exp(-2) and exp(-8).
	for size, c := range map[Size]struct {
		fitness [3]float64
		chosen  string
	}{
		Small:   {[3]float64{0.92135, 0.5, 0.00234}, "a"},
		Large:   {[3]float64{0.07865, 0.5, 0.99766}, "d"},
		Medium:  {[3]float64{0.13534, 1, 0.00034}, "c"},
		Extreme: {[3]float64{0.86466, 0, 0.99966}, "d"},
	} {
		for i, ratio := range []float64{0.5, 1, 2} {
			if got := size.fitness(ratio); math.Abs(got-c.fitness[i]) > 1e-5 {
				t.Errorf("%s at %v is %v, want %v", size, ratio, got, c.fitness[i])
			}
		}
		s := sketchOf(t, "a:o b:o c:oo d:oooo", func(s *Settings) { s.Weights, s.FavouredSize = Vector{ManagementCost: 1}, size })
		if grant, err := s.request(1); err != nil || grant.Hops[2].Name != c.chosen {
			t.Errorf("%s chose %v (%v), want %s", size, grant.Hops, err, c.chosen)
		}
	}
}

func TestMetricsAddUpAndWeightsChoose(t *testing.T) {
	node := func(rack string, peak fleet.Milliwatts) fleet.Node {
		return fleet.Node{Kind: "gpu", Rack: rack, Watts: 100, PeakWatts: peak}
	}
	in := Input{
		Fleet:   fleetOf(t, []fleet.Node{node("a", 400), node("a", 400), node("b", 200), node("b", 200)}),
		Thermal: &fleet.Thermal{RedLine: 30, MinSupply: 10}, GroupSize: 64,
	}
	readings := []Reading{{Free: true, Inlet: 15, HasInlet: true}, {Free: true, On: true, Inlet: 20, HasInlet: true}, {}, {Free: true, On: true, Inlet: 25, HasInlet: true}}
	cell := New(in).Report(readings)
	groups := cell.Children[0].Children[0].Children
	// The nodes would add 400, 300 and 100 W, where the most is 400.
	got, want := []Vector{groups[0].Metrics, groups[1].Metrics, cell.Metrics}, []Vector{{1, 0.125, 0.625, 1}, {0.5, 0.75, 0.25, 1}, {0.75, 0.333333, 0.5, 1}}
	if !slices.Equal(got, want) || groups[0].Index != 0.6875 {
		t.Errorf("the metrics are %v, want %v; the index of a is %v", got, want, groups[0].Index)
	}
	for weights, want := range map[Vector]fleet.NodeID{{FreeCapacity: 1}: 1, {EnergyEfficiency: 1}: 3, {ThermalHeadroom: 1}: 1} {
		in.Settings = new(Defaults())
		in.Settings.Weights = weights
		if grant, err := New(in).Route(Request{"gpu", 1, readings}); err != nil || grant.Nodes[0] != want {
			t.Errorf("with %v got %v (%v), want %d", weights, grant.Nodes, err, want)
		}
	}
}

func TestWeightsFollowTheLoadALevelAtATime(t *testing.T) {
	for followsLoad, shares := range map[bool][]float64{
		false: {0.5, 0.5, 0.5, 0.5},
		// The goal at this load is 0.75, and each level goes half of the way to the one above.
		true: {0.625, 0.5625, 0.53125, 0.515625},
	} {
		s := sketchOf(t, "a:o---", func(s *Settings) { s.Weights, s.FollowLoad = Vector{FreeCapacity: 3, EnergyEfficiency: 3}, followsLoad })
		var want []Vector
		for _, share := range shares {
			want = append(want, Vector{FreeCapacity: share, EnergyEfficiency: 1 - share})
		}
		if _, err := s.request(1); err != nil || !slices.Equal(s.Shape().Weights, want) {
			t.Errorf("got %v (%v), want %v", s.Shape().Weights, err, want)
		}
	}
}

func TestAShapeOutlastsChangesToTheFleet(t *testing.T) {
	gpu := func(rack string) fleet.Node { return fleet.Node{Kind: "gpu", Rack: rack} }
	in := Input{GroupSize: 64, Shape: &Shape{GroupSize: 64, SwitchSize: 8, Groups: []Membership{
		{"gpu/+1", "gpu/s1", "gpu", "", map[string][]fleet.NodeID{"a": {0, 1, 2}, "b": {3, 4}}},
	}}}
	// Node 1 has changed its rack, 2 its kind and 4 its site, and 5 is new.
	in.Fleet = fleetOf(t, []fleet.Node{gpu("a"), gpu("b"), {Kind: "cpu", Rack: "a"}, gpu("b"), {Kind: "gpu", Rack: "b", Site: "west"}, gpu("b")})
	wantGroups := func(want map[string][]fleet.NodeID) {
		t.Helper()
		got := map[string][]fleet.NodeID{}
		for _, group := range groupsOf(New(in).Report(make([]Reading, 6))) {
			got[group.Name] = group.Nodes
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	wantGroups(map[string][]fleet.NodeID{"gpu/+1": {0, 3}, "gpu/b": {1, 5}, "cpu/a": {2}, "west/gpu/b": {4}})

	configured := map[string][]fleet.NodeID{"gpu/a": {0}, "gpu/b": {1, 3, 5}, "cpu/a": {2}, "west/gpu/b": {4}}
	for _, change := range []func(*Settings){using(None, HandBack), func(s *Settings) { s.SwitchSize = 4 }} {
		in.Settings = new(Defaults())
		change(in.Settings)
		wantGroups(configured)
	}
}

// BenchmarkRoute builds the tree from its shape, routes, and takes the shape again, as a live request does.
func BenchmarkRoute(b *testing.B) {
	const n = 100_000
	f, readings := fleetOf(b, slices.Repeat([]fleet.Node{{Kind: "gpu", Watts: 100_000}}, n)), make([]Reading, n)
	for i := range readings {
		readings[i].Free = i%64 > 0
	}
	for _, strategy := range Strategies() {
		for name, count := range map[string]int{"small": 8, "huge": n / 2} {
			b.Run(string(strategy)+"/"+name, func(b *testing.B) {
				in := Input{Fleet: f, GroupSize: 64, Settings: new(Defaults())}
				using(strategy, HandBack)(in.Settings)
				in.Shape = New(in).Shape()
				for b.Loop() {
					tree := New(in)
					_, _ = tree.Route(Request{"gpu", count, readings}) // A rejection is timed too.
					tree.Shape()
				}
			})
		}
	}
}

func TestAvoidedNodesAreGivenOnlyWhenNoOthersWillDo(t *testing.T) {
	s := sketchOf(t, "a:oooo b:oo---", func(*Settings) {})
	for id := range 4 {
		s.readings[id].IsAvoided = true
	}
	for _, want := range [][]fleet.NodeID{{4, 5}, {0, 1}} {
		if grant, err := s.request(2); err != nil || !slices.Equal(grant.Nodes, want) {
			t.Errorf("got %v (%v), want %v", grant.Nodes, err, want)
		}
	}
}
