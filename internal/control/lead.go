package control

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/pacing"
	"github.com/napctl/napctl/planner"
)

// leads works out how long before its window a demand begins to apply. That is
// the time to serve it with everything off, so it does not shrink as nodes come
// up, which would stop them again.
type leads struct {
	site     *config.Site
	ofDemand map[int]time.Duration
	ofNeed   map[*fleet.Need]time.Duration
}

func newLeads(site *config.Site) *leads {
	return &leads{site, map[int]time.Duration{}, map[*fleet.Need]time.Duration{nil: 0}}
}

// opensWithin reports whether a demand applies at some time from at until slack later.
func (l *leads) opensWithin(demand int, at time.Time, slack time.Duration) bool {
	during := l.site.Demands[demand].During
	if during.IsOpen(at) {
		return true
	}
	_, opens := during.NextChange(at, at.Add(l.of(demand)+slack))
	return opens
}

func (l *leads) of(demand int) time.Duration {
	lead, known := l.ofDemand[demand]
	if !known {
		lead = max(l.chain(l.site.Demands[demand].Needs), l.paced(demand)) + l.site.Settings.StartMargin
		l.ofDemand[demand] = lead
	}
	return lead
}

// chain is the longest run of start_takes behind a need, whichever alternative is chosen.
func (l *leads) chain(need *fleet.Need) time.Duration {
	longest, known := l.ofNeed[need]
	if known {
		return longest
	}
	l.ofNeed[need] = 0 // on_needs may go round in a circle.
	for id := range need.Names() {
		if node := &l.site.Fleet.Nodes[id]; !node.AlwaysOn {
			longest = max(longest, node.StartTakes+max(l.chain(node.RunNeeds), l.chain(node.OnNeeds)))
		}
	}
	l.ofNeed[need] = longest
	return longest
}

// paced is how long the starts take within the limit blocks.
func (l *leads) paced(demand int) time.Duration {
	if !slices.ContainsFunc(l.site.Limits, func(limit pacing.Limit) bool { return limit.MaxStarting > 0 || limit.Stagger > 0 }) {
		return 0
	}
	f := l.site.Fleet
	in := planner.Input{Fleet: f, Demands: l.site.Demands[demand : demand+1], Nodes: make([]planner.Status, len(f.Nodes))}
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
	return executor.Estimate(f, plan.Steps, executor.Pace{Limits: l.site.Limits})
}
