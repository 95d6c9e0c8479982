package control

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/accepted"
)

// Trouble is something that keeps napctl from doing all of its job, and that no step or demand accounts for.
type Trouble struct {
	// Source is such as `queue "slurm"` or "clock".
	Source, Detail string
}

// PendingChange is the Source of a change that awaits an apply.
const PendingChange = "configuration"

// IsPendingChange reports whether the trouble is that.
func (t Trouble) IsPendingChange() bool { return t.Source == PendingChange }

// HasPendingChange reports whether anything awaits an apply.
func (o *Observation) HasPendingChange() bool {
	return slices.ContainsFunc(o.Troubles, Trouble.IsPendingChange)
}

// IsNews is false of a round that has nothing to say but that a change is pending, as one is throughout a review.
func (round Round) IsNews() bool {
	p, o := round.Proposal, round.Observation
	return len(p.Steps) > 0 || len(p.Unmet) > 0 || p.Withholds() || o.noStops != "" ||
		slices.ContainsFunc(o.Troubles, func(t Trouble) bool { return !t.IsPendingChange() })
}

// noteDoubts tells an observation what the site doubts of itself.
func (s *Site) noteDoubts(o *Observation) {
	o.noStops = s.objectionToStops(o.Ledger)
	if !s.IsApply {
		_, o.jump = s.clock.read()
	}
}

// AddTroubles adds those that are about the configuration, the state and the clock. It may load the files, so it is no part of Observe.
func (s *Site) AddTroubles(o *Observation) {
	o.AddPendingChange(s.Source, s.Site, s.PendingAge)
	if err := s.wrongState(o.Ledger); err != nil && o.Ledger.Applied {
		o.Troubles = append(o.Troubles, Trouble{"state", err.Error()})
	}
	if doubt := s.clock.doubt(); doubt != "" {
		o.Troubles = append(o.Troubles, Trouble{"clock", doubt + ". Unattended runs stop nothing until it is put right, or `napctl apply` vouches for it"})
	}
	if lost := s.Secrets.Lost; len(lost) > 0 {
		o.Troubles = append(o.Troubles, Trouble{"secrets", "whatever needs these is unknown, or fails: " + accepted.Summarise(lost)})
	}
	o.Troubles = append(o.Troubles, replacedNodes(s.Fleet, o.records)...)
}

// AddPendingChange adds the trouble of files that differ from the accepted configuration. The source may be nil.
func (o *Observation) AddPendingChange(source *accepted.Source, site *config.Site, maxAge time.Duration) {
	if source == nil {
		return
	}
	if changes := source.Pending(site, maxAge); changes != "" {
		o.Troubles = append(o.Troubles, Trouble{PendingChange, "a change is pending until `napctl apply` accepts it: " + changes})
	} else if o.Ledger.Applied && o.Ledger.Configuration == "" {
		o.Troubles = append(o.Troubles, Trouble{PendingChange, "none has been accepted, so unattended runs start nodes and stop none until `napctl apply` accepts it"})
	}
}

func (o *Observation) twinTroubles(f *fleet.Fleet) (troubles []Trouble) {
	for _, id := range slices.Sorted(maps.Keys(o.twins)) {
		o.Nodes[id].isTwin = true
		troubles = append(troubles, Trouble{fmt.Sprintf("node %q", f.Nodes[id].Name), o.twins[id].Error()})
	}
	return troubles
}
