package planner

import (
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/packing"
)

// Profit is what the target earns and costs per hour, and the penalties of the plan's migrations.
type Profit struct{ Revenue, Power, Penalties fleet.Money }

// Net is what remains of the revenue.
func (p *Profit) Net() fleet.Money { return p.Revenue - p.Power - p.Penalties }

// revenueAt returns the revenue per hour of a guest with an SLA at a quota.
func revenueAt(g *Guest, quota int64) float64 { return g.RevenuePerHour.Amount() * g.Fulfilment(quota) }

// revenuePoints has a point for each of the SLA's response times, and wherever the response crosses Agreed or Worst. If a
// model says that more CPU slows the response, the revenue stays level there.
func revenuePoints(g *Guest) []packing.RevenuePoint {
	responses, least := g.SLA.Responses, g.SLA.MinQuota
	step := float64(g.Size[fleet.Cores]-least) / float64(len(responses)-1)
	var quotas []int64
	for i, response := range responses {
		quotas = append(quotas, least+int64(math.Round(step*float64(i))))
		for _, bend := range []float64{g.SLA.Agreed, g.SLA.Worst} {
			if i > 0 && (responses[i-1]-bend)*(response-bend) < 0 {
				quotas = append(quotas, least+int64(math.Ceil(step*(float64(i)-(response-bend)/(response-responses[i-1])))))
			}
		}
	}
	slices.Sort(quotas)
	var points []packing.RevenuePoint
	most := 0.0
	for _, quota := range slices.Compact(quotas) {
		most = max(most, revenueAt(g, quota))
		points = append(points, packing.RevenuePoint{Quota: quota, Revenue: most})
	}
	return points
}

// profitOf returns nil unless the Placement has Profit.
func profitOf(l *guestLayout, target []fleet.NodeID) *Profit {
	if !l.Placement.Profit {
		return nil
	}
	costs := newPlacer(l).costs
	p := &Profit{Power: fleet.Money(costs.score(setOf(len(l.Nodes), target)))}
	for _, id := range target {
		if node := &l.Fleet.Nodes[id]; l.used[id] != nil && node.Capacity[fleet.Cores] > 0 {
			load := float64(l.used[id][0]) / float64(node.Capacity[fleet.Cores])
			p.Power += fleet.Money(costs.Objective.valueOf(max(node.DrawAt(0, load)-node.DrawAt(0, 0), 0)))
		}
	}
	for i := range l.Guests {
		switch g := &l.Guests[i]; {
		case g.Host == fleet.Nowhere:
		case g.SLA == nil:
			p.Revenue += g.RevenuePerHour
		default:
			p.Revenue += fleet.Money(math.Round(billionths * revenueAt(g, l.taken(g, fleet.Cores))))
		}
	}
	for _, move := range l.moves {
		if move.Action == Migrate {
			p.Penalties += l.Placement.Penalty(&l.Guests[l.positions[move.VM]].VM)
		}
	}
	return p
}
