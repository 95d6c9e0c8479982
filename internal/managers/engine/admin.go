package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/state"
)

// maxArrivals bounds how many objects can be added through the API.
const maxArrivals = 100_000

func (e *Engine) find(now time.Time, name string) (*manager, error) {
	e.now = now
	if e.managers[name] == nil {
		return nil, Refusal(ErrNotFound, "no manager is named %.100q", name)
	}
	return e.managers[name], nil
}

// SetProfile is an administrator's change of profile. A privileged manager may change it again.
func (e *Engine) SetProfile(now time.Time, user, name, profile string) error {
	m, err := e.find(now, name)
	if err != nil {
		return err
	}
	if err := m.checkProfile(profile); err != nil {
		return err
	}
	m.setProfile(profile, user)
	if m.halted == "" {
		m.handle(message{event: policy.OnProfile})
		e.deliver()
	}
	return nil
}

// Stop ends a manager. Its demand, its cap, its block and the nodes that it avoids stay, unless clearDemand is set.
func (e *Engine) Stop(now time.Time, user, name string, clearDemand bool) error {
	m, err := e.find(now, name)
	if err != nil {
		return err
	}
	text := user + " stopped it; its demand stays"
	if clearDemand {
		m.wants, m.keeps, m.avoids, m.cap, text = 0, nil, nil, nil, user+" stopped it, and cleared its demand"
		_, err = m.setBlocked(false)
	}
	m.log.record("", "", text, false)
	m.halt()
	e.deliver()
	return err
}

// Start restarts a manager that was stopped.
func (e *Engine) Start(now time.Time, user, name string) error {
	m, err := e.find(now, name)
	if err != nil || m.halted == "" {
		return err
	}
	m.halted = ""
	m.log.record("", "", user+" started it", false)
	m.markChanged()
	m.setTimers(m.timers)
	e.schedule(m, now)
	return nil
}

// Raise makes a manager handle an event.
func (e *Engine) Raise(now time.Time, name, event string) error {
	m, err := e.find(now, name)
	switch {
	case err != nil:
		return err
	case m.halted != "":
		return Refusal(ErrInvalid, "%s is %s", name, m.halted)
	case !e.Model.HasEvent(m.class, event):
		return Refusal(ErrInvalid, "mo_class %s has no event %.100q", m.Class, event)
	}
	m.handle(message{event: event})
	e.deliver()
	return nil
}

func (e *Engine) hasObject(name string) bool {
	return e.Model.Object(name) != nil || e.arrived[name] != nil
}

// Arrive adds an object that has the given nodes, and starts its manager if its class has one.
func (e *Engine) Arrive(now time.Time, o Object, nodes []fleet.NodeID) error {
	class := e.Model.Classes[o.Class]
	switch {
	case !policy.IsObjectName(o.Name):
		return Refusal(ErrInvalid, `an object's name has up to 100 letters, digits, "_", "." and "-", and is not parent, children or peers`)
	case e.hasObject(o.Name):
		return Refusal(ErrInvalid, "there is an object named %s already", o.Name)
	case class == nil:
		return Refusal(ErrInvalid, "there is no mo_class %.100q", o.Class)
	case o.Parent != "" && !e.hasObject(o.Parent):
		return Refusal(ErrInvalid, "its parent, %.100q, is no object", o.Parent)
	case len(e.arrived) >= maxArrivals:
		return Refusal(ErrInvalid, "%d objects have arrived, which is the limit", maxArrivals)
	}
	for name := range o.Properties {
		if _, known := class.Properties[name]; !known {
			return Refusal(ErrInvalid, "mo_class %s has no property %.100q", o.Class, name)
		}
	}
	e.now, e.changed[o.Name] = now, true
	e.arrived[o.Name] = &policy.Object{Name: o.Name, Class: o.Class, Parent: o.Parent, Nodes: nodes}
	m := e.addManager(e.arrived[o.Name])
	if m != nil {
		maps.Copy(m.properties.set, o.Properties)
		m.begin(state.Manager{})
	}
	return nil
}

// Leave removes an object that has arrived, with its manager and its demand.
func (e *Engine) Leave(now time.Time, name string) error {
	switch {
	case e.Model.Object(name) != nil:
		return Refusal(ErrInvalid, "%s is in an mo block; take it out of the configuration", name)
	case e.arrived[name] == nil:
		return Refusal(ErrNotFound, "no object is named %.100q", name)
	}
	for _, other := range e.arrived {
		if other.Parent == name {
			return Refusal(ErrInvalid, "%s is the parent of %s, which must leave first", name, other.Name)
		}
	}
	if m := e.managers[name]; m != nil {
		e.now = now
		m.halt()
	}
	e.remove(name)
	e.changed[name] = true
	e.deliver()
	return nil
}

func (e *Engine) remove(name string) {
	if m := e.managers[name]; m != nil {
		m.nodesChanged()
		e.byParent[m.Parent] = slices.DeleteFunc(e.byParent[m.Parent], func(other *manager) bool { return other == m })
		if len(e.byParent[m.Parent]) == 0 {
			delete(e.byParent, m.Parent)
		}
		delete(e.managers, name)
		e.sorted, e.turnover = nil, e.turnover+1
	}
	delete(e.arrived, name)
}

// Statuses returns the status of each manager, in order of name.
func (e *Engine) Statuses(now time.Time) []Status {
	e.now = now
	statuses := make([]Status, 0, len(e.managers))
	for _, m := range e.inOrder() {
		statuses = append(statuses, m.status())
	}
	return statuses
}

func (m *manager) status() Status {
	names := func(target string) []string {
		names := []string{}
		for _, other := range m.named(target) {
			names = append(names, other.Name)
		}
		return names
	}
	s := Status{
		Object:  Object{Name: m.Name, Class: m.Class, Parent: m.Parent, Nodes: m.engine.hostList(m.has), Properties: map[string]float64{}},
		Manager: m.class.Manager.Name, Profile: m.profile(), State: cmp.Or(m.halted, state.ManagerRunning), Blocked: m.blocked,
		Cycles: m.cycles, Wants: m.wanted(), Avoids: m.engine.hostList(m.avoids),
		Children: names(policy.Children), Peers: names(policy.Peers), Sensors: map[string]Reading{}, Decisions: append([]Decision{}, m.log.decisions...),
	}
	if m.blocked {
		s.Wants = 0
	}
	if m.health.isLost() {
		s.State = state.ManagerLost
	}
	for name := range m.class.Properties {
		s.Properties[name] = m.properties.value(name)
	}
	for _, e := range m.uses().sensors {
		value, err := m.lookup(message{})(e, nil)
		s.Sensors[e.Label()] = Sample{Value: value.Number, Err: errors.Unwrap(err)}.Reading()
	}
	return s
}
