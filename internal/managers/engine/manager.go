package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// manager is the autonomic manager of one object.
type manager struct {
	engine *Engine
	*policy.Object
	class *policy.Class
	// shadow is nil for a manager that this Engine runs.
	shadow *shadow

	// chosen is the profile that the manager was given in place of its class's profile, if any.
	chosen  string
	halted  state.ManagerState
	blocked bool
	// has is the manager's nodes, after allocations and loans. wants is how many nodes of its pool it asks for.
	has   []fleet.NodeID
	wants int
	// keeps has the running nodes that it asks for by name, so that no cheaper node takes their place: those that it
	// found running, until a policy has set a number, and those that cannot tell whether they are idle.
	keeps, avoids []fleet.NodeID
	// cap is replaced and never changed, since the saved states share it.
	cap                  *state.StandingCap
	scheduler, allocator string
	demand               demandTracker
	properties           properties
	timers               map[string]time.Time
	alerts               map[string]*alert

	// cachedPool is the result of pool, if isPoolCurrent.
	cachedPool    []fleet.NodeID
	isPoolCurrent bool
	due           time.Time

	// The rest lasts only while the manager runs in this process.
	hasStarted bool
	cycles     int
	health     health
	commands   commands
	memory     memory
	log        decisionLog
}

func (m *manager) forgetRun() {
	m.hasStarted, m.cycles, m.health, m.memory, m.log = false, 0, newHealth(m), newMemory(), newDecisionLog(m.engine, m.Name)
	m.commands = commands{m, map[subject]*attempt{}, m.commands.owedActuators()}
}

func (m *manager) profile() string { return cmp.Or(m.chosen, m.class.Manager.Profile) }

// markChanged notes that the manager's saved state is out of date.
func (m *manager) markChanged() {
	if m.isHere() {
		m.engine.changed[m.Name] = true
	}
}

// nodesChanged must be called when the manager's nodes have changed, which changes its parent's pool too.
func (m *manager) nodesChanged() {
	for _, each := range []*manager{m, m.engine.managers[m.Parent]} {
		if each != nil {
			each.isPoolCurrent = false
			each.markChanged()
		}
	}
}

// pool returns the nodes that this manager may wake: those that it has and none of its children has.
func (m *manager) pool() []fleet.NodeID {
	if !m.isPoolCurrent {
		taken := map[fleet.NodeID]bool{}
		for _, child := range m.engine.byParent[m.Name] {
			maps.Copy(taken, collect.Set(child.has))
		}
		m.cachedPool, m.isPoolCurrent = slices.DeleteFunc(slices.Clone(m.has), func(id fleet.NodeID) bool { return taken[id] }), true
	}
	return m.cachedPool
}

// wanted is how many nodes the manager asks for, capped at the size of its pool.
func (m *manager) wanted() int {
	if !m.uses().demandsNodes {
		return 0
	}
	return min(m.wants, len(m.pool()))
}

// begin starts running a manager here. The manager asks for the nodes that were not in its saved pool and may be running,
// so that a new configuration switches nothing off.
func (m *manager) begin(saved state.Manager) {
	if m.halted == "" {
		m.engine.schedule(m, m.engine.now)
	}
	m.askForRunning(m.engine.Newcomers(m.Name, saved))
}

func (m *manager) askForRunning(ids []fleet.NodeID) {
	nodes, err := m.engine.World.Nodes()
	running := collect.Filter(ids, func(id fleet.NodeID) bool { return err != nil || nodes[id].Power != fleet.Off })
	m.wants += len(running)
	if m.uses().demandsNodes {
		m.keeps = nodeset.Of(m.keeps, running)
	}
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
	if nodes, err := m.engine.World.Nodes(); err == nil {
		for _, id := range m.pool() {
			// A node boots at its lowest level.
			if m.engine.levels[id] > 0 && nodes[id].Power == fleet.Off {
				m.engine.levels[id] = 0
				m.markChanged()
			}
		}
	}
	m.noteDemand()
	m.raiseToMinimum()
	hasSensorFailed := m.health.checkSensors()
	m.memory.advanceAverages(m.engine.now, m.uses().averages, m.lookup(message{}))
	if !m.hasStarted {
		m.hasStarted = true
		m.post(m.neighbours(), message{kind: initialise})
		m.handle(message{event: policy.OnStart})
	}
	if hasSensorFailed {
		m.health.review()
		m.handle(message{event: policy.OnSensorFailed})
	}
	if m.health.hasNewFailure {
		m.health.hasNewFailure = false
		m.handle(message{event: policy.OnActuatorFailed})
	}
	for _, event := range m.class.Events {
		if event.When == nil {
			continue
		}
		outcome, err := m.memory.test(m.engine.now, event.When, event.For, m.lookup(message{}))
		m.log.noteFault(event.Name, "", err)
		if outcome == holds {
			m.handle(message{event: event.Name})
		}
	}
	m.handle(message{event: policy.OnTimer})
	m.commands.retry()
	m.endAlerts()
	m.health.review()
}

func (m *manager) halt() {
	if m.halted == "" {
		m.post(m.neighbours(), message{kind: destroy})
	}
	m.halted, m.hasStarted, m.health = state.ManagerStopped, false, newHealth(m)
	clear(m.memory.holdsSince)
	clear(m.alerts)
	m.markChanged()
}

// setTimers goes by name, so that timers which end together always run in the same order.
func (m *manager) setTimers(timers map[string]time.Time) {
	for _, event := range slices.Sorted(maps.Keys(timers)) {
		m.setTimer(event, timers[event])
	}
}

func (m *manager) setTimer(event string, at time.Time) {
	m.timers[event] = at
	if m.isHere() {
		m.engine.alarms.Push(at.UnixNano(), alarm{m, event})
	}
	m.markChanged()
}

func (m *manager) save() state.Manager {
	record := state.Manager{
		Class: m.Class, Parent: m.Parent, Arrived: m.engine.arrived[m.Name] != nil, Declared: m.engine.hostList(m.Nodes), Has: m.engine.hostList(m.has),
		Profile: m.chosen, Halted: m.halted, Blocked: m.blocked, Pool: m.engine.hostList(m.pool()), Wants: m.wanted(),
		OnlyWatches: !m.uses().demandsNodes, Keeps: m.engine.hostList(m.keeps), Avoids: m.engine.hostList(m.avoids), Cap: m.cap,
		Timers: maps.Clone(m.timers), Problem: m.health.problem, Owed: m.commands.owedActuators(),
		Scheduler: m.scheduler, Allocator: m.allocator, Forecast: m.demand.encode(),
	}
	m.properties.save(&record, m.commands.isCarried)
	for name, a := range m.alerts {
		if record.Alerts == nil {
			record.Alerts = map[string]string{}
		}
		record.Alerts[name] = a.text
	}
	byLevel := map[int][]fleet.NodeID{}
	for _, id := range m.pool() {
		if m.engine.levels[id] > 0 {
			byLevel[m.engine.levels[id]] = append(byLevel[m.engine.levels[id]], id)
		}
	}
	for _, level := range slices.Sorted(maps.Keys(byLevel)) {
		record.Levels = append(record.Levels, state.NodesAtLevel{Level: level, Nodes: m.engine.hostList(byLevel[level])})
	}
	return record
}

// restore loads a saved state, and drops what no longer fits the configuration.
func (m *manager) restore(record state.Manager) {
	m.halted, m.blocked, m.wants, m.keeps = "", record.Blocked, record.Wants, m.engine.lookUp(record.Keeps)
	if record.Halted == state.ManagerStopped {
		m.halted = record.Halted
	}
	m.health.problem = record.Problem
	m.scheduler, m.allocator, m.demand.saved = record.Scheduler, record.Allocator, record.Forecast
	if m.checkProfile(record.Profile) == nil {
		m.chosen = record.Profile
	}
	m.avoids, m.cap = nil, nil
	if m.engine.Model.MayCall(m.class, m.profile(), "cap") {
		m.cap = record.Cap
	}
	if m.engine.Model.MayCall(m.class, m.profile(), "avoid", "unavoid") {
		m.avoids = m.engine.lookUp(record.Avoids)
	}
	clear(m.alerts)
	for name, text := range record.Alerts {
		m.alerts[name] = &alert{text: text, checked: m.engine.now}
	}
	has := m.Nodes
	if slices.Equal(m.engine.lookUp(record.Declared), m.Nodes) {
		has = m.engine.lookUp(record.Has)
	}
	if !slices.Equal(has, m.has) {
		m.has = has
		m.nodesChanged()
	}
	outdated := m.properties.restore(record)
	m.commands.owed = slices.Concat(record.Owed, outdated)
	m.setTimers(record.Timers)
	for _, level := range record.Levels {
		for _, id := range m.engine.lookUp(level.Nodes) {
			m.engine.levels[id] = max(min(level.Level, len(m.engine.Fleet.Nodes[id].Levels)-1), 0)
		}
	}
}
