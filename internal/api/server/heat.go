package server

import (
	"net/http"

	"github.com/napctl/napctl/fleet"
)

type heatJSON struct {
	ITWatts       float64    `json:"it_watts"`
	CoolingWatts  float64    `json:"cooling_watts"`
	TotalWatts    float64    `json:"total_watts"`
	PUE           float64    `json:"pue"`
	COP           float64    `json:"cop,omitzero"`
	SupplyCelsius *float64   `json:"supply_celsius,omitempty"`
	RedLine       *float64   `json:"red_line,omitempty"`
	OverRedLine   bool       `json:"over_red_line"`
	Slots         []slotJSON `json:"slots"`
}

type slotJSON struct {
	Name         string  `json:"name"`
	Nodes        string  `json:"nodes"`
	InletCelsius float64 `json:"inlet_celsius"`
}

func getHeat(c *call) (any, error) {
	thermal := c.site.Config.Thermal
	if thermal == nil {
		return nil, refuse(http.StatusNotFound, "there is no estimate of heat, since there is no thermal block")
	}
	h, isKnown := c.managers.Heat()
	if !isKnown {
		return nil, refuse(http.StatusServiceUnavailable, "the devices are still being read")
	}
	shown := heatJSON{
		ITWatts: h.ITWatts, CoolingWatts: h.CoolingWatts, TotalWatts: h.TotalWatts, PUE: h.PUE, COP: h.COP,
		OverRedLine: h.OverRedLine, Slots: []slotJSON{},
	}
	if h.HasSupply {
		shown.SupplyCelsius, shown.RedLine = &h.SupplyCelsius, &thermal.RedLine
	}
	for _, slot := range thermal.Slots {
		if len(slot.Nodes) == 0 {
			continue
		}
		if celsius, known := h.InletOf(slot.Nodes[0]); known {
			shown.Slots = append(shown.Slots, slotJSON{slot.Name, fleet.FoldHosts(c.site.Config.Fleet.Names(slot.Nodes)), celsius})
		}
	}
	return shown, nil
}
