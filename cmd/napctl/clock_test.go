package main

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

var storedTime = regexp.MustCompile(`20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d`)

// jumpClock moves every time in the state the other way, and leaves the machine's clock alone.
func (s *site) jumpClock(by time.Duration) {
	s.t.Helper()
	const layout = "2006-01-02T15:04:05"
	s.write("shifted.json", storedTime.ReplaceAllStringFunc(s.run(0, "state export").stdout.String(), func(text string) string {
		at, err := time.Parse(layout, text)
		must(s.t, err)
		return at.Add(-by).Format(layout)
	}))
	s.run(0, "state import --force shifted.json")
	s.run(0, "unpause")
}

func TestAClockThatJumpsAheadEndsNothing(t *testing.T) {
	t.Parallel()
	const years = 3 * 365 * 24 * time.Hour
	s := appliedSite(t, managedSite)
	s.run(0, "request nas,n1 --for 7d --wait")
	s.run(0, "release n1")
	s.remove("log")
	s.jumpClock(years)
	for range 2 {
		s.run(0, "reconcile").wantText("clock: it says", "1095 days after the last run")
	}
	s.wantLog()

	s.jumpClock(-years)
	s.run(0, "history --since 1d --action request").wantText("nas")
	s.run(0, "reconcile")
	s.wantOn("", "nas")

	// A site that has really been idle for years goes on after an apply.
	s.jumpClock(years)
	s.run(0, "apply --auto-approve")
	s.wantOn("")
	if printed := s.run(0, "reconcile").printed(); strings.Contains(printed, "clock") {
		t.Error(printed)
	}
}

func TestAClockThatIsSetBackDoesNotStallTheDaemon(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite)
	s.jumpClock(-2 * time.Hour)
	s.manage("")
	s.run(0, "request nas --wait")
	s.run(0, "release nas")
	s.awaitLine("log", "end off nas")
}
