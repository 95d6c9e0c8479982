package server

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/history"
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
	shown := make([]sampleJSON, len(samples))
	for i, sample := range samples {
		shown[i] = sampleJSON{sample.Time, sample.Draw.Watts(), sample.On}
	}
	var allOn fleet.Milliwatts
	for i := range c.site.Config.Fleet.Nodes {
		allOn += c.site.Config.Fleet.Nodes[i].Watts
	}
	return powerJSON{allOn.Watts(), shown}, err
}
