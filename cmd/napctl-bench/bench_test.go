package main

import (
	"bytes"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/testing/fleetgen"
	"github.com/napctl/napctl/internal/testing/peer"
)

func TestMain(m *testing.M) {
	serveAsMeter()
	m.Run()
}

func newBench(t *testing.T, args ...string) (*benchmark, *strings.Builder) {
	t.Helper()
	var out strings.Builder
	b, err := parseFlags(args, &out, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return b, &out
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got fmt.Stringer, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(got.String(), text) {
			t.Errorf("%q is not in:\n%s", text, got)
		}
	}
}

func TestFlags(t *testing.T) {
	b, _ := newBench(t, "-seeds", "7,1-3,2", "-rows", "hpc,1000,process")
	rows := []string{"hpc-10000", "hpc-100000", "capacity-1000", "services-1000", "replicas-1000", "process"}
	if !slices.Equal(b.seeds, []uint64{1, 2, 3, 7}) || !slices.Equal(b.rows, rows) {
		t.Errorf("the seeds are %v, and the rows %v", b.seeds, b.rows)
	}
	for _, args := range []string{"-seeds=", "-seeds=5-1", "-seeds=1-", "-seeds=1-9999", "-rows=hpc-7", "-jobs=0", "-time-limit=0s", "hpc"} {
		if _, err := parseFlags([]string{args}, io.Discard, io.Discard); err == nil {
			t.Errorf("%s is accepted", args)
		}
	}
}

func TestRowOfATable(t *testing.T) {
	trials := []*trial{
		{draw: 1000, bound: 1000, proven: true, time: time.Second, greedy: 1100,
			highs: fleetgen.Solution{Found: true, Proven: true, Draw: 1000, Bound: 1000, Time: 5 * time.Second}},
		{draw: 2000, bound: 1996, time: 2 * time.Second, greedy: 2997,
			highs: fleetgen.Solution{Found: true, Draw: 1998, Bound: 999, Time: 80 * time.Second}},
		{draw: 1000, bound: 997, time: time.Second, greedy: 1700, highs: fleetgen.Solution{Time: time.Minute}},
	}
	b, out := newBench(t)
	s := summarise(trials, b.timeLimit)
	b.printRow(row{"hpc", 10_000, goal{gap: 0.004, ratio: 30}}, s)
	wantText(t, out, "| hpc 10,000 | 1/3 | 0.2% (0.3%) | 1 s | 60 s | 50% | 30 | 2/3 | +50% | gap at most 0.4%, 30 times as fast | yes |")

	for _, missed := range []goal{{proven: true}, {knownOptimum: true}, {gap: 0.0025, ratio: 1}, {ratio: 31}, {asGoodIn: 20}} {
		if words, met := missed.judge(s, b.timeLimit); met {
			t.Errorf("%q is met", words)
		}
	}
	s.asGood = s.count
	for share, want := range map[time.Duration]bool{60: true, 61: false} {
		if words, met := (goal{asGoodIn: share}).judge(s, b.timeLimit); met != want {
			t.Errorf("%q gives %v", words, met)
		}
	}
}

func TestContradictions(t *testing.T) {
	for want, c := range map[string]trial{
		"<nil>":                  {draw: 9, bound: 7, greedy: 9, highs: fleetgen.Solution{Bound: 9}},
		"exceeds an answer":      {draw: 9, bound: 8, greedy: 7},
		"with a bound of only":   {draw: 9, bound: 8, greedy: 9, proven: true},
		"exceeds HiGHS's answer": {draw: 9, bound: 8, greedy: 9, highs: fleetgen.Solution{Found: true, Draw: 7}},
		"below HiGHS's bound":    {draw: 9, bound: 8, greedy: 9, highs: fleetgen.Solution{Bound: 10}},
		"known optimum":          {draw: 9, bound: 8, greedy: 9, optimum: 7},
	} {
		if got := fmt.Sprint(c.contradiction()); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSetCoverRow(t *testing.T) {
	b, out := newBench(t, "-rows=setcover", "-jobs=2", "-highs", peer.Program(t, "highs"))
	b.data = ""
	if err := b.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantText(t, out, "skipped: NAPCTL_DATA is not set")

	b.data = t.TempDir()
	for _, name := range []string{"scpx", "scpy", "scpz"} {
		write(t, filepath.Join(b.data, "setcover", name+".txt"), "2 3  5 1 2  2 1 2  2 1 3")
	}
	write(t, filepath.Join(b.data, "README.md"), "scpx 3, scpy 3")
	if err := b.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantText(t, out, "| OR-Library set cover | 3/3 | 0% (0%) |", "| 3/3 | +66.7% | the known optimum, proven | yes |")

	write(t, filepath.Join(b.data, "README.md"), "scpx 3, scpy 2")
	if err := b.run(t.Context()); err == nil || !strings.Contains(err.Error(), "scpy: the known optimum of 2 W") {
		t.Errorf("a wrong optimum gives %v", err)
	}
}

func TestHostListSiteStaysOnLoopback(t *testing.T) {
	ipmi := fleet.ProviderKind{
		Name:       "ipmi",
		Attributes: []fleet.Attribute{{Name: "address"}, {Name: "username"}, {Name: "password"}},
		Describe: func(s fleet.Settings) (fleet.DeviceInfo, error) {
			return fleet.DeviceInfo{Identity: s.Get("address").Text}, nil
		},
	}
	// The first size leaves one rack for the last hall.
	for _, size := range []int{2760, 15_000} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "main.hcl"), string(hostListSite(size, 1)))
		site, err := config.Load(config.Input{Dir: dir, Kinds: []fleet.ProviderKind{ipmi}})
		if err != nil {
			t.Fatal(err)
		}
		if got := len(site.Fleet.Nodes); got < size*98/100 || got > size*102/100 {
			t.Errorf("a site of %d has %d nodes", size, got)
		}
		for _, node := range site.Fleet.Nodes {
			if address := node.Devices[0].Identity; !netip.MustParseAddr(address).IsLoopback() {
				t.Fatalf("%s is at %s", node.Name, address)
			}
		}
	}
}

func TestMeterLeavesOutItsCallersMemory(t *testing.T) {
	ballast := bytes.Repeat([]byte{1}, 200*megabyte)
	used, err := measure(t.Context(), []string{"true"})
	runtime.KeepAlive(ballast)
	if err != nil || used.peakBytes < megabyte/10 || used.peakBytes >= int64(len(ballast)) {
		t.Errorf("got %+v, %v", used, err)
	}
	if _, err := measure(t.Context(), []string{"sh", "-c", "echo broken >&2; exit 3"}); err == nil || !strings.Contains(err.Error(), "broken") {
		t.Errorf("a failing command gives %v", err)
	}
}

func TestProcessRow(t *testing.T) {
	if testing.Short() {
		t.Skip("this builds napctl")
	}
	b, out := newBench(t)
	if err := b.compareSizes(t.Context(), 100, 200); err != nil {
		t.Fatal(err)
	}
	wantText(t, out, "| 100 nodes | 200 nodes |", "\n| text | ", "\n| JSON | ", " MB | under 500 MB")
}
