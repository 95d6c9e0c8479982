package packing

import (
	"cmp"
	"slices"
)

// relocator chooses hosts by the relocation policies of Snooze, which react to events between two consolidations.
type relocator struct{ *layout }

// relocate solves a Problem with Relocate set. The quotas of running VMs can wait, so it leaves them alone.
func relocate(p Problem) []Move {
	p.VMs = slices.Clone(p.VMs)
	for v := range p.VMs {
		if p.VMs[v].Host != Nowhere {
			p.VMs[v].Revenue = nil
		}
	}
	m := newModel(p)
	for _, cautious := range []bool{false, true} {
		e := newEjector(m.presentLayout(), cautious)
		r := relocator{e.layout}
		repairer{e, r.orCheapest(r.emptiest)}.repair(true)
		repairer{e, r.orCheapest(r.byRule)}.start()
		r.emptyUnderloaded()
		if found, ok := m.reach(e.target()); ok {
			return found.moves
		}
	}
	return nil
}

func (r relocator) orCheapest(choose chooser) chooser {
	return func(v int) int {
		if h := choose(v); h != Nowhere {
			return h
		}
		return r.cheapest(v, r.everyHost)
	}
}

func (r relocator) byRule(v int) int {
	best := Nowhere
	for h := range r.Hosts {
		if (best == Nowhere || len(r.guests[h]) < len(r.guests[best])) && r.fits(v, h) && r.on(h) {
			best = h
			if r.Rule != InTurn {
				break
			}
		}
	}
	return best
}

// emptiest chooses the most lightly loaded host that is on. A host with no VMs comes last, since it is about to be stopped.
func (r relocator) emptiest(v int) int {
	best := Nowhere
	for h := range r.Hosts {
		if !r.fits(v, h) || !r.on(h) {
			continue
		}
		if best == Nowhere || r.inUse.has(h) && !r.inUse.has(best) ||
			r.inUse.has(h) == r.inUse.has(best) && r.slack(h) > r.slack(best) {
			best = h
		}
	}
	return best
}

// cpuLoad is a share of the host's CPU, or of its Limit if CPU is not set.
func (r relocator) cpuLoad(h int) float64 {
	return float64(r.used(h, 0)) / float64(cmp.Or(r.Hosts[h].CPU, r.Hosts[h].Limit[0], 1))
}

// emptyUnderloaded takes the lightest hosts first.
func (r relocator) emptyUnderloaded() {
	hosts := indices(len(r.Hosts))
	slices.SortStableFunc(hosts, func(g, h int) int { return cmp.Compare(r.cpuLoad(g), r.cpuLoad(h)) })
	for _, h := range hosts {
		if r.cpuLoad(h) >= r.Underload || r.hasImmovableVM(h) ||
			!slices.ContainsFunc(r.guests[h], func(v int) bool { return r.VMs[v].Host == h }) {
			continue
		}
		r.attempt(func() bool {
			r.excluded.set(h, true)
			defer r.excluded.set(h, false)
			return r.placeAll(r.lift(h), func(v int) int { return r.cheapest(v, r.inUse) })
		})
	}
}
