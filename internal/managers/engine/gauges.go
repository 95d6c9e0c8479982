package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/planner"
)

// HeatGauge implements World.Gauge for inlet_celsius, supply_celsius and over_red_line.
func HeatGauge(name string, heat *planner.Heat, ids []fleet.NodeID) (float64, error) {
	switch {
	case !heat.HasSupply:
		return 0, errors.New("no thermal block gives temperatures")
	case name == "supply_celsius":
		return heat.SupplyCelsius, nil
	case name == "over_red_line":
		return policy.Truth(heat.OverRedLine).Number, nil
	}
	var inlets []float64
	for _, id := range ids {
		if celsius, known := heat.InletOf(id); known {
			inlets = append(inlets, celsius)
		}
	}
	if len(inlets) == 0 {
		return 0, errors.New("none of its nodes is in a slot of the thermal block")
	}
	return slices.Max(inlets), nil
}

// RateGauge implements World.Gauge for price and carbon.
func RateGauge(name string, rates energy.Rates, now time.Time) (float64, error) {
	price, grams := rates.At(now)
	if rate := map[string]*float64{"price": price, "carbon": grams}[name]; rate != nil {
		return *rate, nil
	}
	return 0, errors.New("settings give no figure for now")
}
