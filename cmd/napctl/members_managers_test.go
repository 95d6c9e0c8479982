package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/napctl/napctl/internal/api/server"
	"github.com/napctl/napctl/internal/testing/peer"
)

// scatteredManagers has a room over hpc, whose nodes are far, and an object with a node in each site. The two
// sites are of a size, so that a group stays with its member. A member's sensor prefers the file that has its process ID.
const scatteredManagers = `
node "near[1-3]" {
  watts = 10
  site  = "near"
  power "exec" {}
}
node "far[1-2]" {
  watts = 10
  site  = "far"
  power "exec" {}
}
node "fast" {
  site = "far"
  level {
    speed      = 1
    watts      = 10
    peak_watts = 20
  }
  level {
    speed      = 2
    watts      = 20
    peak_watts = 40
  }
  always_on = true
  power "exec" {}
}
queue "slurm" {
  nodes         = "fast"
  jobs_command  = ["cat", "jobs.json"]
  nodes_command = ["cat", "nodes.json"]
}
mo_class "system" {
  sensor "wanted" { exec = ["sh", "-c", "cat wanted.$PPID || cat wanted"] }
}
mo_class "room" {
  properties = { total = 0 }
}
mo_class "span" {
  event "hurry" {}
  actuator "frequency" { exec = ["sh", "-c", "echo $0 $1 $PPID >>levels", node.name, node.level] }
}
mo_class "rack" {
  properties = { jobs = 0 }
}
am_class "rack" {
  manages = ["rack"]
  profile = "watch"
  period  = "100ms"
}
profile "watch" { policies = ["watch"] }
policy "watch" { do = set_property("jobs", sensor.queue_length) }
mo "room" { class = "room" }
mo "hpc" {
  class  = "system"
  parent = "room"
  nodes  = "far[1-2]"
}
mo "span" {
  class = "span"
  nodes = "near1,fast"
}
am_class "system" {
  manages   = ["system"]
  profile   = "plead"
  period    = "100ms"
  max_tries = 100000
}
am_class "room" {
  manages = ["room"]
  profile = "steer"
  period  = "100ms"
}
am_class "span" {
  manages = ["span"]
  profile = "hurry"
}
topology {
  hierarchy {
    over  = "room"
    under = "system"
  }
}
profile "plead" { policies = ["plead"] }
profile "obey" { policies = ["obey"] }
profile "steer" { policies = ["grant", "count"] }
profile "hurry" { policies = ["hurry"] }
policy "plead" {
  when = sensor.wanted > 0
  do   = send("parent", "plea")
}
policy "obey" { do = keep_awake(sensor.wanted) }
policy "grant" {
  on   = ["plea"]
  when = message.wanted == 2
  do   = set_profile(message.from, "obey")
}
policy "count" { do = set_property("total", children_sum("wanted")) }
policy "hurry" {
  on = ["hurry"]
  do = raise_frequency("all")
}
`

// through has call go to one member.
func (s *site) through(member string) *site {
	s.t.Helper()
	_ = os.Remove(s.path(server.SocketName)) // There may be none yet.
	must(s.t, os.Symlink(server.SocketOf(member), s.path(server.SocketName)))
	return s
}

// awaitPlaces takes such as "hpc b obey running 2".
func (s *site) awaitPlaces(want ...string) {
	s.t.Helper()
	await(s.t, fmt.Sprintf("the managers to include %q", want), func() bool {
		var got []string
		for _, m := range decode[struct {
			Managers []struct {
				managerStatus
				Member string
			}
		}](s.run(0, "manage list --json --var member=a")).Managers {
			got = append(got, fmt.Sprint(m.Name, " ", m.Member, " ", m.Profile, " ", m.State, " ", m.Wants))
		}
		return !slices.ContainsFunc(want, func(line string) bool { return !slices.Contains(got, line) })
	})
}

func TestManagersTalkAcrossMembersAndOutliveThem(t *testing.T) {
	t.Parallel()
	s := onEtcd(newSite(t, scatteredManagers), peer.StartEtcd(t, 1), "2s")
	s.write("wanted", "0\n")
	s.write("jobs.json", `{"jobs": [{"job_id": 1, "job_state": "PENDING", "state_reason": "Resources", "cpus": 1}]}`)
	s.write("nodes.json", `{"nodes": [{"name": "fast", "state": "idle", "cpus": 1}]}`)
	s.touch("fast.on")
	s.run(0, "apply --auto-approve")
	a := s.member("a", "--site near").awaitText("msg=leading")
	// A manager that began now would take its nodes, which nobody can read, to be running.
	s.awaitPlaces("room a steer running 0", "hpc  plead running 0")
	b := s.member("b", "--site far").awaitText("msg=following")
	s.awaitPlaces("room a steer running 0", "hpc b plead running 0", "span a hurry running 0")
	s.run(0, "manage list --var member=b").wantText("MEMBER")

	s.write("wanted", "2\n")
	a.awaitText("manager=room event=plea policy=grant").awaitText("set total to 2")
	b.awaitText("room set its profile to obey")
	s.awaitLine("log", "end on far1")
	s.awaitLine("log", "end on far2")

	// The leader runs span, and the command for its far node is b's.
	s.through("b").call(200, "POST /v1/managers/span/events", `{"event": "hurry"}`)
	s.awaitLine("levels", fmt.Sprint("fast 1 ", b.cmd.Process.Pid))
	s.through("a").call(400, "POST /v1/managers/hpc/events", `{"event": "hurry"}`)
	s.through("b").call(404, "POST /v1/managers/nobody/start", `{}`)
	s.through("a").call(200, "POST /v1/managers/hpc/stop", `{}`)
	s.awaitPlaces("hpc b obey stopped 2")
	s.run(0, "manage start hpc --var member=a")

	// Only the leader reads the queue.
	s.through("b").call(200, "POST /v1/objects", `{"name": "guest", "class": "rack", "parent": "span", "nodes": "fast"}`)
	b.awaitText("set jobs to 1")
	s.through("a").call(200, "DELETE /v1/objects/guest", "")
	s.call(404, "GET /v1/managers/guest", "")

	// When b wakes, it wants nothing. With the sensor broken for c, only the state can tell it the demand.
	c := s.member("c", "--site far").awaitText("msg=following")
	s.write(fmt.Sprint("wanted.", c.cmd.Process.Pid), "no answer\n")
	s.awaitPlaces("hpc b obey running 2")
	b.signal(syscall.SIGSTOP)
	s.write(fmt.Sprint("wanted.", b.cmd.Process.Pid), "0\n")
	c.awaitText(`manager=hpc event="" policy="" text="it now runs on member c"`)
	b.signal(syscall.SIGCONT)
	await(t, "b to be back", func() bool { return len(s.members().Members) == 3 })
	s.awaitPlaces("hpc c obey running 2")
	b.signal(syscall.SIGTERM).wantExit(0)

	s.write("wanted", "no answer\n")
	c.signal(syscall.SIGKILL).wantExit(killed)
	s.awaitPlaces("hpc a obey running 2")
	a.signal(syscall.SIGHUP).awaitText("msg=reloaded")
	s.awaitPlaces("room a steer running 0", "hpc a obey running 2")
	if log := strings.Join(s.lines("log"), "\n"); strings.Contains(log, "off far") {
		t.Errorf("a node of hpc was stopped:\n%s", log)
	}
}

func TestManagersOutliveTheLeader(t *testing.T) {
	t.Parallel()
	s := onEtcd(newSite(t, scatteredManagers), peer.StartEtcd(t, 1), "2s")
	s.write("wanted", "2\n")
	s.write("jobs.json", `{"jobs": []}`)
	s.write("nodes.json", `{"nodes": [{"name": "fast", "state": "idle", "cpus": 1}]}`)
	s.touch("fast.on")
	s.run(0, "apply --auto-approve")
	b := s.member("b", "--site near --site far").awaitText("msg=leading")
	s.awaitLine("log", "end on far1")
	s.awaitLine("log", "end on far2")
	a := s.member("a", "--site near --site far").awaitText("msg=following")

	// With the sensor broken, only the state can tell the next leader the demand.
	s.write("wanted", "no answer\n")
	b.signal(syscall.SIGKILL).wantExit(killed)
	a.awaitText("msg=leading")
	s.awaitPlaces("room a steer running 0", "hpc a obey running 2")
	s.run(0, "request near2 --wait --var member=a").wantText("Ready.")
	if log := strings.Join(s.lines("log"), "\n"); strings.Contains(log, "off far") {
		t.Fatalf("a node of hpc was stopped:\n%s", log)
	}

	s.write("wanted", "0\n")
	s.awaitLine("log", "end off far1")
	s.awaitLine("log", "end off far2")
}

func TestManagerOnAFollowerGetsMeasurementsAndAvoidsItsNodes(t *testing.T) {
	t.Parallel()
	s := onEtcd(newSite(t, `
node "near1" {
  watts = 20
  site  = "near"
  power "exec" {}
}
node "far1" {
  watts = 10
  site  = "far"
  power "exec" {}
}
demand "work" { needs = any_of("near1", "far1") }
meter "far" {
  nodes = "far1"
  exec  = ["echo", "15"]
}
mo_class "rack" {}
mo "far" {
  class = "rack"
  nodes = "far1"
}
am_class "rack" {
  manages = ["rack"]
  profile = "limit"
  period  = "100ms"
}
profile "limit" { policies = ["limit"] }
policy "limit" {
  when = sensor.measured_watts > 12
  do   = avoid()
}`), peer.StartEtcd(t, 1), "2s")
	s.run(0, "apply --auto-approve")
	s.member("a", "--site near --interval 1s").awaitText("msg=leading")
	s.member("b", "--site far --interval 1s").awaitText(`text="avoids far1" readings="measured_watts = 15"`)
	s.awaitLine("log", "end on near1")
	s.awaitLine("log", "end off far1")
}
