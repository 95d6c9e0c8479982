package engine

import (
	"fmt"
	"math"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
)

// setCap puts a cap on the manager's nodes, or on the whole site if it has none.
func (m *manager) setCap(watts float64) (string, error) {
	// Many commands print -1 for an error, and a cap of 0 W would shed everything.
	if math.Signbit(watts) || watts > config.MaxCapWatts {
		return "", fmt.Errorf("cap(%g) is not from 0 to %d watts, so the cap stays as it was", watts, int(config.MaxCapWatts))
	}
	next := state.StandingCap{Watts: fleet.FromWatts(watts), Since: m.engine.now}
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
