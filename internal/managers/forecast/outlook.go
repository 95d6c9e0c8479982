package forecast

import (
	"iter"
	"math"
)

// firstWatch, in seconds, is added to the time watched, so that the first job does not make for an endless rate.
const firstWatch = 3600

// outlook is what the cues expect while the demand stays as it is.
type outlook struct {
	demand int
	cues   [cueCount]expectation
	// meanRate is the arrivals a second in the long run, and jobSize their mean count of nodes.
	meanRate, jobSize float64
}

// An expectation has jobs take the demand to base+Nodes, for each of its marks, rate×Weight times a second.
type expectation struct {
	marks       memory
	base        int
	rate, trust float64
}

func (f *Forecaster) outlook() outlook {
	// A node that is woken now serves the jobs that come once it is up.
	usual, mean := f.Week.rates(f.Seen.Add(f.boot))
	o := outlook{demand: f.Demand, meanRate: mean, jobSize: f.Cues.UsualSizes.Memory.mean()}
	for i, c := range f.Cues.all() {
		base, rate := kinds[i].base(f.Demand), 1/min(kinds[i].span, float64(f.Watched+firstWatch))
		if kinds[i].isHabit() {
			rate *= usual / mean
		}
		// A job that does not fit waits for others to end, and no spare can help it.
		o.cues[i] = expectation{marks: c.Memory.between(f.Demand-base, f.Nodes-base), base: base, rate: rate, trust: c.trust()}
	}
	return o
}

// levels yields, from the highest down, each level to which a job is expected to take the demand, and how many times a
// second by each cue as far as it is trusted.
func (o *outlook) levels() iter.Seq2[int, [cueCount]float64] {
	return func(yield func(int, [cueCount]float64) bool) {
		for left := o.cues; ; {
			level := 0
			for i := range left {
				level = max(level, left[i].highest())
			}
			if level == 0 {
				return
			}
			var rates [cueCount]float64
			for i := range left {
				if e, last := &left[i], len(left[i].marks)-1; e.highest() == level {
					rates[i], e.marks = e.trust*e.rate*float64(e.marks[last].Weight), e.marks[:last]
				}
			}
			if !yield(level, rates) {
				return
			}
		}
	}
}

// highest is 0 if nothing is expected.
func (e *expectation) highest() int {
	if len(e.marks) == 0 {
		return 0
	}
	return e.base + e.marks[len(e.marks)-1].Nodes
}

// judgeCues holds what each cue expected of some seconds against the demand that followed. It is one step of
// expectation-maximisation for a sum of Poisson rates, so trust goes to the cues that suit this site.
func (f *Forecaster) judgeCues(seconds float64, demand int) {
	o := f.outlook()
	credits, left := o.credits(demand), math.Exp(-seconds/longTerm)
	for i, c := range f.Cues.all() {
		e, foretold := &o.cues[i], 0.0
		for _, m := range e.marks {
			foretold += seconds * e.rate * float64(m.Weight) * float64(e.base+m.Nodes-o.demand)
		}
		c.Foretold = float32(float64(c.Foretold)*left + foretold/o.jobSize)
		c.Credited = float32(float64(c.Credited)*left + credits[i]/o.jobSize)
	}
}

// credits shares out each node of a rise to demand among the cues, by the rate at which they expected it to be needed.
func (o *outlook) credits(demand int) (credits [cueCount]float64) {
	if demand <= o.demand {
		return credits
	}
	var needed [cueCount]float64
	total, top := 0.0, demand
	shareDownTo := func(level int) {
		if level < top && total > 0 {
			for i := range credits {
				credits[i] += float64(top-level) * needed[i] / total
			}
		}
		top = min(top, level)
	}
	for level, rates := range o.levels() {
		shareDownTo(level)
		for i, rate := range rates {
			needed[i], total = needed[i]+rate, total+rate
		}
	}
	shareDownTo(o.demand)
	return credits
}
