package packing

import "slices"

// maxRepacks caps how often a packer runs again, each time with the VMs that it could not place left where they are.
const maxRepacks = 4

// packer places unplaced VMs, which come with the largest first. It may leave some out.
type packer func(l *layout, vms []int)

// repack runs a packer as if the hosts were empty, and finds the moves that lead there.
// The last round leaves every running VM its room, so it strands none.
func repack(m *model, pack packer) plan {
	kept := make([]bool, len(m.VMs))
	for round := range maxRepacks + 1 {
		e := newEjector(m.emptyLayout(), round == maxRepacks)
		if e.cautious {
			clear(kept)
		}
		stranded := packAround(e.layout, kept, pack)
		if len(stranded) == 0 || e.cautious {
			for _, v := range stranded {
				e.move(v, m.VMs[v].Host)
			}
			repairAndStart(e)
			var moves []Move
			moves, stranded = m.route(e.target())
			if len(stranded) == 0 {
				return m.assess(moves)
			}
		}
		for _, v := range stranded {
			kept[v] = m.VMs[v].Host != Nowhere
		}
	}
	return m.assess(nil)
}

// packAround packs all VMs but the kept and the pinned ones. It returns the running VMs that are left with no host.
func packAround(l *layout, kept []bool, pack packer) (stranded []int) {
	for v := range l.VMs {
		if kept[v] || !l.movable(v) {
			l.move(v, l.VMs[v].Host)
		}
	}
	pack(l, l.largestFirst(l.unplaced()))
	return slices.DeleteFunc(l.largestFirst(l.unplaced()), func(v int) bool {
		return l.place(v, l.cheapestAnywhere) || l.VMs[v].Host == Nowhere
	})
}
