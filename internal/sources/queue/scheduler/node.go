package scheduler

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Node is a machine as its scheduler sees it.
type Node struct {
	Name string
	// State is in the scheduler's own words, for a person.
	State string
	// Busy, if set, says why the node must not be stopped: it has a job, or is in
	// a state that is not known to be free of one.
	Busy    string
	HasJobs bool
	// IsFull says that a waiting job can have none of the node, whatever Used says.
	IsFull bool
	// IsReserved says that a reservation has the node now.
	IsReserved bool
	// IdleSince is when its last job ended. It is zero if the scheduler does not tell.
	IdleSince time.Time

	Service Service
	// Reason is the one that was given to Client.Drain. Note is what anybody else has written about the node.
	Reason, Note string
	// HasStaleMark says that napctl's drain has ended and has left its mark, by
	// which the next drain would pass for napctl's too.
	HasStaleMark bool
	// HasNoRoomForMark says that Drain cannot add a mark without cutting Note short, and so leaves none.
	HasNoRoomForMark bool

	// Slurmd is when the node's slurmd last started, as Slurm has heard it. It is zero for a scheduler that does not tell.
	// IsSilent says that the scheduler has had no answer from the node.
	Slurmd   time.Time
	IsSilent bool
	Sleep    Sleep
	// Address is the host and the port of its slurmd.
	Address string

	// Size is what jobs can have of the node, and Used what they have now. A Size with no CPUs or no Memory
	// is taken to have enough of it.
	Size, Used Amounts
	// Threads is the number of CPUs in a core.
	Threads              int
	Partitions, Features []string
}

// Service says whether a scheduler may give a node jobs, and if not whose doing that is.
type Service uint8

// The kinds of service.
const (
	InService Service = iota
	DrainedByNapctl
	DrainedByOthers
)

// Sleep is what Slurm's power saving believes of a node's power.
type Sleep uint8

// The stages of sleep. A node is Awake wherever the scheduler has no power saving.
const (
	Awake Sleep = iota
	// SuspendDue nodes are about to be suspended.
	SuspendDue
	Suspending
	Asleep
	Waking
)

// Objection says why the scheduler forbids a stop of the node, if it does. Whoever has drained a node may be at work on it.
func (n *Node) Objection() string {
	switch {
	case n.Busy != "" || n.Service != DrainedByOthers:
		return n.Busy
	case n.Note == "":
		return "somebody else has taken it out of service"
	default:
		return fmt.Sprintf("somebody else has taken it out of service (%.80s)", n.Note)
	}
}

// HasRegistered reports whether the scheduler has heard from the node since it told an earlier Slurmd, which may be zero.
// A node that is resumed before that is set DOWN, as one that has rebooted unexpectedly.
func (n *Node) HasRegistered(earlier time.Time) bool {
	// The time is by the node's own clock, which may have been set back.
	return earlier.IsZero() || n.Slurmd.Unix() > 0 && !n.Slurmd.Equal(earlier) && !n.IsSilent
}

// PowerSaving is the reason for the drain of a node that is off only until a job needs it.
const PowerSaving = "power saving"

// napctl knows its own drains by these marks, whichever run made them. The suffix comes last because sinfo
// shows only the beginning of a reason.
const (
	powerSavingMark = "napctl: " + PowerSaving
	markSuffix      = " [napctl]"
)

// Mark returns the text for a drain, such as "DIMM swap [napctl]". The reason is one line with no semicolon.
func Mark(reason string) string {
	if reason == PowerSaving {
		return powerSavingMark
	}
	return reason + markSuffix
}

// ReadMark is the reverse of Mark. A text that somebody has added to is no mark.
func ReadMark(text string) (reason string, isMark bool) {
	if text == powerSavingMark {
		return PowerSaving, true
	}
	return strings.CutSuffix(text, markSuffix)
}

// Index finds a node by its name, or by a name that differs only in having or lacking a domain.
type Index struct{ exact, short map[string]*Node }

// NewIndex leaves out a short name that several nodes share.
func NewIndex(nodes []Node) Index {
	index := Index{make(map[string]*Node, len(nodes)), map[string]*Node{}}
	for i := range nodes {
		index.exact[nodes[i].Name] = &nodes[i]
		if short, _, hasDomain := strings.Cut(nodes[i].Name, "."); hasDomain {
			_, isShared := index.short[short]
			index.short[short] = &nodes[i]
			if isShared {
				index.short[short] = nil
			}
		}
	}
	return index
}

// Find returns the node that a name stands for, or nil.
func (i Index) Find(name string) *Node {
	short, _, _ := strings.Cut(name, ".")
	return cmp.Or(i.exact[name], i.short[name], i.exact[short])
}
