package simulate

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// twoHosts have 4 cores each, and begin with the VMs a and b, of 4 cores each.
func twoHosts(placement, simulation string) string {
	return nodes("h[1-2]", `capacity = { cores = 4 }|hypervisor "sim" { guests = [each.number == 1 ? "a" : "b"] }`) +
		`vm "a" { size = { cores = 4 } }|vm "b" { size = { cores = 4 } }
placement {|monitor = ["cores"]|window = "1s"|consolidate_every = "10m"|migration_takes = "1m"|` + placement + `|}
simulation {|utilisation {|file = "trace.csv"|interval = "10m"|}|` + simulation + "|}|"
}

const quietTrace = "vm,t0,t600,t1200|a,25,25,25|b,25,25,25"

func wantVMs(t *testing.T, r *Result, want VMResult) {
	t.Helper()
	if r.VMs != want {
		t.Errorf("got %+v, want %+v", r.VMs, want)
	}
}

func TestQuietVMsShareAHostOnceTheyAreMeasured(t *testing.T) {
	t.Parallel()
	r := resultOf(t, inputOf(t, twoHosts("", ""), quietTrace))
	// Each host draws 150 W until the migration ends at 660 s. Then one draws 200 W, and the other is off.
	wantNear(t, "the energy", joules(r.ITKWh), 660*300+1140*205)
	wantVMs(t, r, VMResult{Count: 2, Migrations: 1, MigratingSeconds: 60, HostOnSeconds: 1800 + 660})
	if got := []float64{r.Series[9].VMsMigrating, r.Series[10].VMsMigrating, r.Series[11].VMsMigrating}; !slices.Equal(got, []float64{0, 1, 0}) {
		t.Errorf("minutes 9 to 11 have %v migrations", got)
	}
}

func TestOverloadLastsUntilItIsSeenAndRelieved(t *testing.T) {
	t.Parallel()
	r := resultOf(t, inputOf(t, twoHosts("", ""), "vm,1,2,3,4,5|a,25,25,25,75,75|b,25,25,25,75,75"))
	// The VMs ask one host for 6 cores from 1800 s. The listing at 2400 s shows it, and one has left by 2460 s.
	wantNear(t, "the energy", joules(r.ITKWh), 660*300+1140*205+600*305+60*400+540*500)
	wantVMs(t, r, VMResult{Count: 2, Migrations: 2, MigratingSeconds: 120, OverloadSeconds: 660, HostOnSeconds: 3000 + 660 + 600})
	wantNear(t, "the overloaded hosts in minute 30", r.Series[30].HostsOverloaded, 1)
}

func TestAMigrationThatFailsLeavesTheVMAndItsHost(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"injected":  twoHosts("", `failure "migrate" { nodes = "h1" }`),
		"timed out": twoHosts(`timeout = "30s"`, ""),
	} {
		r := resultOf(t, inputOf(t, text, quietTrace))
		wantNear(t, name+": the energy", joules(r.ITKWh), 1800*300)
		if v := r.VMs; v.Migrations != 0 || v.FailedMigrations == 0 || v.FailedMigrations != r.FailedSteps || v.DownSeconds > 0 {
			t.Errorf("%s: got %+v and %d failed steps", name, v, r.FailedSteps)
		}
	}
}

func TestAHostThatCannotBeListedKeepsItsVM(t *testing.T) {
	t.Parallel()
	r := resultOf(t, inputOf(t, twoHosts("", `failure "read" {|nodes = "h1"|from = "5m"|until = "15m"|}`), quietTrace))
	wantNear(t, "the energy", joules(r.ITKWh), 1260*300+540*205)
}

func TestBaselinesOfVMs(t *testing.T) {
	t.Parallel()
	in := inputOf(t, twoHosts("", ""), quietTrace)
	// In the floor 2 cores cost half of the 295 W that a full host adds to its standby.
	for baseline, watts := range map[Baseline]float64{AlwaysOn: 300, Floor: 10 + 147.5} {
		in.Baseline = baseline
		r := resultOf(t, in)
		wantNear(t, string(baseline), joules(r.ITKWh), 1800*watts)
		if r.VMs.Migrations > 0 {
			t.Errorf("%s migrates", baseline)
		}
	}
}

func TestVMsWithNoTraceUseTheirSize(t *testing.T) {
	t.Parallel()
	text := nodes("h[1-2]", `capacity = { cores = 4 }|start_takes = "2m"|hypervisor "sim" {}`) +
		`vm "v[1-3]" { size = { cores = 1 } }|simulation {|initial = "off"|length = "1h"|}`
	r := resultOf(t, inputOf(t, text, ""))
	wantNear(t, "the energy", joules(r.ITKWh), 120*105+3480*255)
	wantVMs(t, r, VMResult{Count: 3, DownSeconds: 3 * 120, HostOnSeconds: 3600})
}

func TestHostsWithNoVMAreSwitchedOff(t *testing.T) {
	t.Parallel()
	r := resultOf(t, inputOf(t, nodes("h[1-2]", `capacity = { cores = 4 }|hypervisor "sim" {}`)+`simulation { length = "1h" }`, ""))
	wantNear(t, "the energy", joules(r.ITKWh), 3600*10)
}

func TestALongerRunRepeatsTheTrace(t *testing.T) {
	t.Parallel()
	r := resultOf(t, inputOf(t, twoHosts("", `length = "40m"`), "vm,1,2|a,50,100|b,50,100"))
	wantNear(t, "the energy", joules(r.ITKWh), 1200*400+1200*600)
}

func TestRowsAreMatchedToVMs(t *testing.T) {
	t.Parallel()
	byName := twoHosts("", "")
	byOrder := strings.Replace(byName, "interval =", `match = "order"|interval =`, 1)
	for _, c := range []struct {
		text, trace string
		watts       float64
		says        string
	}{
		{byName, "vm,t0|b,50|c,0", 300 + 200, `use all of their cores: 1, such as a.`},
		{byName, "vm,t0|b,50|c,0|a,0", 100 + 200, `left out: 1, such as "c".`},
		{byName, "vm,t0|x,50|y,0", 0, `set match = "order"`},
		{byOrder, "vm,t0|x,50|y,25|z,100", 200 + 150, `left out: 1, such as "z".`},
		{byOrder, "vm,t0|x,50", 0, "rows for only 1 of the 2 VMs"},
	} {
		r, err := Run(t.Context(), inputOf(t, c.text, c.trace))
		said := fmt.Sprint(err)
		if err == nil {
			said = strings.Join(r.Warnings, " ")
			wantNear(t, c.trace, joules(r.ITKWh), 600*c.watts)
		}
		if !strings.Contains(said, c.says) || (err != nil) != (c.watts == 0) {
			t.Errorf("%s gives %q, want %q", c.trace, said, c.says)
		}
	}
}

// Slow hosts, slow migrations and failures leave steps under way at most samples.
func TestVMsKeepRunningThroughFailures(t *testing.T) {
	t.Parallel()
	for seed, kind := range []string{"migrate", "start", "boot", "stop", "read"} {
		text := nodes("h[1-8]", `capacity = { cores = 8, memory_gb = 16 }|start_takes = "7m"|stop_takes = "1m"|hypervisor "sim" {}`) + fmt.Sprintf(`
vm "v[1-12]" { size = { cores = 3, memory_gb = 2 } }
placement {|monitor = ["cores"]|window = "10m"|migration_takes = "4m"|algorithm = "best_fit_decreasing"|}
simulation {|seed = %d|utilisation {|length = "8h"|mean = 0.3|burstiness = 0.2|}|failure %q {|nodes = "h[1-8]"|chance = 0.4|from = "1h"|until = "5h"|}|}`, seed, kind)
		first, again := resultOf(t, inputOf(t, text, "")), resultOf(t, inputOf(t, text, ""))
		if !reflect.DeepEqual(first, again) {
			t.Errorf("%s: two runs differ", kind)
		}
		in := inputOf(t, text, "")
		in.Baseline = Floor
		floor := resultOf(t, in)
		if v := first.VMs; v.Migrations < 10 || v.DownSeconds > 0 || first.Stops < 3 || first.ITKWh < floor.ITKWh || kind != "migrate" && kind != "read" && v.FailedMigrations > 0 {
			t.Errorf("%s: got %+v, %d stops and %.2f kWh over a floor of %.2f", kind, v, first.Stops, first.ITKWh, floor.ITKWh)
		}
	}
}
