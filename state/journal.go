package state

import (
	"context"
	"math"
	"time"

	"github.com/napctl/napctl/fleet"
)

// Entry is a line of the journal.
type Entry struct {
	Time time.Time `json:"time"`
	User string    `json:"user"`
	// Command is the napctl command that the user ran.
	Command string `json:"command,omitzero"`
	// Node is empty in an entry about the whole site.
	Node string `json:"node,omitzero"`
	// Action is a step's action, "cut", "seen" for a change of power that was
	// only observed, or what a person did, such as "adopt" or "request".
	Action string `json:"action"`
	Event  Event  `json:"event"`
	// Detail is the reason for what is begun or done, and the cause of a failure or a skip.
	Detail string `json:"detail,omitzero"`
	// Power, unless Unknown, is the node's from Time on.
	Power fleet.Power `json:"power,omitzero"`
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

// JournalQuery picks entries. The zero value picks all.
type JournalQuery struct {
	// Since is included and Until is not. A zero time is no bound.
	Since, Until time.Time
	// WithPower picks only entries with Power set, and adds each node's newest
	// one before Since: all that is needed to know its power throughout.
	WithPower bool
}

// The journal counts nanoseconds in 64 bits, which reach from 1678 to 2262.
var earliest, latest = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)

func nanoseconds(t time.Time) int64 {
	switch {
	case t.Before(earliest):
		return math.MinInt64
	case t.After(latest):
		return math.MaxInt64
	default:
		return t.UnixNano()
	}
}

// Journal returns entries in the order in which they were written or, with
// WithPower, in order of time.
func (s *Store) Journal(ctx context.Context, query JournalQuery) ([]Entry, error) {
	entries, err := s.backend.journal(ctx, query)
	return entries, s.failure(err)
}

// Prune removes the journal's entries from before a time, except for each
// node's newest one with Power set, which gives its power at that time. With
// nothing to remove it only reads, and about one entry for each node.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	return s.failure(s.backend.prune(ctx, before))
}
