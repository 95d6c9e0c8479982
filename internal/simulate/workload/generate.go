package workload

import (
	"math"
	"math/bits"
	"time"
)

// Each aspect has its own stream, so that a recipe with another gap or rhythm has the same jobs.
const (
	arrivalStream = iota + 1
	burstStream
	runtimeStream
	sizeStream
	requestStream
)

// GenerateJobs follows a recipe whose Count is at most MaxJobs, and whose Count × MeanGap is at
// most MaxLength. Arrivals and run times are whole seconds, and are cut to MaxLength.
func GenerateJobs(recipe JobRecipe) *Jobs {
	arrivals, bursts := newRandom(recipe.Seed, arrivalStream), newRandom(recipe.Seed, burstStream)
	runtimes, sizes := newRandom(recipe.Seed, runtimeStream), newRandom(recipe.Seed, sizeStream)
	// The gaps between bursts make up for the short ones within them.
	shortGap := min(recipe.MeanGap.Seconds()/20, 30)
	longGap := (recipe.MeanGap.Seconds() - product(recipe.Burstiness, shortGap)) / (1 - recipe.Burstiness)

	jobs := make([]Job, recipe.Count)
	var elapsed, typical float64
	var nodes int
	for i := range jobs {
		gap := shortGap
		if i == 0 || bursts.Float64() >= recipe.Burstiness {
			gap, typical, nodes = longGap, drawRuntime(runtimes, recipe.MeanRuntime.Seconds()), drawSize(sizes, recipe.MaxNodes)
		}
		if i > 0 {
			elapsed += arrivals.exponential(gap)
		}
		runtime := max(1, math.Round(typical*runtimes.between(0.9, 1.1)))
		jobs[i] = Job{
			Arrival:  wholeSeconds(withRhythm(elapsed, recipe.Rhythm)),
			Runtime:  wholeSeconds(runtime),
			Estimate: wholeSeconds(60 * math.Ceil(runtime*runtimes.between(1, 3)/60)),
			Nodes:    nodes, Load: 1,
			LongestWait: recipe.LongestWait, HasDeadline: recipe.LongestWait > 0,
		}
	}
	return &Jobs{Jobs: jobs, Skipped: map[string]int{}}
}

func wholeSeconds(seconds float64) time.Duration {
	return time.Duration(min(seconds, MaxLength.Seconds())) * time.Second
}

// drawRuntime mixes many short jobs with a few long ones, as real logs do.
func drawRuntime(r random, mean float64) float64 {
	if r.IntN(5) == 0 {
		return r.exponential(3 * mean)
	}
	return r.exponential(mean / 2)
}

// drawSize takes the lower of two powers of two, and one time in four a size between it and the next.
func drawSize(r random, maxNodes int) int {
	maxNodes = max(1, maxNodes)
	powers := bits.Len(uint(maxNodes))
	size := 1 << min(r.IntN(powers), r.IntN(powers))
	if r.IntN(4) == 0 {
		size += r.IntN(min(size, maxNodes-size+1))
	}
	return size
}

// withRhythm maps a time of evenly spread arrivals to one where the share rhythm of the arrivals falls from 08:00 to 18:00
// on weekdays. Whole weeks keep their length.
func withRhythm(even, rhythm float64) float64 {
	const hour, week, workHours = 3600.0, 7 * 24 * 3600.0, 5 * 10
	quiet := 1 - rhythm
	busy := quiet + rhythm*7*24/workHours
	rest := math.Mod(even, week)
	now := even - rest
	// Stretches are quiet and busy by turns, from Monday's small hours to the weekend.
	for i, hours := range [...]float64{8, 10, 14, 10, 14, 10, 14, 10, 14, 10, 54} {
		rate := quiet
		if i%2 == 1 {
			rate = busy
		}
		length := product(hours, hour)
		if rest < product(rate, length) {
			return now + rest/rate
		}
		rest -= product(rate, length)
		now += length
	}
	return now
}

// GenerateRequests follows a recipe whose Length is at most MaxRequestLength, and whose Swing is from 0 to 1.
func GenerateRequests(recipe RequestRecipe) *Requests {
	r := newRandom(recipe.Seed, requestStream)
	perSecond := make([]float64, (recipe.Length+time.Second-1)/time.Second)
	for i := range perSecond {
		rate := recipe.MeanRate
		if recipe.Cycle > 0 {
			phase := float64(time.Duration(i)*time.Second%recipe.Cycle) / float64(recipe.Cycle)
			rate = product(rate, 1+product(recipe.Swing, wave(phase)))
		}
		perSecond[i] = r.poisson(rate)
	}
	return &Requests{PerSecond: perSecond}
}

// wave is a cubic within 0.021 of -cos(2π phase), since math.Cos varies with the processor.
func wave(phase float64) float64 {
	x := 1 - math.Abs(product(4, phase)-2)
	return product(x, 1.5-product(0.5, x*x))
}
