package simulate

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/virtual"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/recirculation"
	"github.com/napctl/napctl/providers"
)

// machine is the true state of a node. The controller and the managers see it only if its device can be read.
type machine struct {
	state providers.State
	level int
	// load is above zero while it has work.
	load float64
	// readFailures counts the injected failures that keep its device from being read.
	readFailures int
	// hasFailedToStart lasts from a start that failed until the node is on.
	hasFailedToStart bool
	isAvoided        bool
	// guests counts the VMs that hold room on it, and guestLoad is the share of its cores that they use.
	guests    int
	guestLoad float64
	// leastDraw is set only in the Floor baseline. It is the node's part of the least power that could serve the VMs.
	leastDraw fleet.Milliwatts
}

func (m *machine) totalLoad() float64 { return min(m.load+m.guestLoad, 1) }

func (m *machine) isIdle() bool { return m.state == providers.On && m.load == 0 }

func (r *run) speed(id fleet.NodeID) float64 {
	if levels := r.fleet.Nodes[id].Levels; len(levels) > 0 {
		return levels[r.machines[id].level].Speed / levels[0].Speed
	}
	return 1
}

func (r *run) setState(id fleet.NodeID, state providers.State) {
	r.machines[id].state = state
	if state == providers.Off {
		r.machines[id].level = 0
	}
	if state == providers.On {
		r.machines[id].hasFailedToStart = false
	}
	r.systemsOutdated = true
	r.machineChanged(id)
}

func (r *run) addReadFailures(id fleet.NodeID, n int) {
	r.machines[id].readFailures += n
	r.systemsOutdated = true
	r.machineChanged(id)
}

func (r *run) setLoad(id fleet.NodeID, load float64) {
	if m := &r.machines[id]; m.load != load {
		m.load = load
		r.machineChanged(id)
	}
}

// machineChanged must be called after each change to a machine. It updates what the controller, the managers and the meter
// see.
func (r *run) machineChanged(id fleet.NodeID) {
	m := &r.machines[id]
	seen := virtual.Sighting{State: m.state, Busy: m.load > 0, IsAvoided: m.isAvoided}
	state := engine.NodeState{Power: fleet.On, Ready: m.state == providers.On, Busy: m.load > 0, Load: m.totalLoad()}
	switch {
	case m.readFailures > 0:
		// As in production, a node that cannot be read counts as busy unless it is off.
		seen, state = virtual.Sighting{}, engine.NodeState{Busy: m.state != providers.Off, Load: m.totalLoad()}
	case m.state == providers.Off:
		state.Power = fleet.Off
	}
	r.planOutdated = r.planOutdated || seen != r.sightings[id]
	r.sightings[id], r.nodeStates[id] = seen, state
	r.meter.set(id)
}

// rank sorts nodes into the order in which an allocator gives them work. The nodes must be in ascending order to begin with.
func (r *run) rank(allocator string, ids []fleet.NodeID) {
	switch allocator {
	case policy.CoolestNode:
		heat := r.meter.estimate()
		slices.SortStableFunc(ids, func(a, b fleet.NodeID) int {
			x, _ := heat.InletOf(a)
			y, _ := heat.InletOf(b)
			return cmp.Compare(x, y)
		})
	case policy.LeastRecirculation:
		if r.recirculation == nil {
			r.recirculation = recirculation.ByNode(r.fleet, r.config.Thermal)
		}
		slices.SortStableFunc(ids, func(a, b fleet.NodeID) int { return cmp.Compare(r.recirculation[a], r.recirculation[b]) })
	default:
		return
	}
	if r.config.Thermal == nil || len(r.config.Thermal.Slots) == 0 {
		r.warn("The allocator %s takes the first nodes, since no thermal block gives temperatures.", allocator)
	}
}
