package packing

import "slices"

// mostRepacks caps how often a packer runs again with the VMs that it stranded left where they are.
const mostRepacks = 4

// packer places lifted VMs, which come with the largest first. It may leave some out.
type packer func(l *layout, vms []int)

// repack runs a packer as if the hosts were empty, and finds the moves that lead there.
// The last round leaves every running VM its room, so it strands none.
func (m *model) repack(pack packer) plan {
	kept := make([]bool, len(m.VMs))
	for round := range mostRepacks + 1 {
		e := m.emptyLayout().newEjector()
		e.cautious = round == mostRepacks
		if e.cautious {
			clear(kept)
		}
		stranded := e.packAround(kept, pack)
		if len(stranded) == 0 || e.cautious {
			for _, v := range stranded {
				e.move(v, m.VMs[v].Host)
			}
			e.mend(e.cheapestAnywhere, false)
			e.start(e.cheapestAnywhere)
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

// packAround returns the running VMs that are left with no host.
func (l *layout) packAround(kept []bool, pack packer) (stranded []int) {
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

// fullQuota is the CPU that v takes under an algorithm that does not weigh revenue.
func (m *model) fullQuota(v int) int64 {
	if line := m.lines[v]; line != nil {
		return line[len(line)-1].Quota
	}
	return m.VMs[v].Size[0]
}

func (l *layout) fullLoad(h int) (load int64) {
	if !l.elastic {
		return l.used(h, 0)
	}
	for _, v := range l.guests[h] {
		load += l.fullQuota(v)
	}
	return load
}

// fitsInFull keeps to Fill even on the VM's own host. A VM that wants more CPU than the host has takes it alone.
func (l *layout) fitsInFull(v, h int) bool {
	l.work++
	if !l.hasRoom(l.awaySize[v], h) || !l.fits(v, h) {
		return false
	}
	return !l.elastic || len(l.guests[h]) == 0 || l.fullLoad(h)+l.fullQuota(v) <= l.Hosts[h].Fill[0]
}
