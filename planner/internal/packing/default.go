package packing

import "slices"

// mostPasses caps how often Default starts again from its own result.
const mostPasses = 8

// consolidate is Default. It repeats from where its moves end until it finds no more, which is just what
// the next call will do, so that call finds none either.
func (m *model) consolidate() plan {
	var moves []Move
	passes := 0
	for now := m; passes < mostPasses; passes++ {
		step := now.improve()
		if len(step.moves) == 0 {
			break
		}
		moves = append(moves, step.moves...)
		now = newModel(now.after(step.moves))
	}
	best := m.assess(moves)
	if passes > 1 {
		if direct, ok := m.reach(m.after(moves).present()); ok && !m.better(best.score, direct.score) {
			return direct
		}
	}
	return best
}

// improve is one pass of the heuristics. If the order of moves spoils what they find, they run again cautiously.
func (m *model) improve() plan {
	best := m.assess(nil)
	for _, cautious := range []bool{false, true} {
		l := m.search(cautious)
		found, ok := m.reach(l.target())
		if ok && m.better(found.score, best.score) {
			best = found
		}
		if ok && found.score.migrations <= l.total.migrations {
			break
		}
	}
	return best
}

func (m *model) search(cautious bool) *layout {
	e := m.presentLayout().newEjector()
	e.cautious = cautious
	e.mend(e.cheapestAnywhere, false)
	mended, ranked := e.checkpoint(), e.rankHosts()

	e.start(e.cheapestAnywhere)
	e.descend(ranked)
	best, at := e.total, slices.Clone(e.at)
	for _, spread := range []bool{false, true} {
		if e.undo(mended); e.rebuild(ranked, spread) {
			if e.descend(ranked); e.better(e.total, best) {
				best, at = e.total, slices.Clone(e.at)
			}
		}
	}
	e.adopt(at)
	return e.layout
}
