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
)

// The reasons for which a manager has ended.
const (
	stopped = "stopped"
	lost    = "lost"
)

const keptDecisions = 10

// manager is the autonomic manager of one object.
type manager struct {
	*Engine
	*policy.Object
	class *policy.Class
	// shadow is nil for a manager that this Engine runs.
	shadow *shadow

	// chosen is the profile that it was given, if it is not its class's.
	chosen  string
	halted  string
	blocked bool
	// has is its nodes, with what has been allocated and lent. wants is how many of its pool it asks for.
	has                  []fleet.NodeID
	wants                int
	scheduler, allocator string
	foresight
	// set holds the properties that were set at run time.
	set    map[string]float64
	timers map[string]time.Time

	// own is the pool, unless that is out of date.
	own           []fleet.NodeID
	isPoolCurrent bool
	due           time.Time
	begun         bool
	cycles, tries int
	decisions     []Decision
	// faults has the last fault of each policy, so that it is told once.
	faults map[string]string
}

func (m *manager) profile() string { return cmp.Or(m.chosen, m.class.Manager.Profile) }

func (m *manager) touch() {
	if m.isHere() {
		m.changed[m.Name] = true
	}
}

// reshaped is called when the manager's nodes have changed, which changes its parent's pool too.
func (m *manager) reshaped() {
	for _, each := range []*manager{m, m.managers[m.Parent]} {
		if each != nil {
			each.isPoolCurrent = false
			each.touch()
		}
	}
}

// pool is the nodes that are this manager's to wake: those that it has, and none of its children has.
func (m *manager) pool() []fleet.NodeID {
	if !m.isPoolCurrent {
		taken := map[fleet.NodeID]bool{}
		for _, child := range m.byParent[m.Name] {
			for _, id := range child.has {
				taken[id] = true
			}
		}
		m.own, m.isPoolCurrent = slices.DeleteFunc(slices.Clone(m.has), func(id fleet.NodeID) bool { return taken[id] }), true
	}
	return m.own
}

// takeStock has a manager ask for what may be running and was not in its pool before, so that a new configuration stops nothing.
func (m *manager) takeStock(before []fleet.NodeID) {
	nodes, err := m.World.Nodes()
	m.wants += count(m.pool(), func(id fleet.NodeID) bool {
		return !nodeset.Has(before, id) && (err != nil || nodes[id].Power != fleet.Off)
	})
}

func count(ids []fleet.NodeID, test func(fleet.NodeID) bool) (n int) {
	for _, id := range ids {
		if test(id) {
			n++
		}
	}
	return n
}

func (m *manager) cycle() {
	m.cycles++
	if nodes, err := m.World.Nodes(); err == nil {
		for _, id := range m.pool() {
			// A node boots at its lowest level.
			if m.levels[id] > 0 && nodes[id].Power == fleet.Off {
				m.levels[id] = 0
				m.touch()
			}
		}
	}
	m.noteDemand()
	if !m.begun {
		m.begun = true
		m.post(m.neighbours(), message{kind: initialise})
		m.handle(message{event: policy.OnStart})
	}
	for _, event := range m.class.Events {
		if event.When == nil {
			continue
		}
		holds, err := event.When.Eval(m.lookup(message{}))
		m.noteFault(event.Name, "", err)
		if err == nil && holds.Number != 0 {
			m.handle(message{event: event.Name})
		}
	}
	m.handle(message{event: policy.OnTimer})
}

// isAnswering is false if the object has sensors of its own, and none of them works.
func (m *manager) isAnswering() bool {
	if len(m.class.Sensors) == 0 || slices.ContainsFunc(m.class.Sensors, func(s *policy.Sensor) bool { return m.World.Sample(m.Name, s).Err == nil }) {
		m.tries = 0
		return true
	}
	return false
}

func (m *manager) halt(why string) {
	if m.halted == "" {
		m.post(m.neighbours(), message{kind: destroy})
	}
	m.halted, m.begun, m.tries = why, false, 0
	m.touch()
}

func (m *manager) decide(event, policyName, text string, fault bool) {
	decision := Decision{Time: m.now, Manager: m.Name, Event: event, Policy: policyName, Text: text, Fault: fault}
	if len(m.decisions) == keptDecisions {
		m.decisions = slices.Delete(m.decisions, 0, 1)
	}
	m.decisions = append(m.decisions, decision)
	if m.Decided != nil {
		m.Decided(decision)
	}
}

// noteFault tells why an event or a policy cannot be judged, once for as long as that lasts.
func (m *manager) noteFault(event, policyName string, err error) {
	if err == nil && len(m.faults) == 0 {
		return
	}
	if key := event + " " + policyName; err == nil {
		delete(m.faults, key)
	} else if m.faults[key] != err.Error() {
		m.faults[key] = err.Error()
		m.decide(event, policyName, "not run: "+err.Error(), true)
	}
}

func (m *manager) save() state.Manager {
	record := state.Manager{
		Class: m.Class, Parent: m.Parent, Arrived: m.arrived[m.Name] != nil, Declared: m.fold(m.Nodes), Has: m.fold(m.has),
		Profile: m.chosen, Halted: m.halted, Blocked: m.blocked, Pool: m.fold(m.pool()), Wants: min(m.wants, len(m.pool())),
		Properties: maps.Clone(m.set), Timers: maps.Clone(m.timers),
		Scheduler: m.scheduler, Allocator: m.allocator, Forecast: m.savedLessons(),
	}
	byLevel := map[int][]fleet.NodeID{}
	for _, id := range m.pool() {
		if m.levels[id] > 0 {
			byLevel[m.levels[id]] = append(byLevel[m.levels[id]], id)
		}
	}
	for _, level := range slices.Sorted(maps.Keys(byLevel)) {
		record.Levels = append(record.Levels, state.NodesAtLevel{Level: level, Nodes: m.fold(byLevel[level])})
	}
	return record
}

// restore drops what no longer fits the configuration.
func (m *manager) restore(record state.Manager) {
	m.halted, m.blocked, m.wants = record.Halted, record.Blocked, record.Wants
	m.scheduler, m.allocator, m.lessons = record.Scheduler, record.Allocator, record.Forecast
	if m.misfit(record.Profile) == nil {
		m.chosen = record.Profile
	}
	has := m.Nodes
	if slices.Equal(m.lookUp(record.Declared), m.Nodes) {
		has = m.lookUp(record.Has)
	}
	if !slices.Equal(has, m.has) {
		m.has = has
		m.reshaped()
	}
	for name, value := range record.Properties {
		if _, known := m.class.Properties[name]; known {
			m.set[name] = value
		}
	}
	for _, event := range slices.Sorted(maps.Keys(record.Timers)) {
		m.setTimer(event, record.Timers[event])
	}
	for _, level := range record.Levels {
		for _, id := range m.lookUp(level.Nodes) {
			m.levels[id] = max(min(level.Level, len(m.Fleet.Nodes[id].Levels)-1), 0)
		}
	}
}

func (m *manager) setTimer(event string, at time.Time) {
	m.timers[event] = at
	if m.isHere() {
		m.alarms.Push(at.UnixNano(), alarm{m, event})
	}
	m.touch()
}
