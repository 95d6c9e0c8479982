package pack

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

func randomAmounts(rng *rand.Rand, cpus, memory, gpus int64) scheduler.Amounts {
	return scheduler.Amounts{scheduler.CPUs: 1 + rng.Int64N(cpus), scheduler.Memory: 1 + rng.Int64N(memory), scheduler.GPUs: max(rng.Int64N(2*gpus+1)-gpus, 0)}
}

func oneNodeJob(asked scheduler.Amounts) *scheduler.Request {
	return &scheduler.Request{Choices: [][]scheduler.Chunk{{{LeastNodes: 1, MostNodes: 1, Parts: []scheduler.Part{{Count: 1, Each: asked}}}}}}
}

// fits tries every way to put the jobs into the rooms.
func fits(jobs, rooms []scheduler.Amounts) bool {
	return len(jobs) == 0 || slices.ContainsFunc(rooms, func(room scheduler.Amounts) bool {
		isEnough := true
		for name, amount := range jobs[0] {
			room[name] -= amount
			isEnough = isEnough && room[name] >= 0
		}
		isEnough = isEnough && fits(jobs[1:], rooms)
		for name, amount := range jobs[0] {
			room[name] += amount
		}
		return isEnough
	})
}

// The planner may take any nodes of a pool, so this takes the last, which the packing has not used.
func woken(r Result) []int {
	places := slices.Concat(r.Named, r.Chosen)
	for _, pool := range r.Pools {
		places = append(places, pool.Nodes[len(pool.Nodes)-pool.Count:]...)
	}
	return places
}

func TestOneRoundWakesEnoughNodesForEveryJobThatAnyNodeSuits(t *testing.T) {
	total, fewest := 0, 0
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var nodes []Node
		var kinds, served []scheduler.Amounts
		for kind := range 3 {
			kinds = append(kinds, randomAmounts(rng, 16, 64, 4))
			for i := range 6 {
				nodes = append(nodes, Node{Node: &scheduler.Node{Name: fmt.Sprint(kind, "n", i), Size: kinds[kind]}, Use: Off, Cost: 100})
			}
		}
		groups := make([]Group, 1+rng.IntN(6))
		for i := range groups {
			groups[i] = Group{Request: oneNodeJob(randomAmounts(rng, 6, 24, 2)), Copies: 1}
		}
		result := Pack(time.Time{}, nodes, groups)
		roomsOf := func(places []int) (rooms []scheduler.Amounts) {
			for _, place := range places {
				rooms = append(rooms, maps.Clone(nodes[place].Size))
			}
			return rooms
		}
		for i, g := range groups {
			asked := []scheduler.Amounts{g.Request.Choices[0][0].Parts[0].Each}
			suits := fits(asked, roomsOf([]int{0, 6, 12}))
			if suits != (result.Outcomes[i].Obstacle == None) {
				t.Fatalf("seed %d: %v on %v has the obstacle %d", seed, asked, kinds, result.Outcomes[i].Obstacle)
			} else if suits {
				served = append(served, asked...)
			}
		}
		places := woken(result)
		if !fits(served, roomsOf(places)) {
			t.Fatalf("seed %d: %v do not fit on the nodes %v of %v", seed, served, places, kinds)
		}
		least := len(places)
		for counts := range 7 * 7 * 7 {
			some := slices.Concat(slices.Repeat([]int{0}, counts%7), slices.Repeat([]int{6}, counts/7%7), slices.Repeat([]int{12}, counts/49))
			if len(some) < least && fits(served, roomsOf(some)) {
				least = len(some)
			}
		}
		total, fewest = total+len(places), fewest+least
	}
	if t.Logf("%d nodes were woken, and %d would have done", total, fewest); float64(total) > 1.25*float64(fewest) {
		t.Error("that is more than 1.25 times")
	}
}

func TestRunningNodesAreFilledFirst(t *testing.T) {
	node := func(use Use, used int64) Node {
		return Node{Node: &scheduler.Node{Size: scheduler.Amounts{scheduler.CPUs: 8}, Used: scheduler.Amounts{scheduler.CPUs: used}}, Use: use}
	}
	nodes := []Node{node(Off, 0), node(Shared, 4), node(Idle, 0), node(Full, 0), node(Away, 0)}
	for _, c := range []struct {
		group Group
		want  []int
	}{
		{Group{Copies: 1, MayShare: true}, nil},
		{Group{Copies: 1}, []int{2}},
		{Group{Copies: 3, MayShare: true}, []int{2}},
		{Group{Copies: 4, MayShare: true}, []int{2, 0}},
		{Group{Copies: 2, MayShare: true, IsAlone: true}, []int{2, 0}},
	} {
		c.group.Request = oneNodeJob(scheduler.Amounts{scheduler.CPUs: 4})
		if got := woken(Pack(time.Time{}, nodes, []Group{c.group})); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v, want %v", c.group, got, c.want)
		}
	}
}
