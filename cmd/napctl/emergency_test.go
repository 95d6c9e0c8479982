package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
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
			s.remove("slow")
			if isFrozen {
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
	s.run(0, "apply --auto-approve")
	s.run(0, "adopt --all")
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

func TestEmergencyGoesOnPastAFrozenWriter(t *testing.T) {
	t.Parallel()
	s := newSite(t, chain)
	s.write("base.after", "rm base.after; : >base.on; echo sent >sent; while [ -e slow ]; do sleep 0.02; done; exit")
	s.touch("slow")
	apply := s.start("apply --auto-approve")
	s.awaitLine("sent", "sent")
	db, err := sql.Open("sqlite", s.path(".napctl/state.db")+"?_pragma=busy_timeout(60000)")
	must(t, err)
	defer db.Close()
	writer, err := db.Conn(t.Context())
	must(t, err)
	_, err = writer.ExecContext(t.Context(), "BEGIN EXCLUSIVE")
	must(t, err)
	apply.signal(syscall.SIGSTOP)
	s.run(0, "apply --all-off --emergency --deadline 20s").wantText("goes on without the state")

	// The thawed run finds its node on, as if all had gone well, and a ledger that the emergency could not write.
	_, err = writer.ExecContext(t.Context(), "ROLLBACK")
	must(t, errors.Join(err, writer.Close()))
	s.remove("slow")
	s.touch("base.on")
	apply.signal(syscall.SIGCONT).wantExit(3)
	s.run(0, "reconcile --verbose").wantText("paused by a run that could not write the state")
	s.wantLog("begin on base", "begin off base", "end off base")
}

func TestEmergencyGoesOnWithoutEtcd(t *testing.T) {
	t.Parallel()
	etcd := peer.StartEtcd(t, 1)
	s := newSite(t, chain)
	s.write("state.hcl", stateBlock(etcd, ""))
	s.run(0, "apply --auto-approve")
	etcd.Kill(0)
	s.remove("log", "main.hcl")
	s.run(0, "apply --all-off --emergency --deadline 20s").wantText("goes on without the state")
	etcd.Restart(0)
	s.run(0, "reconcile --verbose").wantText("paused by a run that could not write the state")
	s.wantLog("begin off top", "end off top", "begin off base", "end off base")
}

func TestAHungStepDoesNotKeepAnAdministratorFromStoppingAnotherNode(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite)
	s.manage("")
	s.run(0, "request nas --wait")
	s.write("switch.after", "exit")
	s.run(0, "request switch")
	s.awaitLine("log", "begin on switch")
	s.run(0, "stop nas --auto-approve").wantText("nas: off")
}

func TestEmergencyPassesOverAStateThatCronHasMadeAnew(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, chain)
	s.remove(".napctl/state.db", "log")
	s.run(1, "reconcile").wantText("no apply has ever run")
	s.run(0, "apply --all-off --emergency").wantText("goes on without the state")
	s.wantLog("begin off top", "end off top", "begin off base", "end off base")
}
