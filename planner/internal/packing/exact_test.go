package packing

import (
	"fmt"
	"slices"
	"testing"
)

// bruteForce returns the best outcome of all the sequences of safe moves.
func bruteForce(p Problem) outcome {
	key := func(w world) string { return fmt.Sprint(w.at, w.quota) }
	start := newWorld(p)
	reached := map[string]world{key(start): start}
	for queue := []world{start}; len(queue) > 0; queue = queue[1:] {
		for _, move := range queue[0].conceivableMoves() {
			w := queue[0]
			w.at, w.quota = slices.Clone(w.at), slices.Clone(w.quota)
			if w.step(move) != "" {
				continue
			}
			k := key(w)
			if known, ok := reached[k]; !ok || w.paid < known.paid || w.paid == known.paid && w.migrations < known.migrations {
				reached[k], queue = w, append(queue, w)
			}
		}
	}
	best := start.outcome()
	for _, w := range reached {
		if o := w.outcome(); o.against(best, 5) < 0 {
			best = o
		}
	}
	return best
}

func (w world) conceivableMoves() (moves []Move) {
	for v, vm := range w.VMs {
		for h := range w.Hosts {
			if h != w.at[v] {
				moves = append(moves, Move{v, w.at[v], h, w.quota[v]})
			}
			if len(vm.Revenue) > 0 && (h == w.at[v] || w.at[v] == Nowhere) {
				for quota := vm.Revenue[0].Quota; quota <= max(vm.Size[0], vm.Revenue[len(vm.Revenue)-1].Quota); quota++ {
					moves = append(moves, Move{v, w.at[v], h, quota})
				}
			}
		}
	}
	return moves
}

func TestDefaultAgreesWithBruteForce(t *testing.T) {
	legal, proven, best := 0, 0, 0
	for _, c := range []struct {
		count int
		shape shape
	}{{120, shape{4, 3, false}}, {12, shape{5, 4, false}}, {40, shape{3, 2, true}}, {4, shape{3, 3, true}}} {
		for seed := range c.count * *seeds {
			name, p := fmt.Sprint(c.shape, " seed ", seed), randomProblem(seed, c.shape)
			s, w := solved(t, name, p)
			ours, want := w.outcome(), bruteForce(p)
			if want.broken+want.excess > 0 {
				continue
			}
			legal++
			if ours.against(want, 5) == 0 {
				best++
			}
			if ours.against(want, 3) == 0 && s.LowerBound > want.cost+rounding {
				t.Errorf("%s: brute force finds %+v\n%s", name, want, describe(p, s))
			}
			if ours.against(want, 3) == 0 && s.LowerBound == s.Cost {
				proven++
			}
		}
	}
	// The rest have a best placement that needs a detour, or that no order of moves reaches.
	t.Logf("of %d problems, %d are solved best and %d proven", legal, best, proven)
	if 100*best < 99*legal || 100*proven < 95*legal {
		t.Error("too few")
	}
}
