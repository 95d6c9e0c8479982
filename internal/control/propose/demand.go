package propose

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/all"
	"github.com/napctl/napctl/internal/sources/lease"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Gatherer collects a site's demand from its sources. It caches what it works out, and is not safe for concurrent use.
type Gatherer struct {
	site      *config.Site
	sources   sources.Set
	schedules *schedule.Source
}

// NewGatherer returns one for all the sources of a site.
func NewGatherer(site *config.Site) *Gatherer {
	set := all.Sources(site, "")
	return &Gatherer{site, set, sources.Of[*schedule.Source](set)[0]}
}

const allOnDemand = "--all-on"

func sourcesInput(index *workspace.LedgerIndex, o *observe.Observation, at time.Time) sources.Input {
	isOn := func(id fleet.NodeID) bool { return o.Nodes[id].Power == fleet.On }
	return sources.Input{At: at, WallClock: at.Add(o.ClockJump), Ledger: index, IsOn: isOn, Records: o.Records}
}

// Demands returns what the request is to serve at an instant. The index may be newer than the observation's.
func (r Request) Demands(gatherer *Gatherer, index *workspace.LedgerIndex, o *observe.Observation, at time.Time) []fleet.Demand {
	if r.Managers != nil {
		index = new(*index)
		index.Ledger = new(*index.Ledger)
		index.Managers = r.Managers
	}
	switch in := sourcesInput(index, o, at); r.Mode {
	case AllOn:
		return in.WithoutAbsent([]fleet.Demand{{Name: allOnDemand, Needs: nodeset.NeedAll(nodeset.All(gatherer.site.Fleet))}})
	case AllOff, Emergency:
		return nil
	case MeetLeases:
		return lease.Sources(gatherer.site, "").Demands(in)
	default:
		return append(slices.Clip(gatherer.sources), r.Simulated).Demands(in)
	}
}
