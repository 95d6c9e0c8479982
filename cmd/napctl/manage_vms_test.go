package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// hosts declares three of four cores each, with more attributes for the nodes and for their hypervisors.
func hosts(node, hypervisor string) string {
	return fmt.Sprintf(`
node "host[1-3]" {
  watts    = 100
  capacity = { cores = 4 }
  %s
  hypervisor "sim" {
    %s
  }
}
`, node, hypervisor)
}

const (
	allOn      = `power "sim" { initial = "on" }`
	aGuestEach = `guests = ["web${each.number}"]`
)

// manageVMs adopts the hosts only after the first apply, which therefore leaves all the work to the daemon.
func manageVMs(t *testing.T, config, flags string) (*site, *process) {
	t.Helper()
	s := appliedSite(t, config)
	s.run(0, "adopt --all")
	return s, s.manage("--interval 200ms " + flags)
}

type vmStatus struct {
	Name, State, Host string
	Use               map[string]float64 `json:"estimated_use"`
}

func (s *site) vms() []vmStatus {
	s.t.Helper()
	var answer struct{ VMs []vmStatus }
	must(s.t, json.Unmarshal([]byte(s.call(200, "GET /v1/vms", "")), &answer))
	return answer.VMs
}

// awaitVMs takes a pattern for a list such as "web1 running host1, web2 off".
func (p *process) awaitVMs(pattern string) {
	p.t.Helper()
	var seen []string
	defer func() {
		if p.t.Failed() {
			p.t.Logf("the VMs are %q, and the daemon printed:\n%s", seen, p.printed())
		}
	}()
	wanted := regexp.MustCompile("^" + pattern + "$")
	await(p.t, pattern, func() bool {
		seen = nil
		for _, vm := range p.vms() {
			seen = append(seen, strings.TrimSpace(vm.Name+" "+vm.State+" "+vm.Host))
		}
		return wanted.MatchString(strings.Join(seen, ", "))
	})
}

// awaitRounds gives the daemon its chance to do what it should not. The last of the rounds rests on readings from after the call.
func (s *site) awaitRounds() {
	s.t.Helper()
	rounds := func() int {
		n, err := strconv.Atoi(regexp.MustCompile(`\nnapctl_rounds_total (\d+)`).FindStringSubmatch(s.call(200, "GET /metrics", ""))[1])
		must(s.t, err)
		return n
	}
	before := rounds()
	await(s.t, "more rounds", func() bool { return rounds() >= before+4 })
}

// wantSteps checks every step that the daemon has journalled, in the order of their beginnings.
func (s *site) wantSteps(pattern string) {
	s.t.Helper()
	type deed struct{ Command, Action, Node, Result string }
	var steps []string
	for _, d := range decode[struct{ Entries []deed }](s.run(0, "history --json")).Entries {
		if d.Command == "manage" && d.Action != "seen" {
			steps = append(steps, strings.TrimSuffix(d.Action+" "+d.Node+" "+d.Result, " done"))
		}
	}
	if got := strings.Join(steps, ", "); !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
		s.t.Fatalf("the steps are %q, want %q:\n%s", got, pattern, s.run(0, "history").printed())
	}
}

func (p *process) reload(config string) {
	p.t.Helper()
	p.write("main.hcl", config)
	p.signal(syscall.SIGHUP).awaitText("msg=reloaded")
}

func (s *site) submit(name string, cores int) {
	s.t.Helper()
	s.call(200, "POST /v1/vms", fmt.Sprintf(`{"name": %q, "size": {"cores": %d}}`, name, cores))
}

func TestSubmittedVMsWakeHostsAndRemovedOnesLetThemSleep(t *testing.T) {
	t.Parallel()
	const secret = "a-template-not-to-be-shown"
	config := hosts(`power "sim" {}`+"\n"+`linger = "1h"`, "") + `placement { template = "` + secret + ` @NAME@" }` + followsFiles
	s := appliedSite(t, config)
	// With so long an interval, only the submission itself can be the cause of a round.
	daemon := s.manage("")
	s.submit("a", 3)
	daemon.awaitVMs("a running host1")
	s.submit("b", 3)
	daemon.awaitVMs("a running host1, b running host2")
	s.run(0, "status b").wantText("running  b    host2  3 cores  submitted")
	s.run(1, "hold b").wantText("b is a VM")
	s.run(1, "stop b").wantText("b is a VM")

	s.call(200, "DELETE /v1/vms/b", "")
	daemon.awaitVMs("a running host1")
	s.run(0, "status")
	s.wantSteps("on host1, start_vm a, on host2, start_vm b, stop_vm b")
	daemon.reload(strings.Replace(config, `"1h"`, `"1ms"`, 1))
	await(t, "the stop of host2", func() bool {
		s.run(0, "status")
		return strings.Contains(daemon.printed(), `msg="step done" node=host2 action=off`)
	})
	daemon.signal(syscall.SIGTERM).wantExit(0)
	s.wantOn("", "host1")
	s.wantNoLeak(secret)
}

func TestVMSubmittedWhileItsHostStopsDoesNotWaitForTheInterval(t *testing.T) {
	t.Parallel()
	s := newSite(t, hosts(`power "exec" {}`, ""))
	s.touch("host1.on", "host1.hold")
	s.run(0, "apply")
	s.run(0, "adopt host1")
	daemon := s.manage("")
	s.awaitLine("log", "begin off host1")
	s.call(200, "POST /v1/vms", `{"name": "a", "size": {"cores": 1}, "hosts": "host1"}`)
	await(t, "the round that the submission causes", func() bool { return strings.Count(daemon.printed(), "msg=plan") > 1 })
	s.remove("host1.hold")
	daemon.awaitVMs("a running host1")
	s.wantLog("begin off host1", "end off host1", "begin on host1", "end on host1")
}

func TestNewVMsArePlacedByTheChosenRule(t *testing.T) {
	t.Parallel()
	for rule, want := range map[string][]string{"first_fit": {"host1", "host1", "host1"}, "round_robin": {"host2", "host3", "host1"}} {
		t.Run(rule, func(t *testing.T) {
			t.Parallel()
			s, daemon := manageVMs(t, hosts(allOn+"\n"+`linger = "1h"`, `guests = each.number == 1 ? ["web"] : []`)+`
vm "web" { size = { cores = 1 } }
placement { new_vms = "`+rule+`" }`, "")
			for i, host := range want {
				s.submit(fmt.Sprint("new", i), 1)
				daemon.awaitVMs(fmt.Sprintf(".*new%d running %s, web running host1", i, host))
			}
			s.wantSteps("start_vm new0, start_vm new1, start_vm new2")
		})
	}
}

func TestOverloadedHostIsRelievedOntoOneThatIsWoken(t *testing.T) {
	t.Parallel()
	s, daemon := manageVMs(t, hosts(`power "sim" { initial = each.number == 1 ? "on" : "off" }`,
		"load = 2000\n"+`guests = each.number == 1 ? ["web1", "web2"] : []`)+`
vm "web[1-2]" { size = { cores = 1 } }
placement {
  monitor   = ["cores"]
  window    = "1ms"
  underload = 0
}`, "")
	daemon.awaitVMs("web1 running (host1, web2 running host2|host2, web2 running host1)")
	daemon.awaitText("host1 is overloaded")
	s.awaitRounds()
	s.wantSteps("on host2, migrate web.")
}

// By their sizes no two of these fit on a host, and by their use all do.
func idleVMs(placement string) string {
	return hosts(allOn, "load = 100\n"+aGuestEach) + `
vm "web[1-3]" { size = { cores = 3 } }
placement {
  monitor = ["cores"]
  ` + placement + "\n}"
}

// awaitConsolidation waits until one host is on, with all three VMs.
func (p *process) awaitConsolidation() {
	p.t.Helper()
	await(p.t, "two hosts to be off", func() bool { return strings.Contains(p.call(200, "GET /v1/fleet", ""), `"on":1,"off":2,`) })
	p.awaitVMs(fmt.Sprintf("web1 running %s, web2 running %[1]s, web3 running %[1]s", p.vms()[0].Host))
}

func TestUnderloadedHostsAreEmptiedBetweenConsolidations(t *testing.T) {
	t.Parallel()
	_, daemon := manageVMs(t, idleVMs(`consolidate_every = "1h"`), "")
	daemon.awaitConsolidation()
}

func TestConsolidationWaitsForItsPeriod(t *testing.T) {
	t.Parallel()
	s, daemon := manageVMs(t, idleVMs("underload = 0\n"+`consolidate_every = "1h"`)+followsFiles, "")
	await(t, "an estimate of use", func() bool { return s.vms()[0].Use["cores"] > 0 })
	s.awaitRounds()
	s.wantSteps("")
	daemon.reload(idleVMs("underload = 0\n"+`consolidate_every = "1s"`) + followsFiles)
	daemon.awaitConsolidation()
}

func TestVMOfAFailedHostIsRestartedOnlyOnceTheHostIsConfirmedOff(t *testing.T) {
	t.Parallel()
	config := hosts(`power "exec" {}`, `guests = each.number == 1 ? ["web"] : []`+"\nfail = false") + `vm "web" { size = { cores = 1 } }` + followsFiles
	s := newSite(t, config)
	s.touch("host1.on")
	s.run(0, "apply --auto-approve")
	daemon := s.manage("--interval 200ms")

	s.touch("host1.garbled")
	daemon.reload(strings.Replace(config, "fail = false", `fail = each.number == 1 ? "list" : "false"`, 1))
	daemon.awaitVMs("web unknown host1")
	s.awaitRounds()
	s.wantSteps("")
	s.run(0, "why web").wantText("is left alone", "neither listed nor confirmed off")

	// It has died, and will not start again.
	s.touch("host1.broken")
	s.remove("host1.on", "host1.garbled")
	daemon.awaitVMs("web running host2")
	s.wantSteps("(on host1 failed, )?on host2, start_vm web")
}

const smallVMs = `
vm "web[1-3]" { size = { cores = 1 } }
placement { consolidate_every = "1ms" }`

func TestMigrationsOutlastObservationsAndEndWithTheirSourcesStopped(t *testing.T) {
	t.Parallel()
	s, daemon := manageVMs(t, hosts(allOn, `delay = "2s"`+"\n"+aGuestEach)+smallVMs, "")
	daemon.awaitConsolidation()
	s.awaitRounds()
	s.wantSteps("migrate web., (migrate web., off host.|off host., migrate web.), off host.")
}

func TestDryRunMovesNoVM(t *testing.T) {
	t.Parallel()
	s, daemon := manageVMs(t, hosts(allOn, aGuestEach)+smallVMs, "--dry-run")
	s.submit("new", 1)
	daemon.awaitText("start_vm=new migrate=web")
	s.awaitRounds()
	daemon.awaitVMs("new off, web1 running host1, web2 running host2, web3 running host3")
	s.wantSteps("")
}
