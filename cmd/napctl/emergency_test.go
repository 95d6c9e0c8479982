package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/napctl/napctl/internal/peer"
)

func TestEmergencyOverridesEveryGuardAndKeepsTheOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
settings { max_stops = 1 }
node "switch" {
  power "exec" {}
}
node "busy,held,unknown,foreign" {
  run_needs = "switch"
  power "exec" {}
  idle "exec" { command = ["sh", "machine.sh", "idle", each.name] }
}
demand "work" { needs = ["busy", "held", "unknown"] }`)
	s.run(0, "apply --auto-approve")
	s.run(0, "hold held")
	s.touch("busy.busy", "unknown.garbled", "foreign.on")
	s.write("unknown.after", "rm unknown.garbled")
	s.remove("log")

	s.run(1, "apply --emergency").wantText("--emergency is for --all-off")
	s.run(0, "apply --all-off --emergency --deadline 1m").wantText("0 on, 5 off")
	log := s.lines("log")
	wantEqual(t, "the last events", log[len(log)-2:], []string{"begin off switch", "end off switch"})
	s.run(0, "reconcile")
	s.wantOn("")
}

func TestEmergencyTakesOverFromARunningApply(t *testing.T) {
	t.Parallel()
	for name, isFrozen := range map[string]bool{"alive": false, "frozen": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, chain)
			s.write("base.after", "rm base.after; : >base.on; : >sent; while [ -e slow ]; do sleep 0.02; done; exit")
			s.touch("slow")
			apply := s.start("apply --auto-approve")
			await(t, "the start of base", func() bool { _, err := os.Stat(s.path("sent")); return err == nil })
			if isFrozen {
				apply.signal(syscall.SIGSTOP)
			}
			s.run(0, "apply --all-off --emergency --deadline 30s").wantText("0 on, 1 off")
			if s.remove("slow"); isFrozen {
				// What it finds when it wakes is its node on, as if all had gone well.
				s.touch("base.on")
				apply.signal(syscall.SIGCONT)
			}
			apply.wantExit(3)
			if slices.Contains(s.lines("log"), "begin on top") {
				t.Errorf("the apply went on: %q", s.lines("log"))
			}
		})
	}
}

func TestStoppingItsOwnHostIsAHazardAndComesLast(t *testing.T) {
	t.Parallel()
	host, err := os.Hostname()
	must(t, err)
	host, _, _ = strings.Cut(host, ".")
	s := newSite(t, fmt.Sprintf(`
node "%s,other[1-2]" {
  watts = 1
  power "exec" {}
}`, host))
	s.run(0, "apply --auto-approve --all-on")
	s.run(3, "reconcile").wantText("self: it has the name of the host")
	s.wantOn("", host)
	s.run(0, "apply --auto-approve --all-on")
	// A plan from CI cannot know where it will be applied.
	s.run(0, "state export --out snapshot.json")
	s.run(0, "plan --snapshot snapshot.json --out ci.plan")
	s.write("other1.after", "sleep 0.1")
	s.run(0, "apply ci.plan --allow self")
	log := s.lines("log")
	wantEqual(t, "the last events", log[len(log)-2:], []string{"begin off " + host, "end off " + host})
}

func TestRestartByForceCutsThePowerOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	bmc := peer.StartBMC(t, peer.BMCOptions{On: true, IgnoreShutdown: true})
	s := bmcSite(t, bmc, bmc.Address, "")
	s.run(0, "apply")
	s.run(3, "restart server --force --auto-approve").wantText("--allow forced_cut")
	wantEqual(t, "the commands", commandsOf(bmc), nil)
	s.start("restart server --force").awaitText("forced_cut: --force cuts the power").approve().wantExit(0)
	wantEqual(t, "the commands", commandsOf(bmc), []string{"cut", "on"})
	s.run(0, "status server").wantText("not adopted")
}
