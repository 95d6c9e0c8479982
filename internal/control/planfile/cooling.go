package planfile

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

type savedCooling struct {
	Load       float64          `json:"load"`
	Current    savedHeat        `json:"current"`
	Target     savedHeat        `json:"target"`
	Minimised  bool             `json:"minimised,omitzero"`
	LowerBound fleet.Milliwatts `json:"lower_bound_milliwatts,omitzero"`
}

// savedHeat leaves out the inlets, which a plan does not show.
type savedHeat struct {
	IT          float64 `json:"it_watts"`
	Cooling     float64 `json:"cooling_watts"`
	Total       float64 `json:"total_watts"`
	Supply      float64 `json:"supply_celsius,omitzero"`
	HasSupply   bool    `json:"has_supply,omitzero"`
	COP         float64 `json:"cop"`
	PUE         float64 `json:"pue"`
	OverRedLine bool    `json:"over_red_line,omitzero"`
}

func encodeCooling(c *planner.Cooling) *savedCooling {
	if c == nil {
		return nil
	}
	return &savedCooling{c.Load, encodeHeat(c.Current), encodeHeat(c.Target), c.Minimised, c.LowerBound}
}

func encodeHeat(h planner.Heat) savedHeat {
	return savedHeat{h.ITWatts, h.CoolingWatts, h.TotalWatts, h.SupplyCelsius, h.HasSupply, h.COP, h.PUE, h.OverRedLine}
}

func (c *savedCooling) decode() *planner.Cooling {
	if c == nil {
		return nil
	}
	return &planner.Cooling{Load: c.Load, Current: c.Current.decode(), Target: c.Target.decode(), Minimised: c.Minimised, LowerBound: c.LowerBound}
}

func (h savedHeat) decode() planner.Heat {
	return planner.Heat{
		ITWatts: h.IT, CoolingWatts: h.Cooling, TotalWatts: h.Total, SupplyCelsius: h.Supply, HasSupply: h.HasSupply,
		COP: h.COP, PUE: h.PUE, OverRedLine: h.OverRedLine,
	}
}
