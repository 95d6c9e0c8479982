package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
)

type estimated struct {
	IT      float64 `json:"it_watts"`
	Cooling float64 `json:"cooling_watts"`
	Total   float64 `json:"total_watts"`
	Supply  float64 `json:"supply_celsius"`
	COP     float64 `json:"cop"`
	Over    bool    `json:"over_red_line"`
	Slots   []struct {
		Inlet float64 `json:"inlet_celsius"`
	}
}

type cooledPlan struct {
	Optimal bool
	Cooling struct {
		Target estimated
		Bound  float64 `json:"lower_bound_total_watts"`
	}
}

func testThermal(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	const totals = "cooling 14.98 W -> 560.85 W, total 94.98 W -> 2.68 kW (within "
	s.run(0, "plan --out cool.plan").wantText("+ on  n[05-12]", totals)
	s.run(0, "show cool.plan").wantText(totals)
	planned := decode[cooledPlan](s.run(0, "show cool.plan --json"))
	s.run(0, "apply cool.plan")
	s.run(0, "plan --detailed-exitcode")
	now := decode[estimated](s.run(0, "estimate --load 0.8 --json"))
	if c := planned.Cooling; planned.Optimal || c.Target.Total != now.Total || c.Bound <= now.IT || c.Bound >= now.Total || now.Slots[3].Inlet != 27 {
		t.Errorf("planned %+v, and got %+v", planned, now)
	}
	s.run(0, "state export --out state.json")
	s.run(0, "estimate --snapshot state.json --load 0.8").wantText("8 of 16 nodes on", "560.85 W")
	s.run(0, "plan --var servers=16").wantText("+ on  n[01-04,13-16]")

	s.run(0, "estimate fit log.csv --out matrix.txt").wantText("24 samples", "On the last 4", "R² is 0.997")
	if fitted := decode[estimated](s.run(0, "estimate --load 0.8 --json")); fitted.Supply == now.Supply || math.Abs(fitted.Supply-now.Supply) > 0.2 {
		t.Errorf("the fitted matrix gives %v °C, and the true one %v", fitted.Supply, now.Supply)
	}
}

func TestEstimateOfTheMeasuredRoom(t *testing.T) {
	t.Parallel()
	if os.Getenv("NAPCTL_DATA") == "" {
		t.Skip("NAPCTL_DATA is not set")
	}
	for room, want := range map[string]string{
		"scale = 1":                   "33.05 7.911 16.90 false",
		"scale = 13":                  "9.62 1.095 28.70 false",
		"scale = 13\nmin_supply = 10": "10.00 1.146 28.09 true",
	} {
		s := newSite(t, fmt.Sprintf("node \"n[01-50]\" {\nalways_on = true\nwatts = 100\npeak_watts = 300\n}\n"+
			"thermal {\nred_line = 35\nslots = hosts(\"n[01-50]\")\nmatrix = file(%q)\n%s\n}\n", filepath.Join(os.Getenv("NAPCTL_DATA"), "thermal", "D15.txt"), room))
		e := decode[estimated](s.run(0, "estimate --load 1 --json"))
		if got := fmt.Sprintf("%.2f %.3f %.2f %v", e.Supply, e.COP, e.Total/1000, e.Over); got != want || len(e.Slots) != 50 {
			t.Errorf("%s: got %s in %d slots, want %s", room, got, len(e.Slots), want)
		}
	}
}
