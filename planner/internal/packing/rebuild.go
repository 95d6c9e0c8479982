package packing

import (
	"math"
	"slices"
)

// rebuildSteps caps the ejections that are tried for a VM before another host is taken.
const rebuildSteps = 12

// rebuild keeps the best-ranked hosts that could hold the demand, with the VMs that they have, and packs
// the other VMs into them. It reaches placements that no change of a few hosts leads to.
func rebuild(e *ejector, ranked []int, spread bool) bool {
	chosen, count := newHostSet(len(e.Hosts)), 0
	lacking := slices.Clone(e.demand)
	for ; count < len(ranked) && (slices.Max(lacking) > 0 || e.hasImmovableVM(ranked[count])); count++ {
		h := ranked[count]
		chosen.set(h, true)
		for r := range lacking {
			lacking[r] -= e.used(h, r)
			if !e.Hosts[h].Closed {
				lacking[r] -= max(e.room[h*e.resources+r], 0)
			}
		}
	}
	e.lift(ranked[count:]...)
	pool := e.largestFirst(e.unplaced())
	// The VMs with a choice of few hosts go first, while there is room.
	slices.SortStableFunc(pool, func(v, w int) int { return e.choiceRank(v) - e.choiceRank(w) })
	stop := e.work + 12*roomWork*e.Effort
	for _, v := range pool {
		placed := e.at[v] != Nowhere || e.place(v, func(v int) int { return bestShaped(e.layout, v, chosen, spread) })
		if placed {
			continue
		}
		before := e.checkpoint()
		placed = e.work < stop && e.placeByEjection([]int{v}, chosen, rebuildSteps, math.Inf(1))
		if placed {
			continue
		}
		e.undo(before)
		i := slices.IndexFunc(ranked, func(h int) bool { return !chosen.has(h) && e.fits(v, h) })
		if i < 0 {
			if e.VMs[v].Host != Nowhere {
				return false
			}
			continue
		}
		h := ranked[i]
		chosen.set(h, true)
		e.move(v, h)
		for _, w := range e.residents[h] {
			if e.at[w] == Nowhere && e.fits(w, h) {
				e.move(w, h)
			}
		}
	}
	return true
}

func (m *model) choiceRank(v int) int {
	if allowed := m.VMs[v].Allowed; allowed != nil && 2*len(allowed) < len(m.Hosts) {
		return 0
	}
	return 1
}

// bestShaped returns the host with the least room left, or with spread the host with the most room in the resources that v
// takes. The first suits VMs of similar proportions, and the second evens out different proportions.
func bestShaped(l *layout, v int, among hostSet, spread bool) int {
	best, least, size := Nowhere, math.Inf(1), l.awaySize[v]
	for h := range among.except(l.full) {
		l.work++
		if !l.hasRoom(size, h) {
			continue
		}
		l.work += 2
		var measure float64
		for r, room := range l.room[h*len(size):][:len(size)] {
			if spread {
				measure -= float64(room) * float64(size[r]) * l.scarcity[r] * l.unit[r]
			} else {
				left := float64(room - size[r])
				measure += left * left * l.scarcity[r] * l.unit[r]
			}
		}
		if measure < least && l.fits(v, h) {
			best, least = h, measure
		}
	}
	return best
}
