package workload

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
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
			if recipe.MeanNodes > 0 {
				nodes = 1 + sizes.IntN(2*recipe.MeanNodes-1)
			}
		}
		if i > 0 {
			elapsed += arrivals.exponential(gap)
		}
		runtime := max(1, math.Round(typical*runtimes.between(0.9, 1.1)))
		jobs[i] = Job{
			Arrival:  wholeSeconds(withRhythm(elapsed, recipe.Rhythm)),
			Runtime:  wholeSeconds(runtime),
			Estimate: wholeSeconds(60 * math.Ceil(runtime*runtimes.between(1, 3)/60)),
			Nodes:    nodes, Load: cmp.Or(recipe.Load, 1),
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

// burstSamples is the mean length of a burst.
const burstSamples = 6

// GenerateUtilisation follows a recipe of at most MaxSamples. Another count of VMs, or another length, changes no sample.
func GenerateUtilisation(recipe UtilisationRecipe) *Utilisation {
	u := &Utilisation{VMs: make([]VMUse, recipe.VMs)}
	for i := range u.VMs {
		u.VMs[i].Samples = generateUse(recipe, newRandom(recipe.Seed, uint64(i)))
	}
	return u
}

func generateUse(recipe UtilisationRecipe, r random) []uint16 {
	// The range narrows towards either end, so that the mean holds.
	spread := min(recipe.Mean, 1-recipe.Mean)
	usual, samples := r.between(recipe.Mean-spread, recipe.Mean+spread), make([]uint16, recipe.Samples())
	burst := 0.0
	for i := range samples {
		// Drawing the state afresh now and then keeps the share of bursts, whatever it is.
		if i == 0 || product(r.Float64(), product(burstSamples, 1-recipe.Burstiness)) < 1 {
			burst = 0
			if r.Float64() < recipe.Burstiness {
				burst = r.between(0.5, 1)
			}
		}
		phase := float64(time.Duration(i)*recipe.Interval%day) / float64(day)
		use := product(product(usual, 1+product(recipe.Swing, wave(phase))), r.between(0.5, 1.5))
		samples[i] = uint16(math.Round(product(min(max(use, burst), 1), FullUse)))
	}
	return samples
}

// random draws the same numbers on every machine. So it avoids math.Exp, math.Log and what is built on them, whose last bit
// varies with the processor, and it multiplies with product.
type random struct{ *rand.Rand }

// newRandom gives independent numbers for each stream of one seed.
func newRandom(seed, stream uint64) random { return random{rand.New(rand.NewPCG(seed, stream))} }

// product multiplies and rounds, which stops the compiler from fusing the product with a sum on some processors.
func product(a, b float64) float64 { return float64(a * b) }

// between is uniform.
func (r random) between(low, high float64) float64 { return low + product(high-low, r.Float64()) }

// exponential uses von Neumann's method, which needs only comparisons.
func (r random) exponential(mean float64) float64 {
	for whole := 0.0; ; whole++ {
		fraction, odd := r.between(0, 1), true
		for last, next := fraction, r.Float64(); next < last; last, next = next, r.Float64() {
			odd = !odd
		}
		if odd {
			return product(mean, whole+fraction)
		}
	}
}

// poisson is exact for a small mean, and close to normal above that.
func (r random) poisson(mean float64) float64 {
	if mean > 30 {
		normal := -6.0
		for range 12 {
			normal += r.between(0, 1)
		}
		return max(0, math.Round(mean+product(math.Sqrt(mean), normal)))
	}
	// The weights are mean^k / k!, and their total stands in for e^mean.
	total := 0.0
	for k, weight := 1.0, 1.0; weight > 1e-12; k++ {
		total += weight
		weight = weight * mean / k
	}
	count, rest := 0.0, r.between(0, total)
	for weight := 1.0; rest >= weight && weight > 1e-12; weight = weight * mean / count {
		rest -= weight
		count++
	}
	return count
}
