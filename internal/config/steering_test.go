package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/steering"
)

const gpuNode = "node \"n\" {\nalways_on = true\nkind = \"gpu\"\n}\n"

func TestSteeringBlock(t *testing.T) {
	if s := mustLoad(t, source(t, gpuNode+"steering {}")).Steering; *s != steering.Defaults() {
		t.Errorf("an empty block gives %+v", s)
	}
	got := mustLoad(t, source(t, gpuNode+`steering {
  weights        = { free_capacity = 2, thermal_headroom = 0.5 }
  follow_load    = true
  smoothing      = 0
  favoured_size  = "extreme"
  group_strategy = "win_win"
  switch_size    = 3
  min_groups     = 2
  merge_with     = "most_free"
  rejection      = "recycle"
  max_recycles   = 7
}`)).Steering
	if want := (steering.Settings{
		Weights: steering.Vector{FreeCapacity: 2, ThermalHeadroom: 0.5}, FollowLoad: true, FavouredSize: steering.Extreme,
		GroupStrategy: steering.WinWin, SwitchStrategy: steering.WinWin, SwitchSize: 3, MinGroups: 2, MergeWithMostFree: true,
		Rejection: steering.Recycle, MaxRecycles: 7,
	}); *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSteeringMistakes(t *testing.T) {
	const leases = "simulation {\nsystem \"leases\" {\n%s\n}\n}"
	for block, complaint := range map[string]string{
		`steering { weights = { free = 1 } }`:                          "name only free_capacity",
		`steering { weights = { free_capacity = 0 } }`:                 "a weight above 0",
		`steering { weights = { free_capacity = -1 } }`:                "a number from 0",
		`steering { smoothing = 1 }`:                                   "from 0 to 0.99",
		`steering { switch_strategy = "two_stage" }`:                   "be one of: none, dominate",
		`steering { switch_size = 0 }`:                                 "switch_size",
		`steering { max_recycles = 101 }`:                              "from 1 to 100",
		"steering {}\nsteering {}":                                     "already a steering block",
		fmt.Sprintf(leases, "jobs { count = 1 }"):                      "requires node_kind",
		fmt.Sprintf(leases, "node_kind = \"cpu\"\njobs { count = 1 }"): `No node has the kind "cpu"`,
		fmt.Sprintf(leases, `node_kind = "gpu"`):                       "one jobs block",
	} {
		if got := fmt.Sprint(mustFail(t, source(t, gpuNode+block))); !strings.Contains(got, complaint) {
			t.Errorf("%s gives %s", block, got)
		}
	}
}
