package config_test

import (
	"reflect"
	"testing"

	"github.com/napctl/napctl/fleet"
)

const twoHosts = `node "h[1-2]" {
  capacity = { cores = 8, memory_gb = 32 }
  power "plug" {}
  hypervisor "bmc" { uri = each.name }
}
`

// everyVMField sets whatever a vm or a placement block can, with price_per_kwh.
const everyVMField = twoHosts + `
vms "shop" {
  for_each         = { cart = 2, search = 4 }
  size             = { cores = each.value, memory_gb = 0.5 }
  hosts            = "h2"
  pinned           = true
  apart            = ["shop"]
  definition       = "<domain>${each.name}</domain>"
  revenue_per_hour = 0.17
  sla {
    agreed_seconds   = 0.004
    min_cores        = 0.5
    response_seconds = [0.02, 0.003]
  }
}
placement {
  monitor           = ["cores"]
  fill              = { memory_gb = 0.9 }
  objective         = "profit"
  migration_penalty = 0.014
  adopt             = ["web*"]
}
`

func TestVMs(t *testing.T) {
	site := mustLoad(t, source(t, everyVMField+"settings { price_per_kwh = 0.09 }"))
	want := fleet.VM{
		Name: "search", Size: map[string]int64{"cores": 4000, "memory_gb": 500}, Hosts: []fleet.NodeID{1}, Pinned: true, Apart: []string{"shop"},
		Definition: fleet.NewSecret("<domain>search</domain>"), HasDefinition: true, RevenuePerHour: 170_000_000,
		SLA: &fleet.SLA{Agreed: 0.004, Worst: 0.008, MinQuota: 500, Responses: []float64{0.02, 0.003}},
	}
	if len(site.VMs) != 2 || !reflect.DeepEqual(site.VMs[1], want) {
		t.Errorf("got %+v", site.VMs)
	}
	p := site.Placement
	if !reflect.DeepEqual(p.Fill, map[string]float64{"cores": 0.8, "memory_gb": 0.9}) || !reflect.DeepEqual(p.Overload, map[string]float64{"cores": 0.9}) ||
		len(p.Hosts) != 2 || node(t, site, "h2").Hypervisor.Identity != "h2" {
		t.Errorf("got %+v", p)
	}
	if site := mustLoad(t, source(t, `node "a" { always_on = true }`)); site.Placement != nil {
		t.Errorf("a site with no host has %+v", site.Placement)
	}
}

func TestVMErrors(t *testing.T) {
	for text, want := range map[string]string{
		`vm "h1" { size = { cores = 1 } }`:                                           "Duplicate name",
		"vm \"v[1-2]\" { size = { cores = 1 } }\nvm \"v2\" { size = { cores = 1 } }": "Duplicate VM",
		`vm "v" { size = {} }`:                                                       "Invalid size",
		`vm "v" {}`:                                                                  "Missing size",
		`vm "v" { size = { cors = 1 } }`:                                             "VM too large",
		`vm "v" { size = { cores = 9 } }`:                                            "VM too large",
		"vm \"v\" {\nsize = { cores = 1 }\nhosts = []\n}":                            "Invalid hosts",
		"vm \"v\" {\nsize = { cores = 1 }\nhosts = \"h3\"\n}":                        "Unknown node",
		"vm \"v\" { size = { cores = 1 } }\ndemand \"d\" { needs = \"v\" }":          "Unknown node",
		`placement { algorithm = "ffd" }`:                                            "Invalid algorithm",
		`placement { monitor = ["cpu"] }`:                                            "Invalid monitor",
		`placement { monitor = ["network_mbit"] }`:                                   "Unknown resource",
		`placement { fill = { cores = 80 } }`:                                        "Invalid fill",
		"placement {\nfill = { cores = 0.9 }\noverload = { cores = 0.8 }\n}":         "Invalid fill",
		`placement { objective = "profit" }`:                                         "Missing price_per_kwh",
		`placement { migration_penalty = 1 }`:                                        "Invalid migration_penalty",
		`placement { adopt = ["web["] }`:                                             "Invalid adopt",
		"placement {}\nplacement {}":                                                 "Duplicate placement",
		"node \"h3\" {\nalways_on = true\nhypervisor \"plug\" {}\n}":                 "Unknown kind",
		"node \"h3\" {\nalways_on = true\nhypervisor \"bmc\" {}\n}":                  "Missing uri",
		"node \"h3\" {\nalways_on = true\nhypervisor \"bmc\" { uri = \"h1\" }\n}":    "Two nodes on one device",
		"vm \"v\" {\nsize = { cores = 1 }\nrevenue_per_hour = 1\nsla {\nagreed_seconds = 1\nmin_cores = 1\nresponse_seconds = [2, 1]\n}\n}": "Invalid sla",
	} {
		if got := mustFail(t, source(t, twoHosts+text)); len(got) != 1 || got[0].Summary != want {
			t.Errorf("%s: got %v, want %s", text, got, want)
		}
	}
}
