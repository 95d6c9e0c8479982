package policy

import (
	"iter"
	"slices"
)

// PartsOf yields every part of a class's events, and of the policies of a profile.
func (m *Model) PartsOf(c *Class, profile string) iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) {
		for _, event := range c.Events {
			if !event.When.walk(yield) {
				return
			}
		}
		for _, p := range m.Profiles[profile] {
			for e := range p.Parts() {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// HasCall reports whether a policy calls one of some functions.
func (p *Policy) HasCall(names ...string) bool {
	for call := range p.Calls() {
		if slices.Contains(names, call.Name) {
			return true
		}
	}
	return false
}

// MayCall reports whether a manager of a class, whose present profile is chosen, may call one of some functions: by that
// profile, by the one that it began with, or by one that its parent may give it.
func (m *Model) MayCall(c *Class, chosen string, names ...string) bool {
	return slices.ContainsFunc(append(m.ProfilesOf(c.Manager), chosen), func(profile string) bool {
		return slices.ContainsFunc(m.Profiles[profile], func(p *Policy) bool { return p.HasCall(names...) })
	})
}

// DemandsNodes is false for a manager that only watches: it never wakes or sleeps nodes, and is given none to use.
func (m *Model) DemandsNodes(c *Class, chosen string) bool {
	return c.Manager != nil && (m.mayBeGivenNodes(c) || m.MayCall(c, chosen, "wake", "sleep", "keep_spares", "keep_awake"))
}

func (m *Model) mayBeGivenNodes(c *Class) bool {
	isChild := slices.ContainsFunc(m.Over, func(pair [2]string) bool { return pair[1] == c.Manager.Name })
	hasPeers := slices.ContainsFunc(m.Peers, func(pair [2]string) bool { return slices.Contains(pair[:], c.Manager.Name) })
	for _, p := range m.Policies {
		if isChild && p.HasCall("allocate") || hasPeers && p.HasCall("lend") {
			return true
		}
	}
	return false
}

// IsReadOf reports whether a built-in sensor of a declared object is read, by its own manager or by its parent's.
func (m *Model) IsReadOf(o Object, sensor string) bool {
	reads := func(o *Object, is func(*Expr) bool) bool {
		return o != nil && m.Classes[o.Class].Manager != nil && slices.ContainsFunc(m.ProfilesOf(m.Classes[o.Class].Manager), func(profile string) bool {
			return slices.ContainsFunc(slices.Collect(m.PartsOf(m.Classes[o.Class], profile)), func(e *Expr) bool { return is(e) && e.SensorName() == sensor })
		})
	}
	return m.Classes[o.Class].Sensor(sensor) == nil &&
		(reads(&o, func(e *Expr) bool { return e.Op == SensorRef }) || reads(m.Object(o.Parent), func(e *Expr) bool { return e.Op != SensorRef }))
}

// ReadsSensor reports whether any event or policy reads one of some sensors. The model may be nil.
func (m *Model) ReadsSensor(names ...string) bool {
	if m == nil {
		return false
	}
	for _, c := range m.Classes {
		for profile := range m.Profiles {
			for e := range m.PartsOf(c, profile) {
				if slices.Contains(names, e.SensorName()) {
					return true
				}
			}
		}
	}
	return false
}

// SensorName returns the name of the sensor that an expression reads, of the manager itself or of another. It returns ""
// for any other expression.
func (e *Expr) SensorName() string {
	switch {
	case e.ReadsChildren():
		return e.Args[len(e.Args)-1].Value.Text
	case e.Op == SensorRef, e.Op == MessageRef:
		return e.Name
	default:
		return ""
	}
}

// Properties returns the names of those that the command's arguments use.
func (c *Command) Properties() (names []string) {
	for _, arg := range c.Args {
		for e := range arg.All() {
			if e.Op == PropertyRef {
				names = append(names, e.Name)
			}
		}
	}
	return names
}

// IsArgument reports whether one of the class's actuators is given a property.
func (c *Class) IsArgument(property string) bool {
	for name, command := range c.Actuators {
		if name != FrequencyActuator && slices.Contains(command.Properties(), property) {
			return true
		}
	}
	return false
}
