package packing

import (
	"math"
	"slices"
)

const (
	// mostPasses caps how often Default starts again from its own result.
	mostPasses = 16
	// worthwhile is the part of the turnover that a wide search must gain over a plain descent.
	// With no such margin it would find a crumb on every call, and the VMs would never rest.
	worthwhile = 0.002
)

// consolidate is Default. It repeats from where its moves end until it finds no more, which is just what
// the next call will do, so that call finds none either.
func (m *model) consolidate() plan {
	step := m.improve()
	ideal, moves, passes := step.ideal, step.moves, 1
	for now := m; len(step.moves) > 0 && passes < mostPasses; passes++ {
		now = newModel(now.after(step.moves))
		step = now.improve()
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

// improve is one pass. Whether anything moves is decided as if the empty hosts were off, so that
// switching them off brings no new moves. Which hosts are used is then decided with what is on.
func (m *model) improve() plan {
	blind, idle := *m, false
	blind.Hosts = slices.Clone(m.Hosts)
	for h := range blind.Hosts {
		idle = idle || m.Hosts[h].On && len(m.residents[h]) == 0
		blind.Hosts[h].On = false
	}
	found := blind.bestPlan()
	if !idle || !slices.ContainsFunc(found.moves, func(move Move) bool { return !m.running(move.To) }) {
		return found
	}
	if aware := m.bestPlan(); len(aware.moves) > 0 && !m.better(m.assess(found.moves).score, aware.score) {
		return aware
	}
	return found
}

// bestPlan explores only if the exact search leaves it something to find.
func (m *model) bestPlan() plan {
	if len(m.VMs) > mostExact {
		return m.searchedPlan(true)
	}
	best := m.exhaust(m.searchedPlan(false))
	if best.ideal == nil || m.better(*best.ideal, best.score) {
		if found := m.searchedPlan(true); m.better(found.score, best.score) {
			best.moves, best.score = found.moves, found.score
		}
	}
	return best
}

// searchedPlan searches again cautiously if the order of moves spoils what it finds.
func (m *model) searchedPlan(explore bool) plan {
	best, wary := m.assess(nil), m.wary()
	floor := wary.bound(indices(len(m.VMs)), true)
	for _, cautious := range []bool{false, true} {
		e := wary.presentLayout().newEjector()
		e.cautious = cautious
		e.search(floor, explore)
		// The true costs choose the quotas and judge the result.
		l := m.emptyLayout()
		l.adopt(e.at)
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

// search descends from the present placement, and then looks more widely if the floor leaves enough to gain.
func (e *ejector) search(floor float64, explore bool) {
	e.mend(e.cheapestAnywhere, false)
	mended, ranked := e.checkpoint(), e.rankHosts()
	e.start(e.cheapestAnywhere)
	converged := e.descend(ranked, trialWork)

	near, margin := e.snapshot(), worthwhile*e.turnover()
	settled := func() bool { return e.total.legal() && e.total.unplaced == 0 && e.total.cost <= floor+margin }
	starts := []func() bool{func() bool { return e.rebuild(ranked, true) }, func() bool { return e.rebuild(ranked, false) }}
	if e.elastic {
		starts = []func() bool{e.packRigid}
	}
	for _, restart := range starts {
		if settled() {
			break
		}
		best := e.snapshot()
		e.undo(mended)
		if restart() {
			if ended := e.descend(ranked, trialWork); e.better(e.total, best.total) {
				converged = converged && ended
				continue
			}
		}
		e.adopt(best.at)
	}
	if explore && len(e.VMs) <= mostExplored*e.Effort {
		if !settled() {
			e.tighten()
		}
		if !settled() || e.total.migrations > 0 {
			e.anneal()
			converged = false
		}
	}
	// A small gain is taken all the same if something happens anyway, and it takes no more migrations.
	free := e.total.migrations <= near.total.migrations && e.better(near.total, mended.total)
	if !free && compareNeeds(e.total, near.total) == 0 && e.total.cost > near.total.cost-margin {
		e.adopt(near.at)
	}
	if !converged {
		e.descend(ranked, descentWork)
	}
}

// turnover is the size of the costs and the revenue together, which may cancel in the score.
func (l *layout) turnover() (sum float64) {
	for h, guests := range l.guests {
		if len(guests) > 0 {
			sum += l.Hosts[h].Cost + l.Hosts[h].loadCost(l.used(h, 0))
		}
	}
	for v := range l.VMs {
		sum += math.Abs(revenueAt(l.lines[v], math.MaxInt64))
	}
	return sum
}
