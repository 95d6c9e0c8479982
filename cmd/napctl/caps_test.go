package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/internal/util/collect"
)

func ratedNodes(names string, peak int, attributes string) string {
	return fmt.Sprintf("node %q {\nwatts = %d\npeak_watts = %d\npower \"exec\" {}\n%s\n}\n", names, peak/2, peak, attributes)
}

// takeLog returns the ends of the steps so far, and empties the machines' log.
func (s *site) takeLog() string {
	s.t.Helper()
	ends := collect.Filter(s.lines("log"), func(line string) bool { return strings.HasPrefix(line, "end ") })
	s.write("log", "")
	return strings.ReplaceAll(strings.Join(ends, ", "), "end ", "")
}

func TestDaemonShedsAndRestoresInOrderThroughAnOutageOfARealUPS(t *testing.T) {
	t.Parallel()
	ups := peer.StartUPS(t, "ups.status: OL", "battery.charge: 100")
	s := appliedSite(t, ratedNodes("switch", 100, "")+ratedNodes("db", 400, `run_needs = "switch"`)+ratedNodes("web", 300, `run_needs = "db"`)+
		ratedNodes("files", 200, `run_needs = "switch"`)+ratedNodes("batch", 500, `run_needs = "files"`)+fmt.Sprintf(`
demand "database" {
  needs    = "db"
  priority = 2
}
demand "shop" { needs = "web" }
demand "analysis" {
  needs    = "batch"
  priority = -1
}
signal "on_battery" {
  nut      = %q
  variable = "ups.status"
  contains = "OB"
}
signal "charge" {
  nut      = %[1]q
  variable = "battery.charge"
}
cap "ups" {
  when          = signal.on_battery > 0
  watts         = signal.charge > 60 ? 900 : signal.charge > 30 ? 500 : 0
  release_after = "4s"
}
limit "inrush" {
  nodes = ["switch", "db", "web", "files", "batch"]
  max_starting = 1
}`, ups.Address))
	s.takeLog()
	s.manage("--interval 500ms")
	for _, stage := range []struct {
		variable, value, log string
		on                   []string
	}{
		{"ups.status", "OB DISCHRG", "off batch, off files", []string{"db", "switch", "web"}},
		{"battery.charge", "55", "off web", []string{"db", "switch"}},
		{"battery.charge", "25", "off db, off switch", nil},
	} {
		ups.Set(stage.variable, stage.value)
		s.awaitOn(stage.on...)
		s.awaitLine("log", "end "+stage.log[strings.LastIndex(stage.log, "off"):])
		wantEqual(t, "the steps at "+stage.value, []string{s.takeLog()}, []string{stage.log})
	}
	s.run(0, "status").wantText("ups  0 W of 0 W")

	back := time.Now()
	ups.Set("ups.status", "OL CHRG")
	await(t, "the first start", func() bool { return len(s.lines("log")) > 0 })
	if waited := time.Since(back); waited < 4*time.Second {
		t.Errorf("a node was started after only %s of mains power", waited)
	}
	s.awaitOn("batch", "db", "files", "switch", "web")
	log := s.lines("log")
	for i := 0; i+1 < len(log); i += 2 {
		wantEqual(t, "the step that follows a beginning", log[i+1:i+2], []string{strings.Replace(log[i], "begin", "end", 1)})
	}
	for _, pair := range [][2]string{{"switch", "db"}, {"db", "web"}, {"switch", "files"}, {"files", "batch"}} {
		if slices.Index(log, "end on "+pair[0]) > slices.Index(log, "begin on "+pair[1]) {
			t.Errorf("%s was started before %s: %v", pair[1], pair[0], log)
		}
	}
}

func TestDaemonTakesCapsFromPeopleAndFromAManager(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, toldFile+ratedNodes("n[1-4]", 100, `idle "exec" { command = ["sh", "machine.sh", "idle", each.name] }`)+`
demand "work" { needs = at_least(4, "n[1-4]") }
mo_class "room" {
  sensor "allowed" { exec = ["sh", "-c", "cat allowed || echo 0"] }
}
mo "room" { class = "room" }
am_class "room" {
  manages = ["room"]
  profile = "follow"
  period  = "100ms"
}
profile "follow" { policies = ["limit", "lift"] }
policy "limit" {
  when = sensor.allowed != 0
  do   = cap(sensor.allowed)
}
policy "lift" {
  when = sensor.allowed == 0
  do   = uncap()
}`)
	s.touch("n4.busy")
	daemon := s.manage("")
	awaitCount := func(want int) {
		t.Helper()
		await(t, fmt.Sprint(want, " nodes to be on"), func() bool {
			on, _ := filepath.Glob(s.path("*.on"))
			return len(on) == want
		})
	}
	wantContains(t, s.call(400, "POST /v1/caps", `{}`), "watts is a number")
	wantContains(t, s.call(400, "POST /v1/caps", `{"watts": 100, "nodes": ""}`), "nodes is empty")
	wantContains(t, s.call(200, "POST /v1/caps", `{"watts": 100, "dry_run": true}`), `"set":false`)
	wantContains(t, s.call(200, "GET /v1/caps", ""), `"caps":[]`)
	s.run(0, "cap 300W --reason heat").wantText("`napctl manage` sheds them at once")
	awaitCount(3)
	s.run(0, "status").wantText("manual 1  300 W of 300 W  heat")
	s.run(3, "cap 0W").wantText(`"manual 1": 0 W`, "held up by n4")
	s.awaitTold(`failure of cap`)
	s.awaitOn("n4")
	s.run(1, "request n1").wantText(`n1 cannot be leased: there is no room for it under cap "manual 1"`)
	wantContains(t, s.call(400, "POST /v1/uncap", `{}`), "exactly one of")
	s.run(0, "uncap").wantText("Ended")
	awaitCount(4)

	s.write("allowed", "200")
	awaitCount(2)
	s.write("allowed", "-1")
	s.awaitTold("the cap stays as it was")
	daemon.signal(os.Interrupt).wantExit(0)
	s.run(3, "reconcile").wantText("manager room  200 W of 200 W")
	s.remove("allowed")
	s.manage("")
	awaitCount(4)
}

func TestACapThatComesDuringARunCallsOffItsStarts(t *testing.T) {
	t.Parallel()
	s := newSite(t, ratedNodes("switch", 100, "")+`
node "n[1-3]" {
  peak_watts = 100
  run_needs  = "switch"
  power "exec" {
    status = ["sh", "-c", "[ ! -e slow ] || echo reading $0 >>log; while [ -e slow ]; do sleep 0.02; done; sh machine.sh status $0", each.name]
  }
}
demand "work" { needs = at_least(3, "n[1-3]") }`)
	s.touch("switch.hold")
	apply := s.start("apply --auto-approve")
	s.awaitLine("log", "begin on switch")
	// The starts have begun when the cap comes, and their commands have not been sent when the run plans again.
	s.touch("slow")
	s.remove("switch.hold")
	s.awaitLine("log", "reading n3")
	limit := s.start("cap 200W")
	await(t, "the cap", func() bool { return strings.Contains(s.run(0, "history --action cap").printed(), "200 W") })
	time.Sleep(time.Second)
	s.remove("slow")
	limit.awaitEnd()
	apply.wantExit(3).wantText("there is room for only 1 of 3")
	if starts := collect.Filter(s.lines("log"), func(line string) bool { return strings.HasPrefix(line, "begin on n") }); len(starts) != 1 {
		t.Errorf("the starts are %q", starts)
	}
}

func TestALeaseWaitsForCronToMakeRoom(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, ratedNodes("n[1-2]", 100, "")+`
cap "site" { watts = 100 }
demand "batch" {
  needs    = "n1"
  priority = -1
}`)
	request := s.start("request n2 --wait").awaitText("makes room under the caps")
	s.run(3, "reconcile --lock-timeout 1m")
	request.wantExit(0)
	s.wantLog("begin on n1", "end on n1", "begin off n1", "end off n1", "begin on n2", "end on n2")
}

func TestALeaseMustFitUnderAnAnnouncedCap(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, ratedNodes("n[1-2]", 100, ""))
	s.run(0, "cap 100W --for 1h --from "+flagTime(time.Now().Add(3*time.Hour)))
	s.run(1, "request n[1-2] --for 4h").wantText("cannot be leased beyond", `cap "manual 1"`)
	s.run(0, "request n[1-2] --for 2h --wait")
	s.run(1, "request n[1-2] --for 4h").wantText(`it would keep cap "manual 1" over its 100 W`)
	s.run(0, "request n1 --for 4h")
}

func TestAFlexibleDemandThatHasBegunStaysPut(t *testing.T) {
	t.Parallel()
	now := time.Now().UTC()
	s := newSite(t, ratedNodes("n", 100, "")+fmt.Sprintf(`
settings { price_series = "prices.csv" }
demand "backup" {
  needs = "n"
  during {
    from     = %q
    to       = %q
    timezone = "UTC"
  }
  flexible {
    run_for  = "1h"
    minimise = "price"
  }
}`, now.Add(-time.Hour).Format("15:04"), now.Add(6*time.Hour).Format("15:04")))
	setPrices := func(prices ...float64) {
		text := "time,price\n"
		for i, price := range prices {
			text += fmt.Sprintf("%s,%g\n", now.Add(time.Duration(2*i-1)*time.Hour).Format(time.RFC3339), price)
		}
		s.write("prices.csv", text)
	}
	setPrices(0.3, 0.3, 0.1, 0.3)
	s.run(0, "apply --auto-approve").wantText("No changes", "the cheapest stretch, at 0.1 a kWh")
	s.run(0, "plan --at "+flagTime(now.Add(210*time.Minute))).wantText("+ on  n")
	setPrices(0.05, 0.3, 0.1, 0.3)
	s.run(0, "reconcile").wantText("+ on  n")
	setPrices(0.5, 0.01, 0.1, 0.3)
	s.run(0, "reconcile")
	s.remove("prices.csv")
	s.run(0, "reconcile")
	s.wantLog("begin on n", "end on n")
}

func testCapsExample(t *testing.T, dir string) {
	t.Helper()
	s := siteFrom(t, dir)
	s.run(0, "apply --auto-approve")
	s.run(0, "cap 500W")
	s.run(3, "reconcile").wantText("500 W of 500 W")
	s.wantOn("", "db", "switch")
}

// The figure in docs/reference/figures.md comes from this test's log.
func TestAFlexibleDemandSavesCO2OverAYearOfTheBritishGrid(t *testing.T) {
	t.Parallel()
	series := filepath.Join(os.Getenv("NAPCTL_DATA"), "grid", "gb_ci.csv")
	file, err := os.Open(series)
	if err != nil {
		t.Skip("NAPCTL_DATA has no grid/gb_ci.csv")
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	must(t, err)
	grams := map[string]float64{}
	for _, row := range rows[1:] {
		grams[row[0]], err = strconv.ParseFloat(row[1], 64)
		must(t, err)
	}
	// fixed has the year's kg for each quarter of an hour at which a 1 kW node could start, and least that of the best start of each night.
	first, fixed, least := time.Date(2020, 1, 1, 20, 0, 0, 0, time.UTC), make([]float64, 33), 0.0
	for night := range 366 {
		best := math.Inf(1)
		for start := range fixed {
			kg := 0.0
			for slot := range 16 {
				// The file has a row for each half hour, and from late October for each quarter.
				at := first.AddDate(0, 0, night).Add(time.Duration(start+slot) * 15 * time.Minute)
				kg += cmp.Or(grams[at.Format(time.DateTime)], grams[at.Truncate(30*time.Minute).Format(time.DateTime)]) / 4000
			}
			fixed[start], best = fixed[start]+kg, min(best, kg)
		}
		least += best
	}

	s := newSite(t, ratedNodes("n", 2000, "")+fmt.Sprintf(`
settings { co2_series = %q }
demand "nightly" {
  needs = "n"
  during {
    from     = "20:00"
    to       = "08:00"
    timezone = "UTC"
  }
  flexible {
    run_for  = "4h"
    minimise = "carbon"
  }
}`, series))
	s.env = append(s.env, "TZ=UTC")
	s.write("off.json", "{}")
	var used struct{ kWh, kg float64 }
	for part := range 6 {
		total := decode[struct {
			Used struct {
				KWh float64 `json:"kwh"`
				Kg  float64 `json:"co2_kg"`
			}
		}](s.run(0, "plan --observed off.json --json --timeline 61d --at "+flagTime(first.AddDate(0, 0, 61*part).Add(-8*time.Hour)))).Used
		used.kWh, used.kg = used.kWh+total.KWh, used.kg+total.Kg
	}
	t.Logf("%.0f kWh give %.1f kg, against %.1f kg from 20:00, and %.1f kg from the best fixed time, which is %s",
		used.kWh, used.kg, fixed[0], slices.Min(fixed), first.Add(time.Duration(slices.Index(fixed, slices.Min(fixed)))*15*time.Minute).Format("15:04"))
	if math.Abs(used.kWh-4*366) > 0.01 || math.Abs(used.kg-least) > 0.01 {
		t.Errorf("%g kWh give %g kg, and the best stretches come to %g kg", used.kWh, used.kg, least)
	}
}
