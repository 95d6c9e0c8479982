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

// Unmet is a demand that would not hold even with every startable node started.
type Unmet struct {
	// Demand is the demand's name, or that of a VM, or of a node that is a demand for itself.
	Demand string
	Reason string
}
