package simulate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// sacctLog makes a log of rows such as "7 0 10 110 n[1-2] 4": the job, its submit, start and end in seconds, its nodes and its CPUs.
func sacctLog(rows ...string) string {
	log := "JobID;Submit;Start;End;NodeList;NCPUS"
	for _, row := range rows {
		cells := strings.Fields(row)
		for i := 1; i <= 3; i++ {
			seconds, _ := strconv.Atoi(cells[i])
			cells[i] = strconv.Itoa(1798761600 + seconds)
		}
		log += "|" + strings.Join(cells, ";")
	}
	return log
}

const (
	replayNodes = `start_takes = "60s"|linger = "100s"|capacity = { cores = 4 }`
	bothNodes   = `nodes = "n[1-2]"|`
)

func TestReplaysWorkedOutByHand(t *testing.T) {
	// A scheduler would put both jobs on n1, and would start the second at once.
	apart := sacctLog("1 0 0 200 n2 4", "2 450 500 600 n1 2")
	for name, c := range map[string]struct {
		log, system, simulation string
		baseline                Baseline
		want                    outcome
		// added has the added waits that are above zero.
		added []float64
	}{
		"all nodes on": {log: apart, baseline: AlwaysOn, want: outcome{1200*100 + 200*200 + 100*100, 50, 600, 0}},
		"the floor":    {log: apart, baseline: Floor, want: outcome{200*300 + 100*200 + 900*5, 50, 600, 0}},
		// n1 is idle until 100, boots from 500 and works from 560. n2 is idle from 200 and off from 300.
		"an idle timer": {log: apart, want: outcome{260*100 + 200*300 + 100*200 + 760*5, 110, 660, 1}, added: []float64{60}},
		"a named scheduler": {
			log: apart, system: `scheduler = "fcfs"`, baseline: AlwaysOn, want: outcome{1100*100 + 200*200 + 100*100, 0, 550, 0},
		},
		"exclusive jobs": {log: apart, system: "exclusive = true", baseline: Floor, want: outcome{300*300 + 900*5, 50, 600, 0}},
		// The first job runs from 60 to 160, and so the second starts 40 s late. By the third, the delay has worn off.
		"a delay is passed on": {
			log: sacctLog("1 0 0 100 n1 4", "2 120 120 200 n1 4", "3 250 250 300 n1 4"), simulation: `initial = "off"`,
			want: outcome{70*100 + 230*300 + 300*5, 100, 300, 1}, added: []float64{60, 40},
		},
		"no delay where both jobs fit": {
			log: sacctLog("1 0 0 100 n1 2", "2 120 120 200 n1 2"), simulation: `initial = "off"`,
			want: outcome{200*100 + 180*100 + 200*5, 60, 200, 1}, added: []float64{60},
		},
		"jobs that overlap in the log overlap in the replay": {
			log: sacctLog("1 0 0 100 n1 4", "2 0 50 100 n1 4"), want: outcome{100*300 + 100*100, 50, 100, 0},
		},
		// n1 is kept on from 200, and waits for n2 to boot.
		"a wide job waits for its last node": {
			log:  sacctLog("1 0 0 110 n1 4", "2 200 200 300 n[1-2] 8"),
			want: outcome{310*300 + (150+160)*100 + 100*5, 60, 360, 1}, added: []float64{60},
		},
		"the components of a heterogeneous job start together": {
			log:  sacctLog("1 0 0 110 n1 4", "2+0 200 200 300 n1 4", "2+1 200 200 300 n2 4"),
			want: outcome{310*300 + (150+160)*100 + 100*5, 120, 360, 1}, added: []float64{60, 60},
		},
		"time 0 is the first start": {log: sacctLog("1 0 9000 9100 n[1-2] 8"), want: outcome{200 * 300, 9000, 100, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			in := inputOf(t, nodes("n[1-2]", replayNodes)+hpc(bothNodes+c.system, c.simulation), c.log)
			in.Baseline = c.baseline
			r := resultOf(t, in)
			c.want.check(t, r)
			sum, longest := 0.0, 0.0
			for _, wait := range c.added {
				sum, longest = sum+wait, max(longest, wait)
			}
			wantNear(t, "the number of delayed jobs", float64(r.Replay.Delayed), float64(len(c.added)))
			wantNear(t, "the sum of the added waits", r.Replay.MeanAddedWait().Seconds()*float64(r.Jobs), sum)
			wantNear(t, "the longest added wait", r.Replay.LongestAddedWait.Seconds(), longest)
		})
	}
}

func TestAReplayLeavesOutOtherNodes(t *testing.T) {
	// The first job has half of the cores of each of its nodes. n3 is in the site, but not in the system.
	in := inputOf(t, nodes("n[1-3]", replayNodes)+hpc(bothNodes, ""), sacctLog("1 0 0 100 n1.example,x1 4", "2 0 0 100 n3,x2 8"))
	in.Baseline = Floor
	r := resultOf(t, in)
	outcome{100*200 + 200*5, 0, 100, 0}.check(t, r)
	if r.Skipped["on nodes that the system does not have"] != 1 || len(r.Warnings) != 1 || !strings.HasSuffix(r.Warnings[0], "n3,x[1-2].") {
		t.Errorf("it skipped %v, with the warnings %q", r.Skipped, r.Warnings)
	}
}

func TestALogThatCannotBeReplayed(t *testing.T) {
	site, elsewhere := nodes("n[1-2]", replayNodes), sacctLog("1 0 0 100 x[1-2] 8")
	r := resultOf(t, inputOf(t, site+hpc(bothNodes, ""), elsewhere))
	if r.Jobs != 1 || r.Replay.Jobs != 0 || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "by fcfs, since no node of the log") {
		t.Errorf("%d jobs ran and %d were replayed, with the warnings %q", r.Jobs, r.Replay.Jobs, r.Warnings)
	}
	for log, want := range map[string]string{
		elsewhere:                     "the log has x[1-2], and the system has n[1-2]",
		"arrival,runtime,nodes|0,1,1": "needs a log from sacct, with the columns NodeList and Start",
	} {
		if _, err := Run(t.Context(), inputOf(t, site+hpc(bothNodes+`scheduler = "recorded"`, ""), log)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// The log's own occupancy is counted second by second, apart from the simulator.
func TestReplaysOfRandomLogs(t *testing.T) {
	t.Parallel()
	for seed := range 10 {
		random, rows := rand.New(rand.NewPCG(uint64(seed), 0)), []string{"0 0 0 1 n1 1"}
		var used [4][6300]int
		used[0][0] = 1
		for range 80 {
			first, start, each := random.IntN(4), random.IntN(6000), 1+random.IntN(4)
			last, end, fits := first+random.IntN(4-first), start+1+random.IntN(299), true
			for node := first; node <= last; node++ {
				fits = fits && slices.Max(used[node][start:end])+each <= 4
			}
			for node := first; node <= last && fits; node++ {
				for second := start; second < end; second++ {
					used[node][second] += each
				}
			}
			if fits {
				rows = append(rows, fmt.Sprintf("%d 0 %d %d n[%d-%d] %d", len(rows), start, end, first+1, last+1, each*(last-first+1)))
			}
		}
		in := inputOf(t, nodes("n[1-4]", replayNodes+`|stop_takes = "30s"`)+hpc(`nodes = "n[1-4]"`, ""), sacctLog(rows...))
		if r := resultOf(t, in); r.Jobs != len(rows) || r.Replay.Delayed == 0 || r.Replay.LongestAddedWait > 90*time.Second {
			t.Errorf("with seed %d, %d of %d jobs ended, and the replay is %+v. A stop and a start take 90s", seed, r.Jobs, len(rows), r.Replay)
		}
		in.Baseline, in.Step = Floor, time.Second
		for second, point := range resultOf(t, in).Series {
			want := 0.0
			for node := range used {
				if busy := used[node][second]; busy > 0 {
					want += float64(100 + 50*busy)
				} else {
					want += 5
				}
			}
			if math.Abs(point.ITWatts-want) > 1e-6 {
				t.Fatalf("with seed %d, the draw in second %d is %v W, want %v", seed, second, point.ITWatts, want)
			}
		}
	}
}
