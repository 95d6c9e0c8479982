package planner

import (
	"math"

	"github.com/napctl/napctl/fleet"
)

// Plan is a target state and the steps that reach it. It is plain data.
type Plan struct {
	// Steps may run in any order that respects After, and are listed in one.
	Steps []Step
	// Target lists the nodes that are on at the end. It has no unknown node.
	Target []fleet.NodeID

	// CurrentDraw and TargetDraw are the whole fleet's, standby included.
	// An unknown node is taken at its standby draw.
	CurrentDraw, TargetDraw fleet.Milliwatts
	// LowerBound is a lower bound on the draw of any reachable state that meets the demand.
	LowerBound fleet.Milliwatts
	// Cost is set when the objective is cost. LowerBound is then only the standby draw.
	Cost *Cost
	// Cooling is set when the objective has a Thermal. If it is Minimised, LowerBound is only the standby draw.
	Cooling *Cooling

	// Placement has the host of each VM that runs at the end, except foreign VMs.
	Placement map[string]fleet.NodeID
	// Profit is set when the Placement has Profit. LowerBound then leaves out the hosts.
	Profit *Profit

	Unmet []Unmet
	// Shortfalls lists the demands that the caps cut short or interrupt.
	Shortfalls []Shortfall
	// MayServeMore says that it is not proven that the caps leave no room for more of the demand.
	MayServeMore bool
	// Why says, by NodeID, why each node ends as it does.
	Why []Reason
	// Abandoned lists the Starting and Stopping nodes whose step the rules no longer allow. The plan treats them as unknown.
	Abandoned []fleet.NodeID
}

// Cost is the whole fleet's cost per hour, electricity included.
type Cost struct{ Current, Target, LowerBound fleet.Money }

// Optimal reports whether the target is proven to be the minimum. The proof is in integers.
func (p *Plan) Optimal() bool { return p.Gap() == 0 }

// Gap returns the most by which the target may exceed the minimum, as a share
// of the minimum. It is infinite if the minimum may be zero, or if the plan MayServeMore.
func (p *Plan) Gap() float64 {
	if p.MayServeMore {
		return math.Inf(1)
	}
	target, bound := p.objectiveValue()
	if target == *bound {
		return 0
	}
	return float64(target-*bound) / float64(*bound)
}

// objectiveValue returns the target's value of what is minimised, and the field that holds its lower bound.
func (p *Plan) objectiveValue() (target int64, bound *int64) {
	switch {
	case p.Cost != nil:
		return int64(p.Cost.Target), (*int64)(&p.Cost.LowerBound)
	case p.Cooling != nil && p.Cooling.Minimised:
		return int64(fleet.FromWatts(p.Cooling.Target.TotalWatts)), (*int64)(&p.Cooling.LowerBound)
	default:
		return int64(p.TargetDraw), (*int64)(&p.LowerBound)
	}
}

// Unmet is a demand that would not hold even with every startable node started, or that the caps have no room for.
type Unmet struct {
	// Demand is the name of the demand, or of a VM, or of a protected node.
	Demand string
	Reason string
	// IsCapped says that the demand would get more without the caps.
	IsCapped bool
}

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
