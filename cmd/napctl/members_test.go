package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

// sharedState gives each member a directory of its own, as it would have on a machine of its own.
const sharedState = `
variable "member" { default = "none" }
variable "endpoints" { default = %q }
state "etcd" {
  endpoints = split(",", var.endpoints)
  ttl       = %q
}
settings { state_dir = "state-${var.member}" }
`

// onEtcd lets one directory stand for several machines. With no record of where the state is, each finds it by its own variables.
func onEtcd(s *site, etcd *peer.Etcd, ttl string) *site {
	must(s.t, os.Mkdir(s.path(".napctl-state.json"), 0o700))
	s.write("state.hcl", fmt.Sprintf(sharedState, strings.Join(etcd.Endpoints, ","), ttl))
	return s
}

func (s *site) member(name, flags string) *process {
	s.t.Helper()
	p := s.start(fmt.Sprintf("manage --name %s --var member=%[1]s %s", name, flags))
	s.t.Cleanup(func() {
		if text := p.printed(); s.t.Failed() {
			s.t.Logf("%s:\n%s", name, text[max(len(text)-4000, 0):])
		}
	})
	return p
}

type memberStatus struct {
	Name, Role, Nodes string
	Count             int
}

type membersStatus struct {
	Members    []memberStatus
	Unassigned string
	Fences     []struct{ By, Action, Nodes string }
}

func (s *site) members() membersStatus {
	s.t.Helper()
	// With --retry it goes to etcd, and waits for no socket of a member that is paused.
	return decode[membersStatus](s.run(0, "status --members --json --retry"))
}

// awaitMembers takes such as "a leader n[1-2]".
func (s *site) awaitMembers(want ...string) {
	s.t.Helper()
	await(s.t, fmt.Sprintf("the members to be %q", want), func() bool {
		return slices.EqualFunc(s.members().Members, want, func(m memberStatus, want string) bool {
			return strings.TrimSpace(m.Name+" "+m.Role+" "+m.Nodes) == want
		})
	})
}

// twoRooms has machines that note which process switched them.
const twoRooms = `
node "switch" {
  watts = 10
  site  = "near"
  power "exec" {}
}
node "far[1-2]" {
  watts     = 10
  site      = "far"
  run_needs = "switch"
  power "exec" {}
}
node "any" {
  watts = 10
  power "exec" {}
}`

func TestMembersShareTheWorkAndTakeItOver(t *testing.T) {
	t.Parallel()
	s := onEtcd(newSite(t, twoRooms), peer.StartEtcd(t, 1), "3s")
	for _, node := range []string{"switch", "far1"} {
		s.write(node+".after", `echo "$name $PPID" >>senders`)
	}
	s.run(0, "apply --auto-approve")
	a := s.member("a", "--site near").awaitText("msg=leading")
	s.awaitMembers("a leader any,switch")
	s.run(0, "status --members").wantText("No member has: far[1-2]")
	b := s.member("b", "--site far").awaitText("msg=following")
	s.awaitMembers("a leader any,switch", "b member far[1-2]")
	s.run(1, "manage --name b --var member=other").wantText("b cannot join: a member of that name is running")

	// The need crosses from one member's group to the other's.
	s.run(0, "request far1 --wait --var member=b").wantText("Ready.")
	wantEqual(t, "the senders", s.lines("senders"), []string{fmt.Sprint("switch ", a.cmd.Process.Pid), fmt.Sprint("far1 ", b.cmd.Process.Pid)})

	// With the leader gone, nobody can reach the switch. It is left on, and the rest goes on.
	a.signal(syscall.SIGKILL).wantExit(killed)
	s.run(0, "request any --wait --var member=b").wantText("Ready.")
	s.awaitMembers("b leader any,far[1-2]")
	s.run(0, "release --all")
	s.awaitLine("log", "end off far1")
	s.run(0, "status switch --var member=b").wantText("unknown", "no member that is at work has its site")

	s.member("a", "--site near")
	s.awaitLine("log", "end off switch")
}

func TestAPausedMembersStepIsFenced(t *testing.T) {
	t.Parallel()
	s := onEtcd(newSite(t, strings.ReplaceAll(twoRooms, `"near"`, "null")), peer.StartEtcd(t, 1), "3s")
	s.run(0, "apply --auto-approve")
	a := s.member("a", "").awaitText("msg=leading")
	pauseWhileStarting := func(b *process, node string) {
		s.awaitMembers("a leader any,switch", "b member far[1-2]")
		s.touch(node + ".hold")
		s.run(0, "request "+node)
		s.awaitLine("log", "begin on "+node)
		b.signal(syscall.SIGSTOP)
		s.remove(node + ".hold")
		await(t, "a fence", func() bool { return len(s.members().Fences) == 1 })
	}
	b := s.member("b", "--site far")
	pauseWhileStarting(b, "far1")
	s.run(0, "release --all --var member=a")
	s.run(0, "why far1").wantText(`b claimed the step "on"`)
	s.run(0, "plan --detailed-exitcode")
	b.signal(syscall.SIGCONT)
	s.awaitLine("log", "end off switch")

	// One that is not coming back is cleared by hand.
	pauseWhileStarting(b, "far2")
	b.signal(syscall.SIGKILL).wantExit(killed)
	a.signal(syscall.SIGTERM)
	a.signal(syscall.SIGINT)
	await(t, "the leader to end", a.hasEnded)
	s.run(0, "release --all")
	s.run(0, "status --members").wantText("may yet be sent", "far2")
	s.run(1, "state unfence a").wantText("has no claim")
	s.run(0, "state unfence b").wantText("Dropped the claims on far2")
	s.run(0, "apply --auto-approve --lock-timeout 30s")
	s.wantOn("")
}

func TestAStopIsNotSentAgainToANodeThatIsNowHeld(t *testing.T) {
	t.Parallel()
	s := onEtcd(newSite(t, strings.ReplaceAll(twoRooms, `"near"`, "null")), peer.StartEtcd(t, 1), "3s")
	s.run(0, "apply --auto-approve")
	a := s.member("a", "").awaitText("msg=leading")
	b := s.member("b", "--site far")
	s.awaitMembers("a leader any,switch", "b member far[1-2]")
	s.run(0, "request far1 --wait")
	s.member("c", "--site far").awaitText("msg=following")
	s.touch("far1.hold")
	defer s.remove("far1.hold")
	s.run(0, "release --all")
	s.awaitLine("log", "begin off far1")
	s.run(0, "hold far1")
	b.signal(syscall.SIGKILL).wantExit(killed)
	a.awaitText("was not sent again")
	wantEqual(t, "the stops", []int{strings.Count(strings.Join(s.lines("log"), "\n"), "begin off far1")}, []int{1})
}

func TestTheCommandOfAKilledMemberIsFencedUntilItEnds(t *testing.T) {
	t.Parallel()
	s := onEtcd(newSite(t, managedSite), peer.StartEtcd(t, 1), "2s")
	s.run(0, "apply --auto-approve")
	a := s.member("a", "").awaitText("msg=leading")
	s.run(0, "request nas --wait --var member=a")
	s.touch("nas.hold")
	s.run(0, "release --all")
	s.awaitLine("log", "begin off nas")
	a.signal(syscall.SIGKILL).wantExit(killed)
	s.run(0, "request nas,switch")
	s.member("a", "")
	s.awaitLine("log", "end on switch")
	wantEqual(t, "the fences", []int{len(s.members().Fences)}, []int{1})
	s.remove("nas.hold")
	await(t, "the start after the late stop", func() bool {
		log := s.lines("log")
		return log[len(log)-1] == "end on nas" && slices.Contains(log, "end off nas")
	})
}

func TestMembersTakeUpWhatAnApplyAcceptsAndNothingElse(t *testing.T) {
	t.Parallel()
	s := onEtcd(newSite(t, managedSite), peer.StartEtcd(t, 1), "3s")
	s.run(0, "apply --auto-approve")
	a := s.member("a", "").awaitText("msg=leading")
	b := s.member("b", "").awaitText("msg=following")
	s.write("more.hcl", `node "new" {`+"\n"+`power "exec" {}`+"\n}\n"+`demand "more" { needs = "nas" }`)
	a.signal(syscall.SIGHUP).awaitText("a change is pending")
	s.run(0, "request n1 --wait --var member=b").wantText("Ready.")
	s.wantOn("", "n1", "switch")

	s.run(0, "apply --auto-approve --lock-timeout 30s")
	s.run(0, "request new --wait --var member=b").wantText("Ready.")
	await(t, "a member to have the new node", func() bool {
		return slices.ContainsFunc(s.members().Members, func(m memberStatus) bool { return strings.Contains(m.Nodes, "new") })
	})
	s.run(0, "release --all")
	s.awaitLine("log", "end off switch")
	s.awaitLine("log", "end off new")
	s.wantOn("", "nas")
	if printed := a.printed() + b.printed(); strings.Contains(printed, "level=ERROR") {
		t.Error(printed)
	}
}
