package packing

import "slices"

// packWithFixedQuotas searches again with each quota fixed where it earns the most at the bound's price for CPU. That is far
// quicker than dividing a host's CPU at every step, and on a large site it finds better placements.
func packWithFixedQuotas(e *ejector) bool {
	p := e.Problem
	p.VMs = slices.Clone(p.VMs)
	_, price := e.relax(indices(len(p.VMs)), true).atBestPrice(0)
	for v, line := range e.revenueLines {
		if line == nil {
			continue
		}
		best := line[0]
		for _, point := range line {
			if point.Revenue-best.Revenue >= price*float64(point.Quota-best.Quota) {
				best = point
			}
		}
		p.VMs[v].Size, p.VMs[v].Revenue = withQuota(p.VMs[v].Size, best.Quota), nil
	}
	rigid := newEjector(newModel(p).presentLayout(), e.cautious)
	search(rigid, rigid.bound(indices(len(p.VMs)), true), false)
	e.restore(rigid.at)
	repairAndStart(e)
	return true
}
