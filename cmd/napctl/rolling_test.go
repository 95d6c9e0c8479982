package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
)

const idleNodes = `
node "n[1-3]" {
  watts = 100
  power "exec" {}
  idle "exec" { command = ["sh", "machine.sh", "idle", each.name] }
}
node "spare" {
  watts = 100
  power "exec" {}
}`

// siteWithNodesOn has applied a configuration with some nodes on. They are not adopted, so only a person's command stops them.
func siteWithNodesOn(t *testing.T, config string, on ...string) *site {
	t.Helper()
	s := newSite(t, config)
	for _, name := range on {
		s.touch(name + ".on")
	}
	s.run(0, "apply --auto-approve")
	return s
}

// pbsSite has n1 and n2 on and n3 off, in a PBS whose commands work on files.
func pbsSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t, idleNodes+"\nqueue \"pbs\" {\nnodes = \"n[1-3]\"\npath = \"bin\"\n}")
	must(t, os.Mkdir(s.path("bin"), 0o700))
	archive, err := txtar.ParseFile("testdata/script/pbs.txtar")
	must(t, err)
	for _, file := range archive.Files {
		if strings.HasPrefix(file.Name, "bin/") {
			must(t, os.WriteFile(s.path(file.Name), file.Data, 0o700))
		}
	}
	s.touch("n1.on", "n2.on")
	s.run(0, "apply --auto-approve")
	return s
}

type storedMaintenance struct{ Draining []string }

func (s *site) wantDraining(want ...string) {
	s.t.Helper()
	var got []string
	for _, m := range decode[struct {
		Ledger struct{ Maintenance []storedMaintenance }
	}](s.run(0, "state export")).Ledger.Maintenance {
		got = append(got, m.Draining...)
	}
	wantEqual(s.t, "the nodes that are being drained", got, want)
}

func (s *site) switchings() []string {
	return slices.DeleteFunc(s.lines("log"), func(line string) bool { return !strings.HasPrefix(line, "end ") })
}

func TestARollingRestartWaitsWithoutTheLockAndIsResumed(t *testing.T) {
	t.Parallel()
	s := siteWithNodesOn(t, idleNodes, "n1", "n2", "n3")
	s.touch("n1.busy", "n3.busy")
	const command = "restart n[1-3] --rolling 1"
	restart := s.start(command).awaitText("Drain and switch").approve().awaitText("Waiting for:")
	wantEqual(t, "the steps", s.switchings(), []string{"end off n2", "end on n2"})
	s.wantDraining("n1")
	s.run(0, "apply --auto-approve")
	s.run(1, "stop n3 --when-idle --auto-approve").wantText("the restart of n[1-3]", "is under way on some of these nodes")

	restart.signal(os.Interrupt).wantExit(3).wantText("Restart interrupted: 1 done, 0 failed, 2 to go", "a job is running")
	s.wantDraining()

	s.remove("n1.busy")
	restart = s.start(command+" --auto-approve").awaitText("Waiting for:").wantText("Resuming the restart", "Done already: n2")
	s.run(0, "pause --reason audit")
	restart.awaitText("paused by")
	s.wantDraining()
	s.remove("n3.busy")
	s.run(0, "unpause")
	restart.wantExit(0)
	wantEqual(t, "the steps", s.switchings(), []string{"end off n2", "end on n2", "end off n1", "end on n1", "end off n3", "end on n3"})
}

func TestANodeWhoseAfterStartHookFailsEndsARollingRestart(t *testing.T) {
	t.Parallel()
	s := siteWithNodesOn(t, `
node "n[1-2]" {
  power "exec" {}
  after_start { command = ["test", "!", "-e", "${each.name}.refused"] }
}`, "n1", "n2")
	s.touch("n1.refused")
	const command = "restart n[1-2] --rolling 1 --auto-approve"
	s.run(3, command).wantText("0 done, 1 failed, 1 to go")
	s.remove("n1.refused")
	s.run(0, command).wantText("2 done")
	wantEqual(t, "the steps", s.switchings(), []string{"end off n1", "end on n1", "end off n1", "end on n1", "end off n2", "end on n2"})
}

func TestWhyNamesTheDemandOfANodeThatIsBooting(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "n1" {
  power "exec" {}
  ready "exec" { command = ["sh", "machine.sh", "ready", each.name] }
}
demand "web" { needs = "n1" }`)
	s.touch("n1.unready")
	apply := s.start("apply --auto-approve")
	await(t, "the power", func() bool { return len(s.switchings()) > 0 })
	s.run(0, "why n1").wantText(`demand "web" needs n1`)
	s.remove("n1.unready")
	apply.wantExit(0)
}

func TestARollingRestartLeavesOffANodeThatSomebodyHasDrained(t *testing.T) {
	t.Parallel()
	s := pbsSite(t)
	s.touch("n3.offline")
	s.write("n3.note", "bad DIMM")
	s.run(0, "restart n[2-3] --rolling 1 --auto-approve").wantText("it is off, and somebody else has taken it out of service (bad DIMM)")
	wantEqual(t, "the steps", s.switchings(), []string{"end off n2", "end on n2"})
}

func TestAnotherNodesHookDoesNotFailARestartOrAStop(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "n[1-2]" {
  power "exec" {}
  after_start { command = ["test", each.name, "=", "n1"] }
}
demand "both" { needs = "n[1-2]" }`)
	s.run(3, "apply --auto-approve")
	s.run(0, "restart n1 --when-idle --auto-approve").wantText("Restart complete")
	s.run(0, "stop n1 --when-idle --auto-approve").wantText("Stop complete")
}

func TestCancelEndsACommandThatWaits(t *testing.T) {
	t.Parallel()
	s := siteWithNodesOn(t, idleNodes, "n1")
	s.touch("n1.busy")
	stop := s.start("stop n1 --when-idle --auto-approve").awaitText("Waiting for:")
	s.run(0, "stop n1 --cancel").wantText("Cancelled the stop of n1")
	stop.wantExit(3).wantText("another command has cancelled it")
	s.wantDraining()
	s.wantLog()
}

func TestAnOldRestartIsResumedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	s := siteWithNodesOn(t, idleNodes, "n1", "n2")
	s.touch("n2.busy")
	const command = "restart n[1-2] --rolling 1 --auto-approve"
	s.start(command).awaitText("Waiting for:").signal(os.Interrupt).wantExit(3)
	s.remove("n2.busy")
	export := s.run(0, "state export").stdout.String()
	longAgo := `"until":"` + time.Now().AddDate(0, 0, -2).Format(time.RFC3339) + `"`
	s.write("old.json", regexp.MustCompile(`"until": ?"[^"]*"`).ReplaceAllString(export, longAgo))
	s.run(0, "state import old.json --force")

	s.run(1, command).wantText("would skip the nodes that were done then", "--rolling 1 --resume` resumes it")
	s.run(0, command+" --resume")
	wantEqual(t, "the steps", s.switchings(), []string{"end off n1", "end on n1", "end off n2", "end on n2"})
}

func TestABatchStartsTheNodesOfLeasesAndOfWaitingJobs(t *testing.T) {
	t.Parallel()
	s := pbsSite(t)
	s.write("n2.jobs", "0/1.server")
	s.write("jobs", "Job Id: 2.server\n    job_state = Q\n    Resource_List.nodes = n3\n")
	s.touch("n1.hold")
	restart := s.start("restart n1 --rolling 1 --auto-approve")
	s.awaitLine("log", "begin off n1")
	s.run(0, "request spare --wait")
	s.remove("n1.hold")
	restart.wantExit(0).wantText("spare: on after", "n3: on after")
	s.wantOn("", "n1", "n2", "n3", "spare")
}

func TestLeasesDoNotHoldABatchUp(t *testing.T) {
	t.Parallel()
	s := siteWithNodesOn(t, idleNodes, "n1")
	s.touch("n1.hold", "spare.hold")
	restart := s.start("restart n1 --rolling 1 --auto-approve")
	s.awaitLine("log", "begin off n1")
	s.run(0, "request spare")
	s.awaitLine("log", "begin on spare")
	s.remove("n1.hold")
	restart.awaitText("n1: on after")
	s.run(0, "request n2")
	restart.wantExit(0).wantText("Left while starting: spare")
	s.remove("spare.hold")
	s.run(0, "reconcile")
	s.wantOn("", "n1", "n2", "spare")
}

func TestAResumedRestartWaitsForANodeThatIsStillBooting(t *testing.T) {
	t.Parallel()
	s := siteWithNodesOn(t, strings.Replace(idleNodes, "watts = 100", `ready "exec" { command = ["sh", "machine.sh", "ready", each.name] }`, 1), "n1", "n2")
	s.write("n1.after", ": >n1.unready")
	const command = "restart n[1-2] --rolling 1 --auto-approve"
	restart := s.start(command)
	s.awaitLine("log", "end on n1")
	restart.signal(os.Kill).wantExit(killed)

	restart = s.start(command).awaitText("is not ready yet")
	wantEqual(t, "the steps", s.switchings(), []string{"end off n1", "end on n1"})
	s.remove("n1.unready")
	restart.wantExit(0)
	wantEqual(t, "the steps", s.switchings(), []string{"end off n1", "end on n1", "end off n2", "end on n2"})
}

func TestAJobThatLandsAtTheLastMomentCallsTheStopOff(t *testing.T) {
	t.Parallel()
	s := pbsSite(t)
	s.write("n1.lands", "0/1.server")
	// Somebody else has drained n2, which has no job and so is idle.
	s.touch("n2.offline")
	restart := s.start("restart n[1-2] --when-idle --auto-approve").awaitText("Waiting for:").wantText("a job on n1")
	wantEqual(t, "the steps", s.switchings(), []string{"end off n2", "end on n2"})

	s.touch("down")
	s.remove("n1.lands", "n1.jobs")
	await(t, "the queue to be missed", func() bool {
		return strings.Contains(restart.printed(), "no server") || strings.Contains(restart.printed(), "cannot be read")
	})
	wantEqual(t, "the steps", s.switchings(), []string{"end off n2", "end on n2"})
	s.remove("down")
	restart.wantExit(0)
	wantEqual(t, "the steps", s.switchings(), []string{"end off n2", "end on n2", "end off n1", "end on n1"})
}

func TestAResumedRestartGivesANodeBackBeforeItTakesTheNext(t *testing.T) {
	t.Parallel()
	s := pbsSite(t)
	// The command is killed as n1 comes on, and so leaves it drained.
	s.write("n1.after", `[ "$verb" = off ] || kill -9 $PPID`)
	s.write("n2.after", `[ ! -e n1.offline ] || echo "n1 is still drained" >>faults`)
	const command = "restart n[1-2] --rolling 1 --auto-approve"
	s.run(killed, command)
	s.awaitLine("log", "end on n1")
	s.run(0, command)
	wantEqual(t, "the steps", s.switchings(), []string{"end off n1", "end on n1", "end off n2", "end on n2"})
	wantEqual(t, "the faults", s.lines("faults"), nil)
}

func TestAnIdleCheckThatFailsAtTheLastMomentIsNoFailure(t *testing.T) {
	t.Parallel()
	// The check fails only once the batch has begun, which its hold shows, and does so for the first four batches.
	s := siteWithNodesOn(t, `
node "n1" {
  power "exec" {}
  idle "exec" { command = ["sh", "idle.sh"] }
}`)
	s.write("idle.sh", binary+` status --cached --state held | grep -q n1 || exit 0; echo again >>looks; [ $(wc -l <looks) -gt 4 ]`)
	s.touch("n1.on")
	stop := s.run(0, "stop n1 --when-idle --auto-approve")
	wantEqual(t, "the stops that were called off", []int{strings.Count(stop.printed(), "n1: stop skipped")}, []int{4})
	s.wantLog("begin off n1", "end off n1")
}

func TestAllOffWhenIdlePausesAtOnceAndStopsEachNodeInItsTime(t *testing.T) {
	t.Parallel()
	s := siteWithNodesOn(t, strings.Replace(idleNodes, "watts = 100", "watts = 100\nrun_needs = \"spare\"", 1), "n1", "n2", "spare")
	s.touch("n1.busy")
	allOff := s.start("apply --all-off --when-idle --auto-approve").awaitText("Waiting for:")
	s.wantOn("", "n1", "spare")
	s.wantDraining("n1", "spare")
	s.run(0, "reconcile --verbose").wantText("paused by")
	s.remove("n1.busy")
	allOff.wantExit(0).wantText("All-off complete: 3 done")
	wantEqual(t, "the steps", s.switchings(), []string{"end off n2", "end off n1", "end off spare"})
}

const rollingSite = `
provider "exec" {
  status    = ["sh", "logged.sh", "status", each.name]
  on        = ["sh", "logged.sh", "on", each.name]
  off       = ["sh", "logged.sh", "off", each.name]
  off_codes = [3]
}
node "leaf,w[1-5]" {
  power "exec" {}
}
node "a[1-2]" {
  run_needs = "leaf"
  power "exec" {}
}
demand "pool" { needs = at_least(3, "w[1-5]") }`

// Each round is one rolling restart, which is killed at random moments and run again until it is complete. a2 is not named.
func TestARollingRestartSurvivesSIGKILL(t *testing.T) {
	t.Parallel()
	s := newSite(t, rollingSite)
	s.remove("machines.hcl")
	s.write("logged.sh", loggedMachine)
	nodes := []string{"a1", "a2", "leaf", "w1", "w2", "w3", "w4", "w5"}
	rng := rand.New(rand.NewPCG(17, 1))
	for done := 0; done < *kills; {
		s.write("switched", "on "+strings.Join(nodes, "\non ")+"\n")
		s.run(0, "adopt --undo "+strings.Join(nodes, ","))
		s.run(0, "apply --auto-approve")
		for isComplete := false; !isComplete; {
			restart, seen := s.prepare("restart leaf,a1,w[1-5] --rolling 3 --auto-approve"), len(s.lines("switched"))
			restart.launch()
			// Most kills follow a command to a device closely, where the journal and the device can disagree.
			if commands := rng.IntN(4); commands > 0 {
				await(t, "a command", func() bool { return restart.hasEnded() || len(s.lines("switched")) >= seen+commands })
			}
			time.Sleep(time.Duration(rng.Int64N(int64(60 * time.Millisecond))))
			_ = restart.cmd.Process.Signal(os.Kill) // It may have ended.
			restart.awaitEnd()
			if restart.cmd.ProcessState.Exited() {
				restart.wantExit(0)
			} else {
				done++
			}
			// A kill can also come after the restart has ended, and the same command would then begin a new one.
			isComplete = len(s.lines("switched")) > len(nodes) && !strings.Contains(s.run(0, "state export").stdout.String(), `"maintenance"`)
		}
		// The restart has adopted no node, so cron stops none.
		s.run(0, "reconcile")
		wantEachRebootedOnce(t, nodes, s.lines("switched")[len(nodes):])
	}
}

func wantEachRebootedOnce(t *testing.T, nodes, lines []string) {
	t.Helper()
	off, boots := map[string]bool{}, []string{}
	for _, line := range lines {
		if verb, node, _ := strings.Cut(line, " "); verb == "off" {
			off[node] = true
		} else if off[node] {
			delete(off, node)
			boots = append(boots, node)
		}
		workers := slices.DeleteFunc(slices.Collect(maps.Keys(off)), func(node string) bool { return node[0] != 'w' })
		if len(off) > 3 || len(workers) > 2 || off["leaf"] && (!off["a1"] || !off["a2"]) {
			t.Fatalf("%q left %v off: %q", line, off, lines)
		}
	}
	slices.Sort(boots)
	wantEqual(t, fmt.Sprintf("the nodes that %q rebooted", lines), boots, nodes)
	wantEqual(t, "the nodes that were left off", slices.Collect(maps.Keys(off)), nil)
}
