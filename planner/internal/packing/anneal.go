package packing

import (
	"math"
	"slices"
)

const (
	// maxExplored is the number of VMs up to which annealing and retiling run. With more VMs they gain too little.
	maxExplored = 256
	// Annealing makes perturbationsPerPair perturbations for each pair of VMs, within a total of annealWork.
	perturbationsPerPair = 14
	annealWork           = 40_000_000
	// The temperature falls from hottest to coldest. Both are shares of costScale divided by the number of VMs.
	hottest, coldest = 0.12, 0.01
	maxLifted        = 10
)

// annealer is simulated annealing over placements.
type annealer struct {
	*ejector
	// candidates is scratch space for the hosts that a VM is offered first.
	candidates hostSet
}

// anneal repeatedly removes a few VMs and places them again. It sometimes accepts a worse placement, more rarely as it goes
// on, and ends at the best placement that it has seen.
func anneal(e *ejector) {
	a := &annealer{e, newHostSet(len(e.Hosts))}
	best, scale := a.snapshot(), costScale(a.layout)/float64(len(a.VMs))
	steps, start := perturbationsPerPair*len(a.VMs)*len(a.VMs)*a.Effort, a.work
	for step := range steps {
		progress := max(float64(step)/float64(steps), float64(a.work-start)/float64(annealWork*a.Effort))
		if progress >= 1 {
			break
		}
		before := a.checkpoint()
		tolerated := before.total
		tolerated.cost += scale * hottest * math.Pow(coldest/hottest, progress) * a.random.ExpFloat64()
		placed := a.perturb()
		if !placed || !a.acceptable(before.total, tolerated) {
			a.undo(before)
		} else if a.better(a.total, best.total) {
			best = a.snapshot()
		}
	}
	a.restore(best.at)
	bringHome(a.layout)
}

// acceptable refuses migrations that change nothing else, which would pile up where they cost nothing.
func (a *annealer) acceptable(before, tolerated score) bool {
	if compareConstraints(a.total, before) == 0 && math.Abs(a.total.cost-before.cost) <= a.tolerance {
		return a.total.migrations <= before.migrations
	}
	return a.better(a.total, tolerated)
}

// perturb removes some VMs and places them again. It reports whether every running VM found a host.
func (a *annealer) perturb() bool {
	a.work += 100
	pool := a.liftSome()
	if len(pool) == 0 {
		return false
	}
	if a.random.IntN(2) == 0 {
		a.largestFirst(pool)
	}
	// Sometimes force the first VM onto a host. It would seldom choose to pay for an empty host, or to begin an exchange.
	first := pool[0]
	if h := []int{a.random.IntN(len(a.Hosts)), a.VMs[first].Host, Nowhere, Nowhere}[a.random.IntN(4)]; h != Nowhere && a.fits(first, h) {
		a.move(first, h)
		pool = pool[1:]
	}
	for _, v := range pool {
		copy(a.candidates, a.inUse)
		home := a.VMs[v].Host
		if home != Nowhere {
			a.candidates.set(home, true)
		}
		h := a.cheapest(v, a.candidates)
		if h == Nowhere {
			h = a.cheapest(v, a.everyHost)
		}
		if h != Nowhere {
			a.move(v, h)
		} else if home != Nowhere {
			return false
		}
	}
	return true
}

// liftSome removes some or all of the VMs of a few hosts, and returns them in random order.
func (a *annealer) liftSome() (pool []int) {
	h := Nowhere
	for range 2 + a.random.IntN(2) {
		if h == Nowhere {
			v := a.random.IntN(len(a.VMs))
			h = a.at[v]
			if h == Nowhere {
				if !slices.Contains(pool, v) {
					pool = append(pool, v)
				}
				continue
			}
		}
		guests, all := slices.Clone(a.guests[h]), a.random.IntN(3) == 0
		h = Nowhere
		for _, v := range guests {
			if !a.movable(v) || !all && a.random.IntN(max(2, 3*len(guests)/maxLifted)) > 0 {
				continue
			}
			if home := a.VMs[v].Host; home != a.at[v] && a.random.IntN(2) == 0 {
				h = home
			}
			a.move(v, Nowhere)
			pool = append(pool, v)
		}
	}
	a.random.Shuffle(len(pool), func(i, j int) { pool[i], pool[j] = pool[j], pool[i] })
	return pool
}

// bringHome saves migrations by exchanging all the VMs of two hosts, or one VM of each.
func bringHome(l *layout) {
	for again := true; again; {
		again = false
		for v := range l.VMs {
			home, h := l.VMs[v].Host, l.at[v]
			if home == Nowhere || home == h {
				continue
			}
			others := slices.Clone(l.guests[home])
			exchanged := exchange(l, slices.Clone(l.guests[h]), h, others, home) ||
				slices.ContainsFunc(others, func(w int) bool { return exchange(l, []int{v}, h, []int{w}, home) })
			again = again || exchanged
		}
	}
}

func exchange(l *layout, these []int, here int, those []int, there int) bool {
	return l.attempt(func() bool {
		for _, v := range slices.Concat(these, those) {
			if !l.movable(v) {
				return false
			}
			l.move(v, Nowhere)
		}
		return l.placeAll(these, only(l, there)) && l.placeAll(those, only(l, here))
	})
}

func only(l *layout, h int) chooser {
	return func(v int) int {
		if l.fits(v, h) {
			return h
		}
		return Nowhere
	}
}
