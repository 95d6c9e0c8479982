package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

type simulated struct {
	Settings   map[string]string
	Jobs       int
	KWh        float64 `json:"it_kwh"`
	Violations int     `json:"sla_violations"`
	VMs        struct{ Count, Migrations int }
}

func (s *site) compare(flags string) []simulated {
	s.t.Helper()
	return decode[struct{ Runs []simulated }](s.run(0, "simulate --json "+flags)).Runs
}

// wantTradeOff takes runs that go from saving energy to keeping the SLA.
func wantTradeOff(t *testing.T, green, sla simulated) {
	t.Helper()
	if green.KWh >= sla.KWh || green.Violations <= sla.Violations {
		t.Errorf("got %+v and %+v", green, sla)
	}
}

func testHPCReplay(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	s.write("jobs.csv", "arrival,runtime,cpus\n0,1h,4\n7200,1h,8\n")
	runs := s.compare("--var trace=jobs.csv --var nodes=4 --var cpus=2 --var idle_after=15m --compare profile=always_on,idle_timer,adaptive")
	// Under the timer the nodes are busy for 6 hours, idle or booting for 80 minutes, and off for 5 hours.
	wantEqual(t, "the energies", []float64{runs[0].KWh, runs[1].KWh, runs[3].KWh, runs[4].KWh}, []float64{2.4, 1.958333, 2.4, 1.83})
	if runs[2].Jobs != 2 || runs[2].KWh >= runs[0].KWh {
		t.Errorf("adaptive gave %+v", runs[2])
	}
}

func testVMReplay(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	s.write("cpu.csv", "vm,t0,t300\nonly,0,100\n")
	// One G4 is idle for 5 minutes at 86 W. Then 2.5 of its 3.72 cores are in use, for 107.44 W.
	s.run(0, "simulate --csv --var trace=cpu.csv").wantText("vms_migrating,hosts_overloaded\n", ",0,300,86,0,1,1,0,,,0,0\n", ",300,300,107.441,0,1,1,0,,,0,0\n")
	s.run(0, "simulate --var trace=cpu.csv").wantText("Migrations", "Time migrating", "Overload share")

	runs := s.compare("--var length=1h --html report.html --compare algorithm=default,best_fit_decreasing")
	ours, bestFit, allOn, floor := runs[0], runs[1], runs[2], runs[3]
	if ours.VMs.Count != 300 || ours.VMs.Migrations == 0 || ours.VMs.Migrations >= bestFit.VMs.Migrations ||
		!slices.IsSorted([]float64{floor.KWh, ours.KWh, bestFit.KWh, allOn.KWh}) {
		t.Errorf("got %+v", runs)
	}
	if page := strings.Join(s.lines("report.html"), " "); !strings.Contains(page, "Energy against overload") || !strings.Contains(page, "Migrations under way") {
		t.Error("the report lacks the plots of the VMs")
	}
}

func testOneManager(t *testing.T, dir string) {
	runs := siteFrom(t, dir).compare("--compare profile.application=green,sla")
	wantTradeOff(t, runs[0], runs[1])
}

func testHierarchy(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	runs := s.compare("--compare experiment=none,sla,green,switching,cooler")
	wantTradeOff(t, runs[2], runs[3])
	wantTradeOff(t, runs[2], runs[1])
	s.run(0, "simulate --decisions --var scale=60").wantText("cooler: sent red_line", "datacenter: blocked hpc1", "datacenter: unblocked hpc1")
}

// The scenario's blocks are run as they are. A queue block gives their sla_violations a real source.
func TestThesisManagersRunLiveOnAQueue(t *testing.T) {
	t.Parallel()
	s := siteFrom(t, examplesDir+"/thesis-hierarchy")
	s.write("queue.hcl", `
queue "slurm" {
  nodes         = "n[1-50]"
  jobs_command  = ["cat", "jobs.json"]
  nodes_command = ["cat", "nodes.json"]
  path          = "."
}`)
	must(t, os.WriteFile(s.path("scontrol"), []byte("#!/bin/sh\n"), 0o700))
	var nodes []string
	for i := range 50 {
		nodes = append(nodes, fmt.Sprintf(`{"name": "n%d", "state": "idle", "cpus": 1, "partitions": ["hpc%d"]}`, i+1, 1+min(i/20, 1)))
	}
	s.write("nodes.json", `{"nodes": [`+strings.Join(nodes, ",")+`]}`)
	const job = `{"job_id": %d, "job_state": "PENDING", "state_reason": "Resources", "partition": "hpc%d", "cpus": 1, "eligible_time": %d}`
	late, ahead := time.Now().Add(-time.Hour).Unix(), time.Now().Add(time.Hour).Unix()
	s.write("jobs.json", fmt.Sprintf(`{"jobs": [`+job+","+job+"]}", 1, 1, late, 2, 2, ahead))
	s.run(0, "apply --auto-approve")
	s.manage("")
	s.awaitReadings("hpc1", `"sla_violations":{"value":1}`)
	s.awaitReadings("hpc2", `"sla_violations":{"value":0}`)
}

func testPeers(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	runs := s.compare("--compare experiment=sla,green,switching")
	wantTradeOff(t, runs[1], runs[2])
	wantTradeOff(t, runs[2], runs[0])
	s.run(0, "simulate --decisions").wantText("hosting: allocated n", "hosting: released n", ": lent n")
}

func TestSimulationReportInChromium(t *testing.T) {
	t.Parallel()
	browser := startChromium(t)
	const markup = `</svg><img/src=x/onerror=alert(1)>&$\x`
	s := siteFrom(t, examplesDir+"/thesis-hierarchy")
	s.write("label.hcl", `variable "label" { default = "" }`)
	s.run(0, "simulate --html report.html --compare label=plain,"+markup)
	server := httptest.NewServer(http.FileServer(http.Dir(s.dir)))
	defer server.Close()
	tab := openTab(browser, t, server.URL+"/report.html")
	tab.wantTrue(`document.images.length == 4 && [...document.images].every(image => image.naturalWidth > 0 && image.src.startsWith("data:"))`)
	wantEqual(t, "the second run's name", []string{tab.eval(`document.querySelectorAll("tbody th")[1].textContent`)}, []string{markup})
}

func TestAdaptiveRunsUnderManage(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
settings { changes_need_apply = false }
variable "idle_after" {}
variable "spares" { default = 0 }
node "n[1-4]" {
  watts       = 100
  start_takes = "1s"
  power "exec" {}
  idle "exec" { command = ["test", "!", "-e", "${each.name}.job"] }
}
mo_class "cluster" {}
mo "cluster" {
  class = "cluster"
  nodes = "n[1-4]"
}
am_class "cluster" {
  manages = ["cluster"]
  profile = "adaptive"
  period  = "50ms"
}`)
	profiles, err := os.ReadFile(examplesDir + "/hpc-replay/profiles.hcl")
	must(t, err)
	s.write("profiles.hcl", string(profiles))
	s.touch("n1.on", "n2.on", "n3.on", "n1.job", "n2.job", "n3.job")
	s.env = append(s.env, "NAPCTL_VAR_idle_after=2h")
	s.run(0, "apply --auto-approve")
	s.run(0, "adopt --all")
	const often = "--interval 200ms"
	daemon := s.manage(often)
	awaitDemand := func(nodes string) {
		await(t, "a demand of "+nodes, func() bool {
			return strings.Contains(s.call(200, "GET /v1/managers/cluster", ""), `"nodes_demanded":{"value":`+nodes+`}`)
		})
	}
	awaitDemand("3")
	s.remove("n2.job", "n3.job")
	awaitDemand("1")
	daemon.signal(syscall.SIGTERM).wantExit(0)

	// It remembers across a restart that three nodes were needed, and lets go of two once it has no patience.
	daemon = s.manage(often)
	awaitDemand("1")
	daemon.signal(syscall.SIGTERM).wantExit(0)
	if log := strings.Join(s.lines("log"), "\n"); strings.Contains(log, "off") {
		t.Fatalf("a spare was stopped:\n%s", log)
	}
	s.manage(often + " --var idle_after=1ms").awaitText(`msg="step done" node=n2 action=off`).awaitText(`msg="step done" node=n3 action=off`)
}

// BenchmarkSimulate replays the NASA log, and then ten copies of it end to end.
func BenchmarkSimulate(b *testing.B) {
	log, err := os.ReadFile(publicFile(b, "hpc/NASA-iPSC-1993-3.1-cln.swf"))
	must(b, err)
	s := siteFrom(b, examplesDir+"/hpc-replay")
	var copies strings.Builder
	for i := range 10 {
		for line := range strings.Lines(string(log)) {
			if fields := strings.Fields(line); len(fields) > 0 && line[0] != ';' {
				number, _ := strconv.Atoi(fields[0])
				arrival, _ := strconv.Atoi(fields[1])
				fmt.Fprintln(&copies, number+i*100_000, arrival+i*93*24*3600, strings.Join(fields[2:], " "))
			}
		}
	}
	s.write("1.swf", string(log))
	s.write("10.swf", copies.String())
	for _, profile := range []string{"idle_timer", "adaptive"} {
		b.Run(profile, func(b *testing.B) {
			took := map[int]float64{}
			for b.Loop() {
				for _, times := range []int{1, 10} {
					began := time.Now()
					run := s.start(fmt.Sprintf("simulate --json --var trace=%d.swf --var profile=%s", times, profile))
					<-run.ended
					took[times] += time.Since(began).Seconds()
					wantEqual(b, "the jobs", []int{decode[simulated](run.wantExit(0)).Jobs}, []int{18066 * times})
					if usage, ok := run.cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
						b.ReportMetric(float64(usage.Maxrss)*1024/1e6, fmt.Sprintf("peak-MB-x%d", times))
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[1]/float64(b.N), "replay-s")
			b.ReportMetric(took[10]/took[1], "x10/x1")
		})
	}
}
