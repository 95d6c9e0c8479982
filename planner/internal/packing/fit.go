package packing

import "slices"

// maxPriced caps the hosts whose quotas are worked out for one VM, since that is slow.
const maxPriced = 32

// hasRoom reports whether size fits within Fill on h. A resource that size does not ask for may be over Fill.
func (l *layout) hasRoom(size []int64, h int) bool {
	return within(size, l.room[h*len(size):])
}

// within reports whether size fits in room, where negative room counts as none. It is the innermost loop, so it has no
// branch.
func within(size, room []int64) bool {
	var signs int64
	for r, left := range room[:len(size)] {
		signs |= left&^(left>>63) - size[r]
	}
	return signs >= 0
}

// fits reports whether v, which is on no host, may be placed on h without breaking a rule.
func (l *layout) fits(v, h int) bool {
	if h == l.VMs[v].Host {
		return l.fitsAtHome(v, h)
	}
	return l.hasRoom(l.awaySize[v], h) && l.accepts(v, h)
}

func (l *layout) accepts(v, h int) bool {
	if !l.mayReceive(v, h) || l.excluded.has(h) || l.conflicts(v, l.guests[h]) > 0 {
		return false
	}
	if !l.cautious {
		return true
	}
	for r, size := range l.awaySize[v] {
		if i := h*l.resources + r; size > 0 && size > l.room[i]-l.vacated[i] {
			return false
		}
	}
	return l.conflicts(v, l.residents[h]) == 0
}

// fitsAtHome lets a VM that never leaves use the room up to Limit.
func (l *layout) fitsAtHome(v, h int) bool {
	for r, size := range l.homeSize[v] {
		i := h*l.resources + r
		if size > 0 && size > l.room[i] && (l.arrivals[i] > 0 || l.used(h, r)+size > l.Hosts[h].Limit[r]) {
			return false
		}
	}
	return l.allowed[v].has(h) && !l.excluded.has(h) && l.conflicts(v, l.guests[h]) == 0
}

// addedScore is how much the score grows if v, which must fit, is placed on h.
func (l *layout) addedScore(v, h int) score {
	host, s := &l.Hosts[h], l.vmScore(v, h)
	if len(l.guests[h]) == 0 {
		for _, share := range host.Shares {
			if l.shareUsers[share] == 0 {
				s.cost += l.Shared[share]
			}
		}
	} else if !l.elastic {
		if l.loadDependent {
			s.cost += host.Cost + host.loadCost(l.used(h, 0)+l.awaySize[v][0]) - l.hostScores[h].cost
		}
		return s
	}
	l.guests[h] = append(l.guests[h], v)
	l.occupy(v, h, 1)
	s = s.plus(l.hostScore(h).minus(l.hostScores[h]))
	l.occupy(v, h, -1)
	l.guests[h] = l.guests[h][:len(l.guests[h])-1]
	return s
}

// slack is the room that h has left, as one number.
func (l *layout) slack(h int) (sum float64) {
	for r, worth := range l.scarcity {
		sum += float64(l.room[h*l.resources+r]) * worth
	}
	return sum
}

// cheapest returns the host where v adds the least to the score, or Nowhere. Ties go to the fullest host.
func (l *layout) cheapest(v int, among hostSet) int {
	best, least, priced := Nowhere, score{}, 0
	home, size := l.VMs[v].Host, l.awaySize[v]
	if home != Nowhere && among.has(home) && l.fitsAtHome(v, home) {
		best, least = home, l.addedScore(v, home)
	}
	l.scans++
	for h := range among.except(l.full) {
		l.work++
		if !l.hasRoom(size, h) || h == home || !l.accepts(v, h) || l.pricedAlike(h) {
			continue
		}
		l.work += 8
		s := l.addedScore(v, h)
		if order := l.compare(s, least); best == Nowhere || order < 0 || order == 0 && l.slack(h) < l.slack(best) {
			best, least = h, s
		}
		priced++
		if l.elastic && priced >= maxPriced {
			break
		}
	}
	return best
}

// pricedAlike reports whether h is empty and the present scan has already priced an identical host.
func (l *layout) pricedAlike(h int) bool {
	if len(l.guests[h]) > 0 {
		return false
	}
	last := &l.pricedIn[l.class[h]][l.offRank(h)]
	met := *last == l.scans
	*last = l.scans
	return met
}

// cheapestAnywhere prefers the hosts in use, unless quotas can be chosen: more room may then earn more than a host costs.
func (l *layout) cheapestAnywhere(v int) int {
	if !l.elastic {
		if h := l.cheapest(v, l.inUse); h != Nowhere {
			return h
		}
	}
	return l.cheapest(v, l.everyHost)
}

// chooser returns a host that an unplaced VM fits on, or Nowhere.
type chooser func(v int) int

// place puts v where the chooser says, if anywhere.
func (l *layout) place(v int, choose chooser) bool {
	h := choose(v)
	if h != Nowhere {
		l.move(v, h)
	}
	return h != Nowhere
}

// placeAll stops at the first VM that fits nowhere.
func (l *layout) placeAll(vms []int, choose chooser) bool {
	return !slices.ContainsFunc(vms, func(v int) bool { return !l.place(v, choose) })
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
