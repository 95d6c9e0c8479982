package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
)

const mixedFleet = `
variable "bmc_user" { sensitive = true }
variable "bmc_password" { sensitive = true }
variable "community" { sensitive = true }

provider "ipmi" {
  username = var.bmc_user
  password = var.bmc_password
  timeout  = "30s"
}
provider "snmp" {
  address   = %q
  community = var.community
  model     = "apc"
  timeout   = "30s"
}

node "switch" {
  watts = 100
  power "snmp" { outlet = 1 }
}
node "files" {
  watts     = 300
  run_needs = "switch"
  power "ipmi" { address = %q }
  ready "exec" {
    command = ["sh", "arguments.sh"]
    env     = { PASSWORD = var.bmc_password }
  }
}
node "cloud" {
  watts     = 50
  run_needs = "files"
  power "ec2" { instance_id = %q }
}
node "worker" {
  watts     = 200
  run_needs = "cloud"
  power "ipmi" { address = %q }
}
node "spare" {
  watts = 10
  power "snmp" { outlet = 2 }
}
demand "work" { needs = "worker" }
`

// mixedPeers is the devices of mixedFleet, and an instance and an outlet that are not in it.
type mixedPeers struct {
	t               *testing.T
	pdu             *peer.PDU
	files, worker   *peer.BMC
	ec2             *peer.EC2
	cloud, stranger string
}

const strangeOutlet = 3

// commands returns what all of the peers were told, in order, by their own records.
func (m mixedPeers) commands() []string {
	type event struct {
		at   time.Time
		text string
	}
	var events []event
	for _, c := range m.pdu.Commands() {
		events = append(events, event{c.At, fmt.Sprintf("%s outlet %d", c.Name, c.Outlet)})
	}
	for name, bmc := range map[string]*peer.BMC{"files": m.files, "worker": m.worker} {
		for _, c := range bmc.Commands() {
			events = append(events, event{c.At, c.Name + " " + name})
		}
	}
	for _, c := range m.ec2.Commands() {
		verb := "shutdown "
		if c.On {
			verb = "on "
		} else if c.Force {
			verb = "cut "
		}
		events = append(events, event{c.At, verb + strings.Replace(c.Instance, m.cloud, "cloud", 1)})
	}
	slices.SortFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	var texts []string
	for _, e := range events {
		texts = append(texts, e.text)
	}
	return texts
}

// wantPower asks each peer through its own client.
func (m mixedPeers) wantPower(on bool) {
	m.t.Helper()
	wantEqual(m.t, "the power of switch, files, cloud and worker",
		[]bool{m.pdu.PowerBySnmpget(1), m.files.PowerByIpmitool(), m.ec2.IsOn(m.t, m.cloud), m.worker.PowerByIpmitool()},
		[]bool{on, on, on, on})
	wantEqual(m.t, "the power of spare, and of the outlet and the instance that are somebody else's",
		[]bool{m.pdu.PowerBySnmpget(2), m.pdu.PowerBySnmpget(strangeOutlet), m.ec2.IsOn(m.t, m.stranger)},
		[]bool{false, true, true})
	wantEqual(m.t, "the sessions left on the BMCs", []int{m.files.Sessions(), m.worker.Sessions()}, []int{0, 0})
}

func TestPlanApplyAndAllOffAcrossIPMIAndSNMPAndEC2(t *testing.T) {
	// A shutdown that takes a while shows whether the next stop waits for its end.
	const shutdownTakes = 500 * time.Millisecond
	slow := peer.BMCOptions{ShutdownTakes: shutdownTakes}
	m := mixedPeers{
		t: t, pdu: peer.StartPDU(t, peer.PDUOptions{}), files: peer.StartBMC(t, slow), worker: peer.StartBMC(t, slow),
		ec2: peer.StartEC2(t),
	}
	instances := m.ec2.Create(t, 2)
	m.cloud, m.stranger = instances[0], instances[1]
	m.ec2.SetOn(t, m.stranger, true)
	m.pdu.SetPower(strangeOutlet, true)

	const awsSecret = "aws-canary-secret"
	s := newSite(t, fmt.Sprintf(mixedFleet, m.pdu.Address, m.files.Address, m.cloud, m.worker.Address))
	s.env = slices.Concat(s.env, m.ec2.Env(), []string{
		"AWS_SECRET_ACCESS_KEY=" + awsSecret, "NAPCTL_VAR_bmc_user=" + m.files.Username,
		"NAPCTL_VAR_bmc_password=" + m.files.Password, "NAPCTL_VAR_community=" + m.pdu.Community,
	})

	s.run(2, "plan --detailed-exitcode").wantText("Plan: 4 on, 0 off")
	wantEqual(t, "what plan sent", m.commands(), nil)
	m.wantPower(false)

	s.start("apply").approve().wantExit(0).wantText("Apply complete: 4 on, 0 off")
	up := []string{"on outlet 1", "on files", "on cloud", "on worker"}
	wantEqual(t, "what apply sent", m.commands(), up)
	m.wantPower(true)

	s.wantOn("", "cloud", "files", "switch", "worker")
	s.run(0, "plan --detailed-exitcode --json")
	s.run(0, "plan --all-off").wantText("Plan: 0 on, 4 off")
	wantEqual(t, "what was sent once plan had run again", m.commands(), up)

	s.run(0, "apply --all-off --auto-approve --json")
	wantEqual(t, "what apply --all-off sent", m.commands()[len(up):],
		[]string{"shutdown worker", "shutdown cloud", "shutdown files", "cut outlet 1"})
	m.wantPower(false)
	if m.ec2.Commands()[1].At.Sub(m.worker.Commands()[1].At) < shutdownTakes {
		t.Error("cloud was stopped while worker was still shutting down")
	}
	if m.pdu.Commands()[1].At.Sub(m.files.Commands()[1].At) < shutdownTakes {
		t.Error("switch was cut while files was still shutting down")
	}

	wantArgumentsRecorded(s)
	s.wantNoLeak(m.files.Username, m.files.Password, m.pdu.Community, awsSecret)
}

func wantArgumentsRecorded(s *site) {
	s.t.Helper()
	want := "arguments.sh"
	if _, err := os.Stat("/proc/self/cmdline"); err == nil {
		want = binary + " apply"
	}
	if recorded := strings.Join(s.lines("arguments"), "\n"); !strings.Contains(recorded, want) {
		s.t.Fatalf("%q is not among the arguments that were recorded:\n%s", want, recorded)
	}
}

// bmcSite has one node, "server", which nothing demands. attributes are added to its block.
func bmcSite(t *testing.T, bmc *peer.BMC, address, attributes string) *site {
	t.Helper()
	s := newSite(t, fmt.Sprintf(`
variable "password" { sensitive = true }
node "server" {
  watts = 100
  %s
  power "ipmi" {
    address  = %q
    username = %q
    password = var.password
    timeout  = "1m"
  }
}`, attributes, address, bmc.Username))
	s.env = append(s.env, "NAPCTL_VAR_password="+bmc.Password)
	return s
}

func commandsOf(bmc *peer.BMC) (names []string) {
	for _, command := range bmc.Commands() {
		names = append(names, command.Name)
	}
	return names
}

func TestIgnoredSoftOffIsNeverCutWithoutForceAfter(t *testing.T) {
	t.Parallel()
	bmc := peer.StartBMC(t, peer.BMCOptions{On: true, IgnoreShutdown: true})
	s := bmcSite(t, bmc, bmc.Address, `timeout = "1s"`)
	s.run(0, "adopt server")
	s.run(3, "apply --auto-approve").wantText("server: stop failed: timed out")
	s.run(0, "apply --auto-approve --all-off").wantText("its stop failed")
	wantEqual(t, "the commands while it is backed off", commandsOf(bmc), []string{"shutdown"})
	s.run(3, "apply --auto-approve --all-off --retry")
	wantEqual(t, "the commands", commandsOf(bmc), []string{"shutdown", "shutdown"})
	if !bmc.PowerByIpmitool() || bmc.Sessions() != 0 {
		t.Error("the server is off, or a session is left")
	}
}

func TestIgnoredSoftOffIsCutAfterForceAfter(t *testing.T) {
	t.Parallel()
	bmc := peer.StartBMC(t, peer.BMCOptions{On: true, IgnoreShutdown: true})
	s := bmcSite(t, bmc, bmc.Address, `force_after = "2s"`)
	s.run(0, "adopt server")
	began := time.Now()
	s.run(0, "apply --auto-approve --allow forced_cut").wantText("force_after has passed; cutting power")
	wantEqual(t, "the commands", commandsOf(bmc), []string{"shutdown", "cut"})
	if waited := bmc.Commands()[1].At.Sub(began); waited < 2*time.Second {
		t.Errorf("the cut came after %s", waited)
	}
	if bmc.PowerByIpmitool() || bmc.Sessions() != 0 {
		t.Error("the server is on, or a session is left")
	}
}

// awaitOpenSession returns once napctl is logged in and waiting for an answer that will not come.
func awaitOpenSession(t *testing.T, r *relay, bmc *peer.BMC) {
	t.Helper()
	r.muted.Store(true)
	await(t, "an open session", func() bool { return r.lost.Load() > 0 && bmc.Sessions() == 1 })
}

func TestCtrlCClosesTheSessionOfARead(t *testing.T) {
	t.Parallel()
	bmc := peer.StartBMC(t, peer.BMCOptions{})
	r := startRelay(t, bmc.Address)
	r.muted.Store(true)
	status := bmcSite(t, bmc, r.address, "").start("status")
	awaitOpenSession(t, r, bmc)
	status.signal(os.Interrupt).wantExit(1).wantText("interrupted; nothing was switched")
	wantEqual(t, "the sessions left", []int{bmc.Sessions()}, []int{0})
}

func TestCtrlCClosesTheSessionsOfAnApply(t *testing.T) {
	t.Parallel()
	for _, times := range []string{"once", "twice"} {
		t.Run(times, func(t *testing.T) {
			t.Parallel()
			bmc := peer.StartBMC(t, peer.BMCOptions{On: true, IgnoreShutdown: true})
			r := startRelay(t, bmc.Address)
			s := bmcSite(t, bmc, r.address, "")
			s.run(0, "adopt server")
			apply := s.start("apply --auto-approve")
			await(t, "the soft-off", func() bool { return len(bmc.Commands()) > 0 })
			apply.signal(os.Interrupt).awaitText("Waiting for 1 step under way")
			if times == "once" {
				bmc.SetPower(false)
				apply.wantExit(3).wantText("server: off after")
			} else {
				awaitOpenSession(t, r, bmc)
				apply.signal(os.Interrupt).wantExit(3).wantText("Left while stopping: server")
			}
			wantEqual(t, "the sessions left", []int{bmc.Sessions()}, []int{0})
			wantEqual(t, "the commands", commandsOf(bmc), []string{"shutdown"})
		})
	}
}
