package planner

import (
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// Heat is what it takes to cool a fleet at one instant.
type Heat struct {
	ITWatts, CoolingWatts, TotalWatts float64
	// SupplyCelsius is the room's own supply if it has one. Otherwise it is the warmest air that keeps every inlet within
	// the red line, or else the coldest that the coolers make. It means something only with HasSupply.
	SupplyCelsius float64
	HasSupply     bool
	// COP is the heat removed for each watt of cooling, or zero if cooling draws nothing.
	COP, PUE float64
	// OverRedLine says that the supply leaves some inlet too hot.
	OverRedLine bool

	// inlets is by NodeID, and NaN for a node in no slot.
	inlets []float64
}

// InletOf returns the temperature of the air that a node takes in, if it is in a slot.
func (h Heat) InletOf(id fleet.NodeID) (celsius float64, known bool) {
	if id < 0 || int(id) >= len(h.inlets) || math.IsNaN(h.inlets[id]) {
		return 0, false
	}
	return h.inlets[id], true
}

// EstimateHeat works out the cooling for each node's draw, given by NodeID. With a nil t, cooling is free. Its time is
// linear in the nodes and quadratic in the slots.
func EstimateHeat(f *fleet.Fleet, t *fleet.Thermal, draws []fleet.Milliwatts) Heat {
	var it fleet.Milliwatts
	for _, draw := range draws {
		it += draw
	}
	if t == nil || len(t.Slots) == 0 {
		return heatFor(t, it.Watts(), 0)
	}
	rises := risesOf(t, draws)
	h := heatFor(t, it.Watts(), slices.Max(rises))
	if h.HasSupply {
		h.inlets = slices.Repeat([]float64{math.NaN()}, len(f.Nodes))
		for i, slot := range t.Slots {
			for _, id := range slot.Nodes {
				h.inlets[id] = h.SupplyCelsius + rises[i]
			}
		}
	}
	return h
}

// risesOf returns how far each slot's inlet is above the supply.
func risesOf(t *fleet.Thermal, draws []fleet.Milliwatts) []float64 {
	n := len(t.Slots)
	both := make([]float64, 2*n)
	watts, rises := both[:n], both[n:]
	for j, slot := range t.Slots {
		var sum fleet.Milliwatts
		for _, id := range slot.Nodes {
			sum += draws[id]
		}
		watts[j] = sum.Watts()
	}
	for i, slot := range t.Slots {
		var sum float64
		for j, rise := range slot.Rise {
			sum += rise * watts[j]
		}
		rises[i] = sum
	}
	return rises
}

// heatFor works out the cooling from the IT draw and the largest rise. The total never falls as either of them grows.
func heatFor(t *fleet.Thermal, itWatts, rise float64) Heat {
	h := Heat{ITWatts: itWatts, PUE: 1}
	switch {
	case t == nil || t.PUE == 1:
	case t.PUE > 0:
		h.PUE, h.COP = t.PUE, 1/(t.PUE-1)
	default:
		h.SupplyCelsius, h.HasSupply = max(t.RedLine-rise, t.MinSupply), true
		h.OverRedLine = t.RedLine-rise < t.MinSupply
		if t.Supply != nil {
			h.SupplyCelsius, h.OverRedLine = *t.Supply, *t.Supply+rise > t.RedLine
		}
		// The polynomial is known to make sense only within this range.
		supply := min(max(h.SupplyCelsius, t.MinSupply), t.RedLine)
		for _, coefficient := range slices.Backward(t.COP) {
			h.COP = h.COP*supply + coefficient
		}
		h.PUE = 1 + 1/h.COP
	}
	h.TotalWatts = itWatts * h.PUE
	h.CoolingWatts = h.TotalWatts - itWatts
	return h
}

// Cooling is a plan's heat, with every running node at Load and its slowest level.
// An unknown node is taken at its standby draw.
type Cooling struct {
	Load            float64
	Current, Target Heat
	// Minimised says that the plan aims for the least total. LowerBound is then a
	// total that no reachable state which meets the demand is below.
	Minimised  bool
	LowerBound fleet.Milliwatts
}

// minimisesTotal is false for an input from ToStop or ToStopAll, whose surcharges take priority.
func (in *Input) minimisesTotal() bool {
	return in.Objective.MinimiseTotal && in.Objective.Thermal != nil && in.surcharge == nil
}

// loadedDraws returns each node's draw at the planning load, when the given nodes are on, and the unknown ones are as they were last seen.
func (in *Input) loadedDraws(on nodeSet) []fleet.Milliwatts {
	draws := make([]fleet.Milliwatts, len(on))
	for id := range on {
		node := &in.Fleet.Nodes[id]
		draws[id] = node.StandbyWatts
		if on[id] || in.Nodes[id].isUnreadButRunning() {
			draws[id] = max(draws[id], node.DrawAt(0, in.Objective.Thermal.PlanningLoad))
		}
	}
	return draws
}

func (in *Input) heat(on nodeSet) Heat {
	return EstimateHeat(in.Fleet, in.Objective.Thermal, in.loadedDraws(on))
}

// cooling returns nil for a fleet with no Thermal.
func (in *Input) cooling(now, target nodeSet) *Cooling {
	if in.Objective.Thermal == nil {
		return nil
	}
	return &Cooling{Load: in.Objective.Thermal.PlanningLoad, Current: in.heat(now), Target: in.heat(target), Minimised: in.minimisesTotal()}
}
