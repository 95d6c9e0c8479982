// Package placement holds the settings of a site's placement block.
package placement

import (
	"time"

	"github.com/napctl/napctl/fleet"
)

// Settings adds to the planner's part of a placement block what the controller and the executor need.
type Settings struct {
	fleet.Placement
	// Window is how long a VM's peak use is remembered.
	Window time.Duration
	// ConsolidateEvery is the least time between two unattended consolidations.
	ConsolidateEvery time.Duration
	// Timeout bounds any step of a VM.
	Timeout time.Duration
	// MaxMigrations is how many migrations may be under way to and from one host, or 0 for no limit.
	MaxMigrations int
	// Adopt has patterns, as for path.Match, of the undeclared guests that may be migrated.
	Adopt []string
	// Template is the Definition of a VM that has none, once its placeholders are filled in.
	Template    fleet.Secret
	HasTemplate bool
}

// Algorithms lists the values of fleet.Placement.Algorithm, with the default first.
func Algorithms() []string {
	return []string{"default", "first_fit_decreasing", "best_fit_decreasing", "lambda_round_robin", "ant_colony"}
}

// Rules lists the values of fleet.Placement.NewVMs, with the default first.
func Rules() []string { return []string{"first_fit", "round_robin"} }
