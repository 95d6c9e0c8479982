package state

import (
	"fmt"
	"time"

	"github.com/napctl/napctl/internal/util/phrase"
)

// MaintenanceKind is what a maintenance does to its nodes.
type MaintenanceKind string

// The kinds of maintenance.
const (
	MaintenanceRestart MaintenanceKind = "restart"
	MaintenanceStop    MaintenanceKind = "stop"
	MaintenanceAllOff  MaintenanceKind = "all-off"
)

// Maintenance is a restart or a stop that waits for its nodes to be idle. Its JSON form is part of the stored format.
// It has no list of the nodes that are done. Their records tell that, so a crash loses no progress.
type Maintenance struct {
	Kind MaintenanceKind `json:"kind"`
	// Nodes is the host list that was named. For --all-off it is that of --target, and so is usually empty.
	Nodes string `json:"nodes,omitzero"`
	// Rolling is the most nodes that are down at a time, or 0 for no bound.
	Rolling int       `json:"rolling,omitzero"`
	By      string    `json:"by"`
	Reason  string    `json:"reason,omitzero"`
	Since   time.Time `json:"since"`
	// Run is a random name for the command that last carried the maintenance on.
	Run string `json:"run"`
	// Draining has the nodes that are to get no new job. That lapses at Until, which the command renews while it runs.
	Draining []string  `json:"draining,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	// Chosen is when the readings were taken that Draining was chosen by.
	Chosen time.Time `json:"chosen,omitzero"`
	// Down has the nodes that a restart may have stopped, and has not seen back. They include dependents that were not named.
	Down []string `json:"down,omitempty"`
	// Batch is when the last batch of a restart began. A node in Down that has been started since is back, even if cron has stopped it again.
	Batch time.Time `json:"batch,omitzero"`
}

// DrainReason says why one of the nodes in Draining is to get no new job. In a restart, it is empty once that node's start has begun.
func (m *Maintenance) DrainReason(record Record) string {
	if m == nil || m.Kind == MaintenanceRestart && record.Booted.After(m.Chosen) {
		return ""
	}
	// The person's reason comes first, because sinfo shows only 20 characters.
	who := string(m.Kind) + " by " + m.By
	if m.Reason == "" {
		return who
	}
	return phrase.WithReason(m.Reason, who)
}

// Title returns a phrase such as "restart of n[1-4]".
func (m *Maintenance) Title() string {
	return string(m.Kind) + phrase.If(m.Nodes != "", " of "+m.Nodes)
}

// IsStale reports whether a restart was interrupted so long ago that the same command may be meant as a new one.
func (m *Maintenance) IsStale(now time.Time) bool {
	return m.Kind == MaintenanceRestart && now.Sub(m.Until) > 24*time.Hour
}

// Advice names the command that resumes an interrupted maintenance, and the one that cancels it.
func (m *Maintenance) Advice(now time.Time) string {
	command, pace := fmt.Sprintf("napctl %s '%s'", m.Kind, m.Nodes), "--when-idle"
	if m.Kind == MaintenanceAllOff {
		command = "napctl apply --all-off" + phrase.If(m.Nodes != "", " --target '"+m.Nodes+"'")
	}
	if m.Rolling > 0 {
		pace = fmt.Sprint("--rolling ", m.Rolling)
	}
	return fmt.Sprintf("`%s %s%s` resumes it, and `%[1]s --cancel` forgets it", command, pace, phrase.If(m.IsStale(now), " --resume"))
}
