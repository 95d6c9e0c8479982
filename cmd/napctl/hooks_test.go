package main

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The hook that takes the node out of service goes on until leave.hold is removed.
const hookedNode = `
node "web" {
  power "exec" {}
  before_stop {
    command = ["sh", "-c", "echo leaving >>log; while [ -e leave.hold ]; do sleep 0.02; done; echo left >>log"]
    undo    = ["sh", "-c", "echo joined >>log"]
    stdin   = "canary-8Hq2"
  }
}
demand "work" { needs = "web" }`

func TestTheNextRunUndoesTheHookOfARunThatWasKilled(t *testing.T) {
	t.Parallel()
	s := newSite(t, hookedNode)
	s.run(0, "apply --auto-approve")
	s.remove("log")
	s.touch("leave.hold")
	stop := s.start("stop web --auto-approve")
	s.awaitLine("log", "leaving")
	stop.signal(syscall.SIGKILL).awaitEnd()
	s.run(0, "status").wantText("its hooks have yet to put it back into service")

	// The hook has outlived its run, and the undo waits for it.
	next := s.start("reconcile")
	await(t, "the undo to begin", func() bool { return strings.Contains(s.run(0, "history").printed(), "undo") })
	s.remove("leave.hold")
	next.wantExit(0)
	s.run(0, "reconcile")
	s.wantLog("leaving", "left", "joined")
}

func TestAnInterruptedStopIsUndone(t *testing.T) {
	t.Parallel()
	s := newSite(t, hookedNode)
	s.run(0, "apply --auto-approve")
	s.remove("log")
	s.touch("leave.hold")
	restart := s.start("restart web --auto-approve")
	s.awaitLine("log", "leaving")
	restart.signal(syscall.SIGTERM).awaitText("Interrupted")
	s.remove("leave.hold")
	restart.wantExit(3)
	s.wantLog("leaving", "left", "joined")

	// With no after_start, the undo also follows a start.
	s.remove("log")
	s.run(0, "restart web --auto-approve")
	s.wantLog("leaving", "left", "begin off web", "end off web", "begin on web", "end on web", "joined")
	s.wantNoLeak("canary-8Hq2")
}

func TestAPowerCycleGivesOneMoreBootBeforeTheQuarantine(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "hangs,mends" {
  timeout                = "2s"
  quarantine_after       = 1
  quarantine_power_cycle = true
  power "exec" {}
  ready "exec" { command = ["sh", "machine.sh", "ready", each.name] }
}
demand "work" { needs = ["hangs", "mends"] }`)
	s.touch("hangs.unready", "mends.unready")
	s.write("mends.after", `[ "$verb" = on ] || rm mends.unready`)
	apply := s.start("apply --auto-approve")
	// Readings during the power cycle must not make the second boot look like somebody else's.
	for !apply.hasEnded() {
		s.run(0, "status")
		time.Sleep(200 * time.Millisecond)
	}
	apply.wantExit(3).wantText("mends: on after")
	if status := s.run(0, "status").printed(); strings.Contains(status, "drift") {
		t.Error(status)
	}
	for _, name := range []string{"hangs", "mends"} {
		ended := slices.DeleteFunc(s.lines("log"), func(line string) bool { return !strings.HasPrefix(line, "end") || !strings.HasSuffix(line, name) })
		wantEqual(t, "the log", ended, []string{"end on " + name, "end off " + name, "end on " + name})
	}
	s.run(0, "status hangs").wantText("quarantined (boot failed twice)")
	s.run(0, "unquarantine mends").wantText("No changes")
}
