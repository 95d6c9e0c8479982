package server

import (
	"net/http"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/util/collect"
)

type powerJSON struct {
	AllOnWatts float64      `json:"all_on_watts"`
	Samples    []sampleJSON `json:"samples"`
}

type sampleJSON struct {
	Time  time.Time `json:"time"`
	Watts float64   `json:"watts"`
	On    int       `json:"on"`
}

func getPower(c *call) (any, error) {
	const day = 24 * 3600
	q := query{Values: c.URL.Query()}
	seconds, n := q.number("seconds", day, 1, 92*day), q.number("samples", 288, 2, 2000)
	if q.err != nil {
		return nil, q.err
	}
	samples, err := history.Samples(c.Context(), c.site, time.Duration(seconds)*time.Second, n)
	shown := collect.Map(samples, func(sample history.Sample) sampleJSON { return sampleJSON{sample.Time, sample.Draw.Watts(), sample.On} })
	var allOn fleet.Milliwatts
	for i := range c.site.Config.Fleet.Nodes {
		allOn += c.site.Config.Fleet.Nodes[i].Watts
	}
	return powerJSON{allOn.Watts(), shown}, err
}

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
