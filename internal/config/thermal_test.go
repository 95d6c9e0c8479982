package config_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
)

// racked is four nodes in the racks r1 to r4, with more attributes or blocks.
func racked(more string) string {
	return "node \"n[1-4]\" {\nalways_on = true\nrack = \"r${each.number}\"\n" + more + "\n}\n"
}

func level(speed, watts, peak string) string {
	return "level {\nspeed = " + speed + "\nwatts = " + watts + "\npeak_watts = " + peak + "\n}\n"
}

func TestDrawUnderLoad(t *testing.T) {
	levels := level("1.4", "128", "448") + level("1", "100", "300")
	for text, want := range map[string][3]fleet.Milliwatts{
		"watts = 100":                   {100_000, 100_000, 100_000},
		"watts = 100\npeak_watts = 300": {100_000, 200_000, 300_000},
		"load_watts = [90, 250, 300]":   {90_000, 250_000, 300_000},
		levels + "standby_watts = 5":    {100_000, 200_000, 448_000},
		levels + "watts = 110":          {110_000, 200_000, 448_000},
	} {
		site := mustLoad(t, source(t, racked(text)))
		n := node(t, site, "n2")
		if got := [3]fleet.Milliwatts{n.Watts, n.DrawAt(0, 0.5), n.DrawAt(1, 1)}; got != want || n.Rack != "r2" || site.Thermal != nil {
			t.Errorf("%s: got %v in rack %q, want %v", text, got, n.Rack, want)
		}
	}
}

func TestMatrixSpellings(t *testing.T) {
	want := []fleet.Slot{
		{Name: "n4", Nodes: []fleet.NodeID{3}, Rise: []float64{0.002, 0}},
		{Name: "n[1-2]", Nodes: []fleet.NodeID{0, 1}, Rise: []float64{0.5, 0.004}},
	}
	for _, matrix := range []string{
		`[[0.001, 0], [0.25, 0.002]]`, `"0.001\t0\t\r\n0.25\t2E-3\t\r\n"`, `"# K/W\n\n 0.001  0\n.25 0.002"`, `"0.001, 0\r0.25, 0.002"`, `"0.001;0\n;\n0.25;0.002"`,
		`"0,001;0\n0,25;0,002"`, `"0,001\t0\n0,25\t0,002"`, `"0,001 0 # K/W\n0,25 0,002"`, `"0.001|0\n0.25|0.002"`, `"\"0.001\"\t\"0\"\n\"0.25\"\t\"0.002\""`,
	} {
		site := mustLoad(t, source(t, racked("")+"thermal {\nslots = [\"n4\", \"n[1-2]\"]\nscale = 2\nmatrix = "+matrix+"\n}"))
		if !reflect.DeepEqual(site.Thermal.Slots, want) {
			t.Errorf("%s: got %v", matrix, site.Thermal.Slots)
		}
	}
}

func TestMatrixFromRacks(t *testing.T) {
	slots := mustLoad(t, source(t, racked("")+`thermal { rack_rows = [["r3", "r1", "r2"], ["r4"]] }`)).Thermal.Slots
	const own = 0.2 / 1200
	if want := []float64{2 * own, own, own / 2, 0}; slots[0].Name != "r3" || !reflect.DeepEqual(slots[0].Rise, want) {
		t.Errorf("the end of the row is %v", slots[0])
	}
	if want := []float64{own / 2, own, own / 2, 0}; slots[1].Nodes[0] != 0 || !reflect.DeepEqual(slots[1].Rise, want) {
		t.Errorf("the middle of the row is %v", slots[1])
	}
}

func TestHeatErrors(t *testing.T) {
	room := func(body string) string { return racked("") + "thermal {\n" + body + "\n}\n" }
	matrix := func(value string) string { return room("slots = [\"n1\", \"n2\"]\nmatrix = " + value) }
	for text, want := range map[string]string{
		racked("watts = 100\npeak_watts = 50"):               "peak_watts (50) is below watts (100)",
		racked("load_watts = [100, 50]"):                     "not fall",
		racked("load_watts = [1, 2]\nwatts = 3"):             "both are the idle draw",
		racked("load_watts = [1, 2]\npeak_watts = 3"):        "Keep only one",
		racked(level("1", "9", "8")):                         "below its watts",
		racked(level("1", "1", "2") + level("1", "1", "2")):  "same speed",
		racked(level("1", "1", "2") + "standby_watts = 5"):   "above watts",
		racked("") + `settings { minimise = "total_watts" }`: "requires a thermal block",
		room("") + "thermal {}":                              "already a thermal block",
		room("pue = 0.9"):                                    "from 1 to 10",
		room("pue = 1.5\nscale = 2"):                         "scale would do nothing",
		room("red_line = 95"):                                "Celsius",
		room("min_supply = 40"):                              "below red_line",
		room("cop = [5, -0.1]"):                              "never fall",
		room("matrix = [[0]]"):                               "requires slots",
		room(`slots = "n[1-4]"`):                             "hosts(",
		room(`slots = ["n[1-2]", "n2"]`):                     "n2 is in entries 1 and 2",
		room(`slots = ["n9"]`):                               `no node named "n9"`,
		room(`rack_rows = [["r1", "r2", "r3"]]`):             `lacks "r4"`,
		room(`rack_rows = [["r9"]]`):                         `No node has the rack "r9"`,
		matrix(`"hrm.txt"`):                                  `line 1 has "hrm.txt"`,
		matrix(`"0,1;0\n0.1;0"`):                             `line 2 has "0.1", but line 1 has "0,1"`,
		matrix(`"0,1,0\n0,0"`):                               "row 1 has 3 numbers",
		matrix(`"0 0\n0"`):                                   "row 2 has 1 numbers",
		matrix(`"0 NaN\n0 0"`):                               `line 1 has "NaN" in column 2`,
		matrix(`[[0, 0], [-0.1, 0]]`):                        "row 2, column 1 is -0.1",
		matrix(`[[0]]`):                                      "1 rows, and slots has 2",
		matrix(`"` + strings.Repeat(`0\n`, 1001) + `"`):      "limit of 1000",
	} {
		if got := mustFail(t, source(t, text)); len(got) != 1 || !strings.Contains(got[0].String(), want) {
			t.Errorf("%.200s\ngave %v, want %q", text, got, want)
		}
	}
}
