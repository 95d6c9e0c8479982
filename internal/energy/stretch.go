package energy

import (
	"math"
	"slices"
	"time"
)

// Measure is what a kWh is weighed by.
type Measure string

// The measures.
const (
	Price  Measure = "price"
	Carbon Measure = "carbon"
)

// BestStretch returns the start and the mean rate of the stretch of some length, within some bounds, in which a kWh
// comes to least. The earliest of equals wins. It looks only at the stretches that have a rate throughout, and is false
// if there is none, or if the series has no value anywhere within the bounds.
func (r Rates) BestStretch(by Measure, within Interval, length time.Duration) (from time.Time, mean float64, found bool) {
	rate := r.price
	if by == Carbon {
		rate = r.co2
	}
	if rate.series == nil || within.To.Sub(within.From) < length {
		return from, 0, false
	}
	c, missing, _ := rate.trace(within)
	if len(missing) == 1 && missing[0].To.Sub(missing[0].From) == within.To.Sub(within.From) {
		return from, 0, false
	}
	// The sum changes linearly between the starts at which either end of the stretch meets a change of the rate.
	starts := []time.Time{within.To.Add(-length)}
	for _, s := range c {
		starts = append(starts, s.from, s.from.Add(-length))
	}
	slices.SortFunc(starts, time.Time.Compare)
	for _, start := range starts {
		stretch := Interval{start, start.Add(length)}
		hasGap := rate.flat == 0 && slices.ContainsFunc(missing, func(gap Interval) bool { return !gap.Within(stretch).IsEmpty() })
		if hasGap || start.Before(within.From) || stretch.To.After(within.To) {
			continue
		}
		const rounding = 1e-9
		if own := (c.upTo(stretch.To) - c.upTo(start)) / length.Hours(); !found || own < mean-rounding*math.Abs(mean)-rounding {
			from, mean, found = start, own, true
		}
	}
	return from, mean, found
}
