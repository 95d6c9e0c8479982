package simulate

import (
	"fmt"
	"testing"
	"time"
)

func TestLeasesByHand(t *testing.T) {
	// Two groups of two. The request for three comes while one node is leased, and the next finds every node taken unless it was rejected.
	const trace = "arrival,runtime,nodes|0,1000,1|100,600,3|200,100,1|1000,100,1"
	for strategy, want := range map[string]struct {
		rejected, reorganised int
		nodeSeconds           float64
	}{"none": {1, 0, 1000 + 100}, "least_disruptive": {1, 1, 1000 + 3*600}} {
		r := resultOf(t, inputOf(t, nodes("n[1-4]", `kind = "gpu"|start_takes = "1m"`)+`cluster { group_size = 2 }
steering { group_strategy = "`+strategy+`" }
simulation {|initial = "off"|system "leases" "gpu" {|node_kind = "gpu"|jobs { file = "trace.csv" }|}|}`, trace))
		if l := r.Leases; l.Requests != 4 || l.Rejected != want.rejected || l.Reorganised != want.reorganised || r.Jobs != 3 || r.Unfinished != 0 {
			t.Errorf("%s: %+v, and %d jobs", strategy, l, r.Jobs)
		}
		wantNear(t, "the utilisation", r.Leases.Utilisation(), want.nodeSeconds/(4*1000))
		if r.LongestWait != time.Minute || r.Length != 1100*time.Second {
			t.Errorf("%s: the longest wait is %s, in a run of %s", strategy, r.LongestWait, r.Length)
		}
	}
}

// In the second mix every request would fit in a fixed group, so that the gain is from fragments alone.
func TestTwoStagesUseMoreThanFixedGroups(t *testing.T) {
	t.Parallel()
	for _, mix := range [][]string{{"widest=32", "mean_gap=5m"}, {"widest=8", "mean_gap=2m"}} {
		for seed := 101; seed <= 103; seed++ {
			with := func(strategy string) LeaseResult {
				return resultOf(t, inputFrom(t, "../../examples/steering", "requests=150", mix[0], mix[1], fmt.Sprint("seed=", seed), "strategy="+strategy)).Leases
			}
			fixed, organised := with("none"), with("least_disruptive")
			t.Logf("%v, seed %d: fixed %.1f%% and %d rejected, two stages %.1f%% and %d", mix, seed,
				100*fixed.Utilisation(), fixed.Rejected, 100*organised.Utilisation(), organised.Rejected)
			if organised.Utilisation() <= fixed.Utilisation() {
				t.Errorf("%v, seed %d: two stages are no better", mix, seed)
			}
		}
	}
}
