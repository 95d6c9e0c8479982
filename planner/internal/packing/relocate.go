package packing

import (
	"cmp"
	"slices"
)

// relocate is Snooze's policies for events. The quotas of running VMs can wait, so it leaves them alone.
func relocate(p Problem) []Move {
	p.VMs = slices.Clone(p.VMs)
	for v := range p.VMs {
		if p.VMs[v].Host != Nowhere {
			p.VMs[v].Revenue = nil
		}
	}
	m := newModel(p)
	for _, cautious := range []bool{false, true} {
		e := m.presentLayout().newEjector()
		e.cautious = cautious
		e.mend(e.orWake(e.emptiest), true)
		e.start(e.orWake(e.byRule))
		e.emptyUnderloaded()
		if found, ok := m.reach(e.target()); ok {
			return found.moves
		}
	}
	return nil
}

func (l *layout) on(h int) bool { return l.running(h) || len(l.guests[h]) > 0 }

func (l *layout) orWake(choose chooser) chooser {
	return func(v int) int {
		if h := choose(v); h != Nowhere {
			return h
		}
		return l.cheapest(v, l.everyHost)
	}
}

func (l *layout) byRule(v int) int {
	best := Nowhere
	for h := range l.Hosts {
		if (best == Nowhere || len(l.guests[h]) < len(l.guests[best])) && l.fits(v, h) && l.on(h) {
			best = h
			if l.Rule != InTurn {
				break
			}
		}
	}
	return best
}

// emptiest takes a VM from an overloaded host to a lightly loaded one. A host that is on but idle comes last,
// since it is about to be stopped.
func (l *layout) emptiest(v int) int {
	best := Nowhere
	for h := range l.Hosts {
		if !l.fits(v, h) || !l.on(h) {
			continue
		}
		if best == Nowhere || l.awake.has(h) && !l.awake.has(best) ||
			l.awake.has(h) == l.awake.has(best) && l.slack(h) > l.slack(best) {
			best = h
		}
	}
	return best
}

// cpuLoad is a part of the host's CPU, or of its Limit if CPU is not set.
func (l *layout) cpuLoad(h int) float64 {
	return float64(l.used(h, 0)) / float64(cmp.Or(l.Hosts[h].CPU, l.Hosts[h].Limit[0], 1))
}

// emptyUnderloaded takes the lightest hosts first.
func (l *layout) emptyUnderloaded() {
	hosts := indices(len(l.Hosts))
	slices.SortStableFunc(hosts, func(g, h int) int { return cmp.Compare(l.cpuLoad(g), l.cpuLoad(h)) })
	for _, h := range hosts {
		if l.cpuLoad(h) >= l.Underload || l.anchored(h) ||
			!slices.ContainsFunc(l.guests[h], func(v int) bool { return l.VMs[v].Host == h }) {
			continue
		}
		l.attempt(func() bool {
			l.barred.set(h, true)
			defer l.barred.set(h, false)
			return l.placeAll(l.lift(h), l.cheapestAwake)
		})
	}
}
