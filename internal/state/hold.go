package state

import (
	"fmt"
	"time"

	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
)

// Hold keeps napctl from switching some nodes. A node is in one hold at most.
type Hold struct {
	Nodes []string `json:"nodes"`
	// Absent nodes are taken as off, and are not read.
	Absent bool      `json:"absent,omitzero"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitzero"`
	Since  time.Time `json:"since"`
	// Until is zero for a hold that only unhold ends.
	Until time.Time `json:"until,omitzero"`
}

// HasEnded reports whether the hold has stopped counting at an instant. It stays in the ledger until a later change clears it away.
func (h *Hold) HasEnded(at time.Time) bool { return !h.Until.IsZero() && !at.Before(h.Until) }

// Outlasts reports whether the hold ends later than another.
func (h *Hold) Outlasts(other *Hold) bool { return !other.Until.IsZero() && !h.HasEnded(other.Until) }

// Describe says who holds the nodes, until when, and why.
func (h *Hold) Describe() string {
	text := fmt.Sprintf("held%s by %s since %s", phrase.If(h.Absent, " as absent"), h.By, timetext.Short(h.Since))
	if !h.Until.IsZero() {
		text += " until " + timetext.Short(h.Until)
	}
	return phrase.WithReason(text, h.Reason)
}
