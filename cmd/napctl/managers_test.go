package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
)

type managerStatus struct {
	Name, Profile, State string
	Blocked              bool
	Wants                int
}

func (s *site) managers() []managerStatus {
	s.t.Helper()
	return decode[struct{ Managers []managerStatus }](s.run(0, "manage list --json")).Managers
}

func (s *site) awaitManager(want managerStatus) {
	s.t.Helper()
	await(s.t, fmt.Sprintf("%+v", want), func() bool { return slices.Contains(s.managers(), want) })
}

// quietRoom is examples/managed with no late job, in a cool room.
func quietRoom(t *testing.T) *site {
	t.Helper()
	s := siteFrom(t, examplesDir+"/managed")
	s.write("hpc1.late", "0\n")
	s.write("hpc2.late", "0\n")
	s.write("room.celsius", "22\n")
	return s
}

func testManagedExample(t *testing.T, _ string) {
	s := quietRoom(t)
	if validate := s.run(0, "validate"); validate.stderr.String() != "" {
		t.Errorf("there are warnings:\n%s", validate.stderr.String())
	}
	s.run(0, "apply")
	daemon := s.manage("--var period=200ms")
	s.write("hpc2.late", "3\n")
	daemon.awaitText(`msg="step done" node=n8 action=on`)
	s.run(0, "manage stop hpc2")
	s.write("hpc2.late", "0\n")
	s.run(0, "manage list").wantText("stopped")
	s.run(0, "why n8").wantText("hpc2")
	s.run(0, "manage stop hpc2 --clear")
	daemon.awaitText(`msg="step done" node=n8 action=off`)
	s.run(0, "history --action manage").wantText("stopped hpc2, and cleared its demand")
}

func TestManagersWakeSteerAndBlockRealBMCsAcrossRestarts(t *testing.T) {
	t.Parallel()
	var (
		bmcs      []*peer.BMC
		addresses []string
	)
	for range 8 {
		bmc := peer.StartBMC(t, peer.BMCOptions{ShutdownTakes: 2 * time.Second})
		bmcs, addresses = append(bmcs, bmc), append(addresses, fmt.Sprintf("%q", bmc.Address))
	}
	s := quietRoom(t)
	s.write("site.hcl", strings.Replace(strings.Join(s.lines("site.hcl"), "\n"), `power "sim" {}`, fmt.Sprintf(
		"power \"ipmi\" {\naddress = [%s][each.index]\nusername = %q\npassword = %q\n}", strings.Join(addresses, ", "), bmcs[0].Username, bmcs[0].Password), 1))
	// The first four are hpc1's. Each reads as the commands that it got, and then its power.
	awaitBMCs := func(ofHPC1 string) {
		t.Helper()
		want := slices.Concat(slices.Repeat([]string{ofHPC1}, 4), slices.Repeat([]string{"=false"}, 4))
		await(t, fmt.Sprint("the BMCs to be ", want), func() bool {
			return slices.EqualFunc(bmcs, want, func(bmc *peer.BMC, want string) bool {
				var names []string
				for _, command := range bmc.Commands() {
					names = append(names, command.Name)
				}
				// A command that a kill cut short is sent again.
				return fmt.Sprint(strings.Join(slices.Compact(names), " "), "=", bmc.Power()) == want
			})
		})
	}
	const quickly = "--var period=200ms"
	s.run(0, "apply")
	daemon := s.manage(quickly)
	s.awaitManager(managerStatus{Name: "hpc1", Profile: "green", State: "running"})

	s.write("hpc1.late", "3\n")
	awaitBMCs("on=true")
	favoured := managerStatus{Name: "hpc1", Profile: "sla", State: "running", Wants: 4}
	s.awaitManager(favoured)
	daemon.awaitText("manager=room event=sla_violation policy=favour")

	// With the sensors broken, only the state can tell the new daemon what the old one knew.
	daemon.signal(syscall.SIGKILL).wantExit(killed)
	s.write("hpc1.late", "no answer\n")
	s.write("hpc2.late", "no answer\n")
	daemon = s.manage("--var period=1h").awaitText("not run: sensor sla_violations")
	s.awaitManager(favoured)
	daemon.signal(syscall.SIGTERM).wantExit(0)
	s.run(0, "plan --detailed-exitcode")
	awaitBMCs("on=true")

	s.write("hpc1.late", "3\n")
	s.write("hpc2.late", "0\n")
	daemon = s.manage(quickly)
	s.write("room.celsius", "40\n")
	await(t, "the first shutdown", func() bool {
		return slices.ContainsFunc(bmcs[0].Commands(), func(command peer.PowerCommand) bool { return command.Name == "shutdown" })
	})
	daemon.signal(syscall.SIGKILL).wantExit(killed)

	// The room is cool and jobs are late, but the block lasts until its timer.
	s.write("room.celsius", "22\n")
	s.manage(quickly)
	awaitBMCs("on shutdown=false")
	s.awaitManager(managerStatus{Name: "hpc1", Profile: "sla", State: "running", Blocked: true})
	s.call(200, "POST /v1/managers/room/events", `{"event": "cooled"}`)
	awaitBMCs("on shutdown on=true")
	s.wantNoLeak(bmcs[0].Password)
}

// quietManagers never run a policy that changes their demand, unless the file "wanted" holds a number.
const quietManagers = `
node "n[1-4]" {
  watts = 10
  power "exec" {}
}
mo_class "system" {
  sensor "wanted" { exec = ["cat", "wanted"] }
}
am_class "system" {
  manages   = ["system"]
  profile   = "obey"
  period    = "50ms"
  max_tries = 100000
}
profile "obey" { policies = ["obey"] }
policy "obey" { do = keep_awake(sensor.wanted) }
`

func object(name, nodes string) string {
	return fmt.Sprintf("mo %q {\nclass = \"system\"\nnodes = %q\n}\n", name, nodes)
}

// runningSite has its four nodes on and adopted, and no demand for them.
func runningSite(t *testing.T, config string) *site {
	t.Helper()
	s := newSite(t, config)
	s.touch("n1.on", "n2.on", "n3.on", "n4.on")
	s.run(0, "apply --auto-approve")
	s.run(0, "adopt --all")
	return s
}

func TestNoChangeToTheManagersBlocksStopsANode(t *testing.T) {
	t.Parallel()
	two, renamedClass := object("a", "n[1-2]")+object("b", "n[3-4]"), strings.ReplaceAll(quietManagers, `"system"`, `"other"`)
	for name, c := range map[string]struct{ before, after string }{
		"a new name":          {two, quietManagers + object("a", "n[1-2]") + object("c", "n[3-4]")},
		"a merger":            {two, quietManagers + object("a", "n[1-4]")},
		"a swap":              {object("a", "n1") + object("b", "n[2-4]"), quietManagers + object("a", "n[2-4]") + object("b", "n1")},
		"another class":       {two, renamedClass + strings.ReplaceAll(two, "system", "other")},
		"an arrival, classes": {"", renamedClass},
		"an arrival, moved":   {"", strings.Replace(quietManagers, "n[1-4]", "w[1-4]", 1) + "moved {\nfrom = \"n[1-4]\"\nto = \"w[1-4]\"\n}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := runningSite(t, quietManagers+c.before)
			s.touch("w1.on", "w2.on", "w3.on", "w4.on")
			if c.before == "" {
				s.run(0, "request n[1-4]")
			}
			daemon := s.manage("")
			if c.before == "" {
				s.call(200, "POST /v1/objects", `{"name": "a", "class": "system", "nodes": "n[1-4]"}`)
				s.run(0, "release --all")
			}
			daemon.signal(syscall.SIGTERM).wantExit(0)
			s.write("main.hcl", c.after)
			s.run(0, "apply").wantText("No changes.")
			s.manage("").signal(syscall.SIGTERM).wantExit(0)
			s.run(0, "plan --detailed-exitcode")
			s.wantLog()
		})
	}
}

func TestDryRunPlansForWhatTheManagersDecide(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, quietManagers+object("a", "n[1-4]"))
	daemon := s.manage("--dry-run")
	s.write("wanted", "4")
	daemon.awaitText(`msg="would switch" on=n[1-4]`).signal(syscall.SIGTERM).wantExit(0)
	s.run(0, "plan --detailed-exitcode")
}

func TestNodeThatCannotBeReadCountsAsBusy(t *testing.T) {
	t.Parallel()
	s := runningSite(t, strings.Replace(quietManagers, "sensor.wanted", "sensor.nodes_busy > 0 ? 4 : 0", 1)+object("a", "n[1-4]"))
	s.touch("n1.garbled")
	s.manage("")
	await(t, "a period", func() bool {
		return strings.Contains(s.call(200, "GET /v1/managers/a", ""), `"nodes_busy":{"value":1}`)
	})
	s.wantLog()
}

func TestSlowActuatorNeitherPilesUpNorHoldsUpTheEnd(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, strings.NewReplacer("keep_awake(sensor.wanted)", `run("slow")`, `sensor "wanted" { exec = ["cat", "wanted"] }`,
		"actuator \"slow\" {\nexec = [\"sleep\", \"600\"]\ntimeout = \"10m\"\n}").Replace(quietManagers)+object("a", "n1"))
	s.manage("").awaitText("4 earlier commands have not ended").signal(syscall.SIGTERM).wantExit(0).wantText("it was cut short")
}
