package solver

// Strategy: which technique gets how much work. A small problem goes straight to branch and bound. A larger one is first
// relaxed and solved greedily. Branch and bound follows if a proof looks within reach, and otherwise decomposition and
// annealing narrow the gap. The constants were tuned on seeds 1 to 10 of the benchmark fleets.

const (
	// Up to this size, a problem is searched before anything else is done.
	tinySize = 900
	// Above this many variables, a problem is not searched as a whole.
	maxSearched = 4000
	// Above this size a problem outgrows the processor's cache, and the same work takes half as long again.
	cachedSize = 100_000
	// The last search may take this many budgets. It gets more in a problem without clusters, where decomposition cannot
	// help.
	clusteredBudgets, unclusteredBudgets = 2, 6
	// A large problem is left once its gap is within one part in this many.
	closeEnoughParts = 2000

	pricingRounds = 30
	// Annealing's work is slower than the others', because it jumps about in memory.
	annealingSlowness = 6
	// How many passes over the problem annealing may take: before a search, and as the last resort.
	briefAnnealing, fullAnnealing = 100, 4000
)

// solveComponent solves a problem that does not split into independent parts.
func solveComponent(p *problem, b budget) outcome {
	best := outcome{bound: -unbounded}
	if p.size() <= tinySize {
		// Most need far less than their share of the budget, so each is allowed more than it.
		solveWithin(p, &best, min(4*b.work, passesForAPart*p.size()))
		if best.isProven() {
			return best
		}
	}
	if p.size() > cachedSize {
		b.work = b.work * 2 / 3
	}
	var label []int32
	// Neither writes what the other reads.
	inParallel(2, func(i int) {
		if i == 0 {
			b.work -= relaxAndRound(p, &best, b)
		} else {
			label = clusters(p)
		}
	})
	hasHubs := markHubs(p, label)
	if hasHubs {
		solveClustered(p, label, &best, b)
	} else {
		solveUnclustered(p, &best, b)
	}
	return best
}

// solveClustered is for a problem that splits once a few hubs are decided. A short search often solves it. If not,
// decomposition narrows the gap before a longer search.
func solveClustered(p *problem, label []int32, best *outcome, b budget) {
	searchWhole(p, best, b.work/4)
	if best.isProven() {
		return
	}
	annealIfOpen(p, best, b, priceClusters(p, rowsToPrice(p, label), best, b))
	searchWhole(p, best, b.work*clusteredBudgets)
}

// solveUnclustered is for a problem with no such hubs. It is searched only if the gap is small already.
func solveUnclustered(p *problem, best *outcome, b budget) {
	if len(p.vars) <= maxSearched {
		annealTwice(p, best, briefAnnealing*p.size())
		if isWithinReach(p, *best, b) {
			// On one core each better solution narrows all that follows, which a forked search cannot do.
			p.setGuess(best.on)
			solveWithin(p, best, b.work/16)
			searchWhole(p, best, b.work*unclusteredBudgets)
		}
	}
	annealIfOpen(p, best, b, b.work)
}

// searchWhole tries for a proof, unless there is one or the problem is too large.
func searchWhole(p *problem, best *outcome, work int64) {
	if len(p.vars) <= maxSearched && !best.isProven() {
		p.setGuess(best.on)
		best.combine(searchOnAllCores(p, best.cost, work))
	}
}

func isCloseEnough(best *outcome, b budget) bool {
	return best.cost-best.bound <= best.cost/(closeEnoughParts*b.effort)
}

// priceClusters narrows the gap by pricing the given rows, and returns the work that is left.
func priceClusters(p *problem, priced []int32, best *outcome, b budget) int64 {
	if isCloseEnough(best, b) {
		return b.work
	}
	w := &partSolver{work: b.work}
	d := decompose(p, priced, w)
	if d == nil {
		return b.work
	}
	usage := d.optimisePrices(best, pricingRounds*int(b.effort), func() bool { return isCloseEnough(best, b) || w.work < b.work/4 })
	if !isCloseEnough(best, b) {
		// With all that the solution and the clusters agree on fixed, the rest falls into small parts.
		w.work = max(w.work, b.work/8)
		consensus := w.solveApart(p, agreed(best.on, usage))
		best.offer(consensus.on, consensus.cost)
	}
	return w.work
}

// annealIfOpen is the last resort. It spends the work that is left on a better solution, and proves nothing.
func annealIfOpen(p *problem, best *outcome, b budget, left int64) {
	if !isCloseEnough(best, b) && left > 0 {
		annealTwice(p, best, min(left/annealingSlowness, fullAnnealing*p.size()*b.effort))
	}
}

func annealTwice(p *problem, best *outcome, work int64) {
	p.index()
	var results [2]outcome
	inParallel(len(results), func(i int) { results[i] = anneal(p, *best, work, uint64(i)) })
	best.combine(results[0])
	best.combine(results[1])
}

// relaxAndRound gives best a first solution and a first bound, and returns the work that it took.
func relaxAndRound(p *problem, best *outcome, b budget) int64 {
	const iterations = 32
	rounds := int64(2)
	p.priceWideRows()
	if len(p.vars) > maxSearched {
		// No search will relax it further.
		rounds = min(max(b.work/6/(iterations*p.size()), 3), 6*b.effort)
	}
	s := newSearcher(nil)
	defer s.release()
	s.relaxer.load(p)
	for range rounds {
		s.relaxer.run(iterations)
		s.relaxer.rebalance()
	}
	// The short runs of a search do better with smaller dual steps than this long one.
	p.dualScale *= 0.6
	best.bound = max(best.bound, s.bounder.bound(p))
	s.tryRounding(p, best, func(c *column) bool { return c.guess })
	best.combine(solveGreedily(p, func(v int32) float64 { return p.vars[v].fraction }))
	return rounds * iterations * p.size()
}

// isWithinReach guesses whether a search could close the gap. Each branch gains
// about the cost of a variable, and doubles the work.
func isWithinReach(p *problem, best outcome, b budget) bool {
	return float64(best.cost-best.bound)*float64(p.countCostly(best.on)) <= float64(best.cost)*float64(20+b.effort)
}

// agreed fixes the variables on which a solution and the clusters' recent choices agree.
func agreed(answer []bool, usage []float64) []fixing {
	var fixings []fixing
	for v, isOn := range answer {
		if isOn && usage[v] > 0.9 {
			fixings = append(fixings, fixing{int32(v), on})
		} else if !isOn && usage[v] < 0.1 {
			fixings = append(fixings, fixing{int32(v), off})
		}
	}
	return fixings
}
