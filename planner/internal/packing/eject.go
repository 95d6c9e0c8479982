package packing

import (
	"math"
	"math/rand/v2"
	"slices"
)

// ejectionWindow caps the VMs that one step looks at, once it has found a VM to eject.
const ejectionWindow = 256

// ejector makes room by ejection chains: a VM takes the place of one or two lighter VMs, which go back into the pool. A VM
// gains weight whenever it finds no room, so the awkward VMs settle and the easy ones move.
type ejector struct {
	*layout
	random *rand.Rand
	weight []float64
	// among has the hosts that may be used.
	among   hostSet
	lack    []int64
	hosts   []int
	victims []victim
}

type victim struct {
	vm   int
	cost float64
	size []int64
}

type ejection struct {
	host    int
	victims [2]int
	weight  float64
}

func newEjector(l *layout, cautious bool) *ejector {
	l.cautious = cautious
	return &ejector{layout: l, random: rand.New(rand.NewPCG(1, 2)), weight: make([]float64, len(l.VMs)), lack: make([]int64, l.resources)}
}

// placeByEjection places the pool with at most steps ejections, and gives up once the cost is over the ceiling. After a
// failure the caller must undo the changes.
func (e *ejector) placeByEjection(pool []int, among hostSet, steps int, ceiling float64) bool {
	e.among, pool = among, slices.Clone(pool)
	clear(e.weight)
	last := Nowhere
	for len(pool) > 0 {
		heaviest := 0
		for i, v := range pool {
			if e.totalWeight(v) > e.totalWeight(pool[heaviest]) {
				heaviest = i
			}
		}
		v := pool[heaviest]
		pool = slices.Delete(pool, heaviest, heaviest+1)
		if h := e.cheapest(v, among); h != Nowhere {
			e.move(v, h)
		} else {
			steps--
			if steps < 0 {
				return false
			}
			e.weight[v] += (e.weightedSize[v] + 0.01) * e.random.Float64() / 4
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

func (e *ejector) totalWeight(v int) float64 { return e.weightedSize[v] + e.weight[v] }

// lightestEjection finds the lightest VMs to eject for v. It spares the VM that was placed last, to avoid undoing that step.
func (e *ejector) lightestEjection(v, spared int) ejection {
	best := ejection{host: Nowhere, weight: math.Inf(1)}
	e.hosts = e.hosts[:0]
	for h := range e.among.each {
		if len(e.guests[h]) > 0 && e.allowed[v].has(h) && !e.excluded.has(h) && (!e.Hosts[h].Closed || h == e.VMs[v].Host) {
			e.hosts = append(e.hosts, h)
		}
	}
	e.work += len(e.hosts)
	if len(e.hosts) == 0 {
		return best
	}
	start := e.random.IntN(len(e.hosts))
	for i, seen := 0, 0; i < len(e.hosts) && (seen < ejectionWindow || best.host == Nowhere); i++ {
		h := e.hosts[(start+i)%len(e.hosts)]
		e.lighterOn(h, v, spared, &best)
		seen += len(e.guests[h])
	}
	return best
}

func (e *ejector) lighterOn(h, v, spared int, best *ejection) {
	guests := e.guests[h]
	e.work += 4 + 4*len(guests)
	e.victims = e.victims[:0]
	for _, w := range guests {
		if cost := e.ejectionCost(w, h); cost < best.weight && w != spared && e.ejectable(w, h) {
			e.victims = append(e.victims, victim{w, cost, e.size(w, h)})
		}
	}
	if len(e.victims) == 0 {
		return
	}
	for r, size := range e.size(v, h) {
		e.lack[r] = 0
		if size > 0 {
			e.lack[r] = size - e.room[h*e.resources+r]
		}
	}
	conflicts := e.conflicts(v, guests)
	for i, a := range e.victims {
		if a.cost >= best.weight {
			continue
		}
		if within(e.lack, a.size) && (conflicts == 0 || conflicts == 1 && e.mustBeApart(v, a.vm)) {
			*best = ejection{h, [2]int{a.vm, Nowhere}, a.cost}
			continue
		}
		e.work += 4 + i
		for _, b := range e.victims[:i] {
			if both := a.cost + b.cost; both < best.weight && e.makesRoom(a.size, b.size) &&
				(conflicts == 0 || conflicts == e.conflicts(v, []int{a.vm, b.vm})) {
				*best = ejection{h, [2]int{a.vm, b.vm}, both}
			}
		}
	}
}

func (e *ejector) ejectable(v, h int) bool {
	return e.movable(v) && (!e.cautious || e.VMs[v].Host != h)
}

// ejectionCost is greater for a VM on its original host, whose ejection is one more migration.
func (e *ejector) ejectionCost(v, h int) float64 {
	if e.home[v] == h {
		return e.totalWeight(v) + 0.05
	}
	return e.totalWeight(v)
}

func (e *ejector) makesRoom(a, b []int64) bool {
	for r, lack := range e.lack {
		if a[r]+b[r] < lack {
			return false
		}
	}
	return true
}
