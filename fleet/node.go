package fleet

import (
	"math"
	"slices"
	"time"
)

// NodeID is a node's position in Fleet.Nodes.
type NodeID int32

// Node is anything that draws power or that others depend on.
type Node struct {
	Name string
	// Watts is the draw when on and idle, and StandbyWatts the draw when off.
	// StandbyWatts is never the larger.
	Watts, StandbyWatts Milliwatts
	// PeakWatts is the draw at full load. LoadWatts, if set, gives the draw at evenly spaced loads instead. Levels, if set,
	// gives it for each CPU frequency, from the slowest up.
	PeakWatts Milliwatts
	LoadWatts []Milliwatts
	Levels    []Level
	// Rack, if set, says where the node stands.
	Rack string
	// Kind lets a request ask for any node of a kind. Group names the nodes that are managed together. Only a cluster member
	// at the same Site can reach the node's devices. Each of these may be empty.
	Kind, Group, Site string
	// CostPerHour is what the node costs while it is on, apart from electricity.
	CostPerHour Money
	// Capacity is what the node offers of each resource, in thousandths (Unit).
	Capacity map[string]int64
	Tags     []string
	// AlwaysOn nodes are never switched. An AlwaysOn node with no Devices is taken to be on.
	AlwaysOn bool

	// RunNeeds must hold for as long as the node is on, OnNeeds while it
	// starts and OffNeeds while it stops.
	RunNeeds, OnNeeds, OffNeeds *Need
	// PoweredBy is a run need whose failure also means that the node is off.
	// New adds it to RunNeeds.
	PoweredBy *Need
	// Wants lists the nodes that are kept on with this one, where that is possible.
	Wants []NodeID

	// StartTakes and StopTakes are estimates. StartTakes also says how early a scheduled start begins.
	StartTakes, StopTakes time.Duration
	// MinOn and MinOff are the least time between two switchings. Linger is how
	// long the node stays on once nothing needs it.
	MinOn, MinOff, Linger time.Duration
	// ManualGrace is how long unattended runs leave the node on after someone has switched it on by hand. Nil means the
	// site's value.
	ManualGrace *time.Duration
	// Timeout bounds a start or a stop.
	Timeout time.Duration
	// ForceAfter is how long a graceful stop may take before power is cut.
	// Zero means never.
	ForceAfter time.Duration

	// Settle is how long a stop goes on after the node reads as off.
	Settle time.Duration

	// Discoveries names the discover blocks that found the node, if any did.
	Discoveries []string
	Doubts      Doubts
	// Devices are the node's power blocks, in the order in which they are tried.
	Devices []Device
	// Hypervisor, if set, is how the node's guests are reached.
	Hypervisor *Device
	// Every Ready check must pass for the node to count, and every Idle check
	// for it to be stopped.
	Ready, Idle []Check
	// BeforeStop and AfterStart are run in order. Each has at most MaxHooks.
	BeforeStop, AfterStart []Hook
	Quarantine             Quarantine
}

// Quarantine says when a node that fails to boot is left out until a person clears it.
type Quarantine struct {
	// After is the number of failed boots in a row. Zero means never.
	After int
	// PowerCycle gives the node one more boot first, straight after a power cycle.
	PowerCycle bool
	// LeaveOn keeps a quarantined node on, for inspection.
	LeaveOn bool
}

// MaxHooks is the most before_stop blocks, and the most after_start blocks, that a node may have.
const MaxHooks = 16

// Hook is a command that is run before a node's stop, or after its start.
type Hook struct {
	// Name is the block's label, and may be empty.
	Name string
	// Command is an argument list. Undo, which only a hook before a stop may have, takes back what Command did.
	Command, Undo []string
	Env           map[string]Secret
	Stdin         Secret
	// Timeout bounds one run of Command, or of Undo.
	Timeout time.Duration
}

// HasHooks reports whether the node has a hook of either kind.
func (n *Node) HasHooks() bool { return len(n.BeforeStop)+len(n.AfterStart) > 0 }

// Doubts says what discovery could not work out about a node. Each field is a clause for a message, or empty.
type Doubts struct {
	// Fault says why the node's attributes could not be worked out. The node is then unknown.
	Fault string
	// Start and Stop say which need is unknown. The node is then not started, or not stopped.
	Start, Stop string
}

// Draw returns what the node draws. For a node that cannot be read, pass the power that it was last seen with.
func (n *Node) Draw(power Power) Milliwatts {
	if power == On {
		return n.Watts
	}
	return n.StandbyWatts
}

// HighestWatts returns the most that the node can draw: its PeakWatts, or that of its highest level.
func (n *Node) HighestWatts() Milliwatts {
	highest := max(n.Watts, n.PeakWatts)
	for _, level := range n.Levels {
		highest = max(highest, level.PeakWatts)
	}
	return highest
}

// Cost is like Draw, for what the node costs in an hour apart from electricity.
func (n *Node) Cost(power Power) Money {
	if power == On {
		return n.CostPerHour
	}
	return 0
}

// Offers reports whether any of the node's devices has the operation.
func (n *Node) Offers(op Operation) bool {
	return slices.ContainsFunc(n.Devices, func(d Device) bool { return d.Offers(op) })
}

// StopOperation is Shutdown, unless the node has no graceful stop.
func (n *Node) StopOperation() Operation {
	if n.Offers(Shutdown) {
		return Shutdown
	}
	return Cut
}

// Level is one frequency of a node's CPUs.
type Level struct {
	// Speed is relative to any other level's.
	Speed            float64
	Watts, PeakWatts Milliwatts
}

// DrawAt returns the draw of the running node at a load from 0 to 1. level is
// a position in Levels, and is ignored for a node that has none.
func (n *Node) DrawAt(level int, load float64) Milliwatts {
	curve := n.LoadWatts
	if len(n.Levels) > 0 {
		at := n.Levels[min(max(level, 0), len(n.Levels)-1)]
		curve = []Milliwatts{at.Watts, at.PeakWatts}
	} else if len(curve) < 2 {
		curve = []Milliwatts{n.Watts, max(n.Watts, n.PeakWatts)}
	}
	position := min(max(load, 0), 1) * float64(len(curve)-1)
	below := min(int(position), len(curve)-2)
	return curve[below] + Milliwatts(math.Round(float64(curve[below+1]-curve[below])*(position-float64(below))))
}

// CheckKind says how a Check is made.
type CheckKind string

// The kinds of check.
const (
	CheckTCP  CheckKind = "tcp"
	CheckHTTP CheckKind = "http"
	CheckExec CheckKind = "exec"
	// CheckNagios is a CheckExec whose exit code and output are a Nagios plugin's.
	CheckNagios CheckKind = "nagios"
	// CheckSSH logs in to the node, and looks at its users, its load and its GPUs.
	CheckSSH CheckKind = "ssh"
)

// Check is a test of a running node: whether it is ready, or whether it is idle.
type Check struct {
	Kind CheckKind
	// Timeout bounds one attempt.
	Timeout time.Duration

	// Address is the host:port that must accept a CheckTCP.
	Address string

	// URL must answer a CheckHTTP with Status, or with any 2xx if that is zero.
	// It is secret because it may hold a password or a token.
	URL    Secret
	Status int
	// CAFile, if set, holds the certificates that an https URL is verified against.
	CAFile string

	// Command is the argument list of a CheckExec, which must exit 0.
	Command []string
	Env     map[string]Secret
	Stdin   Secret
	// WarningPasses lets a CheckNagios pass with exit code 1.
	WarningPasses bool

	// SSH is set for a CheckSSH.
	SSH *SSHCheck
}

// SSHCheck says how a CheckSSH logs in, and the most that an idle node may be doing.
type SSHCheck struct {
	Host string
	// User, Port and ConfigFile are left to ssh if they are zero.
	User       string
	Port       int
	ConfigFile string

	// IgnoredUsers may be logged in to an idle node.
	IgnoredUsers []string
	// MaxLoad bounds the load averages of one minute and of five.
	MaxLoad float64
	// MaxGPUPercent bounds the utilisation of each GPU, and MaxGPUProcesses the compute processes on all of them.
	MaxGPUPercent, MaxGPUProcesses int
}
