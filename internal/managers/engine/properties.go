package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/state"
)

// properties has the values of one object's properties.
//
// A property that goes to a device by a command must not get ahead of that device. So the value before a change is kept
// in confirmed until the command has worked, and is put back if the command fails.
type properties struct {
	object *policy.Object
	class  *policy.Class
	// set holds the properties that were set at run time. confirmed has a device's value of each that is ahead of it.
	set, confirmed map[string]float64
	// carriers has the actuator that last took each property to a device.
	carriers map[string]string
}

func newProperties(object *policy.Object, class *policy.Class) properties {
	return properties{object, class, map[string]float64{}, map[string]float64{}, map[string]string{}}
}

func (p *properties) value(name string) float64 {
	if value, isSet := p.set[name]; isSet {
		return value
	}
	return p.configured(name)
}

func (p *properties) configured(name string) float64 { return p.class.PropertyOf(p.object, name) }

// put sets a property that the device does not have yet.
func (p *properties) put(name string, value float64) {
	if p.value(name) == value {
		return
	}
	if _, isAhead := p.confirmed[name]; !isAhead {
		p.confirmed[name] = p.value(name)
	}
	p.set[name] = value
}

// confirm notes the values that a device now has. With follow the properties take them, because a later command has failed.
func (p *properties) confirm(values map[string]float64, follow bool) {
	for name, value := range values {
		if follow {
			p.set[name] = value
		}
		p.confirmed[name] = value
		if p.value(name) == value {
			delete(p.confirmed, name)
		}
	}
}

func (p *properties) rollBack(values map[string]float64) {
	for name := range values {
		if value, isAhead := p.confirmed[name]; isAhead {
			p.set[name] = value
			delete(p.confirmed, name)
		}
	}
}

// save stores a property whose command is under way as the device has it, in case the daemon dies.
func (p *properties) save(record *state.Manager, isCarried func(name string) bool) {
	record.Properties = maps.Clone(p.set)
	for name := range p.set {
		if value, isAhead := p.confirmed[name]; isAhead && isCarried(name) {
			record.Properties[name] = value
		}
		// An object that has arrived brought its own values, which its class does not override.
		if record.Arrived {
			continue
		}
		if record.Overrides == nil {
			record.Overrides = map[string]state.Override{}
		}
		record.Overrides[name] = state.Override{Configured: p.configured(name), Actuator: p.carriers[name]}
	}
}

// restore drops the value that a policy has set if the configuration has changed that property since. It returns the
// actuators that took such a value to a device, which must be run again.
func (p *properties) restore(record state.Manager) (outdated []string) {
	*p = newProperties(p.object, p.class)
	for _, name := range slices.Sorted(maps.Keys(record.Properties)) {
		if _, known := p.class.Properties[name]; !known {
			continue
		}
		override, isOverride := record.Overrides[name]
		p.set[name], p.carriers[name] = record.Properties[name], override.Actuator
		if !isOverride || override.Configured == p.configured(name) || p.set[name] == p.configured(name) {
			continue
		}
		p.set[name] = p.configured(name)
		if p.class.Actuators[override.Actuator] != nil {
			outdated = append(outdated, override.Actuator)
		}
	}
	return outdated
}

func (h *handler) changeProperty(name string, value float64) string {
	if h.properties.value(name) == value {
		return ""
	}
	h.commands.dropRetriesOf(name)
	h.properties.put(name, value)
	h.changed = append(h.changed, name)
	h.markChanged()
	return fmt.Sprintf("set %s to %g", name, value)
}

// tieProperties is called once a policy has run. The properties that it set stand or fall with the commands that it ran.
func (h *handler) tieProperties() {
	for _, name := range h.changed {
		for _, a := range h.begun {
			if _, isArgument := a.properties[name]; isArgument {
				h.properties.carriers[name] = a.Actuator
			} else {
				a.properties[name] = h.properties.value(name)
			}
		}
		if !h.commands.isCarried(name) && !h.class.IsArgument(name) {
			delete(h.properties.confirmed, name)
		}
	}
}
