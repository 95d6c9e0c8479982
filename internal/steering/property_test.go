package steering

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/napctl/napctl/fleet"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomNode(random *rand.Rand) fleet.Node {
	return fleet.Node{
		Kind: oneOf(random, "gpu", "gpu", "gpu", "cpu"), Site: oneOf(random, "", "", "", "west"), Rack: oneOf(random, "", "", "", "a", "+1"),
		Watts: oneOf[fleet.Milliwatts](random, 100, 200), PeakWatts: 300,
	}
}

func randomSettings(random *rand.Rand) *Settings {
	return &Settings{
		Weights: Vector{random.Float64(), random.Float64(), random.Float64(), 1}, FollowLoad: random.IntN(2) == 0, Smoothing: random.Float64(),
		FavouredSize: oneOf(random, Sizes()...), GroupStrategy: oneOf(random, Strategies()...), SwitchStrategy: oneOf(random, Strategies()...),
		SwitchSize: 1 + random.IntN(4), MinGroups: 1 + random.IntN(3), MergeWithMostFree: random.IntN(2) == 0,
		Rejection: oneOf(random, Rejections()...), MaxRecycles: 1 + random.IntN(3),
	}
}

func groupsOf(p Part) (groups []Part) {
	if p.Level == "group" {
		return []Part{p}
	}
	for _, child := range p.Children {
		groups = append(groups, groupsOf(child)...)
	}
	return groups
}

func checkTree(t *testing.T, f *fleet.Fleet, cell Part) {
	t.Helper()
	held, names := make([]int, len(f.Nodes)), map[[2]string]bool{}
	for _, router := range cell.Children {
		for _, sw := range router.Children {
			for _, p := range append([]Part{sw}, sw.Children...) {
				if names[[2]string{p.Level, p.Name}] || p.Size == 0 || p.Index < 0 || p.Index > 1.0001 {
					t.Fatalf("%s %s is there twice, is empty, or has the index %v", p.Level, p.Name, p.Index)
				}
				names[[2]string{p.Level, p.Name}] = true
				for _, id := range p.Nodes {
					held[id]++
					if f.Nodes[id].Kind != router.Kind || f.Nodes[id].Site != sw.Site || p.Site != sw.Site {
						t.Fatalf("%+v is in %s, under %s", f.Nodes[id], p.Name, sw.Name)
					}
				}
			}
		}
	}
	if slices.Min(held) != 1 || slices.Max(held) != 1 {
		t.Fatalf("the nodes are in so many groups: %v", held)
	}
}

func checkGrant(t *testing.T, f *fleet.Fleet, request Request, grant Grant, cell Part) {
	t.Helper()
	groups := groupsOf(cell)
	group := groups[slices.IndexFunc(groups, func(p Part) bool { return p.Name == grant.Hops[2].Name })]
	if len(slices.Compact(slices.Clone(grant.Nodes))) != request.Count || len(grant.Nodes) != request.Count || !slices.Equal(group.Nodes, grant.Group) {
		t.Fatalf("%d nodes were asked for, and the grant is %+v of %v", request.Count, grant, group.Nodes)
	}
	for _, id := range grant.Nodes {
		if !request.Readings[id].Free || f.Nodes[id].Kind != request.Kind || !slices.Contains(group.Nodes, id) {
			t.Fatalf("node %d is not a free %s of %v", id, request.Kind, group.Nodes)
		}
	}
}

func mostFreeAtASite(f *fleet.Fleet, request Request) (most int) {
	free := map[string]int{}
	for id, reading := range request.Readings {
		if node := &f.Nodes[id]; reading.Free && node.Kind == request.Kind {
			free[node.Site]++
			most = max(most, free[node.Site])
		}
	}
	return most
}

func TestRandomRequestsKeepTheTreeWhole(t *testing.T) {
	changes := 0
	for seed := range uint64(45) {
		random := rand.New(rand.NewPCG(seed, 0))
		nodes := make([]fleet.Node, 5+random.IntN(50))
		for i := range nodes {
			nodes[i] = randomNode(random)
		}
		in := Input{Fleet: fleetOf(t, nodes), GroupSize: 1 + random.IntN(6), Settings: randomSettings(random)}
		servesAll := seed%3 == 0
		if servesAll {
			using(oneOf(random, LeastDisruptive, Dominate, Balanced, BestFit), HandBack)(in.Settings)
			in.Settings.MinGroups = 1
		}
		tree, readings := New(in), make([]Reading, len(nodes))
		for range 30 {
			for id := range readings {
				if random.IntN(3) == 0 {
					readings[id] = Reading{Free: true, On: random.IntN(2) == 0}
				}
			}
			in.Shape = tree.Shape()
			if random.IntN(10) == 0 {
				nodes[random.IntN(len(nodes))] = randomNode(random)
				in.Fleet = fleetOf(t, nodes)
				tree = New(in)
				in.Shape = tree.Shape()
			}
			request := Request{oneOf(random, "gpu", "gpu", "cpu"), 1 + random.IntN(1+random.IntN(len(nodes)/2)), readings}
			grant, err := tree.Route(request)
			if restored, _ := New(in).Route(request); !reflect.DeepEqual(grant, restored) {
				t.Fatalf("seed %d: the tree gave %+v, and one from its shape %+v", seed, grant, restored)
			}
			cell := tree.Report(readings)
			checkTree(t, in.Fleet, cell)
			switch {
			case err == nil:
				checkGrant(t, in.Fleet, request, grant, cell)
			case !reflect.DeepEqual(tree.Shape(), in.Shape):
				t.Fatalf("seed %d: a rejection changed the tree", seed)
			case servesAll && mostFreeAtASite(in.Fleet, request) >= request.Count:
				t.Fatalf("seed %d: %v", seed, err)
			}
			for _, id := range grant.Nodes {
				readings[id].Free = false
			}
			changes += len(grant.Changes)
		}
	}
	if changes < 300 {
		t.Errorf("only %d changes were tried", changes)
	}
}
