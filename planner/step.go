package planner

import "github.com/napctl/napctl/fleet"

// Action is what a step does.
type Action string

// The actions.
const (
	Start Action = "on"
	Stop  Action = "off"
	// Wait has no node. It only joins other steps, which keeps the number of
	// edges linear in the number of steps.
	Wait Action = "wait"

	// These actions have a VM as their subject.
	StartVM  Action = "start_vm"
	StopVM   Action = "stop_vm"
	Migrate  Action = "migrate"
	SetQuota Action = "set_quota"
)

// Switches reports whether the action changes the power of its step's Node.
func (a Action) Switches() bool { return a == Start || a == Stop }

// IsOfVM reports whether the action's subject is a VM.
func (a Action) IsOfVM() bool { return a == StartVM || a == StopVM || a == Migrate || a == SetQuota }

// Step is an action with a subject.
type Step struct {
	// ID is the step's position in the plan, from 1.
	ID     int
	Action Action
	// Node is the node that is switched, or the host of a VM. For Migrate, Node is the new host and From the old one.
	Node, From fleet.NodeID
	VM         string
	// Quota is the VM's cores from then on, in thousandths, for SetQuota and for a StartVM that has one.
	Quota int64
	// Cut says that a Stop removes the power without a shutdown. Only the planner's caller sets it.
	Cut bool
	// After lists the IDs of the steps that must end before this one begins.
	After  []int
	Reason Reason
}

// Source returns where the VM of a step is before it.
func (s Step) Source() fleet.NodeID {
	switch s.Action {
	case StartVM:
		return fleet.Nowhere
	case Migrate:
		return s.From
	default:
		return s.Node
	}
}

// Subject returns the name of the step's VM, or else of its node.
func (s Step) Subject(f *fleet.Fleet) string {
	if s.Action.IsOfVM() {
		return s.VM
	}
	return f.Nodes[s.Node].Name
}
