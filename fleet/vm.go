package fleet

import (
	"math"
	"time"
)

// The resources that a hypervisor can report. Any other resource can only be declared.
const (
	Cores       = "cores"
	MemoryGB    = "memory_gb"
	NetworkMbit = "network_mbit"
)

// Nowhere is the host of a VM that is not running.
const Nowhere NodeID = -1

// VM is a guest that is to be kept running on some host.
type VM struct {
	Name string
	// Size is what the VM takes of a host's Capacity, in thousandths (Unit).
	Size map[string]int64
	// Hosts lists the allowed hosts in ascending order. Nil means every host of the Placement.
	Hosts []NodeID
	// Pinned VMs are never migrated.
	Pinned bool
	// Apart names the VM's anti-affinity groups. No two VMs of a group share a host.
	Apart []string

	// Definition is what the hypervisor needs to start the VM on a host that does not know it. HasDefinition is set even if
	// the site was loaded without its secrets.
	Definition    Secret
	HasDefinition bool

	RevenuePerHour Money
	// SLA, if set, makes the revenue depend on a CPU quota.
	SLA *SLA
}

// SLA is an agreement on response time. The VM earns its full revenue up to Agreed, and nothing from Worst on.
type SLA struct {
	// Agreed, Worst and Responses are in seconds.
	Agreed, Worst float64
	// Responses has the response time at two or more evenly spaced quotas, from MinQuota to the VM's Cores.
	Responses []float64
	MinQuota  int64
}

// Fulfilment returns the share of its revenue that a VM with an SLA earns at a quota.
func (vm *VM) Fulfilment(quota int64) float64 {
	responses, least := vm.SLA.Responses, vm.SLA.MinQuota
	position := float64(max(quota-least, 0)) / float64(vm.Size[Cores]-least) * float64(len(responses)-1)
	below := min(int(position), len(responses)-2)
	response := responses[below] + (responses[below+1]-responses[below])*(position-float64(below))
	return min(max((vm.SLA.Worst-response)/(vm.SLA.Worst-vm.SLA.Agreed), 0), 1)
}

// Placement says where VMs may run, and how the planner arranges them there. Only Hosts is required.
// The other fields follow the attributes of the placement block.
type Placement struct {
	// Hosts is in ascending order.
	Hosts []NodeID
	// Algorithm consolidates the VMs: "default", "first_fit_decreasing", "best_fit_decreasing", "lambda_round_robin" or
	// "ant_colony". NewVMs places a VM between consolidations: "first_fit" or "round_robin". Empty means the first.
	Algorithm, NewVMs string
	// Lambda is the share of spare hosts that lambda_round_robin keeps.
	Lambda float64
	// Monitor lists the resources for which a VM's measured use counts in place of its Size.
	Monitor []string
	// Fill and Overload are shares of a host's Capacity, by resource. A resource that they leave out has the share 1.
	// No move takes a host above Fill. VMs are moved off a host that is above Overload.
	Fill, Overload map[string]float64
	// Underload is the share of its Cores below which a host is emptied without waiting for a consolidation.
	Underload float64

	// Profit maximises the revenue less the cost of power and of migrations, and lets the planner set CPU quotas.
	Profit bool
	// With Profit, a migration costs MigrationPenalty, or if that is nil the VM's revenue for MigrationTakes.
	MigrationPenalty *Money
	MigrationTakes   time.Duration
	// Without Profit, each migration must save MigrationWatts.
	MigrationWatts Milliwatts
}

// Penalty returns what a migration of the VM costs, where the aim is profit.
func (p *Placement) Penalty(vm *VM) Money {
	if p.MigrationPenalty != nil {
		return *p.MigrationPenalty
	}
	return Money(math.Round(float64(vm.RevenuePerHour) * p.MigrationTakes.Hours()))
}
