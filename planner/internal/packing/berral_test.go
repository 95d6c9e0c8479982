//go:build !race

// These searches are too slow under the race detector, so .ci/run runs them without it.

package packing

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

var (
	firstSeed  = flag.Int("packing.first", 0, "the first seed of the hosting centres")
	highsNodes = flag.Int("packing.nodes", 1, "the nodes that HiGHS may search")
)

// Berral's prices, in euros: of a watt and of a job for an hour, and of a migration.
const (
	wattHour, jobHour = 0.09 / 1000, 0.17
	migrationPenalty  = 0.014
)

// hostingCentre has Berral's 20 hosts of four CPUs, and 20 to 32 web sites whose load follows the day, with noise.
// A site's SLA falls in a line from the quota that it needs to nothing. The VMs are not running.
func hostingCentre(seed, hour int, penalty float64) Problem {
	var p Problem
	for range 20 {
		host := Host{Fill: []int64{4000}, Limit: []int64{4000}, CPU: 4000, Cost: 235 * wattHour}
		for _, watts := range []float64{235, 267.8, 285.5, 302.5, 317.9} {
			host.LoadCost = append(host.LoadCost, (watts-235)*wattHour)
		}
		p.Hosts = append(p.Hosts, host)
	}
	random, noise := rand.New(rand.NewPCG(uint64(seed), 13)), rand.New(rand.NewPCG(uint64(seed), uint64(100+hour)))
	for range 20 + random.IntN(13) {
		mean, busiest, nothing := 400+2000*random.Float64(), 11+8*random.Float64(), 0.2+0.5*random.Float64()
		day := 1 + 0.5*math.Cos(2*math.Pi*(float64(hour)-busiest)/24)
		need := mean * day * math.Exp(0.15*noise.NormFloat64())
		var line []RevenuePoint
		for _, part := range slices.Compact([]float64{0.4, max(0.4, nothing), 1}) {
			line = append(line, RevenuePoint{int64(part * need), jobHour * max(0, part-nothing) / (1 - nothing)})
		}
		p.VMs = append(p.VMs, VM{Size: []int64{line[0].Quota}, Host: Nowhere, MoveCost: penalty, Revenue: line})
	}
	return p
}

// runningCentre has the VMs where the hour before left them.
func runningCentre(before world, seed, hour int, penalty float64) Problem {
	p := hostingCentre(seed, hour, penalty)
	for v, h := range before.at {
		p.VMs[v].Host, p.VMs[v].Size[0], p.Hosts[h].On = h, before.quota[v], true
	}
	return p
}

func served(t *testing.T, seed int, p Problem) (Solution, world) {
	t.Helper()
	s, w := solved(t, seed, p)
	if o := w.outcome(); o.broken+o.excess+o.unplaced > 0 {
		t.Fatalf("seed %d ends in %+v", seed, o)
	}
	return s, w
}

func TestProfitIsNearHiGHS(t *testing.T) {
	highs := peer.Program(t, "highs")
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		hour := 5 * seed % 24
		fresh := hostingCentre(seed, hour, migrationPenalty)
		_, before := served(t, seed, fresh)
		for i, p := range []Problem{fresh, runningCentre(before, seed, hour+2, migrationPenalty)} {
			ours, _ := served(t, seed, p)
			greedy, _ := solved(t, seed, p.by(BestFitDecreasing))
			cost, bound := solveByHiGHS(t, highs, p)
			t.Logf("seed %d, %s: profit %.4f (at most %.4f), HiGHS %.4f (at most %.4f), best fit %.4f", seed,
				[]string{"from scratch", "running"}[i], -ours.Cost, -ours.LowerBound, -cost, -bound, -greedy.Cost)
			if -ours.Cost < 0.995*-cost {
				t.Errorf("seed %d: the profit is more than 0.5%% short", seed)
			}
			// HiGHS may choose a part of a thousandth of a CPU, and has tolerances of its own.
			if ours.Cost < bound-1e-4 || cost < ours.LowerBound-1e-4 {
				t.Errorf("seed %d: one solver is beyond the other's bound", seed)
			}
		}
	}
}

func TestProfitWithAPenaltyTakesAFifthOfTheMigrations(t *testing.T) {
	if testing.Short() {
		t.Skip("it places the VMs for each hour of two days")
	}
	var migrations, profit [2]float64
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		var made [2]float64
		for i, penalty := range []float64{0, migrationPenalty} {
			_, w := served(t, seed, hostingCentre(seed, 0, penalty))
			for hour := 1; hour <= 24; hour++ {
				_, w = served(t, seed, runningCentre(w, seed, hour, penalty))
				made[i], profit[i] = made[i]+w.outcome().migrations, profit[i]-w.outcome().cost
			}
			migrations[i] += made[i]
		}
		t.Logf("seed %d: %v migrations without the penalty and %v with it", seed, made[0], made[1])
	}
	t.Logf("in all: migrations %v, profit %.2f", migrations, profit)
	if 5*migrations[1] > migrations[0] {
		t.Error("the penalty leaves more than a fifth of the migrations")
	}
}
