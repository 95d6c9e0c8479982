package accounts

import (
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// readingLasts is the longest that a reading, or a dry run's outcome, stands in for the time after it. It suits a cron job that runs
// every 15 minutes.
const readingLasts = 20 * minute

// gauge integrates a sensor's readings over a bucket. Each reading stands until the next, and for readingLasts at most.
type gauge struct {
	// Value stands until Until, and has been counted up to From.
	Value       int64
	From, Until instant

	sum     float64
	covered instant
	peak    int64
}

func (g *gauge) runTo(now instant) {
	if length := min(now, g.Until) - g.From; length > 0 {
		if g.covered == 0 || g.Value > g.peak {
			g.peak = g.Value
		}
		g.sum, g.covered = g.sum+float64(g.Value)*float64(length), g.covered+length
	}
	g.From = now
}

// set takes a reading, or a gap.
func (g *gauge) set(now instant, value int64, isReading bool) {
	g.runTo(now)
	g.Value, g.Until = value, now
	if isReading {
		g.Until += readingLasts
	}
}

// endBucket adds a bucket to a rollup. possible is for how much of the bucket there could have been readings.
func (g *gauge) endBucket(now, possible instant, bucket int, into *rollup) {
	g.runTo(now)
	if g.covered > 0 {
		gap := bucket - len(into.Shares)
		into.Means = append(append(into.Means, make([]int64, gap)...), int64(math.Round(g.sum/float64(g.covered))))
		into.Shares = append(append(into.Shares, make([]uint16, gap)...), uint16(wholeShare*g.covered/max(possible, g.covered)))
		into.Peaks = append(append(into.Peaks, make([]int64, bucket-len(into.Peaks))...), g.peak)
	}
	g.sum, g.covered = 0, 0
}

// lowLevel and highLevel find the lowest and the highest level at which some draws cluster. The lowest draw of all would
// be too low by the sensor's noise, or be a glitch. They sort the draws, of which there must be one or more.
func lowLevel(draws []fleet.Milliwatts) fleet.Milliwatts {
	slices.Sort(draws)
	return levelAround(draws, draws[outliers(len(draws))])
}

func highLevel(draws []fleet.Milliwatts) fleet.Milliwatts {
	slices.Sort(draws)
	return levelAround(draws, draws[len(draws)-1-outliers(len(draws))])
}

// outliers is how many of n draws are ignored at each end.
func outliers(n int) int {
	if n < 5 {
		return 0
	}
	return 1 + n/50
}

// levelAround moves a level to the median of the sorted draws that are within 5% of it, until it has all but settled.
func levelAround(sorted []fleet.Milliwatts, level fleet.Milliwatts) fleet.Milliwatts {
	for range 3 {
		from, _ := slices.BinarySearch(sorted, level-level/20)
		to, _ := slices.BinarySearch(sorted, level+level/20+1)
		level = sorted[(from+to-1)/2]
	}
	return level
}
