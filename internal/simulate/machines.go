package simulate

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/virtual"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/providers"
)

// machine is a node as it truly is.
type machine struct {
	state providers.State
	level int
	// load is above zero while it has work.
	load float64
	// readFailures counts the failures that keep its device from being read.
	readFailures int
	// guests counts the VMs that hold room on it, and guestLoad is the share of its cores that they use.
	guests    int
	guestLoad float64
	// leastDraw is, in the Floor, its part of the least power that could serve the VMs.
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
	r.systemsOutdated = true
	r.machineChanged(id)
}

func (r *run) setLoad(id fleet.NodeID, load float64) {
	if m := &r.machines[id]; m.load != load {
		m.load = load
		r.machineChanged(id)
	}
}

// machineChanged brings up to date all that follows from a machine.
func (r *run) machineChanged(id fleet.NodeID) {
	m := &r.machines[id]
	seen := virtual.Sighting{State: m.state, Busy: m.load > 0}
	state := engine.NodeState{Power: fleet.On, Ready: m.state == providers.On, Busy: m.load > 0, Load: m.totalLoad()}
	switch {
	case m.readFailures > 0:
		// As in production, one that was last seen on counts as busy.
		seen, state = virtual.Sighting{}, engine.NodeState{Busy: m.state != providers.Off, Load: m.totalLoad()}
	case m.state == providers.Off:
		state.Power = fleet.Off
	}
	r.planOutdated = r.planOutdated || seen != r.sightings[id]
	r.sightings[id], r.nodeStates[id] = seen, state
	r.meter.set(r, id)
}
