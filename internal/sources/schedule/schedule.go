// Package schedule is the source of demand for the configuration's demand blocks, with or without a schedule, signals or a
// flexible block.
package schedule

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/pacing"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// Source caches its lead times, and so is not safe for concurrent use.
type Source struct {
	site *config.Site
	// leads is by the index of a demand block.
	leads  map[int]time.Duration
	chains map[*fleet.Need]time.Duration
}

// New returns the source of a site's demand blocks.
func New(site *config.Site) *Source {
	return &Source{site: site, leads: map[int]time.Duration{}, chains: map[*fleet.Need]time.Duration{nil: 0}}
}

// Sources is New for the registry.
func Sources(site *config.Site, dir string) sources.Set {
	return sources.Set{New(site), chooser{site, dir}}
}

// Demands goes by the machine's clock even when that is in doubt, since a run can then only start nodes.
func (s *Source) Demands(in sources.Input) (demands []fleet.Demand) {
	for i, demand := range s.site.Demands {
		if demand, asks := signal.Demand(s.site, demand, in); asks && s.OpensWithin(i, in.Ledger.Ledger, in.WallClock, 0) {
			demands = append(demands, demand)
		}
	}
	return demands
}

// Changes gives the next edge of each window, and the instant at which its early start begins.
func (s *Source) Changes(in sources.Input, limit time.Time, add func(time.Time)) {
	for i, demand := range s.site.Demands {
		if len(demand.During) == 0 {
			continue
		}
		if _, isFlexible := s.site.Flexible[demand.Name]; isFlexible {
			for stretch := range s.stretches(i, in.Ledger.Ledger, in.At, limit.Add(s.lead(i))) {
				add(stretch.From.Add(-s.lead(i)))
				add(stretch.From)
				add(stretch.Until)
			}
			continue
		}
		for _, lead := range []time.Duration{0, s.lead(i)} {
			if change, found := demand.During.NextChange(in.At.Add(lead), limit.Add(lead)); found {
				add(change.Add(-lead))
			}
		}
	}
}

// OpensWithin reports whether a demand applies at some time from at until slack later.
func (s *Source) OpensWithin(demand int, ledger *state.Ledger, at time.Time, slack time.Duration) bool {
	if _, isFlexible := s.site.Flexible[s.site.Demands[demand].Name]; isFlexible {
		latest := at.Add(s.lead(demand) + slack)
		return slices.ContainsFunc(slices.Collect(s.stretches(demand, ledger, at, latest.Add(time.Nanosecond))), func(stretch state.Stretch) bool {
			return at.Before(stretch.Until) && !stretch.From.After(latest)
		})
	}
	during := s.site.Demands[demand].During
	if during.IsOpen(at) {
		return true
	}
	_, opens := during.NextChange(at, at.Add(s.lead(demand)+slack))
	return opens
}

// lead is how long before its window a demand begins to apply. It is the time that serving the demand takes with
// everything off. A lead that shrank as the nodes came up would stop them again.
func (s *Source) lead(demand int) time.Duration {
	lead, known := s.leads[demand]
	if !known {
		lead = s.StartTakes(s.site.Demands[demand].Needs) + s.site.Settings.StartMargin
		s.leads[demand] = lead
	}
	return lead
}

// StartTakes is how long it takes to meet a need with everything off.
func (s *Source) StartTakes(need *fleet.Need) time.Duration { return max(s.chain(need), s.paced(need)) }

// chain is the longest run of start_takes behind a need, whichever alternative is chosen.
func (s *Source) chain(need *fleet.Need) time.Duration {
	longest, known := s.chains[need]
	if known {
		return longest
	}
	s.chains[need] = 0 // on_needs may go round in a circle.
	for id := range need.Names() {
		if node := &s.site.Fleet.Nodes[id]; !node.AlwaysOn {
			longest = max(longest, node.StartTakes+max(s.chain(node.RunNeeds), s.chain(node.OnNeeds)))
		}
	}
	s.chains[need] = longest
	return longest
}

// paced is how long the starts take within the limit blocks.
func (s *Source) paced(need *fleet.Need) time.Duration {
	if !slices.ContainsFunc(s.site.Limits, func(limit pacing.Limit) bool { return limit.MaxStarting > 0 || limit.Stagger > 0 }) {
		return 0
	}
	f := s.site.Fleet
	in := planner.Input{Fleet: f, Demands: []fleet.Demand{{Name: "lead", Needs: need}}, Nodes: make([]planner.Status, len(f.Nodes))}
	for id := range in.Nodes {
		in.Nodes[id].Power = fleet.Off
		if f.Nodes[id].AlwaysOn {
			in.Nodes[id].Power = fleet.On
		}
	}
	plan, err := planner.Make(in)
	if err != nil {
		return 0 // The plan itself is about to report it.
	}
	return executor.Estimate(f, plan.Steps, executor.Pace{Limits: s.site.Limits})
}
