package simulate

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// In this room n1 warms n2's inlet by 0.05 K/W and its own by 0.01, and n2 warms only its own, by 0.02. The COP is a tenth of the supply temperature.
func room(minSupply string) string {
	return nodes("n[1-2]", `linger = "1h"`) +
		`thermal {|red_line = 37|min_supply = ` + minSupply + `|cop = [0, 0.1]|slots = ["n1", "n2"]|matrix = [[0.01, 0], [0.05, 0.02]]|}|`
}

func TestAllocatorsAndCooling(t *testing.T) {
	// With n1 busy, n2's inlet rises by 17 K, which leaves air of 20 °C. With n2 busy, it is 11 K and 26 °C.
	const withN1, withN2 = 100 * 400 / 2.0, 100 * 400 / 2.6
	for system, cooling := range map[string]float64{"first": withN1, "coolest": withN1, "least_recirculation": withN2} {
		r := resultOf(t, inputOf(t, room("5")+hpc(`nodes = "n[1-2]"|allocator = "`+system+`"`, ""), "arrival,runtime,nodes|0,100,1"))
		wantNear(t, "the cooling under "+system, joules(r.CoolingKWh), cooling)
	}
	coolestIsN2 := nodes("n[1-2]", `linger = "1h"`) + `thermal {|red_line = 37|min_supply = 5|cop = [0, 0.1]|slots = ["n2", "n1"]|matrix = [[0.01, 0], [0.05, 0.02]]|}|`
	r := resultOf(t, inputOf(t, coolestIsN2+hpc(`nodes = "n[1-2]"|allocator = "coolest"`, ""), "arrival,runtime,nodes|0,100,1"))
	wantNear(t, "the cooling with the slots swapped", joules(r.CoolingKWh), withN1)

	r = resultOf(t, inputOf(t, room("5")+managed("n[1-2]", `do = set_allocator("least_recirculation")`)+hpc("", ""), "arrival,runtime,nodes|100,100,1"))
	wantNear(t, "the cooling under a manager's allocator", joules(r.CoolingKWh), 100*200/3.0+withN2)
}

func TestRedLineCrossings(t *testing.T) {
	r := resultOf(t, inputOf(t, room("25")+hpc(`nodes = "n[1-2]"`, ""), "arrival,runtime,nodes|0,60,1|120,60,1"))
	wantNear(t, "the cooling", joules(r.CoolingKWh), 120*400/2.5+60*200/3.0)
	if r.RedLineCrossings != 2 || r.OverRedLine != 2*time.Minute || len(r.Series) != 3 {
		t.Fatalf("got %+v", r)
	}
	for i, want := range []Point{{ITWatts: 400, SupplyCelsius: 25, HottestInlet: 42, NodesBusy: 1}, {ITWatts: 200, SupplyCelsius: 30, HottestInlet: 37}} {
		p := r.Series[i]
		wantNear(t, "the power", p.ITWatts, want.ITWatts)
		wantNear(t, "the supply", p.SupplyCelsius, want.SupplyCelsius)
		wantNear(t, "the hottest inlet", p.HottestInlet, want.HottestInlet)
		wantNear(t, "the busy nodes", p.NodesBusy, want.NodesBusy)
	}
}

func TestMoneyAndCO2(t *testing.T) {
	r := resultOf(t, inputOf(t, nodes("n1", "cost_per_hour = 2")+"thermal { pue = 2 }|settings {|price_per_kwh = 0.5|co2_grams_per_kwh = 200|}|"+hpc(`nodes = "n1"`, ""),
		"arrival,runtime,nodes|0,10h,1"))
	wantNear(t, "the cooling", r.CoolingKWh, 3)
	wantNear(t, "the money", r.Money, 6*0.5+10*2)
	wantNear(t, "the CO2", r.CO2Kg, 1.2)
}

func TestMoneyFollowsThePricesWhateverTheStep(t *testing.T) {
	in := inputOf(t, nodes("n1", "")+`settings { price_series = "prices.csv" }|`+hpc(`nodes = "n1"`, `length = "6h"`), "arrival,runtime,nodes|0,1h,1|18000,1h,1")
	prices := "time,price\n2024-01-01T00:00Z,10\n2024-01-01T01:00Z,0\n2024-01-01T12:00Z,0\n"
	must(t, os.WriteFile(filepath.Join(in.Traces.Dir, "prices.csv"), []byte(prices), 0o600))
	for _, in.Step = range []time.Duration{time.Minute, 24 * time.Hour} {
		wantNear(t, "the money", resultOf(t, in).Money, 0.3*10)
	}
}

func TestSchedulesHoldOnTheVirtualClock(t *testing.T) {
	r := resultOf(t, inputOf(t, nodes("n1", `start_takes = "10m"`)+
		`demand "office" {|needs = "n1"|during {|days = ["mon-fri"]|from = "08:00"|to = "18:00"|timezone = "UTC"|}|}|simulation {|length = "168h"|initial = "off"|}`, ""))
	const on = 5 * (10*3600 + 600)
	wantNear(t, "the energy of a week", joules(r.ITKWh), on*100+(168*3600-on)*5)
}
