package packing

import (
	"math/rand/v2"
	"slices"
)

const (
	// A colony stops after maxCycles, or sooner once it has done colonyWork.
	antsInCycle = 8
	maxCycles   = 100
	colonyWork  = 60_000_000
	// Each cycle multiplies every trail by persistence, and adds deposit to the trails of the best placement. Every pair of
	// VM and host has an extra pheromone of one, so that no pair is ever ruled out.
	persistence = 0.7
	deposit     = 60.0
)

// colony is the ant colony consolidation of Snooze. An ant fills one host after another. It draws each VM with a probability
// that grows with the pheromone on the pair and with how well the VM fills the host.
type colony struct {
	*layout
	random *rand.Rand
	hosts  []int
	// trails is by host, and has only the pairs that were ever in a best placement.
	trails    [][]trail
	pheromone []float64
	chances   []float64
}

type trail struct {
	vm     int
	amount float64
}

func antColony(l *layout, vms []int) {
	c := colony{
		layout: l, random: rand.New(rand.NewPCG(3, 4)), hosts: hostsInOrder(l),
		trails: make([][]trail, len(l.Hosts)), pheromone: make([]float64, len(l.VMs)),
	}
	empty, stop := l.checkpoint(), l.work+colonyWork*l.Effort
	var best snapshot
	var fullest float64
	for ant := 1; ant <= antsInCycle*min(maxCycles, len(vms))*l.Effort && l.work < stop; ant++ {
		c.walk(vms)
		order, fullness := l.compare(l.total, best.total), c.fullness()
		if best.at == nil || order < 0 || order == 0 && fullness > fullest {
			best, fullest = l.snapshot(), fullness
		}
		l.undo(empty)
		if ant%antsInCycle == 0 {
			c.reinforce(vms, best.at)
		}
	}
	l.restore(best.at)
}

// fullness grows as the load gathers on some hosts. It tells apart placements of one cost, of which there are many.
func (c *colony) fullness() (sum float64) {
	for h := range c.inUse.each {
		var load float64
		for r, unit := range c.unit {
			load += float64(c.used(h, r)) * unit
		}
		sum += load * load
	}
	return sum
}

func (c *colony) walk(vms []int) {
	left := slices.Clone(vms)
	var fitting []int
	for _, h := range c.hosts {
		if len(left) == 0 {
			return
		}
		clear(c.pheromone)
		for _, t := range c.trails[h] {
			c.pheromone[t.vm] = t.amount
		}
		for fitting = append(fitting[:0], left...); ; {
			fitting = slices.DeleteFunc(fitting, func(v int) bool { return c.at[v] != Nowhere || !c.fitsInFull(v, h) })
			if len(fitting) == 0 {
				break
			}
			c.move(c.draw(fitting, h), h)
		}
		left = slices.DeleteFunc(left, func(v int) bool { return c.at[v] != Nowhere })
	}
}

func (c *colony) draw(vms []int, h int) int {
	c.work += 4 * len(vms)
	c.chances = c.chances[:0]
	sum, cpu := 0.0, c.Hosts[h].Fill[0]-c.fullLoad(h)
	for _, v := range vms {
		// The constant keeps the chance of a perfect fit finite.
		unused := 0.01 + float64(max(cpu-c.fullQuota(v), 0))*c.unit[0]
		for r := 1; r < c.resources; r++ {
			unused += float64(max(c.room[h*c.resources+r]-c.awaySize[v][r], 0)) * c.unit[r]
		}
		sum += (1 + c.pheromone[v]) / (unused * unused)
		c.chances = append(c.chances, sum)
	}
	i, _ := slices.BinarySearch(c.chances, c.random.Float64()*sum)
	return vms[i]
}

func (c *colony) reinforce(vms, at []int) {
	for _, trails := range c.trails {
		for i := range trails {
			trails[i].amount *= persistence
		}
	}
	for _, v := range vms {
		h := at[v]
		if h == Nowhere {
			continue
		}
		if i := slices.IndexFunc(c.trails[h], func(t trail) bool { return t.vm == v }); i >= 0 {
			c.trails[h][i].amount += deposit
		} else {
			c.trails[h] = append(c.trails[h], trail{v, deposit})
		}
	}
}
