// Package scenario is the simulation block of a configuration: the systems that do work on the nodes,
// their workloads, and the failures to inject. Only `napctl simulate` looks at it.
package scenario

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/simulate/workload"
)

// Scenario is not changed once it is loaded.
type Scenario struct {
	Seed uint64
	// Start is time 0 and Length the longest run, if they are set.
	Start  time.Time
	Length time.Duration
	// StartsOff says that only always_on nodes are on at time 0.
	StartsOff bool
	Systems   []System
	Failures  []Failure
	Feeds     []Feed
	// Utilisation is nil if the VMs use all of their cores.
	Utilisation *Utilisation
	// Sensitive names the variables whose values must not be shown.
	Sensitive []string
}

// The kinds of system.
const (
	HPC         = "hpc"
	Enterprise  = "enterprise"
	Interactive = "interactive"
	Leases      = "leases"
)

// Recorded is the Scheduler of an HPC system whose jobs run on the nodes and at the times that its log gives.
const Recorded = "recorded"

// System is some nodes that run one kind of work. An mo of the same name manages it.
type System struct {
	Kind, Name           string
	Nodes                []fleet.NodeID
	Scheduler, Allocator string

	// NodeKind is for Leases, whose Nodes are all those of that kind.
	NodeKind string

	// These are for HPC. Jobs and CPUsPerNode are also for Leases.
	Jobs Jobs
	// CPUsPerNode is zero if each node has the cores of its capacity.
	CPUsPerNode   int
	JobsWakeNodes bool
	// Exclusive says that jobs never share a node.
	Exclusive bool
	// PrefersRecorded says that the system names no scheduler and no allocator, so that Recorded is used if the log allows it.
	PrefersRecorded bool

	Applications []Application
}

// Jobs has a File, or else a recipe. The recipe's LongestWait is also for the file's jobs that have none.
type Jobs struct {
	File, Format string
	Zone         *time.Location
	workload.JobRecipe
}

// Application serves requests.
type Application struct {
	Name string
	// Class, if set, is the mo_class of the object that arrives with it.
	Class string
	// Lasts is zero if the application runs for as long as it has requests.
	Starts, Lasts time.Duration
	// It begins with Nodes, and its manager keeps it from MinNodes to MaxNodes.
	Nodes, MinNodes, MaxNodes int
	// RequestsPerNode is what a node serves in a second, at its lowest frequency.
	RequestsPerNode float64
	Requests        Requests

	// An Epoch in which LateShare of the answers took longer than Response is a violation.
	Response, Epoch time.Duration
	LateShare       float64
}

// Requests has a File, or else a recipe.
type Requests struct {
	File  string
	Scale float64
	workload.RequestRecipe
}

// Fed is a signal, or a sensor. Object is empty for that sensor of every object.
type Fed struct {
	Name, Object string
	IsSignal     bool
}

// Feed gives a sensor or a signal the values in a file. Column is empty for the column that has its name, or the only one.
type Feed struct {
	Fed
	File, Column string
	Zone         *time.Location
}

// DefaultInterval is the time between two samples of the VMs.
const DefaultInterval = 5 * time.Minute

// Utilisation has a File, or else a recipe. The recipe's Interval is also the file's.
type Utilisation struct {
	File string
	// ByOrder gives the file's rows to the VMs in the order of the VMs' names, whatever the rows are called.
	ByOrder bool
	workload.UtilisationRecipe
}

// The kinds of failure.
const (
	FailsToStart = "start"
	FailsToBoot  = "boot"
	FailsToStop  = "stop"
	FailsToRead  = "read"
	// FailsToMigrate applies to a migration from or to one of the nodes.
	FailsToMigrate = "migrate"
)

// Failure makes each command fail with the probability Chance. For FailsToRead, Chance applies to each node.
type Failure struct {
	Kind   string
	Nodes  []fleet.NodeID
	Chance float64
	// Until is zero for no end.
	From, Until time.Duration
}
