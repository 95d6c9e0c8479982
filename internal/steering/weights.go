package steering

import "math"

// Vector holds metrics, or their weights. A metric is from 0 to 1 and more is better, so a high ManagementCost is a cheap part.
// Its JSON is part of the API.
type Vector struct {
	FreeCapacity     float64 `json:"free_capacity"`
	EnergyEfficiency float64 `json:"energy_efficiency"`
	ThermalHeadroom  float64 `json:"thermal_headroom"`
	ManagementCost   float64 `json:"management_cost"`
}

func (v Vector) dot(w Vector) float64 {
	return v.FreeCapacity*w.FreeCapacity + v.EnergyEfficiency*w.EnergyEfficiency + v.ThermalHeadroom*w.ThermalHeadroom + v.ManagementCost*w.ManagementCost
}

func (v Vector) combine(w Vector, f func(a, b float64) float64) Vector {
	return Vector{
		rounded(f(v.FreeCapacity, w.FreeCapacity)), rounded(f(v.EnergyEfficiency, w.EnergyEfficiency)),
		rounded(f(v.ThermalHeadroom, w.ThermalHeadroom)), rounded(f(v.ManagementCost, w.ManagementCost)),
	}
}

// rounded keeps rounding errors from breaking a tie, and keeps stored numbers short.
func rounded(x float64) float64 { return math.Round(x*1e6) / 1e6 }

// scaled multiplies each weight by a factor, and makes them add up to 1. It ignores factors that would leave no weight.
func (v Vector) scaled(factors Vector) Vector {
	if v.dot(factors) == 0 {
		factors = Vector{1, 1, 1, 1}
	}
	sum := v.dot(factors)
	return v.combine(factors, func(weight, factor float64) float64 { return weight * factor / sum })
}

// goal is the weights that the cell heads for. At half load they are those of the settings.
func (s *Settings) goal(load float64) Vector {
	if !s.FollowLoad {
		load = 0.5
	}
	return s.Weights.scaled(Vector{FreeCapacity: 2 * load, EnergyEfficiency: 2 * (1 - load), ThermalHeadroom: 1, ManagementCost: 1})
}

// steer moves the weights of each level towards those of the level above. The parts of a level
// share their weights, or their indexes could not be compared.
func (t *Tree) steer(load float64) {
	above, kept := t.settings.goal(load), t.settings.Smoothing
	for level := range t.weights {
		t.weights[level] = t.weights[level].combine(above, func(own, sent float64) float64 { return kept*own + (1-kept)*sent })
		above = t.weights[level]
	}
}
