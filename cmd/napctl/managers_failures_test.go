package main

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// webTier takes the body of its class, and its manager's profile.
func webTier(class, profile string) string {
	return toldFile + `
node "n[1-4]" {
  watts = 100
  power "exec" {}
}
mo_class "tier" {
` + class + `
}
mo "web" {
  class = "tier"
  nodes = "n[1-4]"
}
am_class "tier" {
  manages = ["tier"]
  period  = "100ms"
  profile = "` + profile + `"
}
`
}

func TestManagerWhoseSensorFailsKeepsItsDemandIsReportedAndResumes(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, webTier(`
properties = { min_nodes = 2, max_nodes = 3 }
sensor "rps" { exec = ["cat", "rps"] }`, "follow")+`
profile "follow" { policies = ["follow"] }
policy "follow" { do = keep_awake(sensor.rps / 100) }`)
	s.write("rps", "100")
	daemon := s.manage("--interval 300ms")
	s.awaitOn("n1", "n2")

	s.remove("rps")
	s.awaitManager(managerStatus{Name: "web", Profile: "follow", State: "lost", Wants: 2})
	s.awaitTold(`its sensor \"rps\" cannot be read`)
	daemon.signal(syscall.SIGTERM).wantExit(0)
	s.run(0, "status").wantText(`manager "web"`, "resumes by itself")
	s.wantOn("", "n1", "n2")

	s.manage("--interval 300ms")
	await(t, "the health route to count the problem", func() bool { return strings.Contains(s.call(200, "GET /v1/health", ""), `"manager":1`) })
	s.write("rps", "800")
	s.awaitManager(managerStatus{Name: "web", Profile: "follow", State: "running", Wants: 3})
	s.awaitOn("n1", "n2", "n3")
	await(t, "the problem to end", func() bool { return !strings.Contains(s.run(0, "status").printed(), "cannot be read") })
}

func TestGreenManagerLeavesAHealthyTierOn(t *testing.T) {
	t.Parallel()
	profiles, err := os.ReadFile(examplesDir + "/managed/profiles.hcl")
	must(t, err)
	// The profile reports to a parent, and this tier has none.
	config := strings.Replace(string(profiles), `send("parent", "sla_violation")`, `notify("late")`, 1) + webTier(`
properties = { min_nodes = 2, max_nodes = 4 }
sensor "sla_violations" { exec = ["sh", "-c", "echo read >> reads; echo 0"] }`, "green")

	s := runningSite(t, config)
	s.run(0, "validate").wantText("no node of its object has an idle check")
	daemon := s.manage("")
	await(t, "ten periods", func() bool { return len(s.lines("reads")) > 10 })
	s.awaitManager(managerStatus{Name: "web", Profile: "green", State: "running", Wants: 4})
	daemon.signal(syscall.SIGTERM).wantExit(0)
	s.wantLog()

	// Once the nodes can tell that they are idle, the tier shrinks as far as min_nodes.
	s.write("main.hcl", strings.Replace(config, `power "exec" {}`, "power \"exec\" {}\nidle \"exec\" { command = [\"true\"] }", 1))
	s.run(0, "apply --auto-approve")
	s.manage("")
	s.awaitManager(managerStatus{Name: "web", Profile: "green", State: "running", Wants: 2})
	s.awaitOn("n1", "n2")
}

func TestManagersPropertyStaysWithItsDevice(t *testing.T) {
	t.Parallel()
	config := webTier(`
properties = { setpoint = 18 }
sensor "inlet" { exec = ["cat", "inlet"] }
actuator "cooler" { exec = ["sh", "-c", "if [ -e broken ]; then echo $0 >> refused; echo timeout >&2; exit 1; fi; echo $0 >> cooler", property.setpoint] }`, "track") + `
profile "track" { policies = ["colder", "tell"] }
policy "colder" {
  when = sensor.inlet > 26 && property.setpoint > 15
  do   = in_order(set_property("setpoint", property.setpoint - 1), run("cooler"))
}
policy "tell" {
  on = ["actuator_failed"]
  do = notify("the cooler does not obey")
}`
	config = strings.Replace(config, `"admin" { command = ["sh", "-c", "cat >> told; echo >> told"] }`, "{\ncommand = [\"sh\", \"-c\", \"cat >> told\"]\non = [\"alert\"]\n}", 1)
	s := appliedSite(t, config)
	s.touch("broken")
	s.write("inlet", "30")
	daemon := s.manage("")
	await(t, "ten failures", func() bool { return len(s.lines("refused")) > 10 })
	s.awaitTold("the cooler does not obey")
	s.remove("broken")
	s.awaitLine("cooler", "15")
	s.awaitReadings("web", `"setpoint":15`)
	daemon.signal(syscall.SIGTERM).wantExit(0)
	wantEqual(t, "the first value that the cooler refused", s.lines("refused")[:1], []string{"17"})

	s.write("inlet", "22")
	s.write("main.hcl", strings.Replace(config, "setpoint = 18", "setpoint = 20", 1))
	s.run(0, "apply --auto-approve")
	s.manage("")
	s.awaitLine("cooler", "20")
	s.awaitReadings("web", `"setpoint":20`)
	// A command that outlasts a period may be overtaken by the next, so the earlier values vary.
	reached := slices.Compact(s.lines("cooler"))
	wantEqual(t, "the last values that reached the cooler", reached[len(reached)-2:], []string{"15", "20"})
}

func TestNewManagerSwapsNoRunningNodeUntilAPolicyHasDecided(t *testing.T) {
	t.Parallel()
	s := newSite(t, strings.Replace(quietManagers, "watts = 10", "watts = 100 * each.number", 1)+object("a", "n[1-4]"))
	s.touch("n3.on", "n4.on")
	s.run(0, "apply --auto-approve")
	s.run(0, "adopt --all")
	daemon := s.manage("")
	s.awaitManager(managerStatus{Name: "a", Profile: "obey", State: "running", Wants: 2})
	daemon.signal(syscall.SIGTERM).wantExit(0)
	s.run(0, "plan --detailed-exitcode")
	s.wantLog()
	s.write("wanted", "2")
	s.manage("")
	s.awaitOn("n1", "n2")
}
