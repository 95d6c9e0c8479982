package manage

import (
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/policy"
)

// envelope is a message on its way to another member.
type envelope struct {
	Kind    messageKind        `json:"kind"`
	From    string             `json:"from"`
	To      string             `json:"to"`
	Event   string             `json:"event,omitzero"`
	Payload map[string]Reading `json:"payload,omitempty"`
	Profile string             `json:"profile,omitzero"`
	Depth   int                `json:"depth,omitzero"`
}

func (s Sample) reading() Reading {
	if s.Err != nil {
		return Reading{Fault: s.Err.Error()}
	}
	return Reading{Value: &s.Value}
}

func (r Reading) sample(at time.Time) Sample {
	if r.Value == nil {
		return Sample{Err: errors.New(r.Fault), At: at}
	}
	return Sample{Value: *r.Value, At: at}
}

// forward keeps a message to a shadow for collect.
func (e *Engine) forward(letter message) {
	if len(e.outgoing) == maxMessages {
		letter.from.noteFault(letter.event, "", errors.New("too many messages wait for other members"))
		return
	}
	if e.outgoing = append(e.outgoing, letter); letter.kind == changeProfile {
		letter.to.shadow.given = letter.profile
	}
}

// collect hands over, by member and in order, the messages whose manager runs on one that can be sent to. The rest wait.
func (e *Engine) collect(canSendTo func(member string) bool) map[string][]envelope {
	byMember := map[string][]envelope{}
	e.outgoing = slices.DeleteFunc(e.outgoing, func(letter message) bool {
		member := letter.to.shadow.holder()
		if hasLeft := e.managers[letter.to.Name] != letter.to; hasLeft || !canSendTo(member) {
			return hasLeft
		}
		payload := map[string]Reading{}
		for name, sample := range letter.payload {
			payload[name] = sample.reading()
		}
		byMember[member] = append(byMember[member], envelope{letter.kind, letter.from.Name, letter.to.Name, letter.event, payload, letter.profile, letter.depth})
		return true
	})
	return byMember
}

// open delivers what another member has collected. A message to a manager that has moved on is forwarded.
func (e *Engine) open(now time.Time, envelopes []envelope) {
	e.now = now
	for _, sent := range envelopes {
		letter := message{
			kind: sent.Kind, from: e.managers[sent.From], to: e.managers[sent.To],
			event: sent.Event, payload: map[string]Sample{}, profile: sent.Profile, depth: sent.Depth,
		}
		if letter.to == nil || letter.from == nil && sent.Kind == changeProfile {
			continue
		}
		if letter.from == nil {
			// The sender has left, and only its name is wanted.
			letter.from = &manager{Engine: e, Object: &policy.Object{Name: sent.From}, shadow: &shadow{}, faults: map[string]string{}}
		}
		for name, reading := range sent.Payload {
			letter.payload[name] = reading.sample(now)
		}
		// One at a time, so that a message that is too deep takes no others with it.
		e.mail = append(e.mail, letter)
		e.deliver()
	}
}

// distantReader returns the manager's parent, if that is a shadow and could read one of its sensors.
func (m *manager) distantReader(sensor string) *manager {
	parent := m.managers[m.Parent]
	if parent == nil || parent.isHere() || !parent.isOver(m) || !slices.ContainsFunc(parent.possibleCalls(), func(call *policy.Expr) bool {
		if !call.IsLookup() || call.Name == policy.Forecast {
			return false
		}
		named := call.Args[len(call.Args)-1]
		return named.Op != policy.Constant || named.Value.Text == sensor
	}) {
		return nil
	}
	return parent
}
