//go:build !race

// These replays take minutes under the race detector, so .ci/run runs them without it.

package simulate

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/config"
)

// publicVariable sets a variable to the path of a public file.
func publicVariable(t *testing.T, variable, name string) string {
	t.Helper()
	if os.Getenv("NAPCTL_DATA") == "" {
		t.Skip("NAPCTL_DATA is not set")
	}
	path, err := filepath.Abs(filepath.Join(os.Getenv("NAPCTL_DATA"), name))
	must(t, err)
	return variable + "=" + path
}

func compareExample(t *testing.T, example string, vars []string, choices ...Choice) []*Result {
	t.Helper()
	results, err := Compare(t.Context(), Comparison{
		Input: Input{Traces: &Traces{}, Step: time.Hour}, Choices: choices,
		Load: func(more []string) (*config.Site, error) {
			return loadSite("../../examples/"+example, slices.Concat(vars, more))
		},
	})
	must(t, err)
	return results
}

func TestPublicLogsUnderTheTimerAndAdaptive(t *testing.T) {
	for _, log := range []struct {
		file    string
		machine []string
		// known has the kWh under the three timers, with all on, and at the floor, from two models that were written apart from this one.
		known []float64
	}{
		{"NASA-iPSC-1993-3.1-cln.swf", []string{"nodes=128"}, []float64{44555, 46132, 48177, 54610, 40274}},
		{"HPC2N-2002-excerpt.swf", []string{"nodes=120", "cpus=2"}, nil},
	} {
		t.Run(log.file, func(t *testing.T) {
			vars := append([]string{publicVariable(t, "trace", "hpc/"+log.file)}, log.machine...)
			timers := compareExample(t, "hpc-replay", append(vars, "profile=idle_timer"), Choice{"idle_after", []string{"30m", "1h", "2h"}})
			for i, want := range log.known {
				if got := timers[i].ITKWh; math.Abs(got/want-1) > 0.005 {
					t.Errorf("run %d used %.0f kWh, want %.0f", i, got, want)
				}
			}
			patiences := []string{"20m", "30m", "1h", "2h"}
			curve := compareExample(t, "hpc-replay", append(vars, "profile=adaptive"), Choice{"idle_after", patiences})[:len(patiences)]
			floor, saving := timers[4].ITKWh, 0.0
			for _, timer := range timers[:3] {
				saving += (timer.ITKWh - energyAt(t, curve, timer.MeanWait)) / (timer.ITKWh - floor) / 3
			}
			t.Logf("adaptive wastes %.1f%% less", 100*saving)
			if saving < 0.2 {
				t.Error("that is under 20%")
			}
		})
	}
}

// energyAt interpolates between two runs of a curve whose waits fall.
func energyAt(t *testing.T, curve []*Result, wait time.Duration) float64 {
	t.Helper()
	for i, short := range curve[1:] {
		if long := curve[i]; short.MeanWait <= wait && wait <= long.MeanWait {
			return short.ITKWh + (long.ITKWh-short.ITKWh)*float64(wait-short.MeanWait)/float64(long.MeanWait-short.MeanWait)
		}
	}
	t.Fatalf("no two runs have waits on either side of %s", wait)
	return 0
}

func TestPublicThesisOrderings(t *testing.T) {
	room := []string{publicVariable(t, "matrix", "thermal/D15.txt"), "scale=13", "red_line=30"}
	requests := []string{publicVariable(t, "requests", "web/18HourLog.txt")}
	jobs := []string{publicVariable(t, "jobs1", "hpc/hpc-172.txt"), publicVariable(t, "jobs2", "hpc/hpc-737.txt")}
	for _, c := range []struct {
		example string
		vars    []string
		// choice goes from the least energy and the most violations to the reverse.
		choice Choice
	}{
		{"thesis-one-manager", requests, Choice{"profile.application", []string{"green", "sla"}}},
		{"thesis-hierarchy", jobs, Choice{"experiment", []string{"green", "switching", "sla"}}},
		{"thesis-hierarchy", nil, Choice{"experiment", []string{"green", "switching"}}},
		{"thesis-peers", requests, Choice{"experiment", []string{"green", "switching", "sla"}}},
	} {
		results := compareExample(t, c.example, slices.Concat(room, c.vars), c.choice)[:len(c.choice.Values)]
		for i, r := range results[1:] {
			if before := results[i]; r.KWh() <= before.KWh() || r.Violations >= before.Violations {
				t.Errorf("%s: %v has %.2f kWh and %d violations, and %v has %.2f and %d",
					c.example, before.Settings, before.KWh(), before.Violations, r.Settings, r.KWh(), r.Violations)
			}
		}
	}
}

// The cooler's experiment spends its time over the red line at the frequencies that its own SLA profile sets.
func TestPublicCoolersManagerHelpsOnlyAtTheBaseSpeed(t *testing.T) {
	room := []string{publicVariable(t, "matrix", "thermal/D15.txt"), "scale=25", "red_line=30"}
	jobs := []string{publicVariable(t, "jobs1", "hpc/hpc-172.txt"), publicVariable(t, "jobs2", "hpc/hpc-737.txt")}
	for _, vars := range [][]string{room, slices.Concat(room, jobs)} {
		results := compareExample(t, "thesis-hierarchy", vars, Choice{"experiment", []string{"none", "cooler", "base_speed"}})
		if none, cooler, base := results[0].OverRedLine, results[1].OverRedLine, results[2].OverRedLine; base >= none || none >= cooler {
			t.Errorf("over the red line: %s with no manager, %s with the cooler's, and %s at the base speed", none, cooler, base)
		}
	}
}

func TestPublicPlanetLabDay(t *testing.T) {
	vars := []string{publicVariable(t, "trace", "vms/planetlab-20110303.csv")}
	results := compareExample(t, "vm-replay", vars, Choice{"algorithm", []string{"default", "best_fit_decreasing"}})
	for _, r := range results {
		t.Logf("%v%s: %.1f kWh, %+v", r.Settings, r.Baseline, r.KWh(), r.VMs)
		if r.VMs.Count != 1052 || r.VMs.DownSeconds > 0 || r.Length != 24*time.Hour {
			t.Error("that is not every VM for the whole day")
		}
	}
	ours, bestFit, floor := results[0], results[1], results[3]
	if ours.KWh() >= bestFit.KWh() || ours.VMs.OverloadSeconds > bestFit.VMs.OverloadSeconds || 2*ours.VMs.Migrations > bestFit.VMs.Migrations {
		t.Error("the default must use less energy than best fit, with no more overload and at most half of the migrations")
	}
	// That was worked out apart from this simulator.
	const perfectlyPacked = 114.9
	if math.Abs(floor.KWh()-perfectlyPacked) > 0.05 {
		t.Errorf("the floor is %.2f kWh, want %.1f", floor.KWh(), perfectlyPacked)
	}
}
