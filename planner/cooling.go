package planner

import (
	"math"

	"github.com/napctl/napctl/fleet"
)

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

func milliwatts(watts float64) fleet.Milliwatts { return fleet.Milliwatts(math.Round(watts * 1000)) }

// minimisesTotal is false for an input from ToStop, whose surcharges take priority.
func (in *Input) minimisesTotal() bool {
	return in.Objective.MinimiseTotal && in.Objective.Thermal != nil && in.surcharge == nil
}

// loadedDraws returns each node's draw at the planning load, when exactly the given nodes are on.
func (in *Input) loadedDraws(on nodeSet) []fleet.Milliwatts {
	draws := make([]fleet.Milliwatts, len(on))
	for id := range on {
		node := &in.Fleet.Nodes[id]
		draws[id] = node.StandbyWatts
		if on[id] {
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
