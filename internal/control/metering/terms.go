package metering

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/energy"
)

// presentTerms is what the configuration says now.
type presentTerms struct {
	nodes []accounts.NodeTerms
	rates energy.Rates
}

func (p presentTerms) from(t time.Time) accounts.Terms {
	return accounts.Terms{Nodes: p.nodes, Tariff: p.rates.Steps(t)}
}

func nodeTerms(site *config.Site) []accounts.NodeTerms {
	terms, tellsIdle := make([]accounts.NodeTerms, len(site.Fleet.Nodes)), site.TellsIdle()
	for id := range terms {
		node := &site.Fleet.Nodes[id]
		terms[id] = accounts.NodeTerms{
			Name: node.Name, Labels: accounts.Labels{Tags: slices.Compact(slices.Sorted(slices.Values(node.Tags))), Rack: node.Rack},
			Figures: accounts.Figures{
				Watts: node.Watts, PeakWatts: node.PeakWatts, StandbyWatts: node.StandbyWatts, CostPerHour: node.CostPerHour,
				StartTakes: node.StartTakes, StopTakes: node.StopTakes, TellsIdle: tellsIdle[id],
			},
		}
	}
	for _, old := range slices.Sorted(maps.Keys(site.Moves)) {
		node := &terms[site.Moves[old]]
		node.FormerNames = append(node.FormerNames, old)
	}
	return terms
}

// coolingOf returns the coolers' watts for each watt of the nodes', with the running nodes idle.
func coolingOf(site *config.Site, o *observe.Observation) float64 {
	if site.Thermal == nil {
		return 0
	}
	return math.Round(1e4*(observe.EstimateAt(site, o, 0).PUE-1)) / 1e4
}

func statusesOf(o *observe.Observation) []accounts.Status {
	statuses := make([]accounts.Status, len(o.Nodes))
	for id, node := range o.Nodes {
		set := func(fact accounts.Status, holds bool) {
			if holds {
				statuses[id] |= fact
			}
		}
		isOn := o.Statuses[id].DrawsAs() == fleet.On
		set(accounts.IsOn, isOn)
		set(accounts.IsOff, !isOn && (node.Power == fleet.Off || o.Records[id].LastSeen == fleet.Off))
		set(accounts.IsReady, node.Ready && !node.Assumed)
		set(accounts.IsBusy, o.Statuses[id].Busy)
		set(accounts.IsHeld, node.Hold != nil)
		set(accounts.IsAbsent, node.Hold != nil && node.Hold.Absent)
		set(accounts.IsUnreadable, node.Power == fleet.Unknown && o.Records[id].Unreadable != "")
	}
	return statuses
}
