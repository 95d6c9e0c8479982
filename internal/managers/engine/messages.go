package engine

import (
	"fmt"
	"slices"

	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/collect"
)

type messageKind uint8

// The five messages.
const (
	heartbeatUpdate messageKind = iota
	heartbeatRequest
	initialise
	destroy
	changeProfile
)

// message is also what a policy sees of its event. A message with no sender is one of the manager's own events.
type message struct {
	kind     messageKind
	from, to *manager
	event    string
	payload  map[string]Sample
	profile  string
	// depth counts the messages that have led to this one.
	depth int
}

// These limits stop policies that keep answering one another.
const (
	maxDepth    = 16
	maxMessages = 100_000
)

func (m *manager) isOver(other *manager) bool {
	return other.Parent == m.Name && m.engine.Model.IsOver(m.class.Manager.Name, other.class.Manager.Name)
}

func (m *manager) isPeerOf(other *manager) bool {
	return other != m && other.Parent == m.Parent && m.engine.Model.ArePeers(m.class.Manager.Name, other.class.Manager.Name)
}

// running returns the managers that exist, have not ended, and pass a test.
func running(managers []*manager, test func(*manager) bool) []*manager {
	return collect.Filter(managers, func(m *manager) bool { return m != nil && m.halted == "" && test(m) })
}

// named returns the running neighbours that a name or a word stands for.
func (m *manager) named(target string) []*manager {
	switch target {
	case policy.Parent:
		return running([]*manager{m.engine.managers[m.Parent]}, func(parent *manager) bool { return parent.isOver(m) })
	case policy.Children:
		return running(m.engine.byParent[m.Name], m.isOver)
	case policy.Peers:
		if len(m.engine.Model.Peers) == 0 {
			return nil
		}
		return running(m.engine.byParent[m.Parent], m.isPeerOf)
	default:
		return running([]*manager{m.engine.managers[target]}, func(other *manager) bool { return m.isOver(other) || other.isOver(m) || m.isPeerOf(other) })
	}
}

func (m *manager) neighbours() []*manager {
	return slices.Concat(m.named(policy.Parent), m.named(policy.Children), m.named(policy.Peers))
}

func (m *manager) post(to []*manager, msg message) {
	msg.from = m
	if msg.kind == heartbeatUpdate && len(m.engine.messageSensors) > 0 {
		msg.payload = map[string]Sample{}
		for _, name := range m.engine.messageSensors {
			value, err := m.sense(name)
			msg.payload[name] = Sample{Value: value, Err: err}
		}
	}
	for _, msg.to = range to {
		m.engine.queue = append(m.engine.queue, msg)
	}
}

func (e *Engine) deliver() {
	for i := 0; i < len(e.queue); i++ {
		msg := e.queue[i]
		if msg.depth > maxDepth || i > maxMessages {
			msg.from.log.record(msg.event, "", fmt.Sprintf("%d messages were dropped, since the policies keep answering one another", len(e.queue)-i), true)
			break
		}
		switch {
		case e.managers[msg.to.Name] != msg.to:
		case !msg.to.isHere():
			e.forward(msg)
		case msg.to.halted == "":
			e.delivered++
			msg.to.receive(msg)
		}
	}
	clear(e.queue)
	e.queue = e.queue[:0]
}

func (m *manager) receive(msg message) {
	switch msg.kind {
	case initialise:
		msg.event = policy.OnArrival
	case destroy:
		msg.event = policy.OnDeparture
	case heartbeatRequest:
		m.post([]*manager{msg.from}, message{event: policy.OnHeartbeat, depth: msg.depth + 1})
		return
	case changeProfile:
		if !msg.from.isOver(m) || msg.profile == m.profile() {
			return
		}
		if err := m.checkProfile(msg.profile); err != nil {
			m.log.noteFault(policy.OnProfile, "", err)
			return
		}
		m.setProfile(msg.profile, msg.from.Name)
		msg.event = policy.OnProfile
	}
	m.handle(msg)
}

func (m *manager) setProfile(profile, by string) {
	demandedNodes := m.uses().demandsNodes
	m.chosen = profile
	if !demandedNodes {
		m.wants = 0
		m.askForRunning(m.pool())
	}
	// What the last profile's policies had seen may be out of date by the time that they run again.
	for _, p := range m.engine.Model.Policies {
		if !slices.Contains(m.engine.Model.Profiles[profile], p) {
			delete(m.memory.holdsSince, p.When)
			m.log.forget(p)
		}
	}
	m.markChanged()
	m.log.record(policy.OnProfile, "", fmt.Sprintf("%s set its profile to %s", by, profile), false)
}

// checkProfile returns an error if the manager could not run a profile.
func (m *manager) checkProfile(profile string) error {
	policies, exists := m.engine.Model.Profiles[profile]
	if !exists {
		return Refusal(ErrInvalid, "there is no profile %q", profile)
	}
	for _, p := range policies {
		if clauses := m.engine.Model.CheckPolicy(p, m.class); len(clauses) > 0 {
			return Refusal(ErrInvalid, "%s could not run policy %s of profile %s: %s", m.Name, p.Name, profile, clauses[0])
		}
	}
	return nil
}
