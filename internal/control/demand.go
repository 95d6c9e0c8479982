package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/sources/queue"
	"github.com/napctl/napctl/internal/state"
)

// demandsAt gathers the demand blocks that apply at an instant, the leases, the queues and the managers.
func demandsAt(leads *leads, c *claims, o *Observation, at time.Time) []fleet.Demand {
	var demands []fleet.Demand
	for i, demand := range leads.site.Demands {
		if leads.opensWithin(i, at.Add(o.jump), 0) {
			demands = append(demands, demand)
		}
	}
	return withoutAbsent(slices.Concat(demands, leaseDemands(leads.site, c.Ledger, at), queueDemands(leads.site, c, o), managerDemands(leads.site, c, o)), c)
}

func leaseDemands(site *config.Site, ledger *state.Ledger, at time.Time) (demands []fleet.Demand) {
	for _, lease := range ledger.Leases {
		if at.Before(lease.Until) {
			demands = append(demands, fleet.Demand{
				Name: leaseName(lease), Needs: allOf(resolveAll(site, lease.Nodes)),
			})
		}
	}
	return demands
}

func leaseName(lease state.Lease) string { return fmt.Sprintf("lease %d of %s", lease.ID, lease.Owner) }

func allOf(ids []fleet.NodeID) *fleet.Need { return fleet.AllOf(fleet.Of(ids...)...) }

// withoutAbsent stops the demands from asking for nodes that are away for repair.
func withoutAbsent(demands []fleet.Demand, c *claims) []fleet.Demand {
	if slices.ContainsFunc(c.Holds, func(hold state.Hold) bool { return hold.Absent }) {
		for i := range demands {
			demands[i].Needs = needWithout(demands[i].Needs, c.isAbsent)
		}
	}
	return demands
}

// needWithout leaves a choice as it is while it has a node to choose: any two
// of three still means two.
func needWithout(need *fleet.Need, isAbsent func(fleet.NodeID) bool) *fleet.Need {
	var present, absent bool
	for id := range need.Names() {
		present, absent = present || !isAbsent(id), absent || isAbsent(id)
	}
	switch {
	case absent && !present:
		return fleet.AllOf()
	case !absent || !need.NeedsAll():
		return need
	}
	var parts []fleet.Part
	for _, part := range need.Parts {
		if part.Need != nil {
			parts = append(parts, needWithout(part.Need, isAbsent).Part())
		} else if !isAbsent(part.Node) {
			parts = append(parts, fleet.Of(part.Node)...)
		}
	}
	return fleet.AllOf(parts...)
}

func queueDemands(site *config.Site, c *claims, o *Observation) (demands []fleet.Demand) {
	for _, q := range site.Queues {
		if q.PowerSave {
			running := filter(q.Nodes, func(id fleet.NodeID) bool {
				return o.Nodes[id].Power == fleet.On && (o.records == nil || !o.records[id].Suspended)
			})
			demands = append(demands, fleet.Demand{Name: q.Name + ": not suspended", Needs: allOf(running)})
			continue
		}
		for _, want := range c.Queues[q.Name] {
			var barred map[fleet.NodeID]bool
			if want.Name != queue.Running {
				barred = blockedNodes(site, c)
			}
			demands = append(demands, fleet.Demand{Name: q.Name + ": " + want.Name, Needs: someOf(site, c, o, want.Nodes, want.Count, barred)})
		}
	}
	return demands
}
