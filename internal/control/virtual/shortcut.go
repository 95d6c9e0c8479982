package virtual

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/providers"
)

// shortcut spares a simulation the plans that would have no step: most jobs start and end on nodes
// that stay on. It is only for a site with no VMs and no caps, on which no node that can be switched depends on another.
type shortcut struct {
	// alike says that no swap of one node for another could save anything.
	alike bool
	// needed marks the nodes that some quota cannot do without.
	needed []bool
}

func newShortcut(site *config.Site) *shortcut {
	if len(site.Demands)+len(site.Freezes)+len(site.VMs)+len(site.Caps) > 0 {
		return nil
	}
	s := &shortcut{alike: !site.Settings.MinimiseTotal, needed: make([]bool, len(site.Fleet.Nodes))}
	var first *fleet.Node
	for i := range site.Fleet.Nodes {
		node := &site.Fleet.Nodes[i]
		for _, need := range []*fleet.Need{node.RunNeeds, node.OnNeeds, node.OffNeeds} {
			for id := range need.Names() {
				if !site.Fleet.Nodes[id].AlwaysOn {
					return nil
				}
			}
		}
		if len(node.Wants) > 0 {
			return nil
		}
		if node.AlwaysOn {
			continue
		}
		if first == nil {
			first = node
		}
		s.alike = s.alike && node.Watts == first.Watts && node.StandbyWatts == first.StandbyWatts && node.CostPerHour == first.CostPerHour
	}
	return s
}

// needsNoPlan sets the linger clocks and Due as a plan would, if that would have no step.
func (v *Controller) needsNoPlan(seen []Sighting, quotas []sources.Quota) bool {
	if v.Obstacle != "" || len(v.o.Ledger.Caps) > 0 || v.Executor.NeedsPlan() || v.Executor.HasWaiting() || !v.markNeeded(seen, quotas) {
		return false
	}
	nodes, records := v.workspace.Config.Fleet.Nodes, v.o.Records
	isUnneeded := func(i int) bool {
		return seen[i].State == providers.On && !seen[i].Busy && !v.shortcut.needed[i] && !nodes[i].AlwaysOn
	}
	due := v.now.Add(propose.MaxTimeline)
	for i := range nodes {
		if seen[i].State == providers.Unknown || v.Executor.Nodes[i].Power == fleet.Unknown || records[i].FailedStop.Count > 0 || records[i].Quarantine != "" {
			return false
		}
		if !isUnneeded(i) {
			continue
		}
		since := records[i].UnneededSince
		if since.IsZero() {
			since = v.now
		}
		stops := since.Add(nodes[i].Linger)
		if minOn := records[i].Since.Add(nodes[i].MinOn); minOn.After(stops) {
			stops = minOn
		}
		if !stops.After(v.now) {
			return false
		}
		if stops.Before(due) {
			due = stops
		}
	}
	for i := range nodes {
		if !isUnneeded(i) || nodes[i].Linger == 0 {
			records[i].UnneededSince = time.Time{}
		} else if records[i].UnneededSince.IsZero() {
			records[i].UnneededSince = v.now
		}
	}
	v.Due = due
	return true
}

// markNeeded is false if some quota is short, or leaves the planner a choice of nodes.
func (v *Controller) markNeeded(seen []Sighting, quotas []sources.Quota) bool {
	clear(v.shortcut.needed)
	areAlike := v.shortcut.alike && !slices.ContainsFunc(seen, func(s Sighting) bool { return s.IsAvoided })
	for _, quota := range quotas {
		up, certain := 0, 0
		for _, id := range quota.Pool {
			if s := seen[id]; s.State == providers.On || s.State == providers.Starting {
				up++
				if s.Busy || v.workspace.Config.Fleet.Nodes[id].AlwaysOn {
					certain++
				}
			}
		}
		if certain >= quota.Count {
			continue
		}
		if up != quota.Count || !areAlike && up < len(quota.Pool) {
			return false
		}
		for _, id := range quota.Pool {
			v.shortcut.needed[id] = true
		}
	}
	return true
}
