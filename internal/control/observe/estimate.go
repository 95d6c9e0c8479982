package observe

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// Estimate is the power and the heat of a site as it was observed.
type Estimate struct {
	planner.Heat
	Fleet *fleet.Fleet
	// Thermal is nil without a thermal block.
	Thermal *fleet.Thermal
	Load    float64
	// Draws is by NodeID. Unknown nodes are taken at their standby draw, as in a plan.
	Draws       []fleet.Milliwatts
	On, Unknown []fleet.NodeID
}

// EstimateAt takes every running node at one load, from 0 to 1, and at its slowest level.
func EstimateAt(site *config.Site, o *Observation, load float64) *Estimate {
	e := &Estimate{Fleet: site.Fleet, Thermal: site.Thermal, Load: load, Draws: make([]fleet.Milliwatts, len(o.Nodes))}
	for _, id := range nodeset.All(site.Fleet) {
		node := &site.Fleet.Nodes[id]
		e.Draws[id] = node.StandbyWatts
		switch o.Nodes[id].Power {
		case fleet.On:
			e.On, e.Draws[id] = append(e.On, id), node.DrawAt(0, load)
		case fleet.Unknown:
			e.Unknown = append(e.Unknown, id)
		}
	}
	e.Heat = planner.EstimateHeat(site.Fleet, site.Thermal, e.Draws)
	return e
}
