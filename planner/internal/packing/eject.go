package packing

import (
	"math"
	"math/rand/v2"
	"slices"
)

// ejectionWindow caps the hosts that one step looks at.
const ejectionWindow = 96

// ejector finds room where no host has any: a VM takes the place of one or two lighter ones, which go into the
// pool in turn. A VM gains weight whenever it finds no room, so the awkward ones settle and the easy ones move.
type ejector struct {
	*layout
	random *rand.Rand
	weight []float64
	// among has the hosts that may be used.
	among hostSet
	lack  []int64
	hosts []int
}

type ejection struct {
	host    int
	victims [2]int
	weight  float64
}

func (l *layout) newEjector() *ejector {
	return &ejector{layout: l, random: rand.New(rand.NewPCG(1, 2)), weight: make([]float64, len(l.VMs)), lack: make([]int64, l.resources)}
}

// squeeze places the pool in so many ejections, and gives up once the cost is over the ceiling.
// After a failure the caller must undo.
func (e *ejector) squeeze(pool []int, among hostSet, steps int, ceiling float64) bool {
	e.among, pool = among, slices.Clone(pool)
	clear(e.weight)
	last := Nowhere
	for len(pool) > 0 {
		heaviest := 0
		for i, v := range pool {
			if e.heft(v) > e.heft(pool[heaviest]) {
				heaviest = i
			}
		}
		v := pool[heaviest]
		pool = slices.Delete(pool, heaviest, heaviest+1)
		if h := e.cheapest(v, among); h != Nowhere {
			e.move(v, h)
		} else {
			if steps--; steps < 0 {
				return false
			}
			e.weight[v] += (e.bulk[v] + 0.01) * e.random.Float64() / 4
			best := e.lightestEjection(v, last)
			if best.host == Nowhere {
				return false
			}
			for _, w := range best.victims {
				if w != Nowhere {
					e.move(w, Nowhere)
					pool = append(pool, w)
				}
			}
			if !e.fits(v, best.host) {
				return false
			}
			e.move(v, best.host)
			last = v
		}
		if e.total.cost > ceiling {
			return false
		}
	}
	return true
}

func (e *ejector) heft(v int) float64 { return e.bulk[v] + e.weight[v] }

// lightestEjection spares the VM that came last, which would only undo the step before.
func (e *ejector) lightestEjection(v, spared int) ejection {
	best := ejection{host: Nowhere, weight: math.Inf(1)}
	e.hosts = e.hosts[:0]
	for h := range e.among.each {
		if len(e.guests[h]) > 0 && e.allowed[v].has(h) && !e.barred.has(h) && (!e.Hosts[h].Closed || h == e.VMs[v].Host) {
			e.hosts = append(e.hosts, h)
		}
	}
	e.work += len(e.hosts)
	if len(e.hosts) == 0 {
		return best
	}
	start := e.random.IntN(len(e.hosts))
	for i := range e.hosts {
		if i >= ejectionWindow && best.host != Nowhere {
			break
		}
		e.lighterOn(e.hosts[(start+i)%len(e.hosts)], v, spared, &best)
	}
	return best
}

func (e *ejector) lighterOn(h, v, spared int, best *ejection) {
	for r, size := range e.size(v, h) {
		if e.lack[r] = 0; size > 0 {
			e.lack[r] = size - e.room[h*e.resources+r]
		}
	}
	guests, rivals := e.guests[h], e.rivals(v, e.guests[h])
	e.work += 4 + 2*len(guests)
	for i, a := range guests {
		first := e.burden(a, h)
		if first >= best.weight || a == spared || !e.ejectable(a, h) {
			continue
		}
		if e.covers(a, Nowhere, h) && (rivals == 0 || rivals == 1 && e.apart(v, a)) {
			*best = ejection{h, [2]int{a, Nowhere}, first}
			continue
		}
		e.work += 2 * i
		for _, b := range guests[:i] {
			if both := first + e.burden(b, h); both < best.weight && e.covers(a, b, h) && b != spared && e.ejectable(b, h) &&
				(rivals == 0 || rivals == e.rivals(v, []int{a, b})) {
				*best = ejection{h, [2]int{a, b}, both}
			}
		}
	}
}

func (e *ejector) ejectable(v, h int) bool {
	return e.movable(v) && (!e.cautious || e.VMs[v].Host != h)
}

// burden is greater for a VM at home, whose ejection is one more migration.
func (e *ejector) burden(v, h int) float64 {
	if e.VMs[v].Host == h {
		return e.heft(v) + 0.05
	}
	return e.heft(v)
}

func (e *ejector) covers(a, b, h int) bool {
	for r, freed := range e.size(a, h) {
		if b != Nowhere {
			freed += e.size(b, h)[r]
		}
		if freed < e.lack[r] {
			return false
		}
	}
	return true
}
