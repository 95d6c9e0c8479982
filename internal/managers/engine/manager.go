package engine

import (
	"cmp"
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

	// chosen is the profile that the manager was given in place of its class's profile, if any.
	chosen  string
	halted  string
	blocked bool
	// has is the manager's nodes, after allocations and loans. wants is how many nodes of its pool it asks for.
	has                  []fleet.NodeID
	wants                int
	scheduler, allocator string
	demandState
	// set holds the properties that were set at run time.
	set    map[string]float64
	timers map[string]time.Time

	// cachedPool is the result of pool, if isPoolCurrent.
	cachedPool    []fleet.NodeID
	isPoolCurrent bool
	due           time.Time
	hasStarted    bool
	cycles, tries int
	decisions     []Decision
	// faults has the last error of each policy, so that it is reported only once.
	faults map[string]string
}

func (m *manager) profile() string { return cmp.Or(m.chosen, m.class.Manager.Profile) }

// markChanged notes that the manager's saved state is out of date.
func (m *manager) markChanged() {
	if m.isHere() {
		m.changed[m.Name] = true
	}
}

// nodesChanged must be called when the manager's nodes have changed, which changes its parent's pool too.
func (m *manager) nodesChanged() {
	for _, each := range []*manager{m, m.managers[m.Parent]} {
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
		for _, child := range m.byParent[m.Name] {
			for _, id := range child.has {
				taken[id] = true
			}
		}
		m.cachedPool, m.isPoolCurrent = slices.DeleteFunc(slices.Clone(m.has), func(id fleet.NodeID) bool { return taken[id] }), true
	}
	return m.cachedPool
}

// wanted is how many nodes the manager asks for, capped at the size of its pool.
func (m *manager) wanted() int { return min(m.wants, len(m.pool())) }

// begin starts running a manager here. The manager asks for the nodes that were not in its saved pool and may be running,
// so that a new configuration switches nothing off.
func (m *manager) begin(saved state.Manager) {
	if m.halted == "" {
		m.schedule(m, m.now)
	}
	before := m.lookUp(saved.Pool)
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
				m.markChanged()
			}
		}
	}
	m.noteDemand()
	if !m.hasStarted {
		m.hasStarted = true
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
	return len(m.class.Sensors) == 0 || slices.ContainsFunc(m.class.Sensors, func(s *policy.Sensor) bool { return m.World.Sample(m.Name, s).Err == nil })
}

func (m *manager) halt(why string) {
	if m.halted == "" {
		m.post(m.neighbours(), message{kind: destroy})
	}
	m.halted, m.hasStarted, m.tries = why, false, 0
	m.markChanged()
}

// record adds a decision to the manager's log.
func (m *manager) record(event, policyName, text string, fault bool) {
	decision := Decision{Time: m.now, Manager: m.Name, Event: event, Policy: policyName, Text: text, Fault: fault}
	if len(m.decisions) == keptDecisions {
		m.decisions = slices.Delete(m.decisions, 0, 1)
	}
	m.decisions = append(m.decisions, decision)
	if m.Decided != nil {
		m.Decided(decision)
	}
}

// noteFault reports why an event or a policy cannot be evaluated. It reports the same error only once in a row.
func (m *manager) noteFault(event, policyName string, err error) {
	if err == nil && len(m.faults) == 0 {
		return
	}
	if key := event + " " + policyName; err == nil {
		delete(m.faults, key)
	} else if m.faults[key] != err.Error() {
		m.faults[key] = err.Error()
		m.record(event, policyName, "not run: "+err.Error(), true)
	}
}

func (m *manager) setTimer(event string, at time.Time) {
	m.timers[event] = at
	if m.isHere() {
		m.alarms.Push(at.UnixNano(), alarm{m, event})
	}
	m.markChanged()
}
