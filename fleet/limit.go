package fleet

import "time"

// Limit paces the steps of some nodes. A zero field sets no limit.
type Limit struct {
	Name  string
	Nodes []NodeID
	// MaxStarting and MaxStopping bound the steps under way at one time.
	MaxStarting, MaxStopping int
	// Stagger is the least time between two starts.
	Stagger time.Duration
	// MaxStops, if set, is how many of the nodes one plan may stop without a second look.
	MaxStops *int
}
