package packing

import (
	"math/rand/v2"
	"testing"
)

// jigsaw cuts each of so many full hosts into three VMs, in three resources, and shuffles them.
func jigsaw(seed uint64, hosts int) Problem {
	random, full := rand.New(rand.NewPCG(seed, 17)), []int64{100, 100, 100}
	var p Problem
	for range hosts {
		var sizes [3][]int64
		for range full {
			a, b := 25+random.Int64N(20), 25+random.Int64N(20)
			sizes = [3][]int64{append(sizes[0], a), append(sizes[1], b), append(sizes[2], 100-a-b)}
		}
		for _, size := range sizes {
			p.VMs, p.Hosts = append(p.VMs, VM{Size: size, Host: Nowhere}), append(p.Hosts, Host{Fill: full, Limit: full, Cost: 1})
		}
	}
	random.Shuffle(len(p.VMs), func(i, j int) { p.VMs[i], p.VMs[j] = p.VMs[j], p.VMs[i] })
	return p
}

func TestDefaultFindsAPerfectPacking(t *testing.T) {
	for seed := range uint64(3 * *seeds) {
		if s, _ := solved(t, seed, jigsaw(seed, 24)); s.Cost != 24 || s.LowerBound != 24 {
			t.Errorf("seed %d: %v hosts, with a bound of %v", seed, s.Cost, s.LowerBound)
		}
	}
}
