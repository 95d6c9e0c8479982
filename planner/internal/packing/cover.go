package packing

import (
	"math"
	"math/bits"
	"slices"
)

const (
	// maxItems is how many VMs an itemSet holds.
	maxItems = 128
	// The first fit of the chances takes up to firstSweeps, and a refit after a choice up to laterSweeps. Both stop once a
	// cover seems possible, but not before minSweeps.
	firstSweeps, laterSweeps, minSweeps = 600, 24, 6
	// A branch is pruned when its fractional cover takes maxExcess more fillings than there are hosts.
	maxExcess = 0.25
)

// itemSet is a set of positions in a short list of VMs.
type itemSet [maxItems / 64]uint64

func (s itemSet) with(i int) itemSet {
	s[i>>6] |= 1 << (i & 63)
	return s
}

func (s itemSet) without(t itemSet) itemSet { return itemSet{s[0] &^ t[0], s[1] &^ t[1]} }

func (s itemSet) meets(t itemSet) bool { return s[0]&t[0]|s[1]&t[1] != 0 }

func (s itemSet) each(yield func(int) bool) { hostSet(s[:]).each(yield) }

func (s itemSet) count() int { return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]) }

// filling is a set of VMs that fit on one host together.
type filling struct {
	items itemSet
	// waste is the room that it leaves, as a part of what all the hosts can spare.
	waste float64
	// chance estimates the part of all covers that use it.
	chance float64
}

// coverer solves an exact cover: it looks for fillings that hold each item exactly once. It is a limited discrepancy search,
// which takes the likeliest filling first and allows more and more departures from that. A failure proves nothing.
type coverer struct {
	budget  int
	chosen  []itemSet
	holders [maxItems][]int32
	// levels has a reusable slice of fillings for each depth.
	levels [][]filling
	// limited is set when a branch was skipped because no departure was left.
	limited bool
}

func (c *coverer) cover(fillings []filling, items itemSet, hosts int) (covered bool) {
	c.levels = make([][]filling, hosts+1)
	possible := c.fitChances(fillings, items, hosts, firstSweeps)
	c.limited = true
	for departures := 0; possible && !covered && c.budget > 0 && c.limited; departures++ {
		c.limited = false
		c.levels[hosts] = append(c.levels[hosts][:0], fillings...)
		covered = c.extend(items, hosts, departures)
	}
	return covered
}

func (c *coverer) extend(items itemSet, hosts, departures int) bool {
	if items.count() == 0 {
		return true
	}
	fillings := c.levels[hosts]
	for ; hosts > 0 && c.budget > 0 && c.fitChances(fillings, items, hosts, laterSweeps); departures-- {
		best := 0
		for i := range fillings {
			if fillings[i].chance > fillings[best].chance {
				best = i
			}
		}
		taken, rest := fillings[best].items, c.levels[hosts-1][:0]
		for _, f := range fillings {
			if !f.items.meets(taken) {
				rest = append(rest, f)
			}
		}
		c.levels[hosts-1], c.chosen = rest, append(c.chosen, taken)
		covered := c.extend(items.without(taken), hosts-1, departures)
		if covered {
			return true
		}
		c.chosen, fillings = c.chosen[:len(c.chosen)-1], slices.Delete(fillings, best, best+1)
		if departures == 0 {
			c.limited = true
			break
		}
	}
	return false
}

// fitChances scales the chances until those of each item sum to one, and all of them to the number of hosts.
// That is iterative proportional fitting, and tends to the fractional cover of the greatest entropy.
// It reports whether a cover still seems possible.
func (c *coverer) fitChances(fillings []filling, items itemSet, hosts, sweeps int) bool {
	for i := range items.each {
		c.holders[i] = c.holders[i][:0]
	}
	for f := range fillings {
		for i := range fillings[f].items.each {
			c.holders[i] = append(c.holders[i], int32(f))
		}
	}
	c.budget -= 8 * (len(fillings) + items.count())
	total := 0.0
	for sweep := 1; sweep <= sweeps; sweep++ {
		c.budget -= 4 * (len(fillings) + items.count())
		if total > float64(hosts) {
			favourLarge(fillings, float64(items.count())/float64(hosts))
		}
		for i := range items.each {
			sum := 0.0
			for _, f := range c.holders[i] {
				sum += fillings[f].chance
			}
			if sum < 1e-100 {
				return false
			}
			scale := 1 / sum
			for _, f := range c.holders[i] {
				fillings[f].chance *= scale
			}
		}
		total = 0
		for f := range fillings {
			total += fillings[f].chance
		}
		if sweep >= minSweeps && total < float64(hosts)+maxExcess {
			return true
		}
	}
	return false
}

// favourLarge is a step of Newton's method towards chances under which a filling has the mean number of items.
func favourLarge(fillings []filling, mean float64) {
	lack, spread, largest := 0.0, 1e-9, 0
	for _, f := range fillings {
		count := f.items.count()
		d := mean - float64(count)
		lack, spread, largest = lack+f.chance*d, spread+f.chance*d*d, max(largest, count)
	}
	var factors [maxItems + 1]float64
	for count := range largest + 1 {
		factors[count] = math.Exp(min(2*lack/spread, 1) * (float64(count) - mean))
	}
	for f := range fillings {
		fillings[f].chance *= factors[fillings[f].items.count()]
	}
}
