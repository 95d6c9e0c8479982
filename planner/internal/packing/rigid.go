package packing

import "slices"

// packRigid starts again with each quota held where it earns the most at the price of CPU that the bound finds.
// That search is far quicker than one that divides a host's CPU at every step, and on a large site better.
func (e *ejector) packRigid() bool {
	p := e.Problem
	p.VMs = slices.Clone(p.VMs)
	_, price := e.relax(indices(len(p.VMs)), true).atBestPrice(0)
	for v, line := range e.lines {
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
	rigid := newModel(p).presentLayout().newEjector()
	rigid.cautious = e.cautious
	rigid.search(rigid.bound(indices(len(p.VMs)), true), false)
	e.adopt(rigid.at)
	e.mend(e.cheapestAnywhere, false)
	e.start(e.cheapestAnywhere)
	return true
}
