package planner

import "github.com/napctl/napctl/fleet"

// Reason says why a node is switched, or left as it is.
type Reason struct {
	Cause Cause
	// Node is the one that needs this node, for a cause that NamesNode.
	Node fleet.NodeID
	// Demand is the demand's name, for Demanded, Blocked and Shed.
	Demand string
	// Detail is a clause for a person, for Protected, Stuck, Blocked, InDoubt, Asked, Shed, StandsIn and Placed.
	Detail string
	// Avoided is the node's Status.Avoided, if the node ends off or is used for want of another.
	Avoided string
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
	// Asked steps were requested by name, or follow from a step that was.
	Asked Cause = "asked"
	// Shed nodes are stopped for a cap, although a demand or a timer would keep them on.
	Shed Cause = "shed"
	// StandsIn nodes keep a need holding while the caps have no room for both its old nodes and its new ones.
	StandsIn Cause = "stands_in"
	// Placed steps are those of VMs.
	Placed Cause = "placed"
)

// NamesNode reports whether a Reason with this cause has a Node.
func (c Cause) NamesNode() bool {
	return c == NeededToRun || c == NeededToStart || c == NeededToStop || c == Wanted
}

// IsUse reports whether the cause is that a demand or another node of the target uses the node.
func (c Cause) IsUse() bool { return c == Demanded || c == NeededToRun || c == Wanted }

// Describe puts the reason in words.
func (r Reason) Describe(f *fleet.Fleet) string { return r.describeCause(f) + r.DescribeAvoidance() }

// DescribeAvoidance returns what a sentence about the cause goes on with, for an avoided node.
func (r Reason) DescribeAvoidance() string {
	switch {
	case r.Avoided == "":
		return ""
	case r.Cause == Unneeded:
		return "; " + r.Avoided
	default:
		return "; " + r.Avoided + ", but no other node will do"
	}
}

func (r Reason) describeCause(f *fleet.Fleet) string {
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
