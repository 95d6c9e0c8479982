package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const managedSite = `
node "switch" {
  watts = 1
  power "exec" {}
}
node "n[1-3]" {
  watts     = 10
  run_needs = "switch"
  power "exec" {}
  idle "exec" { command = ["sh", "machine.sh", "idle", each.name] }
}
node "nas" {
  watts = 5
  power "exec" {}
}`

// manage starts a daemon whose interval is too long to have a part in any test, and waits for its first observation.
func (s *site) manage(flags string) *process {
	s.t.Helper()
	daemon := s.start("manage --interval 5m " + flags).awaitText("msg=managing")
	await(s.t, "the first full round", func() bool {
		return !strings.Contains(s.call(200, "GET /metrics", ""), "last_full_round_timestamp_seconds 0\n") || strings.Contains(daemon.printed(), "msg=plan")
	})
	return daemon
}

func appliedSite(t *testing.T, config string) *site {
	t.Helper()
	s := newSite(t, config)
	s.run(0, "apply --auto-approve")
	return s
}

// call makes a request through the socket, and returns the answer.
func (s *site) call(status int, route, body string) string {
	s.t.Helper()
	// The site's own path may be too long for an address.
	dir, err := os.Open(s.dir)
	must(s.t, err)
	defer dir.Close()
	link := fmt.Sprintf("/proc/self/fd/%d/.napctl.sock", dir.Fd())
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", link)
	}}}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, "http://localhost"+path, strings.NewReader(body))
	must(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(s.t, err)
	if response.StatusCode != status {
		s.t.Fatalf("%s gave %d, want %d: %s", route, response.StatusCode, status, answer)
	}
	return string(answer)
}

func TestDaemonServesRequestsAndStopsWhatIsReleased(t *testing.T) {
	t.Parallel()
	s := newSite(t, managedSite)
	s.run(1, "manage").wantText("no apply has ever run")
	s.run(1, "manage list").wantText("no `napctl manage` is running")
	s.run(0, "apply --auto-approve")
	daemon := s.manage("")
	s.run(1, "manage").wantText("another `napctl manage` is running")
	s.run(0, "manage list").wantText("There are no managers.")
	s.run(1, "manage stop room --clear").wantText(`no manager is named "room"`)

	s.run(0, "request n1 --wait --reason <b>").wantText("Ready.")
	s.run(0, "hold nas --reason disks")
	viaDaemon := s.run(0, "status").wantText("<b>", "disks").stdout.String()
	wantEqual(t, "the status", []string{viaDaemon}, []string{s.run(0, "status --retry").stdout.String()})
	s.run(0, "unhold nas").wantText("Ended the hold of nas")
	s.run(0, "release --all").wantText("Released n1.")
	s.awaitLine("log", "end off switch")
	s.wantLog("begin on switch", "end on switch", "begin on n1", "end on n1", "begin off n1", "end off n1", "begin off switch", "end off switch")

	s.run(0, "run --nodes nas -- test -e nas.on")
	s.awaitLine("log", "end off nas")
	s.run(0, "request n2 --shared --wait")
	s.run(0, "request n2 --shared --owner other --for 2s")
	s.run(0, "release n2")
	s.awaitLine("log", "end off n2")
	daemon.signal(syscall.SIGTERM).wantExit(0).wantText(`msg="step done" node=n1 action=on`)
	if _, err := os.Lstat(s.path(".napctl.sock")); err == nil {
		t.Error("the socket was left behind")
	}
}

func TestStatusShowsTheSameCostThroughADaemon(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, `
node "vm[1-3]" {
  cost_per_hour = 1.2
  power "sim" {}
}
demand "work" { needs = "vm[1-2]" }`)
	s.manage("")
	viaDaemon := s.run(0, "status").wantText("2 on, 1 off, 0 unknown.   Cost for an hour: 2.40").stdout.String()
	wantEqual(t, "the status", []string{viaDaemon}, []string{s.run(0, "status --retry").stdout.String()})
}

func TestSlowBootHoldsUpNoOtherRequestButTheDaemonsEnd(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite)
	daemon := s.manage("")
	s.touch("switch.hold")
	s.run(0, "request n1")
	s.awaitLine("log", "begin on switch")
	s.run(0, "request nas --wait")
	if plan := s.call(200, "GET /v1/plan", ""); !strings.Contains(plan, `"state":"running","total":3,"done":1,"failed":0,"under_way":1`) {
		t.Errorf("the plan is %s", plan)
	}
	daemon.signal(syscall.SIGTERM).awaitText("no more steps begin")
	s.remove("switch.hold")
	daemon.wantExit(0)
	s.wantOn("", "nas", "switch")
}

// Reading the node "slow" lasts while the file "stall" is there.
const slowToRead = managedSite + `
node "slow" {
  always_on = true
  power "exec" { status = ["sh", "-c", "echo reading >>readings; while [ -e stall ]; do sleep 0.02; done"] }
}`

func TestSlowObservationHoldsUpNoStartAndIsNotBelievedOverAStep(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, slowToRead)
	s.manage("")
	s.run(0, "request n1 --wait")
	s.touch("stall")
	s.write("readings", "")
	s.write("probes", "")
	s.run(0, "release n1")
	s.awaitLine("readings", "reading")
	s.awaitLine("probes", "status n2")

	// The observation has n2 off. Were it believed, the switch would go with n1.
	s.touch("n2.busy")
	s.run(0, "request n2 --wait")
	s.run(0, "release n2")
	s.wantLog("begin on switch", "end on switch", "begin on n1", "end on n1", "begin on n2", "end on n2")
	s.remove("stall")
	s.awaitLine("log", "end off n1")
	s.wantOn("", "n2", "slow", "switch")
}

func TestStopsGoOnWhileOtherStepsAreUnderWay(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite)
	s.manage("")
	s.run(0, "request n1,nas --wait")
	s.touch("n2.hold", "nas.hold")
	s.run(0, "request n2")
	s.awaitLine("log", "begin on n2")
	s.run(0, "release nas")
	s.awaitLine("log", "begin off nas")
	s.run(0, "release n1")
	s.awaitLine("log", "end off n1")

	// Nobody wants n2 now, but it keeps its switch for as long as it is starting.
	s.run(0, "release n2")
	s.run(0, "request n3 --wait")
	s.run(0, "release n3")
	s.awaitLine("log", "end off n3")
	s.remove("n2.hold")
	s.awaitLine("log", "end off switch")
	s.remove("nas.hold")
	s.awaitLine("log", "end off nas")
	wantEqual(t, "the machines' log", s.lines("log")[6:], []string{
		"begin on n2", "begin off nas", "begin off n1", "end off n1", "begin on n3", "end on n3", "begin off n3", "end off n3",
		"end on n2", "begin off n2", "end off n2", "begin off switch", "end off switch", "end off nas",
	})
}

func TestStopThatHasNotBeenSentIsCalledOffForALease(t *testing.T) {
	t.Parallel()
	for _, leased := range []string{"db", "app"} {
		t.Run(leased, func(t *testing.T) { leaseDuringAStop(t, leased) })
	}
}

func leaseDuringAStop(t *testing.T, leased string) {
	t.Parallel()
	// Only the last look before a stop finds the file "asked", since the observation that caused the stop made it.
	s := appliedSite(t, managedSite+`
node "app" {
  run_needs = "db"
  power "exec" {}
}
node "db" {
  watts = 1
  power "exec" {}
  idle "exec" { command = ["sh", "-c", "if rm asked; then echo checking >>checks; while [ -e stall ]; do sleep 0.02; done; elif rm arm; then : >asked; fi"] }
}`)
	s.manage("")
	s.run(0, "request db,nas --wait")
	s.run(0, "status")
	s.touch("stall", "arm")
	s.run(0, "release db")
	s.awaitLine("checks", "checking")
	s.run(0, "request "+leased)
	s.run(0, "release nas")
	s.awaitLine("log", "end off nas")
	s.remove("stall")
	s.awaitLine("log", "end on "+leased)
	await(t, "the end of the run", func() bool { return strings.Contains(s.call(200, "GET /v1/plan", ""), `"state":"idle"`) })
	if slices.Contains(s.lines("log"), "begin off db") {
		t.Error("db was stopped under its lease")
	}
}

func TestQuickRoundStopsNotEvenItsOwnHelper(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, strings.Replace(managedSite, "watts = 5", "watts = 5\non_needs = \"switch\"", 1))
	s.manage("")
	s.run(0, "request nas --wait")
	await(t, "the end of the round", func() bool { return strings.Contains(s.call(200, "GET /v1/plan", ""), `"state":"idle"`) })
	s.wantLog("begin on switch", "end on switch", "begin on nas", "end on nas")
	s.run(0, "status")
	s.awaitLine("log", "end off switch")
}

func TestAReloadAcceptsNothingAndAnApplyNeedsNone(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite)
	daemon := s.manage("")
	s.write("more.hcl", `demand "d" { needs = "nsa" }`)
	daemon.signal(syscall.SIGHUP).awaitText("the files do not load")
	s.run(0, "request n1 --wait")
	s.write("more.hcl", `demand "d" { needs = "nas" }`)
	daemon.signal(syscall.SIGHUP).awaitText(`demand \"d\" was added`)
	s.call(200, "GET /v1/health", "")
	wantContains(t, s.call(200, "GET /metrics", ""), "\nnapctl_pending_change 1\n")
	s.wantOn("", "n1", "switch")

	s.run(0, "apply --auto-approve --lock-timeout 30s")
	s.run(0, "release n1")
	s.awaitLine("log", "end off switch")
	s.wantOn("", "nas")

	daemon.signal(syscall.SIGKILL).wantExit(killed)
	s.run(0, "request n2").wantText("started by the next `napctl reconcile`")
	s.manage("")
	s.awaitLine("log", "end on n2")
}

func TestDaemonHeedsPauses(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite)
	s.manage("")
	s.run(0, "pause --reason audit").wantText("paused by")
	s.run(3, "request nas --wait").wantText("audit")
	s.run(0, "status").wantText("audit")
	s.wantLog()
	s.run(0, "unpause")
	s.awaitLine("log", "end on nas")
}

func TestDryRunSwitchesNothing(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite)
	daemon := s.manage("--dry-run")
	s.run(0, "request n1")
	daemon.awaitText(`msg="would switch" on=n1,switch`).signal(syscall.SIGINT).wantExit(0)
	s.wantLog()
}

func TestDaemonNotifiesOfAProblemOnce(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite+`
notify "exec" {
  on      = ["unmet"]
  command = ["sh", "-c", "echo told >>told"]
}`)
	s.manage("")
	s.run(0, "request nas --wait")
	s.touch("nas.garbled")
	s.run(0, "status")
	s.awaitLine("told", "told")
	s.run(0, "status")
	s.run(0, "status")
	wantEqual(t, "the notifications", s.lines("told"), []string{"told"})
}

func TestOverlayIsValidatedAndOutlivesTheDaemon(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite)
	daemon := s.manage("")
	s.call(409, "PUT /v1/nodes/switch/needs/run", `{"any_of": ["n1"]}`)
	s.call(409, "PUT /v1/nodes/n1/needs/run", `{"any_of": ["nsa"]}`)
	s.call(409, "PUT /v1/nodes/n1/needs/walk", `{"any_of": ["nas"]}`)
	s.call(200, "PUT /v1/nodes/n1/needs/run", `{"any_of": ["nas"], "reason": "scratch"}`)
	s.run(0, "request n1 --wait")
	s.wantOn("", "n1", "nas", "switch")
	daemon.signal(syscall.SIGTERM).wantExit(0)
	s.run(0, "plan --detailed-exitcode")
	s.run(0, "history --action overlay").wantText("run_needs gain nas (scratch)")

	// A change that makes a cycle of the overlay must not cost n1 its nas.
	s.write("main.hcl", strings.Replace(managedSite, "watts = 5", "watts = 5\nrun_needs = \"n1\"", 1))
	s.run(0, "plan").wantText("No changes.", "Broken overlay")
	s.write("main.hcl", managedSite)

	s.manage("")
	s.wantOn("", "n1", "nas", "switch")
	s.call(200, "DELETE /v1/nodes/n1/needs/run", "")
	s.call(404, "DELETE /v1/nodes/n1/needs/run", "")
	s.awaitLine("log", "end off nas")
}

func TestAPendingStateDirLeavesCommandsWithTheDaemonsState(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite+`
variable "state" { default = ".napctl" }
settings { state_dir = var.state }`)
	s.manage("")
	s.run(0, "hold nas --var state=other")
	wantContains(t, s.call(200, "GET /v1/holds", ""), `"nodes":["nas"]`)
}

func TestDaemonEnforcesOwnership(t *testing.T) {
	t.Parallel()
	const first, second, admin = 64010, 64011, 64012
	s := appliedSite(t, managedSite+"\nsettings { admin_group = 64001 }")
	s.openToUsers()
	must(t, os.Chmod(s.path(".napctl"), 0o700))
	s.as(first, "request n1").wantExit(1).wantText("no permission")
	s.manage("")
	s.as(first, "request n1 --wait").wantExit(0).wantText("n1 is leased by uid 64010", "Ready.")
	s.as(second, "run --nodes nas -- true").wantExit(0)
	s.as(second, "status n1").wantExit(0).wantText("uid 64010")
	s.as(second, "release n1").wantExit(1).wantText("only its holder or an administrator")
	for _, args := range []string{"hold n1", "unhold n1", "unquarantine n1", "mark n1 off", "pause", "unpause", "manage start room"} {
		s.as(second, args).wantExit(1).wantText("takes the admin role")
	}
	if slices.Contains(s.lines("log"), "begin off n1") {
		t.Error("n1 was stopped")
	}
	s.as(admin, "mark n2 off", admins).wantExit(0).wantText("Marked n2")
	s.as(admin, "release n1", admins).wantExit(0)
	s.awaitLine("log", "end off n1")
}

func TestTCPNeedsTokensAndOffLoopbackTLS(t *testing.T) {
	t.Parallel()
	const secret = "0123456789-not-to-be-shown"
	s := appliedSite(t, managedSite)
	s.run(1, "manage --listen 127.0.0.1:0").wantText("needs --token-file")
	s.write("tokens", secret+" admin short")
	s.run(1, "manage --listen 127.0.0.1:0 --token-file tokens").wantText("tokens:1:")
	s.write("tokens", "ci admin "+secret)
	s.run(1, "manage --listen 192.0.2.1:1 --token-file tokens").wantText("needs --tls-cert")
	s.manage("--listen 127.0.0.1:0 --token-file tokens").signal(syscall.SIGTERM).wantExit(0).wantText("address=127.0.0.1:")
	must(t, os.Chmod(s.path("tokens"), 0o644))
	s.run(1, "manage --listen 127.0.0.1:0 --token-file tokens").wantText("chmod 600")
	s.wantNoLeak(secret)
}

func TestMadeUpJobDoesNotOutlastMaxLease(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite+`
settings { max_lease = "48h" }
queue "slurm" {
  nodes         = "n3"
  nodes_command = ["false"]
  jobs_command  = ["false"]
}`)
	s.manage("")
	s.call(200, "POST /v1/kept-leases", `{"command": "sbatch", "hosts": ["nas"]}`)
	s.call(200, "POST /v1/kept-leases/1/job", `{"kind": "slurm", "job": "7"}`)
	var lease struct{ Until time.Time }
	must(t, json.Unmarshal([]byte(s.call(200, "GET /v1/leases/1", "")), &lease))
	if left := time.Until(lease.Until); left > 48*time.Hour || left < 47*time.Hour {
		t.Errorf("the lease has %s left", left)
	}
}

func TestDaemonMakesItsSocketAgain(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite)
	daemon := s.manage("")
	s.remove(".napctl.sock")
	await(t, "the socket", func() bool { return strings.Count(daemon.printed(), "msg=listening") == 2 })
	s.call(200, "GET /v1/holds", "")
	daemon.signal(syscall.SIGTERM).wantExit(0)
}

func TestDaemonEndsWhenItsDirectoryIsReplaced(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, managedSite+fmt.Sprintf("\nsettings { state_dir = %q }", t.TempDir()))
	daemon := s.manage("")
	s.removeDirectory()
	must(t, os.Mkdir(s.dir, 0o700))
	daemon.wantExit(1).wantText("directory has been deleted")
}
