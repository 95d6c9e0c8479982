package peer

import (
	"slices"
	"testing"
	"time"
)

func TestBMCRecordsWhatIpmitoolSends(t *testing.T) {
	bmc := StartBMC(t, BMCOptions{})
	previous := time.Now()
	for _, step := range []struct {
		verb string
		on   bool
	}{{"on", true}, {"soft", false}, {"on", true}, {"off", false}} {
		run(t, bmc.Ipmitool("chassis", "power", step.verb))
		if bmc.Power() != step.on || bmc.PowerByIpmitool() != step.on {
			t.Fatalf("after %q, want on = %t", step.verb, step.on)
		}
	}
	var names []string
	for _, command := range bmc.Commands() {
		if command.At.Before(previous) {
			t.Errorf("%v is dated before %v", command, previous)
		}
		names, previous = append(names, command.Name), command.At
	}
	if want := []string{"on", "shutdown", "on", "cut"}; !slices.Equal(names, want) {
		t.Errorf("recorded %q, want %q", names, want)
	}
	if n := bmc.Sessions(); n != 0 {
		t.Errorf("%d sessions are left", n)
	}
}

func TestBMCStaysOnThroughASlowOrIgnoredShutdown(t *testing.T) {
	for _, options := range []BMCOptions{{On: true, ShutdownTakes: time.Hour}, {On: true, IgnoreShutdown: true}} {
		bmc := StartBMC(t, options)
		run(t, bmc.Ipmitool("chassis", "power", "soft"))
		if !bmc.PowerByIpmitool() || len(bmc.Commands()) != 1 {
			t.Errorf("%+v: on = %t after %v", options, bmc.Power(), bmc.Commands())
		}
	}
}

func TestBMCEndsASlowShutdown(t *testing.T) {
	bmc := StartBMC(t, BMCOptions{On: true, ShutdownTakes: 50 * time.Millisecond})
	run(t, bmc.Ipmitool("chassis", "power", "soft"))
	for deadline := time.Now().Add(startTimeout); bmc.Power(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the machine is still on")
		}
	}
}
