package main

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/testing/peer"
)

// Each test here is a failure that was reported against another tool, and that any device can have.

func TestAnyDeviceFailureBlocksOnlyItsDependents(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "a,b" {
  power "exec" {}
}
node "on_a" {
  run_needs = "a"
  power "exec" {}
}
node "on_b" {
  run_needs = "b"
  power "exec" {}
}
demand "both" { needs = ["on_a", "on_b"] }`)
	s.touch("a.broken")
	s.run(3, "apply --auto-approve").wantText("a: start failed", "the relay is stuck", "Apply incomplete: 2 on")
	s.wantOn("", "b", "on_b")
	if slices.Contains(s.lines("log"), "begin on on_a") {
		t.Error("on_a was started without a")
	}
}

func TestAnyDeviceDependentWaitsForReadyAndNotForPower(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "db" {
  power "exec" {}
  ready "exec" { command = ["sh", "machine.sh", "ready", each.name] }
}
node "app" {
  run_needs = "db"
  power "exec" {}
}
demand "serve" { needs = "app" }`)
	s.touch("db.unready")
	apply := s.start("apply --auto-approve")
	await(t, "three ready checks", func() bool { return strings.Count(strings.Join(s.lines("probes"), "\n"), "ready db") >= 3 })
	s.wantLog("begin on db", "end on db")
	s.remove("db.unready")
	apply.wantExit(0)
	s.wantLog("begin on db", "end on db", "begin on app", "end on app")
}

func TestAnyDeviceInAChassisThatIsOffIsNotProbed(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "chassis" {
  power "exec" {}
}
node "blade[1-2]" {
  powered_by = "chassis"
  power "exec" {}
}`)
	wantEqual(t, "the status", nodesOf(s.run(0, "status --json")), []nodeStatus{
		{"blade1", "off", "no power from chassis"}, {"blade2", "off", "no power from chassis"}, {"chassis", "off", ""},
	})
	wantEqual(t, "the probes", s.lines("probes"), []string{"status chassis"})
}

func TestAnyDeviceThatMissedItsBootTimeoutIsBackedOffAndTriedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
variable "timeout" { default = "1m" }
node "slow" {
  timeout = var.timeout
  power "exec" {}
}
demand "work" { needs = "slow" }`)
	s.touch("slow.hold")
	s.run(3, "apply --auto-approve --var timeout=1s").wantText("slow: start failed: timed out")
	s.remove("slow.hold", "log")
	s.run(3, "apply --auto-approve").wantText("slow is backed off", "left alone until")
	s.wantLog()

	// This stands in for the minute that passes.
	editRecord(s, "slow", func(r *state.Record) { r.FailedStart.Until = time.Now() })
	s.run(0, "apply --auto-approve")
	s.wantLog("begin on slow", "end on slow")
}

func TestAnyDeviceSecretIsInNoOutputFileOrArgumentList(t *testing.T) {
	t.Parallel()
	const canary, literal = "canary-from-a-variable", "canary-in-the-file"
	s := newSite(t, `
variable "token" { sensitive = true }
node "works" {
  power "exec" { env = { TOKEN = var.token } }
  ready "exec" {
    command = ["sh", "arguments.sh"]
    stdin   = var.token
  }
}
node "blurts" {
  power "exec" {
    on    = ["sh", "-c", "echo \"denied: $TOKEN\" >&2; cat >&2; exit 1"]
    env   = { TOKEN = var.token }
    stdin = "`+literal+`"
  }
}
demand "both" { needs = ["works", "blurts"] }`)
	s.env = append(s.env, "NAPCTL_VAR_token="+canary)
	s.run(3, "apply --auto-approve").wantText("denied: (sensitive)")
	s.run(3, "apply --auto-approve --retry --json")
	s.run(3, "plan --json")
	for _, args := range []string{"status", "why blurts", "graph"} {
		s.run(0, args)
	}
	for _, mistyped := range []string{"plan --var " + canary, "plan --var token " + canary, "plan --vars=token=" + canary} {
		s.run(1, mistyped)
	}
	s.write("wrong.hcl", `node "leaks" {
  power "exec" { on = ["login", var.token] }
}`)
	s.run(1, "validate --json").wantText("wrong.hcl:2")
	wantArgumentsRecorded(s)
	s.wantNoLeak(canary, literal)
}

func TestAnyDeviceIsSwitchedOnOnlyOnceItsShutdownHasEnded(t *testing.T) {
	t.Parallel()
	// As a real BMC does, sim takes a power-on during a shutdown and does nothing.
	s := newSite(t, `
variable "wanted" { default = [] }
variable "delay" { default = "3s" }
node "server" {
  power "sim" {
    initial = "on"
    delay   = var.delay
  }
}
demand "work" { needs = var.wanted }`)
	s.write("wanted.vars", "wanted = [\"server\"]\ndelay = \"0s\"\n")
	s.run(0, "adopt server")
	stop := s.start("apply --auto-approve")
	awaitSimCommand(s, "server")
	stop.signal(os.Kill).wantExit(killed)
	// Off the record, the shutdown is one that somebody else began.
	editRecord(s, "server", func(r *state.Record) { r.Stopping = false })
	s.run(0, "apply --auto-approve --var-file wanted.vars").wantText("server: on after")
	s.wantOn("", "server")
}

func TestAnyDeviceRefusedLoginIsTriedOnceAndBacksReadsOff(t *testing.T) {
	t.Parallel()
	bmc := peer.StartBMC(t, peer.BMCOptions{On: true})
	r := startRelay(t, bmc.Address)
	s := bmcSite(t, bmc, r.address, "")
	const outdated = "outdated-canary"
	right := s.env
	s.env = append(slices.Clone(right), "NAPCTL_VAR_password="+outdated)
	s.run(0, "status").wantText("0 on, 0 off, 1 unknown", "refused")
	s.run(0, "status").wantText("0 on, 0 off, 1 unknown", "left alone until")
	s.run(3, "apply --auto-approve --all-on")
	wantEqual(t, "the logins tried and the sessions left", []int{int(r.logins.Load()), bmc.Sessions()}, []int{1, 0})

	s.env = right
	s.wantOn("", "server")
	s.wantNoLeak(outdated, bmc.Password)
}

func TestAnyDeviceAtAnIPv6AddressWorks(t *testing.T) {
	t.Parallel()
	bmc := peer.StartBMC(t, peer.BMCOptions{IPv6: true})
	s := bmcSite(t, bmc, bmc.Address, "")
	s.run(0, "apply --auto-approve --all-on")
	wantEqual(t, "the commands", commandsOf(bmc), []string{"on"})
}

// No test can listen on port 623, so the spellings without a port are shown to be that same address.
func TestAnyDeviceIPv6AddressHasThreeSpellings(t *testing.T) {
	t.Parallel()
	node := func(name, address string) string {
		return fmt.Sprintf("node %q {\n  power \"ipmi\" {\n    address = %q\n    username = \"u\"\n    password = \"p\"\n  }\n}\n", name, address)
	}
	full := node("a", net.JoinHostPort("::1", "623"))
	newSite(t, full+node("b", "[::1]:624")).run(0, "validate")
	for _, address := range []string{"::1", "[::1]"} {
		newSite(t, full+node("b", address)).run(1, "validate").wantText("Two nodes on one device", "[::1]:623")
	}
}

func TestAnyDeviceErrorThatHoldsTheWordOnIsUnknown(t *testing.T) {
	t.Parallel()
	s := newSite(t, "node \"n\" {\n  power \"exec\" {}\n}")
	s.touch("n.garbled")
	s.run(0, "status").wantText("0 on, 0 off, 1 unknown", "power is on standby")
	s.run(3, "apply --auto-approve --all-on")
	s.wantLog()
}

func TestAnyDeviceIsNeverSwitchedByACommandThatOnlyLooks(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "wanted,unwanted" {
  power "exec" {}
}
demand "work" { needs = "wanted" }`)
	s.touch("unwanted.on")
	s.run(0, "adopt --all")
	for _, flags := range []string{"", "--all-on", "--all-off", "--json --retry --parallelism 1"} {
		s.run(2, "plan --detailed-exitcode "+flags)
		s.run(0, "why unwanted "+flags)
	}
	s.run(0, "status --retry")
	s.run(0, "graph --retry")
	// A flag of the other command is refused, and not ignored.
	for _, args := range []string{"plan --auto-approve", "apply --auto-approve --dry-run", "apply --auto-approve --observed x.json"} {
		s.run(1, args).wantText("unknown flag")
	}
	s.wantLog()
}
