package fleet

import "time"

// The resources that a hypervisor can tell of. Any other is only ever declared.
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
	// Size is held against a host's Capacity, in thousandths (Unit).
	Size map[string]int64
	// Hosts is in order, and nil for every host of the Placement.
	Hosts []NodeID
	// Pinned VMs are never migrated.
	Pinned bool
	// Apart names its groups. No two VMs of a group share a host.
	Apart []string

	// Definition is what the hypervisor needs to start it on a host that does not know it.
	// HasDefinition holds even where secrets are withheld.
	Definition    Secret
	HasDefinition bool

	RevenuePerHour Money
	// SLA, if set, makes the revenue depend on a CPU quota.
	SLA *SLA
}

// SLA is an agreement on response time. It is met in full up to Agreed, and not at all from Worst on.
type SLA struct {
	// Agreed, Worst and Responses are in seconds.
	Agreed, Worst float64
	// Responses has the response time at two or more evenly spaced quotas, from MinQuota to the VM's Cores.
	Responses []float64
	MinQuota  int64
}

// Placement says where VMs may run, and how they are arranged there.
type Placement struct {
	// Hosts is in order.
	Hosts []NodeID
	// Algorithm is one of PlacementAlgorithms, and NewVMs one of PlacementRules. Empty means the first.
	Algorithm, NewVMs string
	// Lambda is the share of spare hosts that lambda_round_robin keeps.
	Lambda float64

	// Monitor lists the resources of which a VM takes what it is seen to use, and not its Size.
	// Window is how long a peak of use is remembered.
	Monitor []string
	Window  time.Duration
	// These are shares of a host's Capacity, and 1 for a resource that they leave out.
	// No move takes a host above Fill. One above Overload is relieved.
	Fill, Overload map[string]float64
	// Underload is the share of its Cores below which a host is emptied without waiting for a consolidation.
	Underload float64
	// ConsolidateEvery is the least time between two consolidations that nobody has asked for.
	ConsolidateEvery time.Duration

	// Profit aims for revenue less the cost of power and of migrations, and sets the quotas.
	Profit bool
	// MigrationPenalty, if set, is what a migration costs with Profit, in place of the revenue of
	// MigrationTakes. Otherwise each migration must save MigrationWatts.
	MigrationPenalty *Money
	MigrationWatts   Milliwatts

	// MigrationTakes feeds estimates. Timeout bounds any step of a VM.
	MigrationTakes, Timeout time.Duration
	// MaxMigrations is how many may be under way to and from one host, or 0 for no bound.
	MaxMigrations int

	// Adopt has patterns, as for path.Match, of the undeclared guests that may be migrated.
	Adopt []string
	// Template is the Definition of a VM that has none, once its marks are filled in.
	Template    Secret
	HasTemplate bool
}

// PlacementAlgorithms lists the ways to consolidate.
func PlacementAlgorithms() []string {
	return []string{"default", "first_fit_decreasing", "best_fit_decreasing", "lambda_round_robin", "ant_colony"}
}

// PlacementRules lists the ways to place a new VM between consolidations.
func PlacementRules() []string { return []string{"first_fit", "round_robin"} }
