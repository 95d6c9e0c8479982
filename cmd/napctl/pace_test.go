package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

const sixNodes = `
node "n[1-6]" {
  power "exec" {}
}
demand "all" { needs = "n[1-6]" }
`

// wantAtOnce checks by the machines' log that exactly so many commands run at one time. It holds
// the machines until that many have begun, and then lets them go one by one.
func wantAtOnce(s *site, want int, args string) {
	s.t.Helper()
	const nodes = 6
	for i := range nodes {
		s.touch(fmt.Sprintf("n%d.hold", i+1))
	}
	apply := s.start(args)
	for released := range nodes {
		var begun []string
		await(s.t, "the next command", func() bool {
			begun = slices.DeleteFunc(s.lines("log"), func(line string) bool { return !strings.HasPrefix(line, "begin") })
			return len(begun) >= min(released+want, nodes)
		})
		s.remove(strings.Fields(begun[released])[2] + ".hold")
	}
	apply.wantExit(0)
	running, most := 0, 0
	for _, line := range s.lines("log") {
		if strings.HasPrefix(line, "begin") {
			running++
		} else {
			running--
		}
		most = max(most, running)
	}
	if most != want {
		s.t.Errorf("%d commands ran at once, want %d: %q", most, want, s.lines("log"))
	}
	s.remove("log")
}

func TestStepsRunTogetherUpToALimit(t *testing.T) {
	t.Parallel()
	s := newSite(t, sixNodes+`
limit "inrush" {
  nodes        = "n[1-6]"
  max_starting = 2
}`)
	wantAtOnce(s, 2, "apply --auto-approve")
	wantAtOnce(s, 6, "apply --auto-approve --all-off")
}

func TestParallelismBoundsStartsAndStops(t *testing.T) {
	t.Parallel()
	s := newSite(t, sixNodes)
	wantAtOnce(s, 3, "apply --auto-approve --parallelism 3")
	wantAtOnce(s, 1, "apply --auto-approve --all-off -parallelism=1")
}

func TestStaggerSpacesStarts(t *testing.T) {
	t.Parallel()
	const stagger = 300 * time.Millisecond
	s := newSite(t, sixNodes+fmt.Sprintf(`
limit "inrush" {
  nodes   = "n[1-6]"
  stagger = %q
}`, stagger))
	s.touch("began")
	s.run(0, "apply --auto-approve")
	// A busy machine can make any start late, and so close to the next. It cannot make one early.
	var after []time.Duration
	for i := range 6 {
		after = append(after, modified(s, fmt.Sprintf("n%d.on", i+1)).Sub(modified(s, "began")))
	}
	slices.Sort(after)
	for i, waited := range after {
		if waited < time.Duration(i)*stagger {
			t.Fatalf("the starts came after %v", after)
		}
	}
}

func modified(s *site, name string) time.Time {
	s.t.Helper()
	info, err := os.Stat(s.path(name))
	must(s.t, err)
	return info.ModTime()
}
