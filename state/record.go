package state

import (
	"time"

	"github.com/napctl/napctl/fleet"
)

// Record is what is remembered of one node. The zero value is a node that has
// never been seen. Its JSON form is part of the stored format.
type Record struct {
	// Adopted says that napctl may stop the node, as long as its device's
	// identity is still AdoptedDevice. A name that is pointed at another machine
	// must not bring the right to stop it along.
	Adopted       bool   `json:"adopted,omitzero"`
	AdoptedDevice string `json:"adopted_device,omitzero"`

	// LastSeen is the power of the last successful reading.
	LastSeen fleet.Power `json:"last_seen,omitzero"`
	// UnreadySince is when the node was first found on but not ready.
	UnreadySince time.Time `json:"unready_since,omitzero"`
	// Stopping marks a stop that was journalled, and not seen to end.
	Stopping bool `json:"stopping,omitzero"`

	FailedStart  Backoff `json:"failed_start,omitzero"`
	FailedStop   Backoff `json:"failed_stop,omitzero"`
	RefusedLogin Backoff `json:"refused_login,omitzero"`

	// Updated is when the facts above were true, so that a slow reader does not
	// overwrite newer ones.
	Updated time.Time `json:"updated,omitzero"`
}

// Backoff is a run of failures of one kind.
type Backoff struct {
	Count int       `json:"count"`
	Until time.Time `json:"until"`
	Cause string    `json:"cause"`
	// Settings stands for the power block that failed.
	Settings Fingerprint `json:"settings"`
}

// Entry is a line of the journal.
type Entry struct {
	Time time.Time
	User string
	Node string
	// Action is a step's action, "cut", "adopt" or "unadopt".
	Action string
	Event  Event
	// Detail is the reason for a step that begins, and the cause for one that fails or is skipped.
	Detail string
}

// Event is what became of an action.
type Event string

// The events.
const (
	Begun   Event = "begun"
	Done    Event = "done"
	Failed  Event = "failed"
	Skipped Event = "skipped"
)

// Change is an edit to a node's record, a journal entry, or both.
type Change struct {
	Node string
	// Edit is given the stored record. It may be called more than once.
	Edit  func(*Record)
	Entry *Entry
}

// Snapshot is the state at one instant.
type Snapshot struct {
	// Applied is false until the first apply: an empty state may be a wrong directory.
	Applied bool
	// Nodes is by node name.
	Nodes map[string]Record
}
