package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/sim"
)

func load(t *testing.T, text string) *config.Site {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(strings.ReplaceAll(text, "; ", "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	site, err := config.Load(config.Input{Dir: dir, Kinds: []fleet.ProviderKind{sim.Kind().ProviderKind}})
	if err != nil {
		t.Fatal(err)
	}
	return site
}

// gaugeOf gives a sensor's value or its fault, for some nodes or else for all.
func gaugeOf(w *liveWorld, name string, ids ...fleet.NodeID) string {
	if ids == nil {
		ids = nodeset.All(w.config.Fleet)
	}
	value, err := w.Gauge("", name, ids, make([]int, len(w.nodes)))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%.6g", value)
}

func TestBuiltInSensors(t *testing.T) {
	site := load(t, `
node "n[1-3]" {; watts = 100; peak_watts = 300; standby_watts = 5; power "sim" {}; }
queue "slurm" { nodes = "n[1-2]" }
settings { price_per_kwh = 0.25 }
thermal {; red_line = 35; min_supply = 10; slots = ["n1", "n2"]; matrix = "0 0\n0.01 0"; }`)
	now := time.Unix(1e9, 0)
	rates, err := site.Settings.Rates("")
	if err != nil {
		t.Fatal(err)
	}
	w := newLiveWorld(site, func() time.Time { return now }, rates, false)
	w.measure(&metering.Measurements{Draws: make([]fleet.Milliwatts, 3)})
	w.observe(&observe.Observation{
		At: now, Ledger: &state.Ledger{}, Nodes: []observe.Node{{Power: fleet.On}, {Power: fleet.On}, {Power: fleet.Off}},
		Statuses: []planner.Status{{Power: fleet.On, Busy: true}, {Power: fleet.On}, {Power: fleet.Off}},
		Waiting:  map[string][]sources.Backlog{"slurm": {{Nodes: []fleet.NodeID{0}, Since: []time.Time{now.Add(-time.Minute), now.Add(-3 * time.Minute)}}}},
	})
	gauge := func(name string, ids ...fleet.NodeID) string { return gaugeOf(w, name, ids...) }
	got := []string{
		gauge("watts"), gauge("watts", 1, 2), gauge("supply_celsius"), gauge("inlet_celsius", 0), gauge("inlet_celsius"), gauge("over_red_line"),
		gauge("queue_length", 0), gauge("longest_wait"), gauge("mean_wait"), gauge("queue_length", 2), gauge("price"), gauge("carbon"),
	}
	if late := w.Sample("", &policy.Sensor{LateAfter: 2 * time.Minute}, []fleet.NodeID{0}); late.Value != 1 || late.Err != nil {
		t.Errorf("the late jobs are %+v", late)
	}
	now = now.Add(time.Hour)
	const want = "405|105|32|32|35|0|2|180|120|no queue block has its nodes|0.25|settings give no figure for now|the devices have not been read for 15m0s"
	if text := strings.Join(append(got, gauge("watts")), "|"); text != want {
		t.Errorf("got %s", text)
	}
}

func TestMeasuredSensors(t *testing.T) {
	site := load(t, `
node "n[1-4]" {; watts = 100; standby_watts = 5; power "sim" {}; }
meter "rack" {; exec = ["meter"]; nodes = "n[3-4]"; }
thermal { red_line = 30 }`)
	now := time.Unix(1e9, 0)
	w := newLiveWorld(site, func() time.Time { return now }, energy.Rates{}, false)
	o := &observe.Observation{At: now, Ledger: &state.Ledger{Observed: now}, Nodes: make([]observe.Node, 4), Statuses: make([]planner.Status, 4), Index: &workspace.LedgerIndex{}}
	for id, power := range []fleet.Power{fleet.On, fleet.Off, fleet.On, fleet.On} {
		o.Nodes[id].Power, o.Statuses[id].Power = power, power
	}
	w.observe(o)
	expect := func(want string) {
		t.Helper()
		got := []string{
			gaugeOf(w, "measured_watts", 0, 1), gaugeOf(w, "measured_watts", 2, 3), gaugeOf(w, "measured_watts"), gaugeOf(w, "measured_inlet_celsius", 0, 1),
			gaugeOf(w, "over_red_line", 0, 1), gaugeOf(w, "over_red_line", 2, 3),
		}
		if !regexp.MustCompile("^" + strings.ReplaceAll(want, "|", `\|`) + "$").MatchString(strings.Join(got, "|")) {
			t.Fatalf("got %q, want %s", got, want)
		}
	}
	measure := func(meter metering.MeterReading, first, second providers.Measurement) {
		w.measure(metering.Measure(site, o, &metering.Readings{Nodes: []providers.Measurement{first, second, {}, {}}, Meters: []metering.MeterReading{meter}}))
	}
	expect(strings.Repeat("it has not been read yet|", 5) + "it has not been read yet")
	measure(metering.MeterReading{Draw: 700_000}, providers.Measurement{Draw: new(fleet.Milliwatts(400_000)), InletCelsius: new(23.0)}, providers.Measurement{InletCelsius: new(55.0)})
	expect("405|700|1105|55|1|0")
	// 255 is what a BMC gives for a sensor that is not there.
	measure(metering.MeterReading{Err: errors.New("no answer")}, providers.Measurement{InletCelsius: new(255.0)}, providers.Measurement{})
	expect(`no device .* n1|no device .* n\[3-4\]|no device .*|none of its nodes .*|n2 was last measured over the red line.*|0`)
	measure(metering.MeterReading{Draw: 700_000}, providers.Measurement{InletCelsius: new(23.0)}, providers.Measurement{})
	expect(".*|700|.*|23|0|0")
}
