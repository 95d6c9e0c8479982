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
	// Thermal, if set, gives the plan its Cooling. With it, MinimiseTotal aims for the
	// least power with cooling included, and MinSaving is held against the plan's swaps together.
	Thermal       *fleet.Thermal
	MinimiseTotal bool
	// MinSaving is how much a swap must save: starting nodes in order to stop
	// others. With MinimiseCost it is converted at PricePerKWh.
	MinSaving fleet.Milliwatts
}

// worth returns a draw in the objective's unit: milliwatts, or money for an hour.
func (o Objective) worth(draw fleet.Milliwatts) int64 {
	if !o.MinimiseCost {
		return int64(draw)
	}
	const milliwattsPerKW = 1_000_000
	high, low := bits.Mul64(uint64(draw), uint64(o.PricePerKWh))
	// The remainder keeps absurd input from a panic. The configuration's limits rule it out.
	money, _ := bits.Div64(high%milliwattsPerKW, low, milliwattsPerKW)
	return int64(money)
}

// premium returns what having a node on adds to the objective.
func (in *Input) premium(id fleet.NodeID) int64 {
	if in.prices != nil {
		return in.prices[id]
	}
	node := &in.Fleet.Nodes[id]
	premium := in.Objective.worth(node.Watts-node.StandbyWatts) + in.surcharge[id]
	if in.Objective.MinimiseCost {
		premium += int64(node.CostPerHour)
	}
	return premium
}

// score returns the objective's value when exactly the given nodes are on.
func (in *Input) score(on nodeSet) (total int64) {
	for id := range on {
		total += in.Objective.worth(in.Fleet.Nodes[id].StandbyWatts)
		if on[id] {
			total += in.premium(fleet.NodeID(id))
		}
	}
	return total
}

// draw returns the fleet's draw when exactly the given nodes are on.
func (in *Input) draw(on nodeSet) (total fleet.Milliwatts) {
	for id := range on {
		if on[id] {
			total += in.Fleet.Nodes[id].Draw(fleet.On)
		} else {
			total += in.Fleet.Nodes[id].Draw(fleet.Off)
		}
	}
	return total
}
