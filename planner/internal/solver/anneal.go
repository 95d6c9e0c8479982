package solver

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Simulated annealing: evict a variable, repair the demands that this breaks by the cheapest other means, and drop whatever
// is then spare. A move that costs more is sometimes kept, less often as the work runs out, so that the search can leave a
// local minimum. It proves nothing, and is for problems that are too interconnected for branch and bound.

const (
	// maxCascade is how many variables one move may turn off. Evicting a spine switch is too large a change for a local
	// search.
	maxCascade = 128
	// sampled is how many terms of a wide row are looked at.
	sampled = 64
	// initialTemperature is the rise in cost that is readily accepted at first, as a share of a typical variable's cost.
	initialTemperature = 0.2
	noise              = 0.3
)

type annealer struct {
	*assignment
	rng *rand.Rand
	// excluded is the variable that the move must do without.
	excluded int32
	broken   []int32
	// estimate is what it would cost to turn a variable on, valid while its stamp is now.
	estimate []float64
	stamp    []int64
	now      int64
	// lastReliance is the row that last kept each variable on. It is checked first, since it usually still does.
	lastReliance []use
}

// anneal returns a solution that is no costlier than start.
func anneal(p *problem, start outcome, budget int64, seed uint64) outcome {
	a := &annealer{
		assignment: newAssignment(p, slices.Clone(start.on)), rng: rand.New(rand.NewPCG(seed, 0)),
		estimate: make([]float64, len(p.vars)), stamp: make([]int64, len(p.vars)), lastReliance: make([]use, len(p.vars)),
	}
	hottest := initialTemperature * float64(start.cost) / float64(max(p.countCostly(start.on), 1))
	best := outcome{on: slices.Clone(start.on), cost: start.cost, bound: start.bound}
	// sinceBest lists the flips since the best solution, so that noting a new one costs no more than they did.
	var sinceBest []int32
	for v := int32(0); a.work < budget; v = (v + 1) % int32(len(p.vars)) {
		a.work++
		if !a.on[v] {
			continue
		}
		before, heat := a.cost, hottest*(1-float64(a.work)/float64(budget))
		moved := a.move(v)
		if !moved || float64(a.cost-before) > heat*a.rng.ExpFloat64() {
			a.undo()
			continue
		}
		sinceBest = append(sinceBest, a.trail...)
		a.commit()
		if a.cost < best.cost {
			for _, flipped := range sinceBest {
				best.on[flipped] = a.on[flipped]
			}
			best.cost, sinceBest = a.cost, sinceBest[:0]
		}
	}
	return best
}

func (a *annealer) move(v int32) bool {
	a.excluded, a.broken = v, a.broken[:0]
	evicted := a.evict(v, a.noteBroken)
	if !evicted {
		return false
	}
	for _, i := range a.broken {
		repaired := a.repair(i)
		if !repaired {
			return false
		}
	}
	// The trail grows as variables are dropped, and what they needed is looked at in turn.
	for i := 0; i < len(a.trail); i++ {
		flipped := a.trail[i]
		for _, u := range a.usesOf(flipped) {
			if gained := a.on[flipped]; gained == (u.weight > 0) && (!gained || a.weight[u.row] > a.rows[u.row].need) {
				a.dropSpare(u.row)
			}
		}
	}
	return true
}

func (a *annealer) noteBroken(i int32) bool {
	a.broken = append(a.broken, i)
	return len(a.trail) <= maxCascade
}

// someTerms returns the terms of a row, or a run of them if it is wide.
func (a *annealer) someTerms(i int32) []term {
	terms := a.termsOf(&a.rows[i])
	if len(terms) > sampled {
		terms = terms[a.rng.IntN(len(terms)-sampled+1):][:sampled]
	}
	a.work += int64(len(terms))
	return terms
}

// repair turns on the cheapest terms of a row, with what they need, until the row holds.
func (a *annealer) repair(i int32) bool {
	for a.isBroken(i) {
		a.now++
		v, cost := a.cheapest(i)
		if math.IsInf(cost, 1) {
			return false
		}
		a.flip(v)
		for _, u := range a.usesOf(v) {
			holds := u.weight != 0 || a.repair(u.row)
			if !holds {
				return false
			}
		}
	}
	return true
}

// cheapest returns the term that fills a row at the lowest rate, and the cost of filling it at that rate.
func (a *annealer) cheapest(i int32) (int32, float64) {
	chosen, lowest, lacking := int32(0), math.Inf(1), a.rows[i].need-a.weight[i]
	for _, t := range a.someTerms(i) {
		if !a.on[t.v] {
			// The noise varies the repair, so that trying the same move again can give another result.
			cost := a.costToAdd(t.v) * float64(lacking) / float64(min(t.weight, lacking)) * (1 + noise*a.rng.Float64())
			if cost < lowest {
				chosen, lowest = t.v, cost
			}
		}
	}
	return chosen, lowest
}

func (a *annealer) costToAdd(v int32) float64 {
	if v == a.excluded {
		return math.Inf(1)
	}
	if a.stamp[v] != a.now {
		a.stamp[v], a.estimate[v] = a.now, float64(a.vars[v].cost)
		a.work += int64(len(a.usesOf(v)))
		for _, u := range a.usesOf(v) {
			if u.weight == 0 && a.weight[u.row] < a.rows[u.row].need {
				_, cost := a.cheapest(u.row)
				a.estimate[v] += cost
			}
		}
	}
	return a.estimate[v]
}

// dropSpare turns off the terms of a row that no row relies on.
func (a *annealer) dropSpare(i int32) {
	for _, t := range a.someTerms(i) {
		if a.on[t.v] && !a.isReliedOn(t.v) {
			a.flip(t.v)
		}
	}
}

func (a *annealer) isReliedOn(v int32) bool {
	if a.reliesOn(a.lastReliance[v]) {
		return true
	}
	for _, u := range a.usesOf(v) {
		if a.reliesOn(u) {
			a.lastReliance[v] = u
			return true
		}
	}
	return false
}

func (a *annealer) reliesOn(u use) bool {
	a.work++
	r := &a.rows[u.row]
	return u.weight > 0 && a.weight[u.row]-u.weight < r.need && (r.owner == demanded || a.on[r.owner])
}
