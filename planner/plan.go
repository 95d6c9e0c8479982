package planner

import "github.com/napctl/napctl/fleet"

// Plan is a target and the way there. It is plain data.
type Plan struct {
	// Steps may run in any order that respects After, and are listed in one.
	Steps []Step
	// Target lists the nodes that are on at the end. It has no unknown node.
	Target []fleet.NodeID

	// CurrentDraw and TargetDraw are the whole fleet's, standby included.
	// An unknown node is taken at its standby draw.
	CurrentDraw, TargetDraw fleet.Milliwatts
	// LowerBound is a draw that no reachable state which meets the demand is below.
	LowerBound fleet.Milliwatts
	// Cost is set when the objective is cost. LowerBound is then only the standby draw.
	Cost *Cost
	// Cooling is set when the objective has a Thermal. If it is Minimised, LowerBound is only the standby draw.
	Cooling *Cooling

	// Placement has the host of each VM that runs at the end, but for foreign ones.
	Placement map[string]fleet.NodeID
	// Profit is set when the placement aims for it. LowerBound then leaves out the hosts.
	Profit *Profit

	Unmet []Unmet
	// Why says, by NodeID, why each node ends as it does.
	Why []Reason
	// Abandoned lists the Starting and Stopping nodes whose step the rules no
	// longer allow. The plan takes them as unknown.
	Abandoned []fleet.NodeID
}

// Cost is the whole fleet's for an hour, electricity included.
type Cost struct{ Current, Target, LowerBound fleet.Money }

// Optimal reports whether the target is proven to be the minimum. The proof is in integers.
func (p *Plan) Optimal() bool { return p.Gap() == 0 }

// Gap returns the most by which the target may exceed the minimum, as a share
// of the minimum. It is infinite if the minimum may be zero.
func (p *Plan) Gap() float64 {
	target, bound := p.aim()
	if target == *bound {
		return 0
	}
	return float64(target-*bound) / float64(*bound)
}

// aim returns the target's value of what is minimised, and the field with its bound.
func (p *Plan) aim() (target int64, bound *int64) {
	switch {
	case p.Cost != nil:
		return int64(p.Cost.Target), (*int64)(&p.Cost.LowerBound)
	case p.Cooling != nil && p.Cooling.Minimised:
		return int64(milliwatts(p.Cooling.Target.TotalWatts)), (*int64)(&p.Cooling.LowerBound)
	default:
		return int64(p.TargetDraw), (*int64)(&p.LowerBound)
	}
}

func (p *Plan) lowerBound() int64 {
	_, bound := p.aim()
	return *bound
}

func (p *Plan) setLowerBound(least int64) {
	target, bound := p.aim()
	*bound = min(least, target)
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

	// These have a VM as their subject.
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
	// Node is, for a step of a VM, its host. For Migrate that is the new one, and From the old.
	Node, From fleet.NodeID
	VM         string
	// Quota is the VM's cores from then on, in thousandths, for SetQuota and for a StartVM that has one.
	Quota int64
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

// Unmet is a demand that would not hold even with every startable node started.
type Unmet struct {
	// Demand is the demand's name, or that of a VM, or of a node that is a demand for itself.
	Demand string
	Reason string
}

// NamesNode reports whether a Reason with this cause has a Node.
func (c Cause) NamesNode() bool {
	return c == NeededToRun || c == NeededToStart || c == NeededToStop || c == Wanted
}

// IsUse reports whether the cause is that the target has a use for the node.
func (c Cause) IsUse() bool { return c == Demanded || c == NeededToRun || c == Wanted }

// Reason says why a node is switched, or left as it is.
type Reason struct {
	Cause Cause
	// Node is the one that needs this node, for a cause that NamesNode.
	Node fleet.NodeID
	// Demand is the demand's name, for Demanded and Blocked.
	Demand string
	// Detail is a clause for a person, for Protected, Stuck, Blocked, InDoubt, Asked and Placed.
	Detail string
}

// Cause is a kind of Reason.
type Cause string

// The causes.
const (
	Unneeded    Cause = ""
	Demanded    Cause = "demanded"
	NeededToRun Cause = "needed_to_run"
	// Wanted nodes are in the Wants of another that is on.
	Wanted        Cause = "wanted"
	NeededToStart Cause = "needed_to_start"
	NeededToStop  Cause = "needed_to_stop"
	// Protected nodes are always_on, held, busy or not adopted.
	Protected Cause = "protected"
	// Stuck nodes stay on although nothing in the target needs them.
	Stuck Cause = "stuck"
	// Blocked nodes are wanted by an unmet demand, and cannot be started.
	Blocked Cause = "blocked"
	// InDoubt nodes are unknown.
	InDoubt Cause = "in_doubt"
	// UnderWay steps began before the plan was made.
	UnderWay Cause = "under_way"
	// Asked steps were asked for by name, or follow from one that was.
	Asked Cause = "asked"
	// Placed steps are those of VMs.
	Placed Cause = "placed"
)

// Describe puts the reason in words.
func (r Reason) Describe(f *fleet.Fleet) string {
	switch r.Cause {
	case Unneeded:
		return "no longer needed"
	case Demanded:
		return "demand " + r.Demand
	case NeededToRun:
		return f.Nodes[r.Node].Name + " needs it to run"
	case NeededToStart:
		return f.Nodes[r.Node].Name + " needs it to start"
	case NeededToStop:
		return f.Nodes[r.Node].Name + " needs it to stop"
	case Wanted:
		return f.Nodes[r.Node].Name + " wants it"
	case UnderWay:
		return "begun earlier"
	default:
		return r.Detail
	}
}
