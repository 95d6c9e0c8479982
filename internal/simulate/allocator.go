package simulate

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/recirculation"
)

// rank puts nodes, which are in order, in the order in which an allocator gives them work.
func (r *run) rank(allocator string, ids []fleet.NodeID) {
	switch allocator {
	case policy.CoolestNode:
		heat := r.meter.estimate(r)
		slices.SortStableFunc(ids, func(a, b fleet.NodeID) int {
			x, _ := heat.InletOf(a)
			y, _ := heat.InletOf(b)
			return cmp.Compare(x, y)
		})
	case policy.LeastRecirculation:
		if r.recirculation == nil {
			r.recirculation = recirculation.ByNode(r.fleet, r.Site.Thermal)
		}
		slices.SortStableFunc(ids, func(a, b fleet.NodeID) int { return cmp.Compare(r.recirculation[a], r.recirculation[b]) })
	default:
		return
	}
	if r.Site.Thermal == nil || len(r.Site.Thermal.Slots) == 0 {
		r.warn("The allocator %s takes the first nodes, since no thermal block gives temperatures.", allocator)
	}
}
