package packing

import (
	"math"
	"slices"
)

const (
	// mostExplored is the number of VMs up to which the slow searches run. Beyond it they gain too little.
	mostExplored = 256
	// shakes is for each pair of VMs, and annealWork caps them all.
	shakes     = 14
	annealWork = 40_000_000
	// The temperature falls from hottest to coldest, as parts of the turnover of one VM.
	hottest, coldest = 0.12, 0.01
	mostLifted       = 10
)

// anneal lifts a few VMs and places them again, over and over. It accepts a loss now and then, more rarely
// as it goes on, and ends at the best placement that it has seen.
func (e *ejector) anneal() {
	best, scale := e.snapshot(), e.turnover()/float64(len(e.VMs))
	steps, start := shakes*len(e.VMs)*len(e.VMs)*e.Effort, e.work
	among := newHostSet(len(e.Hosts))
	for step := range steps {
		progress := max(float64(step)/float64(steps), float64(e.work-start)/float64(annealWork*e.Effort))
		if progress >= 1 {
			break
		}
		before := e.checkpoint()
		tolerated := before.total
		tolerated.cost += scale * hottest * math.Pow(coldest/hottest, progress) * e.random.ExpFloat64()
		if !e.shake(among) || !e.acceptable(before.total, tolerated) {
			e.undo(before)
		} else if e.better(e.total, best.total) {
			best = e.snapshot()
		}
	}
	e.adopt(best.at)
	e.bringHome()
}

// acceptable refuses migrations that change nothing else, which would pile up where they cost nothing.
func (l *layout) acceptable(before, tolerated score) bool {
	if compareNeeds(l.total, before) == 0 && math.Abs(l.total.cost-before.cost) <= l.tolerance {
		return l.total.migrations <= before.migrations
	}
	return l.better(l.total, tolerated)
}

// shake reports whether every running VM found a place again.
func (e *ejector) shake(among hostSet) bool {
	e.work += 100
	pool := e.liftSome()
	if len(pool) == 0 {
		return false
	}
	if e.random.IntN(2) == 0 {
		e.largestFirst(pool)
	}
	// Left to choose, the first VM would seldom pay for a fresh host, or for the start of an exchange.
	first := pool[0]
	if h := []int{e.random.IntN(len(e.Hosts)), e.VMs[first].Host, Nowhere, Nowhere}[e.random.IntN(4)]; h != Nowhere && e.fits(first, h) {
		e.move(first, h)
		pool = pool[1:]
	}
	for _, v := range pool {
		copy(among, e.awake)
		home := e.VMs[v].Host
		if home != Nowhere {
			among.set(home, true)
		}
		h := e.cheapest(v, among)
		if h == Nowhere {
			h = e.cheapest(v, e.everyHost)
		}
		if h != Nowhere {
			e.move(v, h)
		} else if home != Nowhere {
			return false
		}
	}
	return true
}

// liftSome takes some or all of the guests of a few hosts, and returns them in no order.
func (e *ejector) liftSome() (pool []int) {
	h := Nowhere
	for range 2 + e.random.IntN(2) {
		if h == Nowhere {
			v := e.random.IntN(len(e.VMs))
			h = e.at[v]
			if h == Nowhere {
				if !slices.Contains(pool, v) {
					pool = append(pool, v)
				}
				continue
			}
		}
		guests, all := slices.Clone(e.guests[h]), e.random.IntN(3) == 0
		h = Nowhere
		for _, v := range guests {
			if !e.movable(v) || !all && e.random.IntN(max(2, 3*len(guests)/mostLifted)) > 0 {
				continue
			}
			if home := e.VMs[v].Host; home != e.at[v] && e.random.IntN(2) == 0 {
				h = home
			}
			e.move(v, Nowhere)
			pool = append(pool, v)
		}
	}
	e.random.Shuffle(len(pool), func(i, j int) { pool[i], pool[j] = pool[j], pool[i] })
	return pool
}

// bringHome saves migrations by exchanging all the guests of two hosts, or one of each.
func (l *layout) bringHome() {
	for again := true; again; {
		again = false
		for v := range l.VMs {
			home, h := l.VMs[v].Host, l.at[v]
			if home == Nowhere || home == h {
				continue
			}
			others := slices.Clone(l.guests[home])
			if l.exchange(slices.Clone(l.guests[h]), h, others, home) ||
				slices.ContainsFunc(others, func(w int) bool { return l.exchange([]int{v}, h, []int{w}, home) }) {
				again = true
			}
		}
	}
}

func (l *layout) exchange(these []int, here int, those []int, there int) bool {
	return l.attempt(func() bool {
		for _, v := range slices.Concat(these, those) {
			if !l.movable(v) {
				return false
			}
			l.move(v, Nowhere)
		}
		return l.placeAll(these, l.only(there)) && l.placeAll(those, l.only(here))
	})
}

func (l *layout) only(h int) chooser {
	return func(v int) int {
		if l.fits(v, h) {
			return h
		}
		return Nowhere
	}
}
