package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
)

type energyRow struct {
	From, To    time.Time
	Node, Rack  string
	HoursOn     float64 `json:"hours_on"`
	HoursSaved  float64 `json:"hours_saved"`
	MeasuredKWh float64 `json:"measured_kwh"`
	Starts      int
	Used, Saved struct{ KWh, Money float64 }
}

type notSaved struct{ Node, Why string }

type energyReport struct {
	Total    energyRow
	Rows     []energyRow
	NotSaved []notSaved `json:"not_saved"`
	Meters   []struct {
		Name      string
		KWh       float64
		PeakWatts float64 `json:"peak_watts"`
	}
}

func (s *site) report(flags string) energyReport {
	s.t.Helper()
	return decode[energyReport](s.run(0, "report --json "+flags))
}

func flagTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func (s *site) awaitMetric(line string) {
	s.t.Helper()
	await(s.t, line, func() bool { return strings.Contains(s.call(200, "GET /metrics", ""), "\nnapctl_"+line+"\n") })
}

var curveStep = flag.Duration("curve-step", 2*time.Second, "how long each step of the power curve lasts. From 10s on, the energy is checked with no allowance for delays")

const curveSite = `
variable "bmc_password" { default = %q }
variable "community" { default = %q }
provider "ipmi" {
  username = %q
  password = var.bmc_password
}
node "server" {
  power "ipmi" { address = %q }
  ready "exec" { command = ["test", "-e", "booted"] }
}
provider "snmp" {
  address     = %[5]q
  community   = var.community
  state_oid   = ".1.3.6.1.4.1.318.1.1.12.3.5.1.1.4"
  state_on    = 1
  state_off   = 2
  control_oid = ".1.3.6.1.4.1.318.1.1.12.3.3.1.1.4"
  control_on  = 1
  control_off = 2
  watts_oid   = ".1.3.6.1.4.1.318.9.1"
}
node "plugged" {
  power "snmp" { outlet = 1 }
}
node "banked" {
  power "snmp" { outlet = 2 }
}
meter "bank" {
  nodes     = "banked"
  snmp      = %[5]q
  oid       = ".1.3.6.1.4.1.318.9.2.1"
  community = var.community
  scale     = 10
}
demand "work" { needs = %[6]s }
`

// The curve ends higher than it begins, so that a lag does not cancel out.
// server has a BMC's sensor, plugged has an outlet's, and banked has only its bank's meter.
func TestAKnownPowerCurveIsMeasuredAndCalibrated(t *testing.T) {
	t.Parallel()
	const bootTakes, ipmiPoll = 2 * time.Second, 5 * time.Second
	curve := []map[string]float64{
		{"server": 180, "plugged": 75, "banked": 120}, {"server": 420, "plugged": 140, "banked": 200}, {"server": 300, "plugged": 210, "banked": 330},
		{"server": 420, "plugged": 210, "banked": 330},
	}
	bmc := peer.StartBMC(t, peer.BMCOptions{Sensors: []peer.Sensor{
		{Name: "Pwr Consumption", Entity: 7, Watts: true, Raw: 90, M: 2, Varies: true}, {Name: "Inlet Temp", Entity: 7, Raw: 23, M: 1},
	}})
	pdu := peer.StartPDU(t, peer.PDUOptions{On: true})
	configuration := func(needs string) string {
		return fmt.Sprintf(curveSite, bmc.Password, pdu.Community, bmc.Username, bmc.Address, pdu.Address, needs)
	}
	play := func(watts map[string]float64) {
		bmc.SetSensor(1, byte(watts["server"]/2))
		time.Sleep(40 * time.Millisecond)
		pdu.SetValue(".1.3.6.1.4.1.318.9.1.1", "gauge", fmt.Sprint(watts["plugged"]))
		pdu.SetValue(".1.3.6.1.4.1.318.9.2.1", "gauge", fmt.Sprint(watts["banked"]/10))
	}
	s := newSite(t, configuration(`["server", "plugged", "banked"]`))
	play(curve[0])
	apply := s.start("apply --auto-approve")
	await(t, "the power", bmc.Power)
	poweredOn := time.Now()
	time.Sleep(bootTakes)
	s.touch("booted")
	booted := time.Since(poweredOn)
	apply.wantExit(0)

	// An hour's readings are spread evenly once it has ended.
	if left := time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)); left < time.Duration(len(curve))**curveStep+30*time.Second {
		time.Sleep(left)
	}
	s.run(0, "reconcile")
	began, joules, allowance := time.Now(), map[string]float64{}, map[string]float64{}
	ended := began
	for i, watts := range curve {
		from := ended
		play(watts)
		s.run(0, "reconcile")
		delay := time.Since(from).Seconds()
		time.Sleep(*curveStep)
		ended = time.Now()
		for node := range watts {
			joules[node] += watts[node] * ended.Sub(from).Seconds()
			if *curveStep < 10*time.Second {
				allowance[node] += math.Abs(watts[node]-curve[max(i-1, 0)][node]) * delay
			}
		}
	}

	report := s.report("--by node --since " + flagTime(began) + " --until " + flagTime(ended))
	measured := map[string]float64{"bank": report.Meters[0].KWh}
	for _, row := range report.Rows {
		measured[row.Node] = row.MeasuredKWh
	}
	joules["bank"], allowance["bank"] = joules["banked"], allowance["banked"]
	for name, want := range joules {
		const rounding = 1.8 // JSON has millionths of a kWh.
		got := measured[name] * 3.6e6
		t.Logf("%s: %.0f J against %.0f J, %+.2f%%", name, got, want, 100*(got-want)/want)
		if math.Abs(got-want) > 0.01*want+allowance[name]+rounding {
			t.Errorf("%s measured %.0f J, and the curve has %.0f J", name, got, want)
		}
	}

	type finding struct{ Value float64 }
	for _, node := range decode[struct {
		Nodes []struct {
			Name  string
			Watts finding
			Peak  finding `json:"peak_watts"`
			Start finding `json:"start_seconds"`
		}
	}](s.run(0, "calibrate --json --out calibration.csv")).Nodes {
		t.Logf("%+v; the boot took %v", node, booted)
		if idle, peak := curve[0][node.Name], curve[3][node.Name]; math.Abs(node.Watts.Value-idle) > 0.02*idle || math.Abs(node.Peak.Value-peak) > 0.02*peak {
			t.Errorf("%s idles at %g W and peaks at %g W, and was found at %+v", node.Name, idle, peak, node)
		}
		if node.Name == "server" && math.Abs(node.Start.Value-booted.Seconds()) > ipmiPoll.Seconds() || node.Name != "server" && node.Start.Value != 0 {
			t.Errorf("the boot took %v, and %s was found to take %g s", booted, node.Name, node.Start.Value)
		}
	}

	s.run(0, "adopt --all")
	s.write("main.hcl", configuration(`any_of("banked", "plugged", "server")`)+`settings { calibration = "calibration.csv" }`)
	s.run(0, "plan").wantText("banked", "server", "Power: 375 W -> 75 W (proven minimum")
	s.manage("--dry-run")
	for _, line := range []string{`node_measured_watts{node="server"} 420`, `node_measured_watts{node="plugged"} 210`, `node_inlet_celsius{node="server"} 23`, `meter_watts{meter="bank"} 330`} {
		s.awaitMetric(line)
	}
	s.touch("arguments")
	s.wantNoLeak(bmc.Password, pdu.Community)
}

func TestADeadNodeSavesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "n[1-2]" {
  watts      = 100000
  peak_watts = 200000
  power "sim" {
    initial = each.number == 1 ? "on" : "off"
    fail    = "on"
  }
}
demand "work" { needs = "n1" }`)
	s.run(0, "apply --auto-approve")
	s.run(0, "reconcile")
	for _, why := range []string{"stopped_by_hand", "dead"} {
		report := s.report("")
		if report.Total.Used.KWh == 0 || report.Total.Saved.KWh != 0 || !slices.Contains(report.NotSaved, notSaved{"n2", why}) {
			t.Errorf("got %+v", report)
		}
		s.run(0, "report").wantText(" 0% ", "Off, but not counted as saved")
		s.write("more.hcl", `demand "more" { needs = "n2" }`)
		s.run(3, "apply --auto-approve --retry")
	}
}

func TestAClosedPeriodOutlastsEditsAndInstances(t *testing.T) {
	ec2 := peer.StartEC2(t)
	c := cloud{newSite(t, ""), ec2}
	c.env = slices.Concat(c.env, ec2.Env())
	ended := c.instance(true, map[string]string{})
	c.instance(true, map[string]string{})
	const site = `
settings { price_per_kwh = 0.25 }
node "n[1-2]" {
  watts = 100000
  rack  = "a"
  power "sim" { initial = "on" }
}
discover "ec2" "dev" {
  match_tags    = { OURS }
  cost_per_hour = 3600
}
demand "work" { needs = ["n1", tagged("dev")] }`
	c.configure(site)
	c.run(0, "adopt --all")
	c.run(0, "apply --auto-approve")
	period := "--by rack --until " + flagTime(time.Now())
	before := c.report(period)
	if len(before.Rows) != 3 || before.Rows[0].Saved.KWh == 0 || before.Rows[1].Used.Money == 0 {
		t.Fatalf("got %+v", before)
	}
	wantSame := func(after string) {
		t.Helper()
		if now := c.report(period); fmt.Sprint(now) != fmt.Sprint(before) {
			t.Errorf("after %s:\n got %+v\nwant %+v", after, now, before)
		}
	}
	ec2.Terminate(t, ended)
	c.run(0, "reconcile")
	wantSame("an instance was terminated")
	c.configure(strings.NewReplacer("100000", "50", "3600", "1", "0.25", "0.4", `"a"`, `"b"`).Replace(site))
	wantSame("the edit")
	c.run(0, "apply --auto-approve")
	wantSame("the apply")
	c.run(0, "state export --out backup.json")
	c.run(0, "state import --force backup.json")
	wantSame("an export and its import")
}

// The nodes draw 1 kWh a second.
func TestAHistoryOfFormat1StillReports(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.remove("main.hcl")
	must(t, os.CopyFS(s.dir, os.DirFS("testdata/history1")))
	var old energyReport
	must(t, json.Unmarshal([]byte(strings.Join(s.lines("report.json"), "")), &old))
	period := "--by node --since " + flagTime(old.Total.From) + " --until " + flagTime(old.Total.To)
	now := s.report(period)
	if n2 := now.Rows[1]; math.Abs(now.Total.Used.KWh-old.Total.Used.KWh) > 0.01 || n2.Starts != 1 || math.Abs(n2.Saved.KWh-3) > 0.5 || now.Total.Saved != n2.Saved {
		t.Errorf("got %+v, and the old report has %+v", now, old.Total)
	}
	wantEqual(t, "the nodes that saved nothing", now.NotSaved, []notSaved{{"n3", "stopped_by_hand"}, {"n4", "stopped_by_hand"}})

	// The first apply records the watts for the whole history.
	s.run(0, "apply --auto-approve")
	s.write("main.hcl", strings.Replace(strings.Join(s.lines("main.hcl"), "\n"), "3600000", "100", 1))
	s.run(0, "apply --auto-approve")
	if later := s.report(period); fmt.Sprint(later) != fmt.Sprint(now) {
		t.Errorf("after an edit, the report has %+v in the place of %+v", later, now)
	}
}

func TestEveryFigureOfTheDrawCountsAnUnknownNodeAsLastSeen(t *testing.T) {
	t.Parallel()
	const site = `
node "n[1-3]" {
  watts         = 100000
  peak_watts    = 300000
  standby_watts = 5000
  power "sim" {
    initial = each.number == 3 ? "off" : "on"
    fail    = each.number > 1 && %t ? "status" : "false"
  }
}
thermal { pue = 1.5 }
demand "work" { needs = "n1" }`
	s := appliedSite(t, fmt.Sprintf(site, false))
	s.write("main.hcl", fmt.Sprintf(site, true))
	s.run(0, "apply --auto-approve")
	s.run(0, "plan").wantText("Unknown, and left alone", "Power: 205 kW (proven minimum")
	s.run(0, "status").wantText("1 on, 0 off, 2 unknown.   Power: 205 kW")
	s.run(0, "estimate --json").wantText(`"it_watts": 205000,`)
	s.run(0, "plan --timeline 1d").wantText("205 kW")
	since := time.Now()
	s.manage("")
	s.run(0, "status").wantText("Power: 205 kW")
	for route, want := range map[string]string{
		"/metrics": "napctl_draw_watts 205000\n", "/v1/fleet": `"watts":205000,`, "/v1/power?seconds=1&samples=2": `"watts":205000,`, "/v1/heat": `"it_watts":205000,`,
	} {
		wantContains(t, strings.ReplaceAll(s.call(200, "GET "+route, ""), `": `, `":`), want)
	}
	total := s.report("--since " + flagTime(since)).Total
	if watts := 1000 * total.Used.KWh / total.To.Sub(total.From).Hours(); math.Abs(watts-205_000) > 2000 {
		t.Errorf("the report has %g W", watts)
	}
}

func TestAMeterThatFailsIsAGapAndAProblemAndHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "n[1-2]" {
  power "sim" { watts = 65535 }
}
meter "rack" {
  exec    = ["sh", "-c", "while test -e hang; do touch hanging; sleep 0.05; done; cat watts"]
  timeout = "10m"
}
demand "work" { needs = "n1" }`)
	s.run(0, "apply --auto-approve")
	for text, want := range map[string]string{"-1": "it reads -1 W", "n/a": "not one number", "700": ""} {
		s.write("watts", text)
		s.run(0, "reconcile --metrics-file napctl.prom")
		metrics := strings.Join(s.lines("napctl.prom"), "\n")
		if status := s.run(0, "status").printed(); !strings.Contains(status, want) || strings.Contains(status, `meter "rack"`) != (want != "") ||
			strings.Contains(metrics, "napctl_meter_watts{") != (want == "") || strings.Contains(metrics, "napctl_node_measured_watts{") {
			t.Errorf("a reading of %s gives:\n%s\n%s", text, status, metrics)
		}
	}

	s.write("watts", "700")
	s.run(0, "validate --connect").wantText(`meter "rack"`, "700 W")
	s.remove("watts")
	s.run(1, "validate --connect").wantText(`meter "rack"`, "exited with code 1")

	s.write("watts", "700")
	s.touch("hang")
	isHanging := func() bool { return os.Remove(s.path("hanging")) == nil }
	cron := s.start("reconcile")
	await(t, "the meter", isHanging)
	s.run(0, "request n2 --wait")
	s.run(0, "release n2")
	s.run(0, "apply --auto-approve").wantText("1 off")
	s.remove("hang")
	cron.wantExit(0)
	isHanging()

	s.touch("hang")
	daemon := s.manage("")
	await(t, "the meter", isHanging)
	s.run(0, "request n2 --wait").wantText("Ready.")
	daemon.signal(os.Interrupt).wantExit(0)
}

func TestADryRunOnEtcdWritesOnceForAllSamples(t *testing.T) {
	t.Parallel()
	etcd := peer.StartEtcd(t, 1)
	s := onEtcd(newSite(t, `
node "n[1-500]" {
  power "sim" {
    initial = "on"
    watts   = 1000 + each.number
  }
}
demand "work" { needs = at_least(100, "n[1-500]") }`), etcd, "10s")
	revision := func() int {
		text, err := exec.Command(peer.Program(t, "etcdctl"), "--endpoints", etcd.Endpoints[0], "get", "-w", "json", "none").Output()
		must(t, err)
		var answer struct{ Header struct{ Revision int } }
		must(t, json.Unmarshal(text, &answer))
		return answer.Header.Revision
	}
	s.run(0, "reconcile --dry-run").wantText("would have stopped")
	before := revision()
	s.run(0, "reconcile --dry-run")
	// They are the observation, the shadow and the samples.
	if writes := revision() - before; writes > 3 {
		t.Errorf("a run took %d writes", writes)
	}
	if total := s.report("--shadow").Total; total.HoursSaved == 0 || total.Saved.KWh == 0 || total.MeasuredKWh == 0 {
		t.Errorf("got %+v", total)
	}
}

func TestTheLeaderRecordsTheSensorsOfOtherMembersNodes(t *testing.T) {
	t.Parallel()
	s := onEtcd(newSite(t, `
node "far" {
  site = "far"
  power "sim" {
    initial = "on"
    watts   = 9000
  }
}`), peer.StartEtcd(t, 1), "3s")
	s.run(0, "apply --auto-approve")
	s.member("a", "--site near --interval 200ms").awaitText("msg=leading")
	s.member("b", "--site far --interval 200ms").awaitText("msg=following")
	await(t, "a reading", func() bool { return s.report("").Total.MeasuredKWh > 0 })
}

func TestTheShadowWakesABusyNodeWithWhatItNeedsAndIgnoresAPause(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, `
node "switch" {
  power "sim" { initial = "on" }
}
node "n[1-2]" {
  run_needs = "switch"
  power "sim" { initial = "on" }
  idle "exec" { command = ["test", "!", "-e", "${each.name}.busy"] }
}`)
	s.run(0, "pause")
	s.run(0, "reconcile --dry-run").wantText("would have stopped n[1-2], switch.")
	if printed := s.run(0, "reconcile --dry-run").printed(); printed != "" {
		t.Errorf("with nothing new, it printed %s", printed)
	}
	s.touch("n2.busy")
	s.run(0, "reconcile --dry-run").wantText("would have started n2, switch.")
	s.wantOn("", "n1", "n2", "switch")
	if starts := s.report("--shadow").Total.Starts; starts != 2 {
		t.Errorf("the shadow has %d starts", starts)
	}
}

func testMeasuredExample(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	s.manage("--dry-run").awaitText(`msg="recorded for report --shadow"`)
	s.awaitMetric(`meter_watts{meter="room"} 1450`)
	s.run(0, "report --shadow --by rack --html trial.html").wantText("had the dry runs been real", "rack a")
	wantContains(t, strings.Join(s.lines("trial.html"), "\n"), "would have been saved")
	if actual := s.report("").Total; actual.Saved.KWh != 0 || actual.Starts != 0 {
		t.Errorf("a dry run has done %+v", actual)
	}
	wantMonitoringToFit(t, s, s.call(200, "GET /metrics", ""))
}

// wantMonitoringToFit has Prometheus's own tool check the alert rules and the dashboard's queries, and fire an alert from each rule.
func wantMonitoringToFit(t *testing.T, s *site, fromDaemon string) {
	s.run(0, "reconcile --dry-run --metrics-file napctl.prom")
	metrics := fromDaemon + strings.Join(s.lines("napctl.prom"), "\n")
	rules, dashboardText := strings.Join(s.lines("alerts.yml"), "\n"), strings.Join(s.lines("grafana.json"), "\n")
	metrics += "# TYPE napctl_node_inlet_celsius gauge" // A simulated device has no inlet.
	for _, name := range regexp.MustCompile(`napctl_\w+`).FindAllString(rules+dashboardText, -1) {
		wantContains(t, metrics, "# TYPE "+name+" ")
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(dashboardText), &dashboard))
	tests := "rule_files: [alerts.yml]\nevaluation_interval: 5m\ntests:\n"
	addTest := func(series map[string]string, at string, queries ...string) {
		tests += "- interval: 5m\n  input_series:\n"
		for _, name := range slices.Sorted(maps.Keys(series)) {
			tests += fmt.Sprintf("  - {series: %q, values: %q}\n", name, series[name])
		}
		tests += "  promql_expr_test:\n"
		for _, query := range queries {
			tests += fmt.Sprintf("  - {expr: %q, eval_time: %s, exp_samples: [{value: 1}]}\n", query, at)
		}
	}
	healthy, failing := map[string]string{}, map[string]string{}
	for line := range strings.Lines(fromDaemon) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "napctl_") {
			healthy[name], failing[name] = value+"+0x900", "1+0x900"
			if strings.Contains(name, "_total") || strings.Contains(name, "_timestamp_") {
				healthy[name], failing[name] = "1+300x900", "1+0x900"
			}
		}
	}
	failing[`napctl_node_inlet_celsius{node="old1"}`] = "40+0x900"
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, "count("+strings.NewReplacer("$instance", ".*", "$__range", "1h").Replace(target.Expr)+") > bool 0")
		}
	}
	firing := func(n int) string {
		return fmt.Sprintf(`(count(count by (alertname) (ALERTS{alertstate="firing"})) or vector(0)) == bool %d`, n)
	}
	addTest(healthy, "73h", firing(0))
	addTest(failing, "73h", append(queries, firing(strings.Count(rules, "- alert:")-1))...)
	addTest(map[string]string{"up": "1"}, "1h", firing(1))
	s.write("alerts_test.yml", tests)
	s.prepareCommand(exec.Command(peer.Program(t, "promtool"), "test", "rules", "alerts_test.yml")).launch().wantExit(0)
}
