package engine

import (
	"fmt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
)

// setCap puts a cap on the manager's nodes, or on the whole site if it has none.
func (m *manager) setCap(watts float64) (string, error) {
	if watts < 0 || watts > config.MaxCapWatts {
		return "", fmt.Errorf("cap(%g) is not from 0 to %d watts, so the cap stays as it was", watts, int(config.MaxCapWatts))
	}
	next := state.StandingCap{Watts: fleet.FromWatts(watts), Since: m.engine.now}
	nodes := m.has
	if len(m.Nodes)+len(m.has) == 0 {
		nodes = m.engine.allNodes
	}
	// A cap that cannot be met would shed everything, and is more likely a number of kilowatts.
	if fault := config.BelowFloor(m.engine.Fleet.Nodes, nodes, next.Watts); fault != "" {
		return "", fmt.Errorf("no plan could meet cap(%g), so the cap stays as it was. %s", watts, fault)
	}
	if m.cap != nil {
		if m.cap.Watts == next.Watts {
			return "", nil
		}
		next.Since = m.cap.Since
	}
	m.cap = &next
	m.markChanged()
	return "set a cap of " + next.Watts.Describe(), nil
}

func (m *manager) uncap() string {
	if m.cap == nil {
		return ""
	}
	m.cap = nil
	m.markChanged()
	return "lifted its cap"
}
