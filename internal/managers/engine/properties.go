package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/napctl/napctl/internal/state"
)

// A property that goes to a device by a command must not get ahead of that device. So the value before a change is kept
// in manager.confirmed until the command has worked, and is put back if the command fails.

func (m *manager) property(name string) float64 {
	if value, isSet := m.set[name]; isSet {
		return value
	}
	return m.configured(name)
}

// configured returns a property as the configuration has it.
func (m *manager) configured(name string) float64 {
	if value, found := m.Properties[name]; found {
		return value
	}
	return m.class.Properties[name]
}

func (m *manager) setProperty(name string, value float64) {
	if m.property(name) == value {
		return
	}
	if _, isAhead := m.confirmed[name]; !isAhead {
		m.confirmed[name] = m.property(name)
	}
	m.set[name] = value
	m.markChanged()
}

func (h *handler) changeProperty(name string, value float64) string {
	if h.property(name) == value {
		return ""
	}
	// A retry would take the older value to the device.
	maps.DeleteFunc(h.attempts, func(_ subject, a *attempt) bool {
		_, carries := a.properties[name]
		return carries && a.hasFailed && !a.mirrorsState()
	})
	h.setProperty(name, value)
	h.changed = append(h.changed, name)
	return fmt.Sprintf("set %s to %g", name, value)
}

// tieProperties is called once a policy has run. The properties that it set stand or fall with the commands that it ran.
func (h *handler) tieProperties() {
	for _, name := range h.changed {
		for _, a := range h.begun {
			if _, isArgument := a.properties[name]; isArgument {
				h.carriers[name] = a.Actuator
			} else {
				a.properties[name] = h.property(name)
			}
		}
		if !h.isCarried(name) && !h.class.IsArgument(name) {
			delete(h.confirmed, name)
		}
	}
}

// isCarried reports whether a command that is under way, or is to be retried, takes a property to a device.
func (m *manager) isCarried(name string) bool {
	for _, a := range m.attempts {
		if _, carries := a.properties[name]; carries {
			return true
		}
	}
	return false
}

// confirm notes the values that a device now has. With follow the properties take them, because a later command has failed.
func (m *manager) confirm(values map[string]float64, follow bool) {
	for name, value := range values {
		if follow {
			m.set[name] = value
		}
		m.confirmed[name] = value
		if m.property(name) == value {
			delete(m.confirmed, name)
		}
		m.markChanged()
	}
}

func (m *manager) rollBack(values map[string]float64) {
	for name := range values {
		if value, isAhead := m.confirmed[name]; isAhead {
			m.set[name] = value
			delete(m.confirmed, name)
		}
	}
}

// saveProperties stores a property whose command is under way as the device has it, in case the daemon dies.
func (m *manager) saveProperties(record *state.Manager) {
	record.Properties = maps.Clone(m.set)
	for name := range m.set {
		if value, isAhead := m.confirmed[name]; isAhead && m.isCarried(name) {
			record.Properties[name] = value
		}
		// An object that has arrived brought its own values, which its class does not override.
		if record.Arrived {
			continue
		}
		if record.Overrides == nil {
			record.Overrides = map[string]state.Override{}
		}
		record.Overrides[name] = state.Override{Configured: m.configured(name), Actuator: m.carriers[name]}
	}
}

// restoreProperties drops the value that a policy has set if the configuration has changed that property since. The
// actuator that took the old value to a device is then run again.
func (m *manager) restoreProperties(record state.Manager) {
	m.set, m.confirmed, m.carriers = map[string]float64{}, map[string]float64{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(record.Properties)) {
		if _, known := m.class.Properties[name]; !known {
			continue
		}
		override, isOverride := record.Overrides[name]
		m.set[name], m.carriers[name] = record.Properties[name], override.Actuator
		if !isOverride || override.Configured == m.configured(name) || m.set[name] == m.configured(name) {
			continue
		}
		m.set[name] = m.configured(name)
		if m.class.Actuators[override.Actuator] != nil {
			m.owed = append(m.owed, override.Actuator)
		}
	}
}
