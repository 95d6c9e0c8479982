// Package pacing describes the limit blocks, which the configuration declares and the executor obeys.
package pacing

import (
	"time"

	"github.com/napctl/napctl/fleet"
)

// Limit paces the steps of some nodes. A zero field sets no limit.
type Limit struct {
	Name  string
	Nodes []fleet.NodeID
	// MaxStarting and MaxStopping bound the steps under way at one time.
	MaxStarting, MaxStopping int
	// Stagger is the least time between two starts.
	Stagger time.Duration
	// MaxStops, if set, is how many of the nodes one plan may stop before it counts as a hazard.
	MaxStops *int
}
