package workload

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func publicFile(t testing.TB, name string) string {
	t.Helper()
	data := os.Getenv("NAPCTL_DATA")
	if data == "" {
		t.Skip("NAPCTL_DATA is not set")
	}
	return filepath.Join(data, name)
}

const nasa = "hpc/NASA-iPSC-1993-3.1-cln.swf"

func TestPublicJobs(t *testing.T) {
	for _, c := range []struct {
		name          string
		jobs, skipped int
		start         string
		first         Job
	}{
		{nasa, 18066, 173, "1993-10-01T07:00:03Z", Job{Runtime: 1451 * time.Second, CPUs: 128, Load: 1}},
		{"hpc/HPC2N-2002-excerpt.swf", 3145, 25, "2002-07-28T07:04:05Z", Job{Runtime: 31405 * time.Second, Estimate: 37980 * time.Second, CPUs: 30, Load: 1}},
		{"hpc/hpc-172.txt", 171, 1, "0001-01-01T00:00:00Z", Job{Arrival: time.Second, Runtime: time.Second, Nodes: 2, Load: 0.4107, LongestWait: time.Second, HasDeadline: true}},
		{"hpc/hpc-737.txt", 733, 4, "0001-01-01T00:00:00Z", Job{Arrival: time.Second, Runtime: time.Second, Nodes: 2, Load: 0.4107, LongestWait: time.Second, HasDeadline: true}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := ReadJobs(publicFile(t, c.name), "", nil)
			if err != nil {
				t.Fatal(err)
			}
			if len(got.Jobs) != c.jobs || got.Skipped["no run time"] != c.skipped {
				t.Errorf("%d jobs, and skipped %v; want %d and %d", len(got.Jobs), got.Skipped, c.jobs, c.skipped)
			}
			if start := got.Start.UTC().Format(time.RFC3339); start != c.start || got.Jobs[0] != c.first {
				t.Errorf("starts at %s with %+v; want %s and %+v", start, got.Jobs[0], c.start, c.first)
			}
		})
	}
}

func TestPublicRequests(t *testing.T) {
	for _, c := range []struct {
		name    string
		seconds int
		peak    float64
		warning string
	}{
		{"web/18HourLog.txt", 65580, 3242, ""},
		{"web/log82.txt", 86400, 532, "Line 86400 "},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := ReadRequests(publicFile(t, c.name))
			if err != nil {
				t.Fatal(err)
			}
			if peak := slices.Max(got.PerSecond); len(got.PerSecond) != c.seconds || peak != c.peak {
				t.Errorf("%d seconds with a peak of %g; want %d and %g", len(got.PerSecond), peak, c.seconds, c.peak)
			}
			if warnings := strings.Join(got.Warnings, "\n"); !strings.HasPrefix(warnings, c.warning) || (warnings == "") != (c.warning == "") {
				t.Errorf("warnings are %q, want %q", warnings, c.warning)
			}
		})
	}
}

func BenchmarkReadNASA(b *testing.B) {
	path := publicFile(b, nasa)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := ReadJobs(path, "", nil); err != nil {
			b.Fatal(err)
		}
	}
}
