package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

var kills = flag.Int("kills", 20, "how many times TestApplySurvivesSIGKILL kills napctl")

// loggedMachine has no state but its log, so the two cannot disagree. It acts
// at once, and answers late, so that a kill can fall in between.
const loggedMachine = `
case $1 in
status) [ "$(grep " $2\$" switched | tail -n 1)" = "on $2" ] || exit 3 ;;
*) echo "$1 $2" >>switched && sleep 0.01 ;;
esac`

const crashSite = `
variable "want" { default = "a[1-3]" }
provider "exec" {
  status    = ["sh", "logged.sh", "status", each.name]
  on        = ["sh", "logged.sh", "on", each.name]
  off       = ["sh", "logged.sh", "off", each.name]
  off_codes = [3]
}
node "mgmt,leafa,leafb,leafl,raid" {
  watts = 10
  power "exec" {}
}
node "files" {
  watts     = 10
  run_needs = ["raid", "leafa"]
  power "exec" {}
}
node "a[1-3]" {
  watts     = 10
  run_needs = ["files", "leafa"]
  power "exec" {}
}
node "b[1-3]" {
  watts     = 10
  run_needs = "leafb"
  on_needs  = "mgmt"
  off_needs = "mgmt"
  power "exec" {}
}
node "l[1-3]" {
  watts     = 10
  run_needs = "leafl"
  power "exec" {}
}
demand "work" { needs = var.want }`

// crashNeeds is crashSite's, written out again so that the check shares nothing with napctl.
func crashNeeds(node string) (toRun, toSwitch []string) {
	switch strings.TrimRight(node, "123") {
	case "files":
		return []string{"raid", "leafa"}, nil
	case "a":
		return []string{"files", "leafa"}, nil
	case "b":
		return []string{"leafb"}, []string{"mgmt"}
	case "l":
		return []string{"leafl"}, nil
	default:
		return nil, nil
	}
}

// replay takes the machines' log from a state, and fails on any line that breaks a rule.
func replay(t *testing.T, on map[string]bool, lines, wanted []string) {
	t.Helper()
	for _, line := range lines {
		verb, node, _ := strings.Cut(line, " ")
		_, toSwitch := crashNeeds(node)
		if slices.ContainsFunc(toSwitch, func(need string) bool { return !on[need] }) {
			t.Fatalf("%q came without %s: %q", line, toSwitch, lines)
		}
		on[node] = true
		if verb == "off" {
			delete(on, node)
		}
		if verb == "off" && slices.Contains(wanted, node) {
			t.Fatalf("%q stopped a wanted node: %q", line, lines)
		}
		for running := range on {
			if toRun, _ := crashNeeds(running); slices.ContainsFunc(toRun, func(need string) bool { return !on[need] }) {
				t.Fatalf("%q left %s without %s: %q", line, running, toRun, lines)
			}
		}
	}
}

func TestApplySurvivesSIGKILL(t *testing.T) {
	t.Parallel()
	s := newSite(t, crashSite+followsFiles)
	s.remove("machines.hcl")
	s.write("logged.sh", loggedMachine)
	s.touch("switched")
	demands := [][]string{{"b1", "b2", "b3", "leafb"}, {"a1", "a2", "a3", "files", "leafa", "raid"}}
	s.run(0, "apply --auto-approve")

	var (
		rng                    = rand.New(rand.NewPCG(4, 1))
		on                     = map[string]bool{}
		span                   = 50 * time.Millisecond
		replayed, done, midway int
	)
	for round := 0; done < *kills; round++ {
		leased := fmt.Sprint("l", round%3+1)
		wanted := slices.Sorted(slices.Values(append([]string{leased, "leafl"}, demands[round%2]...)))
		want := " --var want=" + strings.Join(demands[round%2], ",")
		if round == 0 {
			replay(t, on, s.lines("switched"), nil)
			replayed = len(s.lines("switched"))
		}
		s.run(0, "release --all")
		s.run(0, "request "+leased)

		apply, delay := s.start("apply --auto-approve"+want), time.Duration(rng.Int64N(int64(span)))
		time.Sleep(delay)
		_ = apply.cmd.Process.Signal(os.Kill) // It may have ended.
		<-apply.ended
		// The span follows the length of a whole apply, whatever the machine's speed.
		if apply.cmd.ProcessState.Exited() {
			apply.wantExit(0)
			span = delay
		} else {
			done, span = done+1, span+span/8
			if len(s.lines("switched")) > replayed {
				midway++
			}
		}

		s.run(0, "reconcile"+want)
		lines := s.lines("switched")
		replay(t, on, lines[replayed:], wanted)
		replayed = len(lines)
		wantEqual(t, fmt.Sprint("the nodes that are on after round ", round), slices.Sorted(maps.Keys(on)), wanted)
		s.run(0, "plan --detailed-exitcode"+want)
		wantEqual(t, "the leased nodes", nodesOf(s.run(0, "status --cached --leased --json")), []nodeStatus{{Name: leased, Power: "on"}})
	}
	t.Logf("%d kills, %d of them after the first command to a device", done, midway)
}

func TestAStartThatACrashLeftUnsentKeepsItsNeedsOnUntilItsTimeout(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
settings { changes_need_apply = false }
variable "timeout" { default = "1h" }
node "leaf" {
  power "sim" {}
}
node "worker" {
  run_needs = "leaf"
  timeout   = var.timeout
  power "exec" {
    status    = ["sh", "-c", "exit 3"]
    off_codes = [3]
    on        = ["sh", "-c", "kill -9 $PPID"]
    off       = ["true"]
  }
}`)
	s.remove("machines.hcl")
	s.run(0, "apply --auto-approve")
	s.run(0, "request worker")
	s.start("apply --auto-approve").awaitEnd()
	s.run(0, "release worker")

	s.run(0, "reconcile")
	s.run(0, "status").wantText("1 on, 1 off", "its start was begun, and has not been seen to end")
	s.run(0, "why leaf").wantText("worker may still be running")
	await(t, "the leaf to be stopped", func() bool {
		s.run(0, "reconcile --var timeout=1s")
		return strings.Contains(s.run(0, "status --cached").printed(), "0 on, 2 off")
	})
}
