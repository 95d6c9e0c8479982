package packing

import (
	"math"
	"slices"
)

const (
	// maxPasses caps how often Default starts again from its own result.
	maxPasses = 16
	// minGain is the share of costScale that a wide search must gain over a plain descent. Without this margin, every call
	// would find some tiny gain, and the VMs would never stop moving.
	minGain = 0.002
)

// consolidate is the Default algorithm. It repeats from its own result until it finds no more moves. The next call begins
// with the same search, and so finds no moves either.
func consolidate(m *model) plan {
	step := improve(m)
	ideal, moves, passes := step.ideal, step.moves, 1
	for now := m; len(step.moves) > 0 && passes < maxPasses; passes++ {
		now = newModel(now.after(step.moves))
		step = improve(now)
		moves = append(moves, step.moves...)
	}
	best := m.assess(moves)
	if passes > 2 {
		if direct, ok := m.reach(m.after(moves).present()); ok && !m.better(best.score, direct.score) {
			best = direct
		}
	}
	best.ideal = ideal
	return best
}

// improve is one pass of consolidate. It decides whether anything moves as if the empty hosts were off, so that switching
// them off causes no new moves. It then chooses the hosts with their true power state.
func improve(m *model) plan {
	blind, idle := *m, false
	blind.Hosts = slices.Clone(m.Hosts)
	for h := range blind.Hosts {
		idle = idle || m.Hosts[h].On && len(m.residents[h]) == 0
		blind.Hosts[h].On = false
	}
	found := bestPlan(&blind)
	if !idle || !slices.ContainsFunc(found.moves, func(move Move) bool { return !m.running(move.To) }) {
		return found
	}
	if aware := bestPlan(m); len(aware.moves) > 0 && !m.better(m.assess(found.moves).score, aware.score) {
		return aware
	}
	return found
}

// bestPlan runs the slow searches only if the exact search cannot prove its result the best.
func bestPlan(m *model) plan {
	if len(m.VMs) > maxExact {
		return searchedPlan(m, true)
	}
	best := solveExactly(m, searchedPlan(m, false))
	if best.ideal == nil || m.better(*best.ideal, best.score) {
		if found := searchedPlan(m, true); m.better(found.score, best.score) {
			best.moves, best.score = found.moves, found.score
		}
	}
	return best
}

// searchedPlan runs the heuristic search. If the result needs detours or has no safe order, it searches again in cautious
// mode.
func searchedPlan(m *model, explore bool) plan {
	best, biased := m.assess(nil), withMigrationBias(m)
	floor := biased.bound(indices(len(m.VMs)), true)
	for _, cautious := range []bool{false, true} {
		e := newEjector(biased.presentLayout(), cautious)
		search(e, floor, explore)
		// The true costs choose the quotas and judge the result.
		l := m.emptyLayout()
		l.restore(e.at)
		found, ok := m.reach(l.target())
		if ok && m.better(found.score, best.score) {
			best = found
		}
		if ok && found.score.migrations <= e.total.migrations {
			break
		}
	}
	return best
}

// search descends from the present placement. It then searches more widely, unless the cost is near the lower bound, floor.
func search(e *ejector, floor float64, explore bool) {
	repair := repairer{e, e.cheapestAnywhere}
	repair.repair(false)
	repaired, ranked := e.checkpoint(), rankHosts(e.layout)
	repair.start()
	d := descent{e, ranked}
	converged := d.run(trialWork)

	near, margin := e.snapshot(), minGain*costScale(e.layout)
	settled := func() bool { return e.total.legal() && e.total.unplaced == 0 && e.total.cost <= floor+margin }
	starts := []func() bool{func() bool { return rebuild(e, ranked, true) }, func() bool { return rebuild(e, ranked, false) }}
	if e.elastic {
		starts = []func() bool{func() bool { return packWithFixedQuotas(e) }}
	}
	for _, restart := range starts {
		if settled() {
			break
		}
		best := e.snapshot()
		e.undo(repaired)
		restarted := restart()
		if restarted {
			ended := d.run(trialWork)
			if e.better(e.total, best.total) {
				converged = converged && ended
				continue
			}
		}
		e.restore(best.at)
	}
	if explore && len(e.VMs) <= maxExplored*e.Effort {
		if !settled() {
			d.tighten()
		}
		if !settled() || e.total.migrations > 0 {
			anneal(e)
			converged = false
		}
	}
	// A gain below the margin is still taken if VMs have to move anyway, and it takes no extra migration.
	free := e.total.migrations <= near.total.migrations && e.better(near.total, repaired.total)
	if !free && compareConstraints(e.total, near.total) == 0 && e.total.cost > near.total.cost-margin {
		e.restore(near.at)
	}
	if !converged {
		d.run(descentWork)
	}
}

// costScale adds up the magnitudes of the costs and of the revenue, which may cancel out in the score.
func costScale(l *layout) (sum float64) {
	for h, guests := range l.guests {
		if len(guests) > 0 {
			sum += l.Hosts[h].Cost + l.Hosts[h].loadCost(l.used(h, 0))
		}
	}
	for v := range l.VMs {
		sum += math.Abs(revenueAt(l.revenueLines[v], math.MaxInt64))
	}
	return sum
}

const (
	// moveCostFactor multiplies MoveCost, since a migration that barely pays on today's estimates is soon undone.
	moveCostFactor = 1.5
	// crowding is the share of a migration's cost that a host at full CPU is charged, since a VM will soon have to leave it.
	crowding = 0.3
	// minSegments is enough to show the shape of that charge in LoadCost.
	minSegments = 4
)

// withMigrationBias returns the model that the heuristics search. Its costs are biased a little against migrations, now and
// later. Among placements of nearly equal cost, that picks the ones that last.
func withMigrationBias(m *model) *model {
	p := m.Problem
	p.VMs, p.Hosts = slices.Clone(p.VMs), slices.Clone(p.Hosts)
	var meanMoveCost float64
	for v := range p.VMs {
		meanMoveCost += p.VMs[v].MoveCost / float64(len(p.VMs))
		p.VMs[v].MoveCost *= moveCostFactor
	}
	for h := 0; m.loadDependent && meanMoveCost > 0 && h < len(p.Hosts); h++ {
		p.Hosts[h].chargeCrowding(crowding * meanMoveCost)
	}
	return newModel(p)
}

// chargeCrowding adds to LoadCost a charge that grows with the fourth power of the load.
func (h *Host) chargeCrowding(atFull float64) {
	points := h.LoadCost
	if len(points) < 2 {
		points, h.CPU = []float64{h.loadCost(0), h.loadCost(0)}, h.Limit[0]
	}
	for len(points)-1 < minSegments {
		halved := []float64{points[0]}
		for i := 1; i < len(points); i++ {
			halved = append(halved, (points[i-1]+points[i])/2, points[i])
		}
		points = halved
	}
	h.LoadCost = make([]float64, len(points))
	for i, cost := range points {
		load := float64(i) / float64(len(points)-1)
		h.LoadCost[i] = cost + atFull*load*load*load*load
	}
}

// packWithFixedQuotas searches again with each quota fixed where it earns the most at the bound's price for CPU. That is far
// quicker than dividing a host's CPU at every step, and on a large site it finds better placements.
func packWithFixedQuotas(e *ejector) bool {
	p := e.Problem
	p.VMs = slices.Clone(p.VMs)
	_, price := e.relax(indices(len(p.VMs)), true).atBestPrice(0)
	for v, line := range e.revenueLines {
		if line == nil {
			continue
		}
		best := line[0]
		for _, point := range line {
			if point.Revenue-best.Revenue >= price*float64(point.Quota-best.Quota) {
				best = point
			}
		}
		p.VMs[v].Size, p.VMs[v].Revenue = withQuota(p.VMs[v].Size, best.Quota), nil
	}
	rigid := newEjector(newModel(p).presentLayout(), e.cautious)
	search(rigid, rigid.bound(indices(len(p.VMs)), true), false)
	e.restore(rigid.at)
	repairAndStart(e)
	return true
}
