package simulate

import (
	"cmp"
	"time"

	"github.com/napctl/napctl/fleet"
)

// ProfitResult is what the VMs earned, by the model of Berral, Gavaldà and Torres. It is zero unless some VM has a
// revenue_per_hour. Its amounts are in whole units of money.
type ProfitResult struct {
	// Agreed is the revenue with every SLA met throughout.
	Revenue, Agreed, Penalties float64
}

// Fulfilment is the mean of the SLAs' fulfilment, weighted by revenue and by time.
func (p ProfitResult) Fulfilment() float64 { return p.Revenue / max(p.Agreed, 1e-12) }

// Profit is the revenue, less the migrations' penalties and the cost of power and cooling.
func (r *Result) Profit() float64 { return r.Earned.Revenue - r.Earned.Penalties - r.Money }

// earn adds the revenue of a stretch of time in which nothing changes.
func (g *guests) earn(stretch time.Duration) {
	for i := range g.vms {
		if v := &g.vms[i]; v.RevenuePerHour > 0 {
			agreed, earned := v.RevenuePerHour.Amount()*stretch.Hours(), &g.run.result.Earned
			earned.Agreed, earned.Revenue = earned.Agreed+agreed, earned.Revenue+agreed*g.fulfilment(v)
		}
	}
}

// fulfilment takes a VM with an SLA at its quota, less its part of any overload of its host. Without an SLA, it is the
// share of the cores that the VM asks for which it gets.
func (g *guests) fulfilment(v *guest) float64 {
	if v.host == fleet.Nowhere {
		return 0
	}
	served := 1.0
	if demand := g.hosts[v.host].demand; demand > 0 && g.run.input.Baseline != Floor {
		served = min(float64(g.run.fleet.Nodes[v.host].Capacity[fleet.Cores])/float64(demand), 1)
	}
	if v.SLA == nil {
		return served
	}
	vm := *v.VM
	vm.SLA = g.run.controller.SLAOf(v.VM, map[string]int64{fleet.Cores: v.demand()})
	return vm.Fulfilment(int64(served * float64(cmp.Or(v.quota, v.Size[fleet.Cores]))))
}
