// Package engine is the loop of the autonomic managers. Each managed object has a manager, which reads its sensors, talks to
// its neighbours, and acts by its policies. A manager switches no node. It only changes its demand, so the planner still
// enforces every rule.
//
// The package has no I/O and no clock. Its World is package supervisor in the daemon, and package simulate in a simulation.
package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/pqueue"
)

// Engine is the managers' loop. It has no clock, no goroutine and no I/O, so that
// the daemon and a simulation run the same code. It is not safe for concurrent use.
type Engine struct {
	Config
	now      time.Time
	managers map[string]*manager
	// byParent has the managers under each object, or under none, in order of arrival.
	byParent map[string][]*manager
	// arrived has the objects that are in no mo block.
	arrived map[string]*policy.Object
	alarms  pqueue.Queue[int64, alarm]
	queue   []message
	// messageSensors lists the sensors that some policy reads from a message.
	messageSensors []string
	levels         []int
	allNodes       []fleet.NodeID
	// changed holds the names whose saved state is out of date.
	changed map[string]bool
	// followsDemand holds the profiles that use the forecast or react to changes in demand.
	followsDemand map[string]bool
	// sorted is nil once a manager has come or gone.
	sorted    []*manager
	delivered int
	// turnover counts the managers that have come or gone.
	turnover int
	// outgoing has the messages to shadows.
	outgoing []message
	callsOf  map[*policy.Class][]*policy.Expr
	uses     map[classAndProfile]*uses
	zones    map[string]*time.Location
}

// Config is what an Engine works on.
type Config struct {
	Model *policy.Model
	Fleet *fleet.Fleet
	// Moves holds, for each name that a node once had, the node that it is now.
	Moves map[string]fleet.NodeID
	World World
	// Zone is the time zone of a policy that names none.
	Zone *time.Location
	// Fed, if set, may give the reading of any of an object's sensors, in the place of the World.
	Fed func(object, sensor string) (sample Sample, isFed bool)
	// Decided, if set, is told of each decision.
	Decided func(Decision)
	// IsShared says that the managers are divided among the members of a cluster. Each is then a shadow until Take names it.
	IsShared bool
}

// alarm is the end of a manager's period or, if it has an event, of one of its timers.
type alarm struct {
	manager *manager
	event   string
}

// New starts a manager for each object, from its state in saved if it has one. The World must already know the nodes.
func New(config Config, saved map[string]state.Manager, now time.Time) *Engine {
	e := &Engine{
		Config: config, now: now, allNodes: nodeset.All(config.Fleet), managers: map[string]*manager{}, byParent: map[string][]*manager{},
		arrived: map[string]*policy.Object{}, levels: make([]int, len(config.Fleet.Nodes)), changed: map[string]bool{},
		followsDemand: map[string]bool{}, callsOf: map[*policy.Class][]*policy.Expr{}, uses: map[classAndProfile]*uses{},
		zones: map[string]*time.Location{"": cmp.Or(config.Zone, time.UTC)},
	}
	for name, policies := range e.Model.Profiles {
		if slices.ContainsFunc(policies, usesDemand) {
			e.followsDemand[name] = true
		}
	}
	for _, p := range e.Model.Policies {
		for part := range p.Parts() {
			if part.Op == policy.MessageRef && part.Name != "from" && !slices.Contains(e.messageSensors, part.Name) {
				e.messageSensors = append(e.messageSensors, part.Name)
			}
		}
	}
	objects := slices.Clone(e.Model.Objects)
	for _, name := range slices.SortedFunc(maps.Keys(saved), fleet.CompareNames) {
		record := saved[name]
		if !record.Arrived || e.Model.Object(name) != nil {
			e.changed[name] = true
			continue
		}
		e.addArrival(name, record)
		if class := e.Model.Classes[record.Class]; class != nil && class.Manager != nil {
			objects = append(objects, *e.arrived[name])
		} else if record.Wants > 0 && e.Decided != nil {
			e.Decided(Decision{Time: now, Manager: name, Fault: true, Text: "no am_class manages mo_class " + record.Class + " now; its demand stays until it leaves"})
		}
	}
	var all []*manager
	for i := range objects {
		m := e.addManager(&objects[i])
		if m != nil {
			all = append(all, m)
		}
	}
	for _, m := range all {
		if record, found := saved[m.Name]; found {
			m.restore(record)
		}
	}
	if e.IsShared {
		clear(e.changed)
		return e
	}
	for _, m := range all {
		m.begin(saved[m.Name])
	}
	return e
}

// addManager creates the manager of an object. It returns nil if the object's class has no manager.
func (e *Engine) addManager(object *policy.Object) *manager {
	class := e.Model.Classes[object.Class]
	if class.Manager == nil {
		return nil
	}
	m := &manager{
		engine: e, Object: object, class: class, has: object.Nodes,
		timers: map[string]time.Time{}, alerts: map[string]*alert{}, properties: newProperties(object, class),
	}
	m.forgetRun()
	if e.IsShared {
		m.shadow = &shadow{}
	}
	e.managers[m.Name], e.byParent[m.Parent] = m, append(e.byParent[m.Parent], m)
	e.sorted, e.turnover = nil, e.turnover+1
	m.nodesChanged()
	return m
}

func (e *Engine) schedule(m *manager, at time.Time) {
	m.due = at
	e.alarms.Push(at.UnixNano(), alarm{manager: m})
}

// Wake returns when Due has something to do next, or the zero time.
func (e *Engine) Wake() time.Time {
	if e.alarms.Len() == 0 {
		return time.Time{}
	}
	at, _ := e.alarms.Peek()
	return time.Unix(0, at)
}

// Due raises the timers that have run out, and returns the managers whose period has come.
// The caller refreshes the samples of each, and then calls Cycle for it.
func (e *Engine) Due(now time.Time) (names []string) {
	for e.now = now; e.alarms.Len() > 0 && !e.Wake().After(now); {
		at, a := e.alarms.Pop()
		switch m := a.manager; {
		case e.managers[m.Name] != m || m.halted != "" || !m.isHere():
		case a.event == "" && m.due.UnixNano() == at:
			names = append(names, m.Name)
		case a.event != "" && m.timers[a.event].UnixNano() == at:
			delete(m.timers, a.event)
			m.markChanged()
			m.handle(message{event: a.event})
			e.deliver()
		}
	}
	return names
}

// Cycle is one turn of a manager's loop: its sensors, its messages, its events and their policies.
func (e *Engine) Cycle(now time.Time, name string) {
	m := e.managers[name]
	e.now = now
	if m == nil || m.halted != "" || !m.isHere() || m.due.After(now) {
		return
	}
	// Periods that were missed are not made up for.
	period := m.class.Manager.Period
	e.schedule(m, now.Add(period-now.Sub(m.due)%period))
	m.cycle()
	e.deliver()
}

// Step is Due and Cycle, for a World whose samples are always up to date.
func (e *Engine) Step(now time.Time) {
	for _, name := range e.Due(now) {
		e.Cycle(now, name)
	}
}

// Changes returns the state of each manager that has changed since the last call, or nil for one that has gone.
func (e *Engine) Changes() map[string]*state.Manager {
	if len(e.changed) == 0 {
		return nil
	}
	changes := make(map[string]*state.Manager, len(e.changed))
	for name := range e.changed {
		changes[name] = nil
		if e.managers[name] != nil {
			changes[name] = new(e.managers[name].save())
		} else if o := e.arrived[name]; o != nil {
			changes[name] = &state.Manager{Class: o.Class, Parent: o.Parent, Arrived: true, Declared: e.hostList(o.Nodes), Has: e.hostList(o.Nodes)}
		}
	}
	clear(e.changed)
	return changes
}

// HasChanges reports whether Changes would return any.
func (e *Engine) HasChanges() bool { return len(e.changed) > 0 }

// HasChanged reports whether Changes would include the name.
func (e *Engine) HasChanged(name string) bool { return e.changed[name] }

// DropChange keeps a name out of the next Changes.
func (e *Engine) DropChange(name string) { delete(e.changed, name) }

// Levels returns the frequency level of every node. The caller must not alter it.
func (e *Engine) Levels() []int { return e.levels }

func (e *Engine) hostList(ids []fleet.NodeID) string { return nodeset.Fold(e.Fleet, ids) }

// lookUp resolves a host list, and skips the nodes that have left the fleet.
func (e *Engine) lookUp(list string) []fleet.NodeID {
	return nodeset.Resolver{Fleet: e.Fleet, Moves: e.Moves}.List(list)
}

// inOrder returns the managers in order of name.
func (e *Engine) inOrder() []*manager {
	if e.sorted == nil {
		e.sorted = slices.SortedFunc(maps.Values(e.managers), func(a, b *manager) int { return fleet.CompareNames(a.Name, b.Name) })
	}
	return e.sorted
}

// Messages returns how many messages have been delivered.
func (e *Engine) Messages() int { return e.delivered }
