package packing

import (
	"flag"
	"fmt"
	"reflect"
	"testing"
)

var seeds = flag.Int("packing.seeds", 1, "multiplies the number of random problems")

// relocation stands for Problem.Relocate in lists of algorithms.
const relocation Algorithm = "relocate"

var algorithms = []Algorithm{Default, relocation, FirstFitDecreasing, RoundRobin, BestFitDecreasing, AntColony}

func (p Problem) by(a Algorithm) Problem {
	p.Algorithm, p.Relocate = a, a == relocation
	return p
}

// eachProblem runs through problems that are too small and too large for the exact search.
func eachProblem(check func(name string, seed int, s shape)) {
	for _, c := range []struct {
		count int
		shape shape
	}{{40, shape{4, 3, true}}, {30, shape{7, 4, false}}, {6, shape{7, 4, true}}, {4, shape{18, 7, false}}, {1, shape{15, 6, true}}} {
		for seed := range c.count * *seeds {
			check(fmt.Sprint(c.shape, " seed ", seed), seed, c.shape)
		}
	}
}

func TestEveryAlgorithmIsSafeAndRepeatable(t *testing.T) {
	for _, a := range algorithms {
		t.Run(string(a), func(t *testing.T) {
			eachProblem(func(name string, seed int, shape shape) {
				p := randomProblem(seed, shape).by(a)
				s, w := solved(t, name, p)
				if !reflect.DeepEqual(p, randomProblem(seed, shape).by(a)) {
					t.Fatalf("%s: Solve changed the problem", name)
				}
				if before, after := newWorld(p).outcome(), w.outcome(); after.against(before, 3) > 0 {
					t.Fatalf("%s: from %+v to %+v\n%s", name, before, after, describe(p, s))
				}
				if bound := Bound(p); w.outcome().unplaced == 0 && bound > s.Cost-w.paid+rounding {
					t.Fatalf("%s: the bound is %v\n%s", name, bound, describe(p, s))
				}
				if a == Default {
					wantGainAndThenRest(t, name, s, w)
				}
				if seed%4 == 1 && !reflect.DeepEqual(s, Solve(p)) {
					t.Fatalf("%s: two solutions differ", name)
				}
			})
		})
	}
}

func wantGainAndThenRest(t *testing.T, name string, s Solution, w world) {
	t.Helper()
	if len(s.Moves) > 0 && w.outcome().against(newWorld(w.Problem).outcome(), 4) >= 0 {
		t.Errorf("%s: the moves gain nothing\n%s", name, describe(w.Problem, s))
	}
	if again := Solve(w.next()); len(again.Moves) > 0 {
		t.Errorf("%s: moves again\n%s", name, describe(w.next(), again))
	}
}
