package state

import (
	"time"

	"github.com/napctl/napctl/internal/util/phrase"
)

// Maintenance is a restart or a stop that waits for its nodes to be idle. Its JSON form is part of the stored format.
type Maintenance struct {
	By     string    `json:"by"`
	Reason string    `json:"reason,omitzero"`
	Since  time.Time `json:"since"`
	// Draining has the nodes that are to get no new job. That lapses at Until, which the command renews while it runs.
	Draining []string  `json:"draining,omitempty"`
	Until    time.Time `json:"until,omitzero"`
}

// DrainReason says why one of the nodes in Draining is to get no new job. It is empty once that node has been restarted.
func (m *Maintenance) DrainReason(record Record) string {
	if m == nil || record.Booted.After(m.Since) {
		return ""
	}
	return phrase.WithReason("restart by "+m.By, m.Reason)
}
