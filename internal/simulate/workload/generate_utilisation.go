package workload

import (
	"math"
	"time"
)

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
