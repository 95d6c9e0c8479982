package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/fault"
)

// oneRack is the object a, of four nodes that can tell when they are idle, under the given policies.
func oneRack(class, policies string) string {
	return strings.ReplaceAll(`node "n[1-4]" {|power "sim" {}|idle "exec" { command = ["true"] }|}
mo_class "rack" {|sensor "inlet" { exec = ["inlet"] }|`+class+`|}
mo "a" {|class = "rack"|nodes = "n[1-4]"|}
am_class "rack" {|manages = ["rack"]|profile = "p"|period = "5s"|max_tries = 3|}
`, "|", "\n") + profile("p", policies)
}

const (
	cooler       = `properties = { setpoint = 20, alarms = 0 }|actuator "apply" { exec = ["crac", property.setpoint] }|actuator "page" { exec = ["page"] }`
	coolerPolicy = `when = sensor.inlet > 26; do = in_order(set_property("setpoint", property.setpoint - 1), run("apply"))`
)

var errModbus = errors.New("modbus timeout")

// endCommands ends those that are under way, and checks what they were.
func (b *bench) endCommands(err error, want ...string) {
	b.Helper()
	if !slices.Equal(b.commands, want) {
		b.Fatalf("the commands were %q, want %q", b.commands, want)
	}
	underWay := b.underWay
	b.commands, b.underWay = nil, nil
	for _, c := range underWay {
		b.Ended(b.clock, c, err)
	}
	b.save()
}

// step runs a period, whatever is decided in it.
func (b *bench) step() {
	b.clock = b.clock.Add(period)
	b.Step(b.clock)
	b.save()
}

func (b *bench) wantProperty(name string, want float64) {
	b.Helper()
	if got := b.Statuses(b.clock)[0].Properties[name]; got != want {
		b.Fatalf("%s is %g, want %g", name, got, want)
	}
}

func TestAManagerOutlivesItsSensors(t *testing.T) {
	b := newBench(t, oneRack("", `do = keep_awake(sensor.inlet / 10)`), "", map[string]float64{"a.inlet": 20})
	b.expect(0, "a: keep_awake: wants 2 of its 4 nodes, and had wanted 0")
	delete(b.values, "a.inlet")
	b.expect(period, "a: not run: sensor inlet: broken")
	b.expect(period)
	b.expect(period, "a: its sensors have failed 3 times. Keeping the last demand, and trying again every 5s")
	if status, saved := b.Statuses(b.clock)[0], b.saved["a"]; status.State != state.ManagerLost || saved.Wants != 2 || !strings.Contains(saved.Problem, `its sensor "inlet" cannot be read: broken`) {
		t.Errorf("got %+v, %+v", status, saved)
	}
	b.values["a.inlet"] = 40
	b.expect(period, "a: its sensors answer again", "a: it can run again", "a: keep_awake: wants 4 of its 4 nodes, and had wanted 2")
	if b.saved["a"].Problem != "" {
		t.Errorf("the problem stays: %s", b.saved["a"].Problem)
	}

	b.saved["a"], b.values["a.inlet"] = state.Manager{Class: "rack", Halted: state.ManagerLost, Pool: "n[1-4]", Wants: 4}, 10
	b.restart()
	b.expect(0, "a: keep_awake: wants 1 of its 4 nodes, and had wanted 4")
}

func TestPoliciesCanFailSafe(t *testing.T) {
	b := newBench(t, oneRack("", "when = try(sensor.inlet, 99) > 30; do = avoid(); else = unavoid()\n"+`on = ["sensor_failed"]; do = notify(mo.problem)`), "", map[string]float64{})
	b.isPending = true
	b.expect(0)
	b.isPending = false
	b.expect(period, "a: avoids n[1-4]", `a: notified: its sensor "inlet" cannot be read: broken`)
	if got := b.Statuses(b.clock)[0].Decisions[1].Describe(); got != "manager a, policy p0: avoids n[1-4] (inlet failed)" {
		t.Errorf("the decision is %q", got)
	}
	b.values["a.inlet"] = 20
	b.expect(period, "a: no longer avoids n[1-4]")
}

func TestChildrenThatAnswerAreUsed(t *testing.T) {
	b := newBench(t, applications(`do = keep_awake(children_max("load") + children_sum("load"))`, never), "", map[string]float64{"a.load": 1})
	b.expect(0, "sys: keep_awake: wants 2 of its 3 nodes, and had wanted 0")
	clear(b.values)
	b.expect(time.Minute, "sys: not run: sensor load of b: broken")
}

func TestAFailedActuatorLeavesNoPropertyAheadOfItsDevice(t *testing.T) {
	b := newBench(t, oneRack(cooler, coolerPolicy+"\n"+`on = ["actuator_failed"]; do = set_property("alarms", property.alarms + 1)`), "", map[string]float64{"a.inlet": 30})
	for range 5 {
		b.step()
		if stored := b.saved["a"].Properties["setpoint"]; stored != 20 {
			t.Fatalf("%g is stored while the command is under way", stored)
		}
		b.endCommands(errModbus, "crac 19")
		b.wantProperty("setpoint", 20)
	}
	b.wantProperty("alarms", 4)
	wantContains(t, b.saved["a"].Problem, `its actuator "apply" failed: modbus timeout`)

	// The policy has no more to say, so the command is retried.
	b.values["a.inlet"] = 25
	b.step()
	b.endCommands(nil, "crac 19")
	b.step()
	b.endCommands(nil)
	if saved := b.saved["a"]; saved.Properties["setpoint"] != 19 || saved.Problem != "" {
		t.Errorf("got %+v", saved)
	}
}

func wantContains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q lacks %q", text, part)
	}
}

func TestThePropertyEndsWhereTheDeviceDoesWhenCommandsOverlap(t *testing.T) {
	for failures := range 8 {
		b, want := newBench(t, oneRack(cooler, coolerPolicy), "", map[string]float64{"a.inlet": 30}), 20.0
		for range 3 {
			b.step()
		}
		for i, c := range b.underWay {
			err := errModbus
			if failures&(1<<i) == 0 {
				err, want = nil, float64(19-i)
			}
			b.Ended(b.clock, c, err)
		}
		b.wantProperty("setpoint", want)
	}
}

func TestRetries(t *testing.T) {
	const blocking = `actuator "block" { exec = ["block"] }|actuator "unblock" { exec = ["unblock"] }|`
	b := newBench(t, oneRack(blocking+cooler, `on = ["start"]; do = in_order(run("page"), set_property("alarms", 1))`+"\nwhen = sensor.inlet > 30; do = block(); else = unblock()"),
		"", map[string]float64{"a.inlet": 40})
	b.step()
	b.endCommands(errModbus, "page", "block")
	for range 2 {
		b.wantProperty("alarms", 0)
		b.step()
		b.endCommands(errModbus, "block", "page")
	}
	b.step()
	b.endCommands(fault.Mark(errModbus, ErrHeldBack), "block")

	b.restart()
	b.step()
	b.endCommands(errModbus, "page", "block")
	b.values["a.inlet"] = 20
	b.step()
	b.endCommands(nil, "unblock", "page")
	b.wantProperty("alarms", 1)
	b.step()
	b.endCommands(nil)
}

func TestAPropertyChangedInTheConfigurationTakesEffect(t *testing.T) {
	b := newBench(t, oneRack(cooler, coolerPolicy), "", map[string]float64{"a.inlet": 30})
	b.step()
	b.endCommands(nil, "crac 19")
	b.values["a.inlet"] = 25
	b.restart()
	b.step()
	b.endCommands(nil)
	b.wantProperty("setpoint", 19)

	b.reconfigure(oneRack(strings.Replace(cooler, "= 20", "= 22", 1), coolerPolicy))
	b.restart()
	b.step()
	b.endCommands(nil, "crac 22")
	b.wantProperty("setpoint", 22)
}

func TestAlertsLastUntilTheyAreOverAndTold(t *testing.T) {
	b := newBench(t, oneRack("", `when = sensor.inlet > 30; do = notify("${mo.name} is at ${sensor.inlet}")`), "", map[string]float64{"a.inlet": 41})
	wantAlerts := func(want string) {
		t.Helper()
		if got := fmt.Sprint(b.saved["a"].Alerts); got != "map["+want+"]" {
			t.Fatalf("the alerts are %s, want %s", got, want)
		}
	}
	b.expect(0, "a: notified: a is at 41")
	b.values["a.inlet"], b.hasTold = 42, true
	b.restart()
	b.expect(period)
	delete(b.values, "a.inlet")
	for range 5 {
		b.step()
	}
	wantAlerts(`policy "p0":a is at 41`)
	b.values["a.inlet"], b.hasTold = 20, false
	b.step()
	wantAlerts(`policy "p0":a is at 41`)
	b.hasTold = true
	b.step()
	wantAlerts("")
}
