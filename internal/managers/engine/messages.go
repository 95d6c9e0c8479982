package engine

import (
	"fmt"
	"slices"

	"github.com/napctl/napctl/internal/managers/policy"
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

// message is also what a policy sees of its event. One with no sender is an event of the manager's own.
type message struct {
	kind     messageKind
	from, to *manager
	event    string
	payload  map[string]Sample
	profile  string
	// depth counts the messages that have led to this one.
	depth int
}

// These end a storm of policies that answer one another.
const (
	maxDepth    = 16
	maxMessages = 100_000
)

func (m *manager) isOver(other *manager) bool {
	return other.Parent == m.Name && m.Model.IsOver(m.class.Manager.Name, other.class.Manager.Name)
}

func (m *manager) isPeerOf(other *manager) bool {
	return other != m && other.Parent == m.Parent && m.Model.ArePeers(m.class.Manager.Name, other.class.Manager.Name)
}

func running(managers []*manager, test func(*manager) bool) (found []*manager) {
	for _, m := range managers {
		if m != nil && m.halted == "" && test(m) {
			found = append(found, m)
		}
	}
	return found
}

// named returns the running neighbours that a name or a word stands for.
func (m *manager) named(target string) []*manager {
	switch target {
	case policy.Parent:
		return running([]*manager{m.managers[m.Parent]}, func(parent *manager) bool { return parent.isOver(m) })
	case policy.Children:
		return running(m.byParent[m.Name], m.isOver)
	case policy.Peers:
		if len(m.Model.Peers) == 0 {
			return nil
		}
		return running(m.byParent[m.Parent], m.isPeerOf)
	default:
		return running([]*manager{m.managers[target]}, func(other *manager) bool { return m.isOver(other) || other.isOver(m) || m.isPeerOf(other) })
	}
}

func (m *manager) neighbours() []*manager {
	return slices.Concat(m.named(policy.Parent), m.named(policy.Children), m.named(policy.Peers))
}

func (m *manager) post(to []*manager, letter message) {
	letter.from = m
	if letter.kind == heartbeatUpdate && len(m.quoted) > 0 {
		letter.payload = map[string]Sample{}
		for _, name := range m.quoted {
			value, err := m.sense(name)
			letter.payload[name] = Sample{Value: value, Err: err}
		}
	}
	for _, letter.to = range to {
		m.mail = append(m.mail, letter)
	}
}

func (e *Engine) deliver() {
	for i := 0; i < len(e.mail); i++ {
		letter := e.mail[i]
		if letter.depth > maxDepth || i > maxMessages {
			letter.from.decide(letter.event, "", fmt.Sprintf("%d messages were dropped, since the policies keep answering one another", len(e.mail)-i), true)
			break
		}
		switch {
		case e.managers[letter.to.Name] != letter.to:
		case !letter.to.isHere():
			e.forward(letter)
		case letter.to.halted == "":
			e.delivered++
			letter.to.receive(letter)
		}
	}
	clear(e.mail)
	e.mail = e.mail[:0]
}

func (m *manager) receive(letter message) {
	switch letter.kind {
	case initialise:
		letter.event = policy.OnArrival
	case destroy:
		letter.event = policy.OnDeparture
	case heartbeatRequest:
		m.post([]*manager{letter.from}, message{event: policy.OnHeartbeat, depth: letter.depth + 1})
		return
	case changeProfile:
		if !letter.from.isOver(m) || letter.profile == m.profile() {
			return
		}
		if err := m.misfit(letter.profile); err != nil {
			m.noteFault(policy.OnProfile, "", err)
			return
		}
		m.adopt(letter.profile, letter.from.Name)
		letter.event = policy.OnProfile
	}
	m.handle(letter)
}

func (m *manager) adopt(profile, by string) {
	m.chosen = profile
	m.touch()
	m.decide(policy.OnProfile, "", fmt.Sprintf("%s set its profile to %s", by, profile), false)
}

// misfit says why the manager could not run a profile.
func (m *manager) misfit(profile string) error {
	policies, exists := m.Model.Profiles[profile]
	if !exists {
		return Refusal(ErrInvalid, "there is no profile %q", profile)
	}
	for _, p := range policies {
		if clauses := m.Model.Misfits(p, m.class); len(clauses) > 0 {
			return Refusal(ErrInvalid, "%s could not run policy %s of profile %s: %s", m.Name, p.Name, profile, clauses[0])
		}
	}
	return nil
}
