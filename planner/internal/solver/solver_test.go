package solver

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// randomProblem has weights, cycles and twins, and holds with everything on.
func randomProblem(rng *rand.Rand, vars int, lowestCost int64) *problem {
	p := &problem{vars: make([]column, vars)}
	dearest := []int64{3, 100, 1 << 40}[rng.IntN(3)]
	for v := range p.vars {
		p.vars[v].cost = max(rng.Int64N(dearest)+lowestCost*dearest/3, lowestCost*dearest) * int64(min(rng.IntN(6), 1))
	}
	for range 1 + rng.IntN(2*vars) {
		owner, total := int32(demanded), int64(0)
		if rng.IntN(3) > 0 {
			owner = rng.Int32N(int32(vars))
		}
		heaviest := []int64{1, 1, 4, 1_000_000}[rng.IntN(4)]
		for _, v := range rng.Perm(vars)[:1+rng.IntN(1+rng.IntN(vars))] {
			if int32(v) != owner {
				p.terms = append(p.terms, term{weight: 1 + rng.Int64N(heaviest), v: int32(v)})
				total += p.terms[len(p.terms)-1].weight
			}
		}
		if total > 0 {
			p.addRow(owner, 1+rng.Int64N(1+rng.Int64N(total)), 0)
		}
	}
	return p
}

func cheapestByTrying(p *problem) int64 {
	least, on := int64(unbounded), make([]bool, len(p.vars))
	for set := range 1 << len(on) {
		for v := range on {
			on[v] = set>>v&1 == 1
		}
		if cost, feasible := p.costOf(on); feasible {
			least = min(least, cost)
		}
	}
	return least
}

func forEachProblem(t *testing.T, lowestCost int64, test func(p *problem, least int64, rng *rand.Rand)) {
	t.Parallel()
	for seed := range uint64(1500) {
		rng := rand.New(rand.NewPCG(seed, 3))
		p := randomProblem(rng, 2+rng.IntN(10), lowestCost)
		test(p, cheapestByTrying(p), rng)
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func checkOutcome(t *testing.T, p *problem, got outcome, least int64, exact bool) {
	t.Helper()
	cost, feasible := p.costOf(got.on)
	if !feasible || cost != got.cost || got.bound > least || exact && (cost != least || got.bound != least) {
		t.Errorf("cost %d (truly %d, feasible: %t) and bound %d, where the least is %d", got.cost, cost, feasible, got.bound, least)
	}
}

func TestOptimiseIsExact(t *testing.T) {
	forEachProblem(t, 0, func(p *problem, least int64, _ *rand.Rand) {
		checkOutcome(t, p, optimise(p, budget{defaultWork, 1}), least, true)
	})
}

func TestOptimiseIsHonestOnAnyBudget(t *testing.T) {
	forEachProblem(t, 0, func(p *problem, least int64, rng *rand.Rand) {
		checkOutcome(t, p, optimise(p, budget{rng.Int64N(3000), 1}), least, false)
	})
}

func TestSearchIsExactWithVariablesThatPay(t *testing.T) {
	forEachProblem(t, -1, func(p *problem, least int64, _ *rand.Rand) {
		m := merge(p)
		checkOutcome(t, p, m.expand(searchOnAllCores(m.problem, unbounded, defaultWork)), least, true)
		checkOutcome(t, p, m.expand((&partSolver{work: defaultWork}).solveApart(m.problem, nil)), least, true)
	})
}

func TestNoPricesGiveABoundAboveTheLeast(t *testing.T) {
	forEachProblem(t, 0, func(p *problem, least int64, rng *rand.Rand) {
		for i := range p.rows {
			p.rows[i].dual = rng.Float64() * []float64{0, 1, 100, 1e12, 1e30}[rng.IntN(5)]
		}
		if bound := new(bounder).bound(p); bound > least {
			t.Errorf("the bound is %d, and the least %d", bound, least)
		}
	})
}

func TestDecompositionIsHonestWhereverItCuts(t *testing.T) {
	forEachProblem(t, 0, func(p *problem, least int64, rng *rand.Rand) {
		var priced []int32
		for i := range int32(len(p.rows)) {
			if rng.IntN(2) == 0 {
				priced = append(priced, i)
			}
		}
		best := solveGreedily(p, func(int32) float64 { return 0 })
		if d := decompose(p, priced, &partSolver{work: defaultWork}); d != nil {
			d.optimisePrices(&best, 8, func() bool { return false })
		}
		checkOutcome(t, p, best, least, false)
	})
}

func TestAnnealingKeepsEveryRowAndImproves(t *testing.T) {
	var poor, mended int
	forEachProblem(t, 0, func(p *problem, least int64, _ *rand.Rand) {
		start := solveGreedily(p, func(v int32) float64 { return float64(p.vars[v].cost) })
		got := anneal(p, start, 5000, 1)
		checkOutcome(t, p, got, least, false)
		if start.cost > least {
			poor++
			if got.cost == least {
				mended++
			}
		}
	})
	if mended < poor*3/4 || poor == 0 {
		t.Errorf("it reached the least from %d of %d poor starts", mended, poor)
	}
}

// Ten racks of 40 like nodes, of two sizes, under two resources. Without twins the search would never end.
func TestLikeNodesAreProven(t *testing.T) {
	var (
		m             Model
		cores, memory []Term
		nodes         []Var
	)
	for rack := range int64(10) {
		leaf := m.Choice(300, false)
		for range 40 {
			node := m.Choice(250+rack%2*130, false)
			m.Require(node, leaf)
			nodes = append(nodes, node)
			cores, memory = append(cores, Term{node, 64 + rack%2*32}), append(memory, Term{node, 256 + rack%2*768})
		}
	}
	m.Require(True, m.Gate(7000, cores))
	m.Require(True, m.Gate(50_000, memory))
	solution := m.Solve(1, 0)

	want := int64(unbounded)
	for small := range int64(201) {
		for large := range int64(201) {
			if 64*small+96*large >= 7000 && 256*small+1024*large >= 50_000 {
				want = min(want, 250*small+380*large+300*((small+39)/40+(large+39)/40))
			}
		}
	}
	var cost int64
	for v := range m.vars {
		if solution.Holds(Var(v)) {
			cost += m.vars[v].cost
		}
	}
	if cost != want || solution.LowerBound != want || !slices.ContainsFunc(nodes, solution.Holds) {
		t.Errorf("cost %d and bound %d, want %d", cost, solution.LowerBound, want)
	}
}
