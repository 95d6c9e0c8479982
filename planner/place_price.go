package planner

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/packing"
)

// hostPricing works out the whole cost of each host: its own, and that of the nodes which it keeps on.
type hostPricing struct {
	*placer
	// free nodes are on in any case.
	free nodeSet
	// certain charges only for the nodes that a need cannot do without.
	certain bool
	kept    map[*fleet.Need][]fleet.NodeID

	// charged lists the nodes that some host pays for, and chose says that a need had a choice of them.
	charged []fleet.NodeID
	chose   bool
}

// price gives the problem its Hosts and its Shared.
func (p *placer) price(problem *packing.Problem, free nodeSet, certain bool) *hostPricing {
	pr := &hostPricing{placer: p, free: free, certain: certain, kept: map[*fleet.Need][]fleet.NodeID{}}
	shares := map[fleet.NodeID]int{}
	for _, id := range p.Placement.Hosts {
		for _, needed := range pr.keptOnWith(id) {
			if _, known := shares[needed]; !known {
				shares[needed], problem.Shared = len(shares), append(problem.Shared, pr.charge(needed))
			}
		}
	}
	for _, id := range p.Placement.Hosts {
		host := packing.Host{
			CPU: p.Fleet.Nodes[id].Capacity[fleet.Cores], On: p.compiled.isOn(id) || p.compiled.roles[id] == starting, Closed: !p.isOpen(id),
		}
		for r := range p.resources {
			fill := p.shareOf(id, r, p.Placement.Fill)
			host.Fill, host.Limit = append(host.Fill, fill), append(host.Limit, max(fill, p.shareOf(id, r, p.Placement.Overload)))
		}
		// A host that another needs is paid for once.
		if share, isShared := shares[id]; isShared {
			host.Shares = append(host.Shares, share)
		} else if !free[id] {
			host.Cost = pr.charge(id)
		}
		for _, needed := range pr.keptOnWith(id) {
			host.Shares = append(host.Shares, shares[needed])
		}
		problem.Hosts = append(problem.Hosts, host)
	}
	return pr
}

func (pr *hostPricing) charge(id fleet.NodeID) float64 {
	pr.charged = append(pr.charged, id)
	return float64(pr.costs.onCost(id)) / pr.unit
}

// keptOnWith returns the nodes that a host keeps on through run needs and wants. A want may go unmet, so it counts as a
// choice.
func (pr *hostPricing) keptOnWith(host fleet.NodeID) []fleet.NodeID {
	ids := append([]fleet.NodeID{host}, pr.keptOnBy(pr.Fleet.Nodes[host].RunNeeds)...)
	for i := 0; i < len(ids) && !pr.certain; i++ {
		for _, wanted := range pr.Fleet.Nodes[ids[i]].Wants {
			pr.chose = true
			for _, id := range pr.keptOnByPart(fleet.Part{Node: wanted}) {
				if s := pr.compiled; s.allStarted.Holds(s.counts[wanted]) && !slices.Contains(ids, id) {
					ids = append(ids, id)
				}
			}
		}
	}
	return ids[1:]
}

// keptOnBy returns, in order, the nodes that are not free and that it takes for a run need to hold.
func (pr *hostPricing) keptOnBy(need *fleet.Need) []fleet.NodeID {
	ids, known := pr.kept[need]
	if known || need.Holds(func(id fleet.NodeID) bool { return pr.free[id] }) {
		pr.kept[need] = ids
		return ids
	}
	parts := need.Parts
	if !need.NeedsAll() {
		pr.chose, parts = true, nil
		if !pr.certain {
			parts = pr.cheapestParts(need)
		}
	}
	for _, part := range parts {
		ids = append(ids, pr.keptOnByPart(part)...)
	}
	pr.kept[need] = distinct(ids)
	return pr.kept[need]
}

func (pr *hostPricing) keptOnByPart(part fleet.Part) []fleet.NodeID {
	switch {
	case part.Need != nil:
		return pr.keptOnBy(part.Need)
	case pr.free[part.Node]:
		return nil
	default:
		return append([]fleet.NodeID{part.Node}, pr.keptOnBy(pr.Fleet.Nodes[part.Node].RunNeeds)...)
	}
}

// cheapestParts guesses which parts a plan would meet a need with.
func (pr *hostPricing) cheapestParts(need *fleet.Need) []fleet.Part {
	var offers []fleet.Part
	price := map[fleet.Part]float64{}
	for _, part := range need.Parts {
		if s := pr.compiled; part.Weight > 0 && part.Holds(func(id fleet.NodeID) bool { return s.allStarted.Holds(s.counts[id]) }) {
			sum := 0.0
			for _, id := range pr.keptOnByPart(part) {
				sum += float64(pr.costs.onCost(id)) / float64(part.Weight)
			}
			offers, price[part] = append(offers, part), sum
		}
	}
	slices.SortStableFunc(offers, func(a, b fleet.Part) int { return cmp.Compare(price[a], price[b]) })
	count := 0
	for missing := need.Threshold; missing > 0 && count < len(offers); count++ {
		missing -= offers[count].Weight
	}
	return offers[:count]
}

// mayServe returns the nodes that a plan without the movable guests might use. The least cost of that plan, plus the least
// that the guests cost in other nodes, is a lower bound.
func (p *placer) mayServe(base *Plan) nodeSet {
	set, walk := make(nodeSet, len(p.Nodes)), needWalker{}
	var include func(fleet.NodeID)
	include = func(id fleet.NodeID) {
		if node := &p.Fleet.Nodes[id]; !set[id] {
			set[id] = true
			walk.visit(node.RunNeeds, include)
			walk.visit(node.OffNeeds, include)
			for _, wanted := range node.Wants {
				include(wanted)
			}
		}
	}
	for _, id := range base.Target {
		include(id)
	}
	for _, demand := range p.Demands {
		walk.visit(demand.Needs, include)
	}
	return set
}
