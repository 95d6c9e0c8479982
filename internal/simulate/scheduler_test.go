package simulate

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/managers/policy"
)

// outcome is the figures of a run that are worked out by hand. waits is the sum over the jobs, in seconds.
type outcome struct {
	joules, waits, seconds float64
	starts                 int
}

func (want outcome) check(t *testing.T, r *Result) {
	t.Helper()
	wantNear(t, "the energy", joules(r.ITKWh), want.joules)
	wantNear(t, "the sum of the waits", r.MeanWait.Seconds()*float64(r.Jobs), want.waits)
	wantNear(t, "the length", r.Length.Seconds(), want.seconds)
	if r.Starts != want.starts || r.Unfinished > 0 {
		t.Errorf("%d starts and %d unfinished jobs, want %d and none", r.Starts, r.Unfinished, want.starts)
	}
}

func TestSharedNodesWorkedOutByHand(t *testing.T) {
	const (
		boots     = `start_takes = "60s"|`
		fourCores = "capacity = { cores = 4, memory_gb = 16 }"
		two       = `nodes = "n[1-2]"|`
		off       = `initial = "off"|`
	)
	forty := "arrival,runtime,cpus" + strings.Repeat("|0,100,1", 40)
	withGPUs := nodes("n1", boots+"capacity = { cores = 4 }") + nodes("n2", boots+"capacity = { cores = 4, gpus = 2 }")
	for name, c := range map[string]struct {
		text, trace string
		want        outcome
	}{
		"forty jobs of one core wake one node": {
			nodes("n[1-40]", boots+"capacity = { cores = 40 }") + hpc(`nodes = "n[1-40]"`, off), forty,
			outcome{60*100 + 100*300 + 39*160*5, 40 * 60, 160, 1},
		},
		"cpus_per_node goes before the capacity": {
			nodes("n[1-40]", boots+"capacity = { cores = 40 }") + hpc(`nodes = "n[1-40]"|cpus_per_node = 20`, off), forty,
			outcome{2*(60*100+100*300) + 38*160*5, 40 * 60, 160, 2},
		},
		"exclusive jobs wake a node each": {
			nodes("n[1-40]", boots+"capacity = { cores = 40 }") + hpc(`nodes = "n[1-40]"|exclusive = true`, off), forty,
			outcome{40 * (60*100 + 100*300), 40 * 60, 160, 40},
		},
		// Each busy core adds 50 W, and half of that at half the load.
		"the draw follows the busy cores": {
			nodes("n[1-2]", fourCores) + hpc(two, ""), "arrival,runtime,cpus,load|0,100,1,1|20,50,2,0.5",
			outcome{100*100 + 100*50 + 50*50 + 100*5, 0, 100, 0},
		},
		// n1 is idle from 10 and off from 30. The job at 20 joins n2.
		"a node that has jobs is filled first": {
			nodes("n[1-2]", fourCores+`|linger = "20s"`) + hpc(two, ""), "arrival,runtime,cpus|0,10,4|0,100,1|20,80,1",
			outcome{10*300 + 20*100 + 70*5 + 100*150 + 80*50, 0, 100, 0},
		},
		"memory keeps jobs apart": {
			nodes("n[1-2]", boots+fourCores) + hpc(two, off), "arrival,runtime,cpus,memory_gb|0,100,1,10|0,100,1,10|0,100,1,6",
			outcome{2*160*100 + 3*100*50, 3 * 60, 160, 2},
		},
		"memory that no node declares": {
			nodes("n[1-2]", boots+"capacity = { cores = 4 }") + hpc(two, off), "arrival,runtime,cpus,memory_gb|0,100,1,10|0,100,1,10",
			outcome{160*100 + 2*100*50 + 160*5, 2 * 60, 160, 1},
		},
		// The third job waits for a GPU until 160, and n1 is never woken.
		"GPUs wake the node that has them": {
			withGPUs + hpc(two, off), "arrival,runtime,cpus,gpus|0,100,1,1|0,100,1,1|0,100,1,1",
			outcome{260*100 + 3*100*50 + 260*5, 60 + 60 + 160, 260, 1},
		},
		"another kind of node stands in for one that fails to start": {
			nodes("n1", boots+"capacity = { cores = 4 }") + nodes("n2", boots+"capacity = { cores = 8 }") + hpc(two, off+`failure "start" { nodes = "n1" }`),
			"arrival,runtime,cpus|0,100,4", outcome{160*100 + 100*100 + 160*5, 60, 160, 1},
		},
		// The first job has 3 cores of n1 and 2 of n2, so the second fills both nodes.
		"CPUs are spread over a job's nodes": {
			nodes("n[1-2]", fourCores) + hpc(two, ""), "arrival,runtime,nodes,cpus|0,100,2,5|0,100,,3",
			outcome{2 * 100 * 300, 0, 100, 0},
		},
		"a job with no CPUs has its node to itself": {
			nodes("n1", fourCores) + hpc(`nodes = "n1"`, ""), "arrival,runtime,nodes,cpus|0,100,,1|0,100,1,|0,100,,1",
			outcome{200*150 + 100*300, 100 + 200, 300, 0},
		},
		"more CPUs than its nodes have": {
			nodes("n[1-2]", fourCores) + hpc(two, ""), "arrival,runtime,nodes,cpus|0,100,1,8", outcome{100*300 + 100*5, 0, 100, 0},
		},
		// The second job leaves one core over. So the third passes it, the fourth does not, and the short fifth does.
		"backfill counts cores": {
			nodes("n1", fourCores) + hpc(`nodes = "n1"|scheduler = "easy"`, ""), "arrival,runtime,cpus|0,100,2|1,100,3|2,500,1|3,500,1|4,50,1",
			outcome{700*100 + 50*(200+300+500+500+50), 99 + 197, 700, 0},
		},
	} {
		t.Run(name, func(t *testing.T) { c.want.check(t, resultOf(t, inputOf(t, c.text, c.trace))) })
	}
}

func TestJobsThatNoNodeSuitsAreSkipped(t *testing.T) {
	site := nodes("n[1-2]", "capacity = { cores = 4, memory_gb = 16, gpus = 1 }") + hpc(`nodes = "n[1-2]"`, "")
	r := resultOf(t, inputOf(t, site, "arrival,runtime,nodes,cpus,memory_gb,gpus|0,1,,9,,|0,1,,8,32,2|0,1,1,1,17,|0,1,,4,,3"))
	if want := map[string]int{tooWide: 1, "more memory or GPUs than the nodes have": 2}; r.Jobs != 1 || !maps.Equal(r.Skipped, want) {
		t.Errorf("%d jobs ran, and these were skipped: %v", r.Jobs, r.Skipped)
	}
}

func TestNodesWithNoCoresGetANote(t *testing.T) {
	r := resultOf(t, inputOf(t, nodes("n[1-2]", "")+hpc(`nodes = "n[1-2]"`, ""), "arrival,runtime,cpus|0,1,1"))
	if len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "n[1-2] declare no cores") {
		t.Errorf("the warnings are %q", r.Warnings)
	}
}

// Every core draws the same, so the energy above idle shows whether each job had its cores for its run time, on nodes that had them free.
func TestMixedJobsAllRunOnUnlikeNodes(t *testing.T) {
	t.Parallel()
	site := ""
	for names, size := range map[string][3]int{"a[1-3]": {4, 8, 0}, "b[1-2]": {8, 64, 0}, "g1": {8, 32, 2}} {
		site += fmt.Sprintf(`node %q {|watts = 10|standby_watts = 10|peak_watts = %d|start_takes = "60s"|stop_takes = "20s"|linger = "90s"|`+
			`capacity = { cores = %d, memory_gb = %d, gpus = %d }|power "sim" {}|}|`, names, 10+size[0], size[0], size[1], size[2])
	}
	for seed := range 12 {
		random, trace, coreSeconds := rand.New(rand.NewPCG(uint64(seed), 0)), "arrival,runtime,nodes,cpus,memory_gb,gpus", 0
		for range 80 {
			runtime, cpus, gpus := 1+random.IntN(300), 1+random.IntN(8), max(random.IntN(10)-7, 0)
			cpus, width := max(cpus, 2), []string{"", "1", "2"}[random.IntN(3-min(gpus, 1))]
			trace += fmt.Sprintf("|%d,%d,%s,%d,%d,%d", random.IntN(8000), runtime, width, cpus, random.IntN(32), gpus)
			coreSeconds += runtime * cpus
		}
		in := inputOf(t, site+hpc(fmt.Sprintf(`nodes = "a[1-3],b[1-2],g1"|scheduler = %q`, policy.Schedulers[seed%3]), `initial = "off"`), trace)
		r := resultOf(t, in)
		wantNear(t, "the energy of the cores", joules(r.ITKWh)-6*10*r.Length.Seconds(), float64(coreSeconds))
		in.planAlways = true
		if slow := resultOf(t, in); r.Jobs != 80 || slow.MeanWait != r.MeanWait || slow.Starts != r.Starts {
			t.Errorf("with seed %d, %d jobs ended. They waited %s, and %s with no shortcut", seed, r.Jobs, r.MeanWait, slow.MeanWait)
		}
	}
}
