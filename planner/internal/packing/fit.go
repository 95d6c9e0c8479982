package packing

import "slices"

// mostPriced caps the hosts whose quotas are worked out for one VM, since that is slow.
const mostPriced = 32

// hasRoom reports whether the sizes are within Fill on h. A resource that is not asked for may be over.
func (l *layout) hasRoom(size []int64, h int) bool {
	return within(size, l.room[h*len(size):])
}

// within takes room below zero as none. It collects signs in place of branching, since it is the innermost loop.
func within(size, room []int64) bool {
	var signs int64
	for r, left := range room[:len(size)] {
		signs |= left&^(left>>63) - size[r]
	}
	return signs >= 0
}

// fits reports whether v, which is lifted, may end on h with no rule broken.
func (l *layout) fits(v, h int) bool {
	if h == l.VMs[v].Host {
		return l.fitsAtHome(v, h)
	}
	return l.hasRoom(l.awaySize[v], h) && l.accepts(v, h)
}

func (l *layout) accepts(v, h int) bool {
	if !l.welcomes(v, h) || l.barred.has(h) || l.rivals(v, l.guests[h]) > 0 {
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
	return l.rivals(v, l.residents[h]) == 0
}

// fitsAtHome lets a VM that never leaves use the room up to Limit.
func (l *layout) fitsAtHome(v, h int) bool {
	for r, size := range l.homeSize[v] {
		i := h*l.resources + r
		if size > 0 && size > l.room[i] && (l.arrivals[i] > 0 || l.used(h, r)+size > l.Hosts[h].Limit[r]) {
			return false
		}
	}
	return l.allowed[v].has(h) && !l.barred.has(h) && l.rivals(v, l.guests[h]) == 0
}

// added is what the score gains if v, which fits, goes on h.
func (l *layout) added(v, h int) score {
	host, s := &l.Hosts[h], l.stay(v, h)
	if len(l.guests[h]) == 0 {
		for _, share := range host.Shares {
			if l.sharers[share] == 0 {
				s.cost += l.Shared[share]
			}
		}
	} else if !l.elastic {
		if l.curved {
			s.cost += host.Cost + host.loadCost(l.used(h, 0)+l.awaySize[v][0]) - l.prices[h].cost
		}
		return s
	}
	l.guests[h] = append(l.guests[h], v)
	l.occupy(v, h, 1)
	s = s.plus(l.price(h).minus(l.prices[h]))
	l.occupy(v, h, -1)
	l.guests[h] = l.guests[h][:len(l.guests[h])-1]
	return s
}

// slack is the room that h has left, as one number.
func (l *layout) slack(h int) (sum float64) {
	for r, worth := range l.worth {
		sum += float64(l.room[h*l.resources+r]) * worth
	}
	return sum
}

// cheapest returns the host where v adds the least to the score, and of equals the fullest, or Nowhere.
func (l *layout) cheapest(v int, among hostSet) int {
	best, least, priced := Nowhere, score{}, 0
	home, size := l.VMs[v].Host, l.awaySize[v]
	if home != Nowhere && among.has(home) && l.fitsAtHome(v, home) {
		best, least = home, l.added(v, home)
	}
	l.scans++
	for h := range among.except(l.full) {
		l.work++
		if !l.hasRoom(size, h) || h == home || !l.accepts(v, h) || l.pricedAlike(h) {
			continue
		}
		l.work += 8
		s := l.added(v, h)
		if order := l.compare(s, least); best == Nowhere || order < 0 || order == 0 && l.slack(h) < l.slack(best) {
			best, least = h, s
		}
		priced++
		if l.elastic && priced >= mostPriced {
			break
		}
	}
	return best
}

// pricedAlike reports whether h is empty and this scan has met one just like it.
func (l *layout) pricedAlike(h int) bool {
	if len(l.guests[h]) > 0 {
		return false
	}
	last := &l.pricedIn[l.class[h]][l.asleep(h)]
	met := *last == l.scans
	*last = l.scans
	return met
}

// cheapestAnywhere wakes a host only if it must, unless more room may earn more than a host costs.
func (l *layout) cheapestAnywhere(v int) int {
	if !l.elastic {
		if h := l.cheapest(v, l.awake); h != Nowhere {
			return h
		}
	}
	return l.cheapest(v, l.everyHost)
}

// chooser returns a host that a lifted VM fits on, or Nowhere.
type chooser func(v int) int

func (l *layout) cheapestAwake(v int) int { return l.cheapest(v, l.awake) }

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
