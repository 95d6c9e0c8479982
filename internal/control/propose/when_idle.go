package propose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// markWorking has the nodes that are not idle count as busy, and no others. The guests of a busy host go on running.
func (r Request) markWorking(in *planner.Input, o *observe.Observation) {
	for i := range in.Nodes {
		status, why := &in.Nodes[i], o.WhyNotIdle(fleet.NodeID(i))
		status.Busy = why != "" && !r.AsIfIdle
		if status.Busy {
			status.Note = why
		}
	}
	for i := range in.Guests {
		if g := &in.Guests[i]; g.Leaving && in.Nodes[g.Host].Busy {
			g.Leaving, g.Fixed = false, cmp.Or(g.Fixed, "its host is busy")
		}
	}
}

// checkIdle refuses a named node that is not known to be idle.
func (p *Proposal) checkIdle() error {
	for _, id := range p.Request.Named {
		switch name, node := p.Input.Fleet.Nodes[id].Name, p.Observation.Nodes[id]; {
		case node.Power == fleet.Unknown:
			return fmt.Errorf("%s is unknown: %s", name, node.Note)
		case p.Input.Nodes[id].Busy:
			return fmt.Errorf("%s is not idle: %s", name, p.Input.Nodes[id].Note)
		}
	}
	return nil
}

// queueDemands returns the demand of the sources that drain their nodes. Such a source runs its work elsewhere while a node is drained.
func (g *Gatherer) queueDemands(index *workspace.LedgerIndex, o *observe.Observation) []fleet.Demand {
	queues := collect.Filter(g.sources, func(source sources.Source) bool {
		_, drains := source.(sources.Drainer)
		return drains
	})
	return sources.Set(queues).Demands(sourcesInput(index, o, o.At))
}

func withoutQueues(names []string, gatherer *Gatherer, o *observe.Observation) []string {
	ofQueue := collect.Set(collect.Map(gatherer.queueDemands(o.Index, o), func(d fleet.Demand) string { return d.Name }))
	return slices.DeleteFunc(names, func(name string) bool { return ofQueue[name] })
}

// DemandsMeanwhile returns what a batch of a maintenance serves beside its own plan, since no other run can while it has the lock.
// That is the leases, without the batch's own nodes. Once those nodes are being started again, it is the queues' demand too.
func (p *Proposal) DemandsMeanwhile(gatherer *Gatherer, index *workspace.LedgerIndex, now time.Time, isSecondStage bool) (demands []fleet.Demand) {
	if !p.Request.WhenIdle || !p.Request.StopsNamedNodes() || workspace.PauseReason(gatherer.site, index.Ledger, now) != "" {
		return nil
	}
	own := collect.Set(slices.Concat(p.Request.Named, p.Dependents))
	for _, lease := range index.Leases {
		others := collect.Filter(gatherer.site.ResolveAll(lease.Nodes), func(id fleet.NodeID) bool {
			return !own[id] && index.HoldOf[id] == nil && p.Observation.Nodes[id].Power == fleet.Off
		})
		if now.Before(lease.Until) && len(others) > 0 {
			demands = append(demands, fleet.Demand{Name: lease.Name(), Needs: nodeset.NeedAll(others)})
		}
	}
	if isSecondStage {
		demands = append(demands, gatherer.queueDemands(index, p.Observation)...)
	}
	return demands
}
