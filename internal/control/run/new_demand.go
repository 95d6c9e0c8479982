package run

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// newDemand finds the windows that have opened, and the leases that have come, since a run last planned. It is safe for concurrent use.
type newDemand struct {
	mu        sync.Mutex
	site      *config.Site
	schedules *schedule.Source
	// planned names the demands that the present plan has reckoned with, and named has the nodes that each of the others may call for.
	planned map[string]bool
	named   map[string]map[fleet.NodeID]bool
}

func (n *newDemand) plannedFor(demands ...[]fleet.Demand) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.planned, n.named = map[string]bool{}, map[string]map[fleet.NodeID]bool{}
	for _, demand := range slices.Concat(demands...) {
		n.planned[demand.Name] = true
	}
}

// opened returns the demand blocks whose windows have opened. Only a plan for the demand as it is goes by windows.
func (n *newDemand) opened(p *propose.Proposal, now time.Time) (demands []fleet.Demand) {
	if p.Mode != propose.MeetDemand {
		return nil
	}
	for i, demand := range n.site.Demands {
		if len(demand.During) > 0 && !n.planned[demand.Name] && n.schedules.OpensWithin(i, now, 0) {
			demands = append(demands, demand)
		}
	}
	return demands
}

func (n *newDemand) hasOpened(p *propose.Proposal, now time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.opened(p, now)) > 0
}

// naming says which new demand may call for a node, itself or through needs, if one does.
func (n *newDemand) naming(p *propose.Proposal, c *workspace.LedgerIndex, now time.Time, id fleet.NodeID) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	demands := n.opened(p, now)
	for _, lease := range c.Leases {
		if name := lease.Name(); !n.planned[name] && now.Before(lease.Until) {
			if n.named[name] == nil {
				n.named[name] = nodeset.WithNeeds(n.site.Fleet, nodeset.NeedAll(n.site.ResolveAll(lease.Nodes)))
			}
			demands = append(demands, fleet.Demand{Name: name})
		}
	}
	for _, demand := range demands {
		if n.named[demand.Name] == nil {
			n.named[demand.Name] = nodeset.WithNeeds(n.site.Fleet, demand.Needs)
		}
		if n.named[demand.Name][id] {
			return fmt.Sprintf("demand %q has begun to apply, and may need it", demand.Name)
		}
	}
	return ""
}
