package workload

import (
	"math"
	"math/rand/v2"
)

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
