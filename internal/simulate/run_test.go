package simulate

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/managers/engine"
)

var sites = flag.Int("sites", 25, "how many random sites to simulate")

func randomSite(seed int) string {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	text := nodes("n[1-6]", oneOf("", `start_takes = "5m"`)+"|"+oneOf("", `stop_takes = "1m"`)+"|"+oneOf("", `linger = "20m"`)+"|"+
		oneOf("", `min_on = "30m"`)+"|"+oneOf("", "", `min_off = "10m"`))
	text += `node "n[7-8]" {|power "sim" {}|standby_watts = 5|watts = ` + oneOf("100", "60") + "|" + oneOf("", `linger = "7m"`) + "|}|"
	text += managed("n[1-8]", oneOf("do = keep_awake(0)", "do = keep_spares(2)", `on = ["timer", "demand"]|do = keep_awake(forecast("20m"))`))
	failure := oneOf("", "", `failure "start"`, `failure "stop"`, `failure "boot"`, `failure "read"`)
	if failure != "" {
		failure += ` {|nodes = "n[1-8]"|chance = 0.3|from = "1h"|until = "5h"|}`
	}
	return text + fmt.Sprintf(`simulation {|seed = %d|%s|system "hpc" "hpc" {|scheduler = %q|jobs {|count = 60|burstiness = 0.5|mean_runtime = "15m"|}|}|}`,
		seed, failure, oneOf("fcfs", "easy", "shortest_first"))
}

func TestRunsRepeatAndTheShortcutChangesNothing(t *testing.T) {
	t.Parallel()
	spared := 0
	for seed := 1; seed <= *sites; seed++ {
		text := randomSite(seed)
		first, again := resultOf(t, inputOf(t, text, "")), resultOf(t, inputOf(t, text, ""))
		if !reflect.DeepEqual(first, again) {
			t.Fatalf("two runs differ on %s", text)
		}
		in := inputOf(t, text, "")
		in.planAlways = true
		slow := resultOf(t, in)
		spared += slow.Plans - first.Plans
		slow.Plans = first.Plans
		if !reflect.DeepEqual(first, slow) {
			t.Errorf("the shortcut gives %v kWh and %s, not %v and %s, on %s", first.ITKWh, first.MeanWait, slow.ITKWh, slow.MeanWait, text)
		}
		// A node that hangs stays on while its demand is unmet, and so a job that needs every node waits for ever.
		if first.Jobs != 60 && (!first.Stalled || !strings.Contains(text, `failure "boot"`)) {
			t.Errorf("%d jobs ended on %s", first.Jobs, text)
		}
	}
	if spared == 0 {
		t.Error("the shortcut was never taken")
	}
}

// Whatever comes later in a trace, the decisions up to then are the same.
func TestAdaptiveNeverLooksAhead(t *testing.T) {
	t.Parallel()
	random, trace := rand.New(rand.NewPCG(1, 0)), "arrival,runtime,nodes"
	const half = 2 * 24 * 3600
	for at := 0; at < half; at += random.IntN(3600) {
		trace += fmt.Sprintf("|%d,%d,%d", at, 1+random.IntN(900), 1+random.IntN(8))
	}
	decisions := func(future string) (log []string) {
		in := inputOf(t, nodes("n[1-8]", `start_takes = "5m"`)+managed("n[1-8]", `on = ["timer", "demand"]|do = keep_awake(forecast("30m"))`)+hpc("", ""), trace+future)
		in.Decided = func(d engine.Decision) {
			if d.Time.Before(defaultStart.Add(half * time.Second)) {
				log = append(log, d.Time.String()+d.Text)
			}
		}
		resultOf(t, in)
		return log
	}
	quiet, busy := decisions(fmt.Sprintf("|%d,1,1", 2*half)), decisions(fmt.Sprintf("|%d,900,8|%d,900,8", half, half+1))
	if len(quiet) < 20 || !reflect.DeepEqual(quiet, busy) {
		t.Errorf("it made %d decisions before a quiet future, and %d before a busy one", len(quiet), len(busy))
	}
}
