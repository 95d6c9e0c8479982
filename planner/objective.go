package planner

import (
	"math/bits"

	"github.com/napctl/napctl/fleet"
)

// Objective says what a plan aims for. The zero value is the least power.
type Objective struct {
	// MinimiseCost aims for the least money for an hour: each node's CostPerHour
	// while it is on, and the electricity at PricePerKWh.
	MinimiseCost bool
	PricePerKWh  fleet.Money
	// Thermal, if set, gives the plan its Cooling. With it, MinimiseTotal minimises the power with cooling included, and
	// MinSaving applies to all of the plan's swaps together.
	Thermal       *fleet.Thermal
	MinimiseTotal bool
	// MinSaving is how much a swap must save. A swap starts nodes in order to stop others. With MinimiseCost, the saving is
	// converted at PricePerKWh.
	MinSaving fleet.Milliwatts
}

// valueOf converts a draw to the objective's unit: milliwatts, or money per hour.
func (o Objective) valueOf(draw fleet.Milliwatts) int64 {
	if !o.MinimiseCost {
		return int64(draw)
	}
	const milliwattsPerKW = 1_000_000
	high, low := bits.Mul64(uint64(draw), uint64(o.PricePerKWh))
	// The remainder prevents a panic on absurd input, which the configuration's limits rule out.
	money, _ := bits.Div64(high%milliwattsPerKW, low, milliwattsPerKW)
	return int64(money)
}

// onCost returns what having a node on adds to the objective.
func (in *Input) onCost(id fleet.NodeID) int64 {
	cost := in.runningCost(id) + in.surcharge[id]
	if in.Nodes[id].Avoided != "" {
		cost += in.avoidance
	}
	return cost
}

// runningCost is onCost without the surcharge and the price of avoidance.
func (in *Input) runningCost(id fleet.NodeID) int64 {
	if in.prices != nil {
		return in.prices[id]
	}
	node := &in.Fleet.Nodes[id]
	cost := in.Objective.valueOf(node.Watts - node.StandbyWatts)
	if in.Objective.MinimiseCost {
		cost += int64(node.CostPerHour)
	}
	return cost
}

// score returns the objective's value when the given nodes are on, and the unknown ones are as they were last seen.
func (in *Input) score(on nodeSet) (total int64) {
	for id := range on {
		total += in.Objective.valueOf(in.Fleet.Nodes[id].StandbyWatts)
		if on[id] {
			total += in.onCost(fleet.NodeID(id))
		} else if in.Nodes[id].isUnreadButRunning() {
			total += in.runningCost(fleet.NodeID(id))
		}
	}
	return total
}

// surchargeOf returns the part of the score that is surcharge.
func (in *Input) surchargeOf(on nodeSet) (total int64) {
	for id, surcharge := range in.surcharge {
		if on[id] {
			total += surcharge
		}
	}
	return total
}

// draw returns the fleet's draw when the given nodes are on, and the unknown ones are as they were last seen.
func (in *Input) draw(on nodeSet) (total fleet.Milliwatts) {
	for id := range on {
		node := &in.Fleet.Nodes[id]
		total += node.StandbyWatts
		if on[id] || in.Nodes[id].isUnreadButRunning() {
			total += node.Watts - node.StandbyWatts
		}
	}
	return total
}
