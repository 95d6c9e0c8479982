package forecast

import (
	"iter"
	"math"
)

// priorSeconds is added to the time observed, so that the first job does not give an infinite rate.
const priorSeconds = 3600

// outlook is what the predictors expect while the demand stays as it is.
type outlook struct {
	demand     int
	predictors [predictorCount]expectation
	// meanRate is the arrivals a second in the long run, and jobSize their mean count of nodes.
	meanRate, jobSize float64
}

// An expectation says that, for each of its bins, jobs take the demand to base+Nodes at rate×Weight times a second.
type expectation struct {
	bins        histogram
	base        int
	rate, trust float64
}

func (f *Forecaster) outlook() outlook {
	// A node that is woken now serves the jobs that come once it is up.
	usual, mean := f.Week.rates(f.Seen.Add(f.boot))
	o := outlook{demand: f.Demand, meanRate: mean, jobSize: f.Predictors.UsualSizes.Histogram.mean()}
	for i, c := range f.Predictors.all() {
		base, rate := kinds[i].base(f.Demand), 1/min(kinds[i].span, float64(f.Watched+priorSeconds))
		if kinds[i].isLongTerm() {
			rate *= usual / mean
		}
		// A job that does not fit waits for others to end, and no spare can help it.
		o.predictors[i] = expectation{bins: c.Histogram.between(f.Demand-base, f.Nodes-base), base: base, rate: rate, trust: c.trust()}
	}
	return o
}

// levels yields, from the highest down, each level to which a job is expected to take the demand. With it comes each
// predictor's rate per second, scaled by its trust.
func (o *outlook) levels() iter.Seq2[int, [predictorCount]float64] {
	return func(yield func(int, [predictorCount]float64) bool) {
		for left := o.predictors; ; {
			level := 0
			for i := range left {
				level = max(level, left[i].highest())
			}
			if level == 0 {
				return
			}
			var rates [predictorCount]float64
			for i := range left {
				if e, last := &left[i], len(left[i].bins)-1; e.highest() == level {
					rates[i], e.bins = e.trust*e.rate*float64(e.bins[last].Weight), e.bins[:last]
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
	if len(e.bins) == 0 {
		return 0
	}
	return e.base + e.bins[len(e.bins)-1].Nodes
}

// updateTrust compares what each predictor expected of some seconds with the demand that followed. It is one step of
// expectation-maximisation for a sum of Poisson rates, so trust goes to the predictors that suit this site.
func (f *Forecaster) updateTrust(seconds float64, demand int) {
	o := f.outlook()
	credits, left := o.credits(demand), math.Exp(-seconds/longTerm)
	for i, c := range f.Predictors.all() {
		e, predicted := &o.predictors[i], 0.0
		for _, m := range e.bins {
			predicted += seconds * e.rate * float64(m.Weight) * float64(e.base+m.Nodes-o.demand)
		}
		c.Predicted = float32(float64(c.Predicted)*left + predicted/o.jobSize)
		c.Credited = float32(float64(c.Credited)*left + credits[i]/o.jobSize)
	}
}

// credits divides each node of a rise in demand among the predictors, by the rate at which each expected it to be needed.
func (o *outlook) credits(demand int) (credits [predictorCount]float64) {
	if demand <= o.demand {
		return credits
	}
	var needed [predictorCount]float64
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
