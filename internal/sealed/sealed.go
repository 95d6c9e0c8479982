// Package sealed holds the blocks of a config.Site that only napctl reads. They
// are out of reach of other modules, so their types may change.
package sealed

import (
	"github.com/napctl/napctl/internal/policy"
	"github.com/napctl/napctl/internal/scenario"
	"github.com/napctl/napctl/internal/steering"
)

// Blocks has nil for each kind that a configuration lacks.
type Blocks struct {
	Management *policy.Model
	Simulation *scenario.Scenario
	Steering   *steering.Settings
}

// Holder is to be embedded under an unexported name, which exports nothing.
type Holder struct{ held Blocks }

func (h *Holder) blocks() *Blocks { return &h.held }

// Of returns the blocks of a *config.Site, or of whatever embeds one.
func Of(site interface{ blocks() *Blocks }) *Blocks { return site.blocks() }
