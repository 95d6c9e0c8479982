package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

type placedPlan struct {
	TargetWatts     float64 `json:"target_watts"`
	LowerBoundWatts float64 `json:"lower_bound_watts"`
	Placement       map[string]string
	Steps           []struct{ Action string }
	Unmet           []struct{ Demand string }
}

func testVMsExample(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	s.run(0, "adopt --all")
	s.run(0, "apply --auto-approve")
	plan := decode[placedPlan](s.run(0, "plan --json --detailed-exitcode"))
	if len(plan.Placement) != 8 || plan.Placement["db1"] == plan.Placement["db2"] {
		t.Errorf("the VMs are on %v", plan.Placement)
	}
}

// Each host is a libvirtd for its guests, and a BMC for its power.
func TestApplyMigratesAGuestAndStopsItsHost(t *testing.T) {
	t.Parallel()
	old, efficient := peer.StartLibvirtPair(t)
	oldBMC, efficientBMC := peer.StartBMC(t, peer.BMCOptions{On: true}), peer.StartBMC(t, peer.BMCOptions{})
	config := fmt.Sprintf("provider \"ipmi\" {\nusername = %q\npassword = %q\n}\n", oldBMC.Username, oldBMC.Password)
	const host = "node %q {\nwatts = %d\ncapacity = { cores = 4, memory_gb = 1 }\npower \"ipmi\" { address = %q }\n%s\n}\n"
	config += fmt.Sprintf(host, "old", 300, oldBMC.Address, old.HypervisorBlock()) + fmt.Sprintf(host, "efficient", 100, efficientBMC.Address, efficient.HypervisorBlock())
	s := newSite(t, config)
	old.Run(t, "web", old.Ballast(t))
	s.run(0, "adopt old")
	s.run(0, "apply --auto-approve").wantText("No changes", "it runs web, which napctl does not manage")

	const secret = "vnc-canary"
	s.write("db.xml", efficient.Definition("db", "<description>"+secret+"</description>"))
	s.write("vms.hcl", "placement { adopt = [\"web\"] }\nvm \"db\" {\nsize = { cores = 1 }\ndefinition = file(\"db.xml\")\n}\n")
	apply := s.run(0, "apply --auto-approve").wantText("web: migrating old -> efficient (to empty old)", "db: starting on efficient")
	progress := apply.stderr.String()
	if arrived := strings.Index(progress, "web: migrated"); strings.Index(progress, "efficient: on") > strings.Index(progress, "web: migrating") ||
		arrived < 0 || arrived > strings.Index(progress, "old: stopping") {
		t.Errorf("the steps are out of order:\n%s", progress)
	}
	wantEqual(t, "web on each host, and db", []string{old.Guest(t, "web"), efficient.Guest(t, "web"), efficient.Guest(t, "db")}, []string{"absent", "running", "running"})
	wantEqual(t, "the power", []bool{oldBMC.PowerByIpmitool(), efficientBMC.PowerByIpmitool()}, []bool{false, true})
	wantEqual(t, "the old host's commands", commandsOf(oldBMC), []string{"shutdown"})
	s.run(0, "plan --detailed-exitcode")
	s.remove("db.xml")
	s.wantNoLeak(secret)
}

const slowMigration = `
node "h[1-2]" {
  watts    = 100 * each.number
  capacity = { cores = 8 }
  power "sim" { initial = "on" }
  hypervisor "sim" {
    guests = each.number == 2 ? ["web"] : []
    delay  = var.delay
  }
}
variable "delay" { default = "0s" }
vm "web" { size = { cores = 1 } }
`

func TestAKilledMigrationLeavesTheHostOnAndIsMadeAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, slowMigration)
	s.run(0, "adopt --all")
	apply := s.start("apply --auto-approve --var delay=1h")
	await(t, "the migration to be journalled", func() bool {
		return strings.Contains(s.run(0, "history --action migrate").printed(), "unfinished")
	})
	apply.signal(syscall.SIGKILL)
	await(t, "the apply to end", apply.hasEnded)
	s.wantOn("", "h1", "h2")
	s.run(0, "apply --auto-approve").wantText("web: migrated", "h2: off")
	s.wantOn("", "h1")
}

// BenchmarkPlanVMs plans 10,000 VMs on 2,000 hosts of two kinds, in racks of 40 with a switch each.
func BenchmarkPlanVMs(b *testing.B) {
	const hosts, vms = 2000, 10_000
	s := newSite(b, `
node "switch[0-49]" {
  watts = 150
  power "sim" {}
}
node "h[0-1999]" {
  watts     = each.number % 2 == 0 ? 180 : 260
  capacity  = each.number % 2 == 0 ? { cores = 48, memory_gb = 192 } : { cores = 64, memory_gb = 384 }
  run_needs = "switch${floor(each.number / 40)}"
  power "sim" {}
}
vms "all" {
  for_each = jsondecode(file("sizes.json"))
  size     = each.value
  hosts    = "h[0-1999]"
  apart    = each.index < 1000 ? ["pair${floor(each.index / 2)}"] : []
}`)
	rng, sizes, spread := rand.New(rand.NewPCG(1, 0)), map[string]map[string]int{}, map[string]string{"h[0-1999],switch[0-49]": "on"}
	for i := range vms {
		cores := 1 << rng.IntN(4)
		sizes[fmt.Sprint("vm", i)], spread[fmt.Sprint("vm", i)] = map[string]int{"cores": cores, "memory_gb": cores << (1 + rng.IntN(3))}, fmt.Sprint("h", i%hosts)
	}
	for name, content := range map[string]any{"sizes.json": sizes, "spread.json": spread, "new.json": struct{}{}} {
		text, err := json.Marshal(content)
		must(b, err)
		s.write(name, string(text))
	}
	for _, outset := range []string{"new", "spread"} {
		b.Run(outset, func(b *testing.B) {
			var run *process
			for b.Loop() {
				run = s.run(0, "plan --json --observed "+outset+".json")
			}
			plan := decode[placedPlan](run)
			if len(plan.Placement) != vms {
				b.Fatalf("%d VMs are placed", len(plan.Placement))
			}
			if usage, ok := run.cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
				b.ReportMetric(float64(usage.Maxrss)*1024/1e6, "peak-MB")
			}
			b.ReportMetric(plan.TargetWatts/plan.LowerBoundWatts, "draw/bound")
			b.ReportMetric(float64(len(plan.Steps)), "steps")
		})
	}
}
