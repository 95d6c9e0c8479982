package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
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

// wantReadings checks the value or the fault of each sensor, whose attributes are separated by "; ".
func wantReadings(t *testing.T, wants map[string]string) {
	t.Helper()
	for attributes, want := range wants {
		site := load(t, `mo_class "c" {; sensor "s" {; `+attributes+`; }; }; mo "o1" { class = "c" }
profile "p" { policies = [] }; am_class "m" {; manages = ["c"]; profile = "p"; }`)
		engine := engine.New(engine.Config{Model: site.Management, Fleet: site.Fleet, World: &liveWorld{config: site, now: time.Now}}, nil, time.Now())
		value, err := readSensor(t.Context(), engine.SensorReads("o1")[0], "")
		if got := fmt.Sprint(value); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: got %v, %v, want %s", attributes, value, err, want)
		}
	}
}

func TestExecSensors(t *testing.T) {
	wantReadings(t, map[string]string{
		`exec = ["expr", "length", "${mo.name} $(id)"]; scale = 0.5`: "4",
		`exec = ["echo", " -1.5e1 "]`:                                "-15",
		`exec = ["true"]`:                                            "not one number",
		`exec = ["echo", "NaN"]`:                                     "not one number",
		`exec = ["printenv", "T"]; env = { T = "hunter2" }`:          "not one number",
		`exec = ["sh", "-c", "echo 3 && exit 1"]`:                    "exited with code 1",
		`exec = ["sleep", "60"]; timeout = "10ms"`:                   "no answer within 10ms",
	})
}

func TestPrometheusSensors(t *testing.T) {
	t.Parallel()
	server := fmt.Sprintf("prometheus = %q; query = ", strings.Replace(peer.StartPrometheus(t), "//", "//user:hunter2@", 1))
	wantReadings(t, map[string]string{
		server + `"vector(2) + 3"`:                               "5",
		server + `"1 + 1"`:                                       "2",
		server + `"absent(late_jobs{system=\"${mo.name}\"})"`:    "1",
		server + `"late_jobs"`:                                   "gives 0 series",
		server + `"vector(0) / 0"`:                               "not one number",
		server + `"sum("`:                                        "HTTP status 400 bad_data",
		`prometheus = "http://127.0.0.1:1/hunter2"; query = "1"`: "connection refused",
	})
}

func TestSNMPSensors(t *testing.T) {
	t.Parallel()
	pdu := peer.StartPDU(t, peer.PDUOptions{})
	const outlet = ".1.3.6.1.4.1.318.1.1.12.3.5.1.1.4."
	agent := fmt.Sprintf("snmp = %q; community = %q; oid = ", pdu.Address, pdu.ReadCommunity)
	pdu.SetState(2, "string", "21.5")
	wantReadings(t, map[string]string{
		agent + `"` + outlet + `1"; scale = 10`: "20",
		agent + `"` + outlet + `2"`:             "21.5",
		agent + `"` + outlet + `99"`:            "no such OID",
		fmt.Sprintf(`snmp = %q; community = "hunter2"; oid = "%s1"; timeout = "300ms"`, pdu.Address, outlet): "no answer",
	})
}

func TestBuiltInSensors(t *testing.T) {
	site := load(t, `
node "n[1-3]" {; watts = 100; peak_watts = 300; standby_watts = 5; power "sim" {}; }
queue "slurm" { nodes = "n[1-2]" }
settings { price_per_kwh = 0.25 }
thermal {; red_line = 35; min_supply = 10; slots = ["n1", "n2"]; matrix = "0 0\n0.01 0"; }`)
	now := time.Unix(1e9, 0)
	rates, err := history.Rates(site, "")
	if err != nil {
		t.Fatal(err)
	}
	w := &liveWorld{config: site, now: func() time.Time { return now }, rates: rates}
	w.observe(&observe.Observation{
		At: now, Ledger: &state.Ledger{}, Nodes: []observe.Node{{Power: fleet.On}, {Power: fleet.On}, {Power: fleet.Off}},
		Statuses: []planner.Status{{Power: fleet.On, Busy: true}, {Power: fleet.On}, {Power: fleet.Off}}, Waiting: map[string][]time.Time{"slurm": {now.Add(-time.Minute), now.Add(-3 * time.Minute)}},
	})
	gauge := func(name string, ids ...fleet.NodeID) string {
		if ids == nil {
			ids = nodeset.All(site.Fleet)
		}
		value, err := w.Gauge("", name, ids, make([]int, 3))
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%.6g", value)
	}
	got := []string{
		gauge("watts"), gauge("watts", 1, 2), gauge("supply_celsius"), gauge("inlet_celsius", 0), gauge("inlet_celsius"), gauge("over_red_line"),
		gauge("queue_length", 0), gauge("longest_wait"), gauge("mean_wait"), gauge("queue_length", 2), gauge("price"), gauge("carbon"),
	}
	now = now.Add(time.Hour)
	const want = "405|105|32|32|35|0|2|180|120|no queue block has its nodes|0.25|settings give no figure for now|the devices have not been read for 15m0s"
	if text := strings.Join(append(got, gauge("watts")), "|"); text != want {
		t.Errorf("got %s", text)
	}
}

func TestNoSensorIsReadWithoutItsSecret(t *testing.T) {
	lost := fleet.LostSecret("the file is missing")
	some := map[string]fleet.Secret{"A": lost}
	for _, sensor := range []policy.Sensor{
		{Prometheus: lost},
		{Prometheus: fleet.NewSecret("http://127.0.0.1:1"), Headers: some},
		{SNMP: new(policy.Expr), Community: lost},
		{Exec: &policy.Command{Env: some}},
	} {
		sensor.Timeout = time.Minute
		if _, err := readSensor(t.Context(), engine.SensorRead{Sensor: &sensor, Texts: []string{"127.0.0.1:1", ".1.3.6"}}, ""); !errors.Is(err, fleet.ErrSecretLost) {
			t.Errorf("got %v", err)
		}
	}
}
