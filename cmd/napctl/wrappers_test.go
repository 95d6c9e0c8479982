package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
)

func sleepingNAS(t *testing.T) *site {
	t.Helper()
	s := newSite(t, `
node "switch" {
  power "exec" {}
}
node "nas" {
  run_needs = "switch"
  power "exec" {}
}`)
	s.run(0, "apply")
	return s
}

// typed takes arguments as they are.
func (s *site) typed(args ...string) *process {
	p := s.prepare("")
	p.cmd.Args = append(p.cmd.Args, args...)
	return p
}

func (s *site) wantNoLease() {
	s.t.Helper()
	wantEqual(s.t, "the leased nodes", nodesOf(s.run(0, "status --leased --json")), nil)
}

func TestWrappersWakeTheHostAndRunTheRealProgram(t *testing.T) {
	t.Parallel()
	sshd, s, home := peer.StartSSHD(t), sleepingNAS(t), t.TempDir()
	peer.Program(t, "rsync")
	peer.Program(t, "nc")
	must(t, os.WriteFile(filepath.Join(home, "file"), []byte("text\n"), 0o600))
	proxy := "ProxyCommand napctl run --nodes %n -- nc %h %p"
	for _, c := range []struct {
		args   []string
		code   int
		stdout string
	}{
		{[]string{"ssh", "-F", sshd.Config, "-v", "nas", "ls", s.path("nas.on"), "--help", ">/dev/null;", "echo", "-json;", "exit 7"}, 7, "-json\n"},
		{[]string{"--wait-timeout", "1m", "scp", "-F", sshd.Config, "file", "nas:" + s.path("by-scp")}, 0, ""},
		{[]string{"rsync", "-e", "ssh -F " + sshd.Config, "--archive", "file", "nas.example.org:" + s.path("by-rsync")}, 0, ""},
		// The recipe for plain ssh.
		{[]string{"run", "--nodes", "switch", "ssh", "-F", sshd.Config, "-o", proxy, "nas", "cat", s.path("by-scp"), s.path("by-rsync")}, 0, "text\ntext\n"},
	} {
		p := s.typed(c.args...)
		p.cmd.Dir, p.cmd.Env = home, append(environment(), "NAPCTL_DIR="+s.dir)
		wantEqual(t, "stdout", []string{p.launch().wantExit(c.code).stdout.String()}, []string{c.stdout})
		s.wantOn("", "nas", "switch")
		await(t, "the end of the lease", func() bool { return len(nodesOf(s.run(0, "status --leased --json"))) == 0 })
		s.run(0, "reconcile")
		s.wantOn("")
	}
	s.run(0, "ssh -F "+sshd.Config+" elsewhere true")
	s.wantOn("")
}

func TestAWrapperPassesSignalsOn(t *testing.T) {
	t.Parallel()
	s := sleepingNAS(t)
	s.env = append(s.env, "NAPCTL_VAR_password=hunter2")
	catcher := s.typed("run", "--nodes", "nas", "--", "sh", "-c", `trap 'exit 9' TERM; echo "up$NAPCTL_VAR_password."; while :; do sleep 0.02; done`)
	catcher.launch().awaitText("up.")
	s.run(0, "reconcile")
	s.wantOn("", "nas", "switch")
	catcher.signal(syscall.SIGTERM).wantExit(9)
	s.wantNoLease()

	victim := s.typed("run", "--nodes", "nas", "--", "sh", "-c", "echo up; exec sleep 60").launch().awaitText("up\n")
	victim.signal(syscall.SIGHUP).wantExit(killed)
	wantEqual(t, "the signal", []syscall.Signal{victim.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal()}, []syscall.Signal{syscall.SIGHUP})
	s.wantNoLease()
}

func TestAKilledWrappersLeaseRunsOutByItself(t *testing.T) {
	t.Parallel()
	s := sleepingNAS(t)
	s.typed("run", "--nodes", "nas", "--", "sh", "-c", "kill -KILL $PPID").launch().wantExit(killed)
	s.run(0, "plan --detailed-exitcode")
	s.run(2, "plan --detailed-exitcode --at "+time.Now().Add(6*time.Minute).Format(time.RFC3339)).wantText("0 on, 2 off")
}

func TestAWrapperRunsNothingWithoutItsNodes(t *testing.T) {
	t.Parallel()
	s := sleepingNAS(t)
	s.run(1, "run --nodes nas -- no-such-program").wantText("cannot run no-such-program")
	s.run(1, "run --nodes nsa -- true").wantText("did you mean nas?")
	s.wantLog()
	s.touch("switch.broken")
	s.run(3, "run --nodes nas -- touch ran").wantText("nas is not ready", "touch was not run")
	s.wantNoLease()
	if _, err := os.Stat(s.path("ran")); err == nil {
		t.Error("the command ran")
	}
}

func TestAWrapperWaitsForNoBootButItsOwn(t *testing.T) {
	t.Parallel()
	s := sleepingNAS(t)
	s.touch("nas.hold")
	s.run(0, "request nas")
	s.run(0, "run --nodes switch -- echo ran").wantText("ran", "Left while starting: nas")
	s.remove("nas.hold")
	s.run(0, "reconcile")
	s.wantOn("", "nas", "switch")
}

func TestOverlappingCallsOfSlurmAllTakeEffect(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "switch" {
  power "exec" {}
}
node "n[1-4]" {
  run_needs    = "switch"
  manual_grace = "0s"
  power "exec" {}
}
queue "slurm" {
  nodes      = "n[1-4]"
  power_save = true
}`)
	s.touch("switch.on", "n4.on", "n1.hold")
	s.run(0, "adopt --all")
	s.run(0, "apply").wantText("No changes.")
	s.env = []string{"GORACE=atexit_sleep_ms=0", "SLURM_CONF=" + os.DevNull}

	slow := s.start("slurm resume n1")
	s.awaitLine("log", "begin on n1")
	s.run(0, "slurm resume n[2-3]")
	s.run(3, "slurm resume n[2,9]").wantText("no node of Slurm's is named n9")
	s.run(1, "slurm suspend n3.elsewhere.example,switch")
	suspend := s.start("slurm suspend n[2,4]")
	s.remove("n1.hold")
	slow.wantExit(0)
	suspend.wantExit(0)
	s.wantOn("", "n1", "n3", "switch")

	// Once it is on again, by whatever hand, Slurm may give it jobs.
	s.touch("n4.on")
	s.run(0, "slurm fail n1")
	s.run(0, "slurm suspend n3")
	s.wantOn("", "n4", "switch")
	s.run(0, "slurm suspend n4")
	s.wantOn("")
}

func TestANameFullOfShellCharactersStaysText(t *testing.T) {
	t.Parallel()
	const name = "$(touch${IFS}x);`id`'q'\"d\"|&*"
	sshd := peer.StartSSHD(t)
	s := newSite(t, "")
	s.write("main.hcl", fmt.Sprintf(`
node "head" { always_on = true }
node %q {
  power "exec" {
    via        = "head"
    ssh_config = %q
    status     = ["test", "-e", "%[3]s/${each.name}"]
    off_codes  = [1]
    on         = ["touch", "%[3]s/${each.name}"]
    off        = ["rm", "%[3]s/${each.name}"]
  }
}`, strings.ReplaceAll(name, "${", "$${"), sshd.Config, s.dir))
	s.run(0, "apply")
	s.typed("run", "--nodes", name, "--", "test", "-e", name).launch().wantExit(0)
	s.run(0, "reconcile")
	s.wantOn("", "head")
}

func TestNoCallOfSlurmIsLost(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, `
node "n[1-2]" {
  power "exec" {}
}
queue "slurm" {
  nodes      = "n[1-2]"
  power_save = true
}`)
	s.write("edit.hcl", `demand "half" {`)
	s.run(0, "slurm resume n1")

	db, err := os.ReadFile(s.path(".napctl/state.db"))
	must(t, err)
	s.write(".napctl/state.db", "damaged for a while")
	s.run(1, "slurm resume n2").wantText("The call is kept")
	s.run(1, "slurm suspend n1").wantText("The call is kept")
	s.write(".napctl/state.db", string(db))
	s.run(0, "reconcile")
	s.wantOn("", "n2")
}
