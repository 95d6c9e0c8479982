package planner_test

import (
	"slices"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/fleetgen"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/planner"
)

// highsServes returns what HiGHS serves of each pool in turn, keeping what it has served of the earlier ones. Where it
// has no proof within the limit, that is its upper bound, and the later pools keep only what it found.
func highsServes(t testing.TB, in planner.Input, ours []int64, limit time.Duration) (most []int64) {
	t.Helper()
	highs, kept := peer.Program(t, "highs"), []int64{}
	for i, demand := range in.Demands {
		found, bound := demand.Needs.Threshold, demand.Needs.Threshold
		if ours[i] < bound || !slices.Equal(kept, ours[:i]) {
			var err error
			if found, bound, err = fleetgen.MostServed(t.Context(), highs, limit, in, kept); err != nil {
				t.Fatal(err)
			}
		}
		if slices.Equal(kept, ours[:i]) {
			found = max(found, ours[i])
		}
		kept, most = append(kept, found), append(most, bound)
	}
	return most
}

// worstShortfall returns the largest share by which a pool has less than it could.
func worstShortfall(ours, most []int64) (worst float64) {
	for i := range ours {
		worst = max(worst, 1-float64(ours[i])/float64(max(most[i], 1)))
	}
	return worst
}

func allOn(in planner.Input) planner.Input {
	in.Nodes = slices.Repeat([]planner.Status{{Power: fleet.On, Adopted: true}}, len(in.Nodes))
	return in
}

func TestARackedSiteIsServedNearlyAsByHiGHSAndSettles(t *testing.T) {
	t.Parallel()
	for _, shape := range []string{"site", "racks", "both"} {
		in := fleetgen.Capped(shape, 6, 1)
		plan := mustMake(t, in)
		ours := fleetgen.Served(in, plan.Target)
		// With 240 nodes, two of them are already over 1% of a pool.
		if most := highsServes(t, in, ours, 10*time.Second); worstShortfall(ours, most) > 0.02 {
			t.Errorf("%s: the pools have %v, and could have %v", shape, ours, most)
		}
		in.Nodes = withOn(in.Fleet, nil, plan.Target).Nodes
		if again := fleetgen.Served(in, mustMake(t, in).Target); slices.Compare(again, ours) < 0 {
			t.Errorf("%s: the pools have %v, and after another plan %v", shape, ours, again)
		}
	}
}

// BenchmarkCaps plans 10,000 nodes under 250 rack caps and a site cap, from everything off and from everything on.
func BenchmarkCaps(b *testing.B) {
	for _, shape := range fleetgen.CappedShapes {
		off := fleetgen.Capped(shape, 250, 1)
		var most []int64
		for i, in := range []planner.Input{off, allOn(off)} {
			b.Run(shape+[]string{"/off", "/on"}[i], func(b *testing.B) {
				var plan *planner.Plan
				for b.Loop() {
					plan = mustMake(b, in)
				}
				ours := fleetgen.Served(in, plan.Target)
				if most == nil {
					most = highsServes(b, in, ours, time.Minute)
				}
				b.Logf("the pools have %v, and could have %v", ours, most)
				b.ReportMetric(100*worstShortfall(ours, most), "%-below-HiGHS")
			})
		}
	}
}
