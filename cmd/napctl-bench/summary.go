package main

import (
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
)

// summary is a row's figures. Those that are not counts are medians, except worstGap.
type summary struct {
	count, proven, asGood, atKnownOptimum int
	// killed counts the runs of HiGHS that overran.
	killed int

	gap, worstGap float64
	time          time.Duration
	// highsGap is infinite for no answer.
	highsGap  float64
	highsTime time.Duration

	ratio, greedyExcess float64
}

func summarise(trials []*trial, limit time.Duration) summary {
	s := summary{count: len(trials)}
	var gaps, highsGaps, ratios, excesses []float64
	var times, highsTimes []time.Duration
	for _, t := range trials {
		best, highsGap := min(t.draw, t.greedy), math.Inf(1)
		if t.highs.Found {
			best, highsGap = min(best, t.highs.Draw), gap(t.highs.Draw, t.highs.Bound)
		}
		// Time that HiGHS takes beyond its limit must not count in napctl's favour.
		highsTime := min(t.highs.Time, limit)
		gaps, highsGaps = append(gaps, gap(t.draw, t.bound)), append(highsGaps, highsGap)
		times, highsTimes = append(times, t.time), append(highsTimes, highsTime)
		ratios = append(ratios, highsTime.Seconds()/t.time.Seconds())
		excesses = append(excesses, float64(t.greedy-best)/float64(max(best, 1)))

		if t.proven {
			s.proven++
		}
		if !t.highs.Found || t.draw <= t.highs.Draw {
			s.asGood++
		}
		if t.draw == t.optimum || t.highs.Proven && t.draw == t.highs.Draw {
			s.atKnownOptimum++
		}
		if t.highs.Killed {
			s.killed++
		}
	}
	s.gap, s.worstGap, s.time = median(gaps), slices.Max(gaps), median(times)
	s.highsGap, s.highsTime = median(highsGaps), median(highsTimes)
	s.ratio, s.greedyExcess = median(ratios), median(excesses)
	return s
}

// gap is a share of the answer, which is how HiGHS reckons it too.
func gap(draw, bound fleet.Milliwatts) float64 { return float64(draw-bound) / float64(max(draw, 1)) }

func median[T float64 | time.Duration](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
