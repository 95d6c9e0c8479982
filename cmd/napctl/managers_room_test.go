package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

// This file has the tests of managers that measure the room, and keep work off its hot nodes.

// toldFile has a notifier that writes each message into the file "told".
const toldFile = `
notify "exec" "admin" { command = ["sh", "-c", "cat >> told; echo >> told"] }
`

func (s *site) awaitTold(text string) {
	s.t.Helper()
	await(s.t, "a notification with "+text, func() bool { return strings.Contains(strings.Join(s.lines("told"), "\n"), text) })
}

func (s *site) awaitOn(want ...string) {
	s.t.Helper()
	await(s.t, fmt.Sprint("just these to be on: ", want), func() bool {
		var on []string
		for _, node := range nodesOf(s.run(0, "status --json")) {
			if node.Power != "off" {
				on = append(on, node.Name)
			}
		}
		return slices.Equal(on, want)
	})
}

// awaitReadings waits until the API's answer about a manager has each of the texts.
func (s *site) awaitReadings(manager string, texts ...string) {
	s.t.Helper()
	await(s.t, fmt.Sprint("manager ", manager, " to show ", texts), func() bool {
		answer := s.call(200, "GET /v1/managers/"+manager, "")
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(answer, text) })
	})
}

const inletSensor = 1

// measuringBMC gives 23 °C until its inletSensor is set, and 400 W.
func measuringBMC(t *testing.T, name string, isInletDead bool) *peer.BMC {
	return peer.StartBMC(t, peer.BMCOptions{GUID: fmt.Sprintf("%032x", name), Sensors: []peer.Sensor{
		{Name: "Inlet Temp", Entity: 0x37, Raw: 23, M: 1, Varies: !isInletDead, Disabled: isInletDead},
		{Name: "Pwr Consumption", Entity: 7, Watts: true, Raw: 100, M: 4},
	}})
}

func ipmiNode(name, attributes string, bmc *peer.BMC) string {
	return fmt.Sprintf("node %q {\n%s\npower \"ipmi\" {\naddress = %q\nusername = %q\npassword = %q\n}\n}\n", name, attributes, bmc.Address, bmc.Username, bmc.Password)
}

func TestManagersMoveLoadOffARackWhoseRealInletRises(t *testing.T) {
	t.Parallel()
	config, bmcs := toldFile+`
settings { min_saving_watts = 1 }
demand "work" { needs = at_least(2, ["a[1-3]", "b[1-3]"]) }
demand "storage" { needs = "c1" }
mo_class "rack" {}
am_class "rack" {
  manages = ["rack"]
  profile = "protect"
  period  = "100ms"
}
profile "protect" { policies = ["hot", "cool"] }
policy "hot" {
  when = sensor.measured_inlet_celsius > 35
  for  = "300ms"
  do   = [avoid(), notify("rack ${mo.name} is at ${sensor.measured_inlet_celsius} C")]
}
policy "cool" {
  when = sensor.measured_inlet_celsius < 30
  do   = unavoid()
}
`, map[string]*peer.BMC{}
	for rack, c := range map[string]struct{ nodes, watts int }{"a": {3, 100}, "b": {3, 200}, "c": {1, 300}} {
		config += fmt.Sprintf("mo %q {\nclass = \"rack\"\nnodes = \"%[1]s[1-%d]\"\n}\n", rack, c.nodes)
		for i := range c.nodes {
			name := fmt.Sprint(rack, i+1)
			bmcs[name] = measuringBMC(t, name, rack == "c")
			config += ipmiNode(name, fmt.Sprintf("watts = %d\nrack = %q\nkind = \"cpu\"", c.watts, rack), bmcs[name])
		}
	}
	setRackA := func(celsius byte) {
		for _, name := range []string{"a1", "a2", "a3"} {
			bmcs[name].SetSensor(inletSensor, celsius)
		}
	}
	s := appliedSite(t, config)
	s.wantOn("", "a1", "a2", "c1")
	s.manage("--interval 500ms")
	s.awaitTold(`manager \"c\"`)

	setRackA(45)
	s.awaitTold("rack a is at 45 C")
	s.awaitOn("b1", "b2", "c1")
	s.run(0, "history --action decide").wantText("avoids a[1-3]", "measured_inlet_celsius = 45")
	s.run(0, "request --count 1 --from a3,b3").wantText("b3")
	s.run(0, "release --all")
	s.run(0, "request --count 3 --kind cpu").wantText("b[1-3]")
	s.awaitOn("b1", "b2", "b3", "c1")
	s.run(0, "release --all")

	setRackA(24)
	s.awaitOn("a1", "a2", "c1")
	s.run(0, "status").wantText(`manager "c"`, "none of its nodes gives an inlet temperature")
	if len(bmcs["a3"].Commands()) > 0 || len(bmcs["c1"].Commands()) != 1 {
		t.Errorf("a3 got %v, and c1 %v", bmcs["a3"].Commands(), bmcs["c1"].Commands())
	}
	s.wantNoLeak(bmcs["a1"].Password)
}

func TestManagersAndEstimatesSeeWhatBMCsMeasure(t *testing.T) {
	t.Parallel()
	const node = "watts = 100\npeak_watts = 300\nrack = \"a\""
	first, second := measuringBMC(t, "n1", false), measuringBMC(t, "n2", false)
	s := appliedSite(t, ipmiNode("n1", node, first)+ipmiNode("n2", node, second)+`
demand "work" { needs = "n[1-2]" }
thermal { red_line = 35 }
mo_class "rack" {}
mo "a" {
  class = "rack"
  nodes = "n[1-2]"
}
am_class "rack" {
  manages = ["rack"]
  profile = "protect"
  period  = "100ms"
}
profile "protect" { policies = ["hot"] }
policy "hot" {
  when = sensor.over_red_line > 0
  do   = [block(), notify("${sensor.measured_watts} W at ${sensor.measured_inlet_celsius} C")]
}`)
	s.manage("--interval 200ms")
	s.awaitReadings("a", `"measured_watts":{"value":800}`, `"measured_inlet_celsius":{"value":23}`, `"over_red_line":{"value":0}`)
	second.SetSensor(inletSensor, 55)
	s.awaitReadings("a", `"measured_inlet_celsius":{"value":55}`, `"over_red_line":{"value":1}`, `"blocked":true`)
	s.run(0, "estimate").wantText("200 W (measured 800 W)", "55")
	await(t, "the note on n1", func() bool {
		return strings.Contains(s.run(0, "why n1").printed(), "manager a is blocked, but no other node will do")
	})
	s.wantOn("", "n1", "n2")
}

// twoRacks have their temperatures in a.inlet and b.inlet. A rack is blocked while it is hot, and the room's manager then
// writes a line into the file "alarms" in each period.
const twoRacks = `
node "n[1-8]" {
  watts = 100
  kind  = "cpu"
  rack  = each.number <= 4 ? "a" : "b"
  power "sim" {}
}
mo_class "rack" {
  sensor "inlet" { exec = ["cat", "${mo.name}.inlet"] }
}
mo_class "room" {
  actuator "alarm" { exec = ["sh", "-c", "echo hot >> alarms"] }
}
mo "room" { class = "room" }
mo "a" {
  class  = "rack"
  parent = "room"
  nodes  = "n[1-4]"
}
mo "b" {
  class  = "rack"
  parent = "room"
  nodes  = "n[5-8]"
}
am_class "rack" {
  manages = ["rack"]
  profile = "protect"
  period  = "100ms"
}
am_class "room" {
  manages = ["room"]
  profile = "watch"
  period  = "100ms"
}
topology {
  hierarchy {
    over  = "room"
    under = "rack"
  }
}
profile "protect" { policies = ["shed"] }
policy "shed" {
  when = sensor.inlet > 35
  do   = block()
  else = unblock()
}
profile "watch" { policies = ["alarm"] }
policy "alarm" {
  when = children_max("inlet") > 35
  do   = run("alarm")
}
`

// hotRackA returns twoRacks under a daemon that has blocked rack a.
func hotRackA(t *testing.T, more string) *site {
	s := appliedSite(t, twoRacks+more)
	s.write("a.inlet", "45")
	s.write("b.inlet", "22")
	s.manage("")
	s.awaitManager(managerStatus{Name: "a", Profile: "protect", State: "running", Blocked: true})
	return s
}

func TestBlockedManagersRackIsEmptiedAndGetsNoNewWork(t *testing.T) {
	t.Parallel()
	s := hotRackA(t, `demand "work" { needs = at_least(2, "n[1-8]") }`)
	s.awaitOn("n5", "n6")
	s.run(0, "request --count 4 --kind cpu")
	s.awaitOn("n5", "n6", "n7", "n8")
}

func TestManagerOfTheRoomGoesByTheRacksThatAnswer(t *testing.T) {
	t.Parallel()
	s := hotRackA(t, "")
	s.remove("b.inlet")
	s.awaitManager(managerStatus{Name: "b", Profile: "protect", State: "lost"})
	before := len(s.lines("alarms"))
	await(t, "more alarms", func() bool { return len(s.lines("alarms")) > before+5 })
}

func TestManagerThatOnlyWatchesKeepsNoNodeOn(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, twoRacks)
	s.write("a.inlet", "22")
	s.write("b.inlet", "22")
	s.run(0, "request n[1-4]")
	s.run(0, "reconcile")
	s.manage("")
	s.awaitManager(managerStatus{Name: "a", Profile: "protect", State: "running"})
	s.wantOn("", "n1", "n2", "n3", "n4")
	s.run(0, "release --all")
	s.awaitOn()
}

func TestInletsFollowTheScaleOnceTheSupplyIsKnown(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
variable "scale" { default = 1 }
node "n[1-40]" {
  always_on = true
  watts     = 250
  rack      = "r${floor(each.index / 20)}"
}
signal "supply" { exec = ["cat", "supply"] }
thermal {
  scale          = var.scale
  supply_celsius = signal.supply
}`)
	s.run(0, "estimate").wantText("With no known supply_celsius", "whatever the scale")
	s.write("supply", "64.4")
	s.run(0, "status").wantText("supply_celsius: it is 64.4")
	s.write("supply", "18")
	once, twice := decode[estimated](s.run(0, "estimate --json")), decode[estimated](s.run(0, "estimate --json --var scale=2"))
	rise := once.Slots[0].Inlet - 18
	if miss := twice.Slots[0].Inlet - 18 - 2*rise; once.Supply != 18 || twice.COP != once.COP || rise < 0.5 || miss*miss > 1e-4 {
		t.Errorf("scale 1 gives %+v, and scale 2 %+v", once, twice)
	}
}
