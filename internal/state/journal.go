package state

import (
	"context"
	"errors"
	"iter"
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
	Node   string `json:"node,omitzero"`
	Action Action `json:"action"`
	Event  Event  `json:"event"`
	// Detail is the reason for what is begun or done, and the cause of a failure or a skip.
	Detail string `json:"detail,omitzero"`
	// Power, unless Unknown, is the node's from Time on.
	Power fleet.Power `json:"power,omitzero"`
	// Ordered marks a step that was not made for the demand, but for `napctl stop`, `napctl restart` or an emergency.
	Ordered bool `json:"ordered,omitzero"`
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
	// Nodes, User and Actions each narrow the query unless they are empty.
	// The node "" picks the entries about the whole site.
	Nodes   []string
	User    string
	Actions []Action
	// WithBegun adds the Begun entries that User or Actions would leave out.
	WithBegun bool
	// WithPower picks only entries with Power set, and adds each node's newest
	// one before Since: all that is needed to know its power throughout.
	// It cannot be used with Nodes, User or Actions.
	WithPower bool
	// WithoutText leaves all but Time, Node and Power empty, which is quicker.
	WithoutText bool
}

func (q JournalQuery) until() int64 { return upperBound(q.Until) }

// upperBound takes the zero time as no bound.
func upperBound(until time.Time) int64 {
	if until.IsZero() {
		return math.MaxInt64
	}
	return nanoseconds(until)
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

// Entries reads entries in the order in which they were written or, with
// WithPower, in order of time. An error ends the sequence.
//
// It reads a page at a time and holds no lock in between, so no writer waits for
// it, and the loop's body may use the store. Entries written after the loop began
// are left out, and so may be those that are pruned meanwhile. If an import
// replaces the journal, the loop ends with an error rather than mix the two.
func (s *Store) Entries(ctx context.Context, query JournalQuery) iter.Seq2[Entry, error] {
	if query.WithPower && (len(query.Nodes) > 0 || query.User != "" || len(query.Actions) > 0) {
		return sequence(func(func(Entry) error) error {
			return errors.New("a journal query with WithPower cannot have Nodes, User or Actions")
		})
	}
	return explainAll(s, s.backend.journal(ctx, query))
}

// Journal returns all that Entries reads.
func (s *Store) Journal(ctx context.Context, query JournalQuery) (entries []Entry, _ error) {
	for entry, err := range s.Entries(ctx, query) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func explainAll[T any](s *Store, items iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for item, err := range items {
			if !yield(item, s.explain(err)) {
				return
			}
		}
	}
}

var errLoopEnded = errors.New("the loop has ended")

// sequence makes an iterator of a function that visits items until visit fails.
func sequence[T any](each func(visit func(T) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := each(func(item T) error {
			if !yield(item, nil) {
				return errLoopEnded
			}
			return nil
		})
		if err != nil && !errors.Is(err, errLoopEnded) {
			yield(*new(T), err)
		}
	}
}

func sequenceOf[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// Prune removes the journal's entries from before a time. It keeps each node's newest such entry with Power set, which
// gives the node's power at that time. With nothing to remove it writes nothing, and reads about one entry for each
// node.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	return s.explain(s.backend.prune(ctx, before))
}

// Action is what a journal entry is about. The values are part of the stored format, and are what `history --action` takes.
type Action string

// The changes to a device. Each has a Begun entry, and later another for its end. Those of steps equal their planner.Action.
const (
	ActionOn       Action = "on"
	ActionOff      Action = "off"
	ActionCut      Action = "cut"
	ActionDrain    Action = "drain"
	ActionResume   Action = "resume"
	ActionReserve  Action = "reserve"
	ActionActuate  Action = "actuate"
	ActionStartVM  Action = "start_vm"
	ActionStopVM   Action = "stop_vm"
	ActionMigrate  Action = "migrate"
	ActionSetQuota Action = "set_quota"

	ActionBeforeStop Action = "before_stop"
	ActionUndo       Action = "undo"
	ActionAfterStart Action = "after_start"
	ActionPowerCycle Action = "power_cycle"
)

// What a run finds or does on its way.
const (
	ActionSeen     Action = "seen"
	ActionReplaced Action = "replaced"
	ActionFallback Action = "fallback"
	ActionApply    Action = "apply"
	ActionAccept   Action = "accept"
	ActionMove     Action = "move"
	ActionExpire   Action = "expire"
	ActionUnfence  Action = "unfence"

	ActionQuarantine Action = "quarantine"
)

// What people and managers ask for.
const (
	ActionRequest Action = "request"
	ActionRelease Action = "release"
	ActionHold    Action = "hold"
	ActionUnhold  Action = "unhold"
	ActionMark    Action = "mark"
	ActionPause   Action = "pause"
	ActionUnpause Action = "unpause"
	ActionCap     Action = "cap"
	ActionUncap   Action = "uncap"
	ActionAdopt   Action = "adopt"
	ActionUnadopt Action = "unadopt"
	ActionOverlay Action = "overlay"
	ActionSubmit  Action = "submit"
	ActionRemove  Action = "remove"
	ActionManage  Action = "manage"
	ActionDecide  Action = "decide"
	ActionForget  Action = "forget"
	ActionImport  Action = "import"

	ActionUnquarantine Action = "unquarantine"
)
