package simulate

import (
	"testing"
	"time"
)

func TestEnergyAndWaitsWorkedOutByHand(t *testing.T) {
	const (
		twoJobs = "arrival,runtime,nodes|0,200,1|500,100,2"
		timer   = `start_takes = "60s"|linger = "100s"`
		both    = `nodes = "n[1-2]"`
	)
	for name, c := range map[string]struct {
		text, trace           string
		baseline              Baseline
		joules, wait, seconds float64
		starts, failed        int
	}{
		// n1 is busy for 300 s, idle for 100, off for 200 and boots for 60. For n2 these are 100, 100, 400 and 60.
		"an idle timer": {text: nodes("n[1-2]", timer) + hpc(both, ""), joules: 400*300 + 320*100 + 600*5, wait: 30, seconds: 660, starts: 2},
		"always on":     {text: nodes("n[1-2]", timer) + hpc(both, ""), baseline: AlwaysOn, joules: 400*300 + 800*100, seconds: 600},
		"the floor":     {text: nodes("n[1-2]", timer) + hpc(both, ""), baseline: Floor, joules: 400*300 + 800*5, seconds: 600},
		"slow stops": {
			text:   nodes("n[1-2]", timer+`|stop_takes = "30s"`) + hpc(both, ""),
			joules: 400*300 + 380*100 + 540*5, wait: 30, seconds: 660, starts: 2,
		},
		// n1 boots from 0, works from 60 to 260 and goes off at 360.
		"from all off": {
			text:   nodes("n[1-2]", timer) + hpc(both, `initial = "off"`),
			joules: 400*300 + 280*100 + 640*5, wait: 60, seconds: 660, starts: 3,
		},
		// The switch goes off with n1 at 300, and starts from 500 to 520. The nodes are ready at 580.
		"a switch that the nodes need": {
			text:   nodes("n[1-2]", timer+`|run_needs = "switch"`) + `node "switch" {|watts = 40|start_takes = "20s"|power "sim" {}|}|` + hpc(both, ""),
			joules: 400*300 + 320*100 + 640*5 + 480*40, wait: 40, seconds: 680, starts: 3,
		},
		"half a load, and CPUs rounded up to nodes": {
			text: nodes("n[1-2]", "") + hpc(both+"|cpus_per_node = 4|exclusive = true", ""), trace: "arrival,runtime,cpus,load|0,100,5,0.5",
			joules: 200 * 200, seconds: 100,
		},
		// It does 60 s of its work in the first period, and the other 140 in 70 s.
		"a higher frequency": {
			text:  twoSpeeds("n1") + managed("n1", `when = sensor.longest_wait > 0|do = raise_frequency("busy")`) + hpc("", ""),
			trace: "arrival,runtime,nodes|0,200,1|1,20,1", joules: 60*300 + 80*600, wait: 129.0 / 2, seconds: 140,
		},
		// n2 is off for all 200 s.
		"a cap with room for one node": {
			text: nodes("n[1-2]", "") + `cap "c" { watts = 400 }|` + hpc(both, `initial = "off"`), trace: "arrival,runtime,nodes|0,100,1|0,100,1",
			joules: 200*300 + 200*5, wait: 50, seconds: 200, starts: 1,
		},
		// The cap comes at 60. Both jobs run on until 100, and then the other two take turns on one node.
		"a manager's cap": {
			text:  nodes("n[1-2]", "") + managed("n[1-2]", `when = sensor.longest_wait > 0|do = [keep_awake(2), cap(400)]`) + hpc("", ""),
			trace: "arrival,runtime,nodes|0,100,1|0,100,1|1,100,1|1,100,1", joules: 400*300 + 200*5, wait: (99.0 + 199) / 4, seconds: 300,
		},
		"a manager's cap that no plan could meet": {
			text:  nodes("n[1-2]", "") + managed("n[1-2]", `do = [keep_awake(2), cap(0.4)]`) + hpc("", ""),
			trace: "arrival,runtime,nodes|0,100,1|0,100,1|1,100,1|1,100,1", joules: 400 * 300, wait: 2 * 99.0 / 4, seconds: 200,
		},
		"a start that fails": {
			text: nodes("n[1-2]", timer) + hpc(both, `initial = "off"|failure "start" { nodes = "n1" }`), trace: "arrival,runtime,nodes|0,100,1",
			joules: 100*300 + 60*100 + 160*5, wait: 60, seconds: 160, starts: 1, failed: 1,
		},
		"a node that cannot be read stays on": {
			text: nodes("n[1-2]", "") + hpc(both, `failure "read" {|nodes = "n2"|until = "70s"|}`), trace: "arrival,runtime,nodes|0,100,1",
			joules: 100*300 + 70*100 + 30*5, seconds: 100,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.trace == "" {
				c.trace = twoJobs
			}
			in := inputOf(t, c.text, c.trace)
			in.Baseline = c.baseline
			r := resultOf(t, in)
			wantNear(t, "the energy", joules(r.ITKWh), c.joules)
			wantNear(t, "the mean wait", r.MeanWait.Seconds(), c.wait)
			wantNear(t, "the length", r.Length.Seconds(), c.seconds)
			if r.Starts != c.starts || r.FailedSteps != c.failed {
				t.Errorf("%d starts and %d failed steps, want %d and %d", r.Starts, r.FailedSteps, c.starts, c.failed)
			}
		})
	}
}

func TestSchedulers(t *testing.T) {
	const (
		shortBehindWide = "0,100,3,|1,100,4,|2,50,1,|3,200,1,"
		longBesideWide  = "0,100,2,|1,100,3,|2,500,1,|3,500,1,"
		overestimated   = "0,100,3,|1,100,4,|2,50,1,150"
	)
	for _, c := range []struct {
		scheduler, trace string
		waits            float64
	}{
		{"fcfs", shortBehindWide, 99 + 198 + 197},
		{"shortest_first", shortBehindWide, 99 + 0 + 197},
		{"easy", shortBehindWide, 99 + 0 + 197},
		{"fcfs", longBesideWide, 99 + 98 + 197},
		{"shortest_first", longBesideWide, 99 + 98 + 197},
		// The wide job leaves one node over, and so one long job may pass it.
		{"easy", longBesideWide, 99 + 0 + 197},
		{"easy", overestimated, 99 + 198},
		{"shortest_first", overestimated, 99 + 198},
	} {
		r := resultOf(t, inputOf(t, nodes("n[1-4]", "")+hpc(`nodes = "n[1-4]"|scheduler = "`+c.scheduler+`"`, ""), "arrival,runtime,nodes,estimate|"+c.trace))
		wantNear(t, "the sum of waits of "+c.trace+" under "+c.scheduler, r.MeanWait.Seconds()*float64(r.Jobs), c.waits)
	}
}

func TestAManagerChangesTheSchedulerAndBlocks(t *testing.T) {
	const trace = "arrival,runtime,nodes|0,100,3|1,100,4|2,30,1"
	for policy, waits := range map[string]float64{
		`when = sensor.queue_length > 1|do = set_scheduler("easy")`: 99 + 58,
		// From 60 s, until the period in which a job has waited 150 s.
		`when = sensor.longest_wait > 0 && sensor.longest_wait < 150|do = block()|else = unblock()`: 179 + 278,
	} {
		r := resultOf(t, inputOf(t, nodes("n[1-4]", "")+managed("n[1-4]", policy)+hpc("", ""), trace))
		wantNear(t, "the sum of waits under "+policy, 3*r.MeanWait.Seconds(), waits)
	}
}

func TestDeadlinesAndSkippedJobs(t *testing.T) {
	r := resultOf(t, inputOf(t, nodes("n1", "")+hpc(`nodes = "n1"`, ""),
		"arrival,runtime,nodes,longest_wait|0,100,1,0|0,100,1,100|0,100,1,199|0,100,1,|0,100,2,|0,0,1,"))
	if r.Violations != 1 || r.Jobs != 4 || r.Skipped["no run time"] != 1 || r.Skipped["more nodes than the system has"] != 1 || r.LongestWait != 300*time.Second {
		t.Errorf("got %+v", r)
	}
}

func TestLateJobsWakeNodesThroughAPolicy(t *testing.T) {
	r := resultOf(t, inputOf(t,
		nodes("n1", `start_takes = "10s"`)+managed("n1", `when = sensor.sla_violations > 0|do = wake("all")`)+hpc("jobs_wake_nodes = false", `initial = "off"`),
		"arrival,runtime,nodes,longest_wait|0,100,1,70"))
	if r.MeanWait != 130*time.Second || r.Violations != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestWorkThatNothingWakesNodesForStalls(t *testing.T) {
	r := resultOf(t, inputOf(t, nodes("n1", "")+hpc(`nodes = "n1"|jobs_wake_nodes = false`, `initial = "off"`), "arrival,runtime,nodes|0,100,1"))
	if !r.Stalled || r.Unfinished != 1 || r.Length != stallAfter {
		t.Errorf("it ended after %s with %d unfinished, stalled %v", r.Length, r.Unfinished, r.Stalled)
	}
}

func TestFailedBootsAndStops(t *testing.T) {
	const text, trace = `start_takes = "60s"|timeout = "200s"`, "arrival,runtime,nodes|0,100,1"
	boot := resultOf(t, inputOf(t, nodes("n[1-2]", text)+hpc(`nodes = "n[1-2]"`, `initial = "off"|failure "boot" { nodes = "n1" }`), trace))
	if boot.MeanWait != 260*time.Second || boot.FailedSteps != 1 || boot.Starts != 2 {
		t.Errorf("after a boot that hangs, got %+v", boot)
	}
	stop := resultOf(t, inputOf(t, nodes("n[1-2]", text)+hpc(`nodes = "n[1-2]"`, `failure "stop" { nodes = "n2" }`), trace))
	wantNear(t, "the energy with a node that does not stop", joules(stop.ITKWh), 100*400)
	if stop.FailedSteps == 0 {
		t.Errorf("after a stop that fails, got %+v", stop)
	}
}
