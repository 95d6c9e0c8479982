package fleetgen

import (
	"fmt"

	"github.com/napctl/napctl/fleet"
)

// Instance is a fleet and what is wanted of it.
type Instance struct {
	Fleet   *fleet.Fleet
	Demands []fleet.Demand
}

// Check returns the whole fleet's draw, standby included, when exactly the
// given nodes are on. It is an error if they leave a demand or a run need unmet.
func (in *Instance) Check(on []fleet.NodeID) (fleet.Milliwatts, error) {
	nodes := in.Fleet.Nodes
	isOn := make([]bool, len(nodes))
	for _, id := range on {
		if id < 0 || int(id) >= len(nodes) {
			return 0, fmt.Errorf("there is no node number %d", id)
		}
		isOn[id] = true
	}
	counts := func(id fleet.NodeID) bool { return isOn[id] }
	for _, demand := range in.Demands {
		if !demand.Needs.Holds(counts) {
			return 0, fmt.Errorf("the demand %s is not met", demand.Name)
		}
	}
	var draw fleet.Milliwatts
	for id := range nodes {
		switch node := &nodes[id]; {
		case !isOn[id] && node.AlwaysOn:
			return 0, fmt.Errorf("%s is always_on, but is off", node.Name)
		case !isOn[id]:
			draw += node.StandbyWatts
		case !node.RunNeeds.Holds(counts):
			return 0, fmt.Errorf("%s is on without its run needs", node.Name)
		default:
			draw += node.Watts
		}
	}
	return draw, nil
}
