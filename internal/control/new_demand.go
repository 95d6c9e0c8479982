package control

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
)

// newDemand finds the windows that have opened, and the leases that have come, since a run last planned. It is safe for concurrent use.
type newDemand struct {
	mu    sync.Mutex
	leads *leads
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
func (n *newDemand) opened(p *Proposal, now time.Time) (demands []fleet.Demand) {
	if p.AllOff || p.AllOn || p.LeasesOnly || p.isByHand() {
		return nil
	}
	for i, demand := range n.leads.site.Demands {
		if len(demand.During) > 0 && !n.planned[demand.Name] && n.leads.opensWithin(i, now, 0) {
			demands = append(demands, demand)
		}
	}
	return demands
}

func (n *newDemand) hasOpened(p *Proposal, now time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.opened(p, now)) > 0
}

// naming says which new demand may call for a node, itself or through needs, if one does.
func (n *newDemand) naming(p *Proposal, c *claims, now time.Time, id fleet.NodeID) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	demands := n.opened(p, now)
	for _, lease := range c.Leases {
		if name := leaseName(lease); !n.planned[name] && now.Before(lease.Until) {
			if n.named[name] == nil {
				n.named[name] = withNeeds(n.leads.site.Fleet, allOf(resolveAll(n.leads.site, lease.Nodes)))
			}
			demands = append(demands, fleet.Demand{Name: name})
		}
	}
	for _, demand := range demands {
		if n.named[demand.Name] == nil {
			n.named[demand.Name] = withNeeds(n.leads.site.Fleet, demand.Needs)
		}
		if n.named[demand.Name][id] {
			return fmt.Sprintf("demand %q has begun to apply, and may need it", demand.Name)
		}
	}
	return ""
}
