package main

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

const chain = `
node "base" {
  power "exec" {}
}
node "top" {
  run_needs = "base"
  power "exec" {}
}
demand "work" { needs = "top" }`

var chainUp = []string{"begin on base", "end on base", "begin on top", "end on top"}

// heldApply returns an apply whose first step goes on until base.hold is removed.
func heldApply(t *testing.T) (*site, *process) {
	t.Helper()
	s := newSite(t, chain)
	s.touch("base.hold")
	apply := s.start("apply --auto-approve")
	s.awaitLine("log", "begin on base")
	return s, apply
}

func TestFirstSignalFinishesTheStepUnderWayAndBeginsNoOther(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s, apply := heldApply(t)
			apply.signal(signal).awaitText("Interrupted. Waiting for 1 step under way")
			s.remove("base.hold")
			apply.wantExit(3).wantText("Not begun:\n  top", "Apply interrupted: 1 on, 0 off")
			s.wantLog(chainUp[:2]...)
			s.run(0, "apply --auto-approve")
			s.wantLog(chainUp...)
		})
	}
}

func TestSecondSignalLeavesWithoutWaiting(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s, apply := heldApply(t)
			apply.signal(signal).awaitText("interrupt again")
			apply.signal(signal).wantExit(3).wantText("Left while starting: base", "Apply interrupted: 0 on, 0 off")
			s.remove("base.hold", "log")
			s.run(0, "apply --auto-approve")
			s.wantLog(chainUp...)
		})
	}
}

func TestLockNamesItsHolderAndLetsReadersIn(t *testing.T) {
	t.Parallel()
	s, holder := heldApply(t)
	pid := fmt.Sprintf("pid %d on", holder.cmd.Process.Pid)
	s.run(1, "apply --auto-approve").wantText("another run holds the lock: napctl apply by", pid, "--lock-timeout")
	s.run(1, "apply --auto-approve --lock-timeout 100ms").wantText("Waiting up to 100ms", "another run holds the lock")
	s.start("apply --auto-approve --lock-timeout 1h").awaitText("Waiting up to").signal(os.Interrupt).wantExit(1)
	for _, args := range []string{"status", "plan", "adopt top"} {
		s.run(0, args)
	}

	waiter := s.start("apply --auto-approve --lock-timeout 1h").awaitText(pid)
	s.remove("base.hold")
	holder.wantExit(0)
	waiter.wantExit(0).wantText("No changes.")
	s.wantLog(chainUp...)
}

func TestLockDiesWithItsProcess(t *testing.T) {
	t.Parallel()
	s, holder := heldApply(t)
	holder.signal(os.Kill).wantExit(killed)
	// The command that it ran is still there, and must not have inherited the lock.
	s.run(0, "apply --auto-approve --all-off")
	s.remove("base.hold")
	s.awaitLine("log", "end on base")
	// The start was journalled before it was sent, so the node is napctl's to stop.
	s.run(0, "status base --json").wantText(`"adopted": true`)
	s.run(0, "apply --auto-approve")
	s.wantLog(chainUp...)
}

// interruptedStop returns a site whose "top" took a soft-off, and is still on, when napctl was killed.
func interruptedStop(t *testing.T) *site {
	t.Helper()
	s := newSite(t, chain)
	s.run(0, "apply --auto-approve")
	s.write("top.after", "kill -KILL $PPID; exit")
	s.run(killed, "apply --auto-approve --all-off")
	s.remove("top.after", "log")
	s.run(0, "status top").wantText("its stop was begun")
	return s
}

func TestInterruptedStopIsFinishedByTheNextApply(t *testing.T) {
	t.Parallel()
	s := interruptedStop(t)
	s.run(0, "apply --auto-approve --all-off")
	s.wantLog("begin off top", "end off top", "begin off base", "end off base")
}

func TestInterruptedStopOfAWantedNodeCountsForNothingUntilItIsOff(t *testing.T) {
	t.Parallel()
	s := interruptedStop(t)
	s.run(3, "apply --auto-approve").wantText("Demand that cannot be met")
	s.wantLog()
	s.remove("top.on")
	s.run(0, "apply --auto-approve")
	s.wantLog("begin on top", "end on top")
}

func TestClosedOutputDoesNotEndAnApply(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--no-color", "--json"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, chain)
			reader, writer, err := os.Pipe()
			must(t, err)
			defer writer.Close()
			must(t, reader.Close())
			apply := s.prepare("apply --auto-approve " + flags)
			apply.cmd.Stdout, apply.cmd.Stderr = writer, writer
			apply.launch().wantExit(0)
			s.wantLog(chainUp...)
		})
	}
}

func TestOutputThatNobodyReadsHoldsUpNoStep(t *testing.T) {
	t.Parallel()
	s := newSite(t, chain)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	// More than a pipe holds, so that every later write blocks.
	go func() { _, _ = writer.Write(make([]byte, 4<<20)) }()
	apply := s.prepare("apply --auto-approve")
	apply.cmd.Stderr = writer
	apply.launch()
	s.awaitLine("log", "end on top")
	s.run(0, "apply --auto-approve --lock-timeout 1h")
	must(t, reader.Close())
	apply.wantExit(0)
}

func TestLostTerminalDoesNotEndAnApply(t *testing.T) {
	t.Parallel()
	s, apply := heldApply(t)
	apply.signal(syscall.SIGHUP)
	s.remove("base.hold")
	apply.wantExit(0)
	s.wantLog(chainUp...)
}

func TestANodeThatComesOnDuringARunKeepsItsNeedsOn(t *testing.T) {
	t.Parallel()
	s := newSite(t, managedSite)
	s.touch("switch.on", "n1.on", "n1.hold")
	s.run(0, "apply")
	s.run(0, "adopt --all")
	cron := s.start("reconcile")
	s.awaitLine("log", "begin off n1")
	s.touch("n2.on")
	s.remove("n1.hold")
	cron.awaitEnd().wantText("n2 has come on, and needs it")
	s.wantOn("", "n2", "switch")
}
