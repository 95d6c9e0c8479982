package workload

import (
	"fmt"
	"hash/crc32"
	"math"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/util/collect"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %g, want %g ± %g", what, got, want, tolerance)
	}
}

func TestGeneratedJobsFollowTheRecipe(t *testing.T) {
	for _, c := range []struct{ rhythm, burstiness float64 }{{0, 0}, {1, 0}, {0.5, 0.6}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			const count = 100_000
			jobs := GenerateJobs(JobRecipe{
				Seed: 1, Count: count, MeanGap: 10 * time.Minute, MeanRuntime: time.Hour, MaxNodes: 100,
				Rhythm: c.rhythm, Burstiness: c.burstiness, LongestWait: time.Minute,
			}).Jobs
			checkJobs(t, jobs)
			var runtime, working, alike, powers float64
			sizes := map[int]int{}
			for i, job := range jobs {
				if job.Nodes > 100 || job.Estimate < job.Runtime || !job.HasDeadline || job.LongestWait != time.Minute {
					t.Fatalf("job %d is %+v", i, job)
				}
				runtime += job.Runtime.Seconds()
				sizes[job.Nodes]++
				if hour := job.Arrival % day / time.Hour; job.Arrival/day%7 < 5 && hour >= 8 && hour < 18 {
					working++
				}
				if job.Nodes&(job.Nodes-1) == 0 {
					powers++
				}
				if last := jobs[max(i-1, 0)]; last.Nodes == job.Nodes && (job.Runtime-last.Runtime).Abs() <= last.Runtime/4 {
					alike++
				}
			}
			near(t, "the mean gap", jobs[count-1].Arrival.Seconds()/count, 600, 15)
			near(t, "the mean run time", runtime/count, 3600, 100)
			near(t, "the share in working hours", working/count, c.rhythm+(1-c.rhythm)*50/168, 0.01)
			near(t, "the share like the last", alike/count, c.burstiness, 0.03)
			near(t, "the share of powers of two", powers/count, 0.85, 0.05)
			if sizes[1] < sizes[4] || sizes[4] < sizes[64] || sizes[100] == 0 {
				t.Errorf("the sizes are %v", sizes)
			}
		})
	}
}

func TestExtremeRecipesGiveValidJobs(t *testing.T) {
	for _, recipe := range []JobRecipe{
		{Count: 50, MeanGap: time.Nanosecond, MeanRuntime: time.Nanosecond, MaxNodes: 1, Rhythm: 1},
		{Count: 50, MeanGap: MaxLength / 50, MeanRuntime: MaxLength, MaxNodes: math.MaxInt, Burstiness: 0.999999},
		{Count: 50, MeanGap: MaxLength, MeanRuntime: time.Hour, MaxNodes: 3},
	} {
		jobs := GenerateJobs(recipe).Jobs
		checkJobs(t, jobs)
		if len(jobs) != recipe.Count {
			t.Errorf("%+v gives %d jobs", recipe, len(jobs))
		}
	}
}

func moments(values []float64) (mean, variance float64) {
	for _, v := range values {
		mean += v / float64(len(values))
	}
	for _, v := range values {
		variance += (v - mean) * (v - mean) / float64(len(values))
	}
	return mean, variance
}

func TestGeneratedRequestsArePoisson(t *testing.T) {
	for _, rate := range []float64{0, 0.2, 5, 30, 31, 1e6} {
		mean, variance := moments(GenerateRequests(RequestRecipe{Length: day, MeanRate: rate}).PerSecond)
		near(t, "the mean", mean, rate, rate*0.03)
		near(t, "the variance", variance, rate, rate*0.04)
	}
}

func TestGeneratedRequestsSwing(t *testing.T) {
	got := GenerateRequests(RequestRecipe{Length: 2 * time.Hour, MeanRate: 1e8, Swing: 0.5, Cycle: time.Hour}).PerSecond
	if len(got) != 7200 {
		t.Fatalf("%d seconds, want 7200", len(got))
	}
	for second := 0; second < len(got); second += 100 {
		near(t, fmt.Sprint("second ", second), got[second]/1e8, 1-0.5*math.Cos(2*math.Pi*float64(second)/3600), 0.011)
	}
}

// Published results depend on these numbers, on every processor.
func TestASeedAlwaysGivesTheSameWorkload(t *testing.T) {
	for seed, want := range []string{"b737d11d", "7593aafc"} {
		jobs := GenerateJobs(JobRecipe{Seed: uint64(seed), Count: 5000, MeanGap: time.Minute, MeanRuntime: time.Hour, MaxNodes: 50, Rhythm: 0.7, Burstiness: 0.3})
		requests := GenerateRequests(RequestRecipe{Seed: uint64(seed), Length: time.Hour, MeanRate: 30, Swing: 0.9, Cycle: 17 * time.Minute})
		generated := collect.Map(jobs.Jobs, func(j Job) string {
			return fmt.Sprintf("{%v %v %v %v %v %v %v %v}", j.Arrival, j.Runtime, j.Estimate, j.Nodes, j.CPUs, j.Load, j.LongestWait, j.HasDeadline)
		})
		if got := fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, generated, requests.PerSecond))); got != want {
			t.Errorf("seed %d gives the checksum %s, want %s", seed, got, want)
		}
	}
}
