package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/managers/policy"
)

// Envelope is a message on its way to another member.
type Envelope struct {
	Kind    messageKind        `json:"kind"`
	From    string             `json:"from"`
	To      string             `json:"to"`
	Event   string             `json:"event,omitzero"`
	Payload map[string]Reading `json:"payload,omitempty"`
	Profile string             `json:"profile,omitzero"`
	Depth   int                `json:"depth,omitzero"`
}

// Reading converts a sample to the form that is shown, or sent to another member.
func (s Sample) Reading() Reading {
	if s.Err != nil {
		return Reading{Fault: s.Err.Error()}
	}
	return Reading{Value: &s.Value}
}

// Sample undoes Sample.Reading.
func (r Reading) Sample(at time.Time) Sample {
	if r.Value == nil {
		return Sample{Err: errors.New(r.Fault), At: at}
	}
	return Sample{Value: *r.Value, At: at}
}

// forward queues a message to a shadow until Collect.
func (e *Engine) forward(msg message) {
	if len(e.outgoing) == maxMessages {
		msg.from.log.noteFault(msg.event, "", errors.New("too many messages wait for other members"))
		return
	}
	e.outgoing = append(e.outgoing, msg)
	if msg.kind == changeProfile {
		msg.to.shadow.given = msg.profile
	}
}

// Collect removes and returns the queued messages for the members that canSendTo accepts, by member and in order.
func (e *Engine) Collect(canSendTo func(member string) bool) map[string][]Envelope {
	byMember := map[string][]Envelope{}
	e.outgoing = slices.DeleteFunc(e.outgoing, func(msg message) bool {
		member := msg.to.shadow.holder()
		if hasLeft := e.managers[msg.to.Name] != msg.to; hasLeft || !canSendTo(member) {
			return hasLeft
		}
		payload := map[string]Reading{}
		for name, sample := range msg.payload {
			payload[name] = sample.Reading()
		}
		byMember[member] = append(byMember[member], Envelope{msg.kind, msg.from.Name, msg.to.Name, msg.event, payload, msg.profile, msg.depth})
		return true
	})
	return byMember
}

// Open delivers what another member has collected. A message to a manager that has moved on is forwarded.
func (e *Engine) Open(now time.Time, envelopes []Envelope) {
	e.now = now
	for _, sent := range envelopes {
		msg := message{
			kind: sent.Kind, from: e.managers[sent.From], to: e.managers[sent.To],
			event: sent.Event, payload: map[string]Sample{}, profile: sent.Profile, depth: sent.Depth,
		}
		if msg.to == nil || msg.from == nil && sent.Kind == changeProfile {
			continue
		}
		if msg.from == nil {
			// The sender has left, but only its name is needed.
			msg.from = &manager{engine: e, Object: &policy.Object{Name: sent.From}, shadow: &shadow{}, log: newDecisionLog(e, sent.From)}
		}
		for name, reading := range sent.Payload {
			msg.payload[name] = reading.Sample(now)
		}
		// One at a time, so that a message that is too deep takes no others with it.
		e.queue = append(e.queue, msg)
		e.deliver()
	}
}

// DropOutgoing forgets the messages that wait for Collect.
func (e *Engine) DropOutgoing() { e.outgoing = nil }

// DistantReader returns the member that runs a manager's parent, if that is a shadow and could read one of its sensors.
func (e *Engine) DistantReader(name, sensor string) (member string) {
	mayRead := func(call *policy.Expr) bool {
		return call.SensorName() == sensor
	}
	m := e.managers[name]
	if parent := e.managers[m.Parent]; parent != nil && !parent.isHere() && parent.isOver(m) && slices.ContainsFunc(parent.possibleCalls(), mayRead) {
		return parent.shadow.holder()
	}
	return ""
}
