package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
)

func TestQuarantineDefaultsComeFromTheSettings(t *testing.T) {
	site := mustLoad(t, source(t, `settings {
  quarantine_after    = 3
  quarantine_leave_on = true
}
node "plain" { always_on = true }
node "n[0-1]" {
  always_on              = true
  quarantine_after       = each.number
  quarantine_leave_on    = false
  quarantine_power_cycle = true
}`))
	for name, want := range map[string]fleet.Quarantine{"plain": {After: 3, LeaveOn: true}, "n0": {PowerCycle: true}, "n1": {After: 1, PowerCycle: true}} {
		if got := node(t, site, name).Quarantine; got != want {
			t.Errorf("%s has %+v, want %+v", name, got, want)
		}
	}
}

func TestAnSSHCheckNeedsNoAttribute(t *testing.T) {
	site := mustLoad(t, source(t, "node \"n[1-2]\" {\nalways_on = true\nidle \"ssh\" {}\n}"))
	const want = "{Host:n2 User: Port:0 ConfigFile: IgnoredUsers:[] MaxLoad:0.5 MaxGPUPercent:5 MaxGPUProcesses:0}"
	if got := fmt.Sprintf("%+v", *node(t, site, "n2").Idle[0].SSH); got != want {
		t.Errorf("got %s", got)
	}
}

func TestFaultyHooksChecksAndQuarantines(t *testing.T) {
	for lines, want := range map[string]string{
		`before_stop {}`:                                                        "Missing command",
		`before_stop { command = null }`:                                        "Missing command",
		`before_stop "a" "b" { command = ["x"] }`:                               "Wrong number of labels",
		`before_stop { command = [sensitive("x")] }`:                            "ensitive",
		"after_start {\ncommand = [\"x\"]\nundo = [\"y\"]\n}":                   `This after_start block has no attribute "undo"`,
		strings.Repeat("after_start { command = [\"x\"] }\n", fleet.MaxHooks+1): "Too many hooks",
		`ready "ssh" {}`:                                                        `has no kind "ssh"`,
		`idle "ssh" { user = "-oX=y" }`:                                         "Invalid user",
		`idle "ssh" { max_load = -1 }`:                                          "Invalid max_load",
		`idle "ssh" { max_gpu_percent = 101 }`:                                  "Invalid max_gpu_percent",
		`quarantine_after = 1.5`:                                                "quarantine_after must be a whole number, 0 or more",
	} {
		if got := mustFail(t, source(t, "node \"n1\" {\nalways_on = true\n"+lines+"\n}")); len(got) != 1 || !strings.Contains(got.Error(), want) {
			t.Errorf("%s: got %v, want %q", lines, got, want)
		}
	}
}
