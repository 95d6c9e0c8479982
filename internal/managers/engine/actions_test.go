package engine

import (
	"strings"
	"testing"
	"time"
)

func TestWantsStayWithinBoundsAndSpareWhatMayBeAtWork(t *testing.T) {
	const bounds = "properties = { min_nodes = 2, max_nodes = 3 }"
	for _, c := range []struct {
		class, action, nodes string
		wants                int
		keeps                string
	}{
		{bounds, `sleep("all")`, "iiii", 2, ""},
		{bounds, `keep_awake(0)`, "iiii", 2, ""},
		{bounds, `keep_spares(0)`, "iiii", 2, ""},
		{bounds, `wake("all")`, "", 3, ""},
		{bounds, `keep_awake(4)`, "", 3, ""},
		{bounds, `keep_spares(9)`, "b", 3, ""},
		{bounds, `wake(1)`, "iiii", 4, ""},
		{bounds, `wake(sensor.nodes_busy)`, "", 2, ""},
		{"", `sleep("all")`, "????", 4, "n[1-4]"},
		{"", `sleep("all")`, "ii??", 2, "n[3-4]"},
		{"", `keep_spares(1)`, "i???", 3, "n[2-4]"},
		{"", `keep_spares(1)`, "??", 2, "n[1-2]"},
		{"", `keep_awake(sensor.nodes_idle)`, "i???", 1, ""},
		// A manager that only watches asks for nothing, whatever is running and whatever its bounds.
		{bounds, `notify("hello")`, "iiii", 0, ""},
	} {
		b := newBench(t, oneRack(c.class, "do = "+c.action), c.nodes, map[string]float64{"a.inlet": 20})
		for range 3 {
			b.step()
		}
		if got := b.saved["a"]; got.Wants != c.wants || got.Keeps != c.keeps {
			t.Errorf("%s on %q with %q: wants %d and keeps %q", c.action, c.nodes, c.class, got.Wants, got.Keeps)
		}
	}
}

func TestAWatcherThatBeginsToSwitchAsksForTheRunningNodes(t *testing.T) {
	const switching = "when = sensor.inlet > 30; do = sleep(1)"
	b := newBench(t, oneRack("", `do = notify("hello")`)+profile("q", switching), "iii", map[string]float64{"a.inlet": 20})
	if err := b.SetProfile(b.clock, "root", "a", "q"); err != nil || b.Changes()["a"].Wants != 3 {
		t.Errorf("by a profile: %v, %+v", err, b.Statuses(b.clock))
	}
	b.reconfigure(oneRack("", switching))
	if b.saved["a"].Wants != 3 {
		t.Errorf("by the configuration: %+v", b.saved["a"])
	}
}

func TestAvoid(t *testing.T) {
	for action, want := range map[string]string{
		`avoid()`: "n[1-4]", `avoid("n[2-3]")`: "n[2-3]", `avoid(["n1", "n4"])`: "n[1,4]", `avoid(mo.name)`: "n[1-4]", `avoid("n${sensor.inlet}")`: "n2",
		`[avoid("a"), unavoid("n1")]`: "n[2-4]", `[avoid("n1"), unavoid()]`: "",
	} {
		b := newBench(t, oneRack("", "do = "+action), "", map[string]float64{"a.inlet": 2})
		b.step()
		b.restart()
		if got := b.saved["a"].Avoids; got != want {
			t.Errorf("%s avoids %q, want %q", action, got, want)
		}
		b.reconfigure(oneRack("", `do = notify("hello")`))
		if got := b.saved["a"].Avoids; got != "" {
			t.Errorf("with no policy to end it, %q is still avoided", got)
		}
	}
	if _, err := load(t, oneRack("", `do = avoid("n[4-5]")`)); err == nil || !strings.Contains(err.Error(), "n5") {
		t.Errorf("an unknown node gives %v", err)
	}
}

func TestAConditionMustHoldForItsTime(t *testing.T) {
	b := newBench(t, oneRack("", `when = sensor.inlet > 30; for = "10s"; do = block(); else = unblock()`), "", map[string]float64{"a.inlet": 40})
	b.expect(0)
	b.values["a.inlet"] = 20
	b.expect(period)
	b.values["a.inlet"] = 40
	b.expect(period)
	b.expect(period)
	b.expect(period, "a: blocked a")
	// The time begins again after a restart, and the else does not run meanwhile.
	b.restart()
	b.expect(period)
	b.values["a.inlet"] = 20
	b.expect(period, "a: unblocked a")
}

func TestAveragesAndTheClock(t *testing.T) {
	b := newBench(t, oneRack("properties = { mean = 0, hour = 0, day = 0 }",
		`do = [set_property("mean", average(sensor.inlet, "15s")), set_property("hour", time_of_day("Asia/Kolkata")), set_property("day", day_of_week())]`), "", map[string]float64{})
	b.clock = time.Date(2027, 1, 3, 11, 59, 40, 0, time.UTC)
	for _, inlet := range []float64{90, 10, 20, 60} {
		b.values["a.inlet"] = inlet
		b.step()
	}
	b.wantProperty("mean", 30)
	b.wantProperty("hour", 17.5)
	b.wantProperty("day", 7)
}

func TestValidateWarnsOfPoliciesThatCanNeverAct(t *testing.T) {
	for body, want := range map[string]string{
		`do = broadcast("hott")`:                            `no policy has the event "hott"`,
		`do = sleep(sensor.inlet_celsius)`:                  "needs a thermal block",
		`do = wake(sensor.queue_length)`:                    "needs a queue block",
		`do = sleep(sensor.price)`:                          "needs price_per_kwh",
		`do = raise_frequency("all")`:                       "an actuator named frequency",
		`do = set_scheduler("easy")`:                        "an actuator named scheduler",
		`do = wake(message.inlet)`:                          "no message comes with its events",
		`when = false; do = wake(1)`:                        "always false",
		`do = in_order(raise_frequency("all"), wake(1))`:    "an actuator named frequency",
		`do = first_of(raise_frequency("all"), wake(1))`:    "",
		`do = wake(try(sensor.price, 1))`:                   "",
		`when = false; do = wake(1); else = sleep(1)`:       "",
		"do = wake(1); }; policy \"spare\" {; do = wake(1)": "no am_class has a profile that lists it",
	} {
		site, err := load(t, oneRack("", body))
		if err != nil || len(site.Warnings) != min(len(want), 1) || !strings.Contains(site.Warnings.Error(), want) {
			t.Errorf("%s: got %v, %v, want %q", body, site, err, want)
		}
	}
}
