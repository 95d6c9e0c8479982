package main

import (
	"os"
	"testing"
)

const prompt = `Only "yes" approves`

// swapSite is about to start "new", and then to stop "old" and the "storage" that it needs.
func swapSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t, `
node "storage" {
  watts = 100
  power "exec" {}
}
node "old,bystander" {
  watts     = 200
  run_needs = "storage"
  power "exec" {}
  idle "exec" { command = ["sh", "machine.sh", "idle", each.name] }
}
node "new" {
  watts = 50
  power "exec" {}
}
demand "work" { needs = any_of("old", "new") }`)
	s.touch("storage.on", "old.on")
	s.run(0, "adopt --all")
	return s
}

var swapLog = []string{"begin on new", "end on new", "begin off old", "end off old", "begin off storage", "end off storage"}

func TestFleetThatChangesAtThePromptIsNotSwitched(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*site){
		"a dependent came up":     func(s *site) { s.touch("bystander.on") },
		"a job arrived":           func(s *site) { s.touch("old.busy") },
		"a node became unknown":   func(s *site) { s.touch("bystander.garbled") },
		"a node was taken back":   func(s *site) { s.run(0, "adopt --undo old") },
		"the replacement is dead": func(s *site) { s.touch("new.garbled") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := swapSite(t)
			apply := s.start("apply").awaitText(prompt)
			change(s)
			apply.approve().wantExit(1).wantText("the fleet has changed since the plan was made", "Nothing was switched")
			s.wantLog()
		})
	}
}

func TestNoLockIsHeldAtThePrompt(t *testing.T) {
	t.Parallel()
	s := swapSite(t)
	first := s.start("apply").awaitText(prompt)
	s.run(0, "apply --auto-approve")
	s.wantLog(swapLog...)
	first.approve().wantExit(1).wantText("the fleet has changed")
	s.wantLog(swapLog...)
}

func TestApprovalAddsNoStopThatWasNotShown(t *testing.T) {
	t.Parallel()
	s := swapSite(t)
	s.write("late.hcl", "node \"late\" {\n  watts = 500\n  power \"exec\" {}\n}")
	s.run(0, "adopt late")
	apply := s.start("apply").awaitText(prompt)
	s.touch("late.on")
	apply.approve().wantExit(0)
	s.wantLog(swapLog...)
}

func TestCtrlCAtThePromptSwitchesNothing(t *testing.T) {
	t.Parallel()
	s := swapSite(t)
	s.start("apply").awaitText(prompt).signal(os.Interrupt).wantExit(1).wantText("interrupted; nothing was switched")
	s.wantLog()
}
