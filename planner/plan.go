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
	target, bound := int64(p.TargetDraw), int64(p.LowerBound)
	if p.Cost != nil {
		target, bound = int64(p.Cost.Target), int64(p.Cost.LowerBound)
	} else if p.Cooling != nil && p.Cooling.Minimised {
		target, bound = int64(milliwatts(p.Cooling.Target.TotalWatts)), int64(p.Cooling.LowerBound)
	}
	if target == bound {
		return 0
	}
	return float64(target-bound) / float64(bound)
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
)

// Step is an action with a subject.
type Step struct {
	// ID is the step's position in the plan, from 1.
	ID     int
	Action Action
	Node   fleet.NodeID
	// After lists the IDs of the steps that must end before this one begins.
	After  []int
	Reason Reason
}

// Unmet is a demand that would not hold even with every startable node started.
type Unmet struct {
	// Demand is the demand's name, or the name of a node that is a demand for itself.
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
	// Detail is a clause for a person, for Protected, Stuck, Blocked, InDoubt and Asked.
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
