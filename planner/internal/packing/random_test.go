package packing

import "math/rand/v2"

// shape is the size of a random problem.
type shape struct {
	vms, hosts int
	revenue    bool
}

// randomProblem uses every feature now and then, and often starts from an illegal state.
func randomProblem(seed int, s shape) Problem {
	random := rand.New(rand.NewPCG(uint64(seed), 7))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	resources, curved := 1+random.IntN(3), oneIn(2)
	p := Problem{Lambda: 0.3, Underload: 0.4, Rule: []Rule{FirstFit, InTurn}[seed%2]}
	for range random.IntN(4) {
		p.Shared = append(p.Shared, float64(random.IntN(60)))
	}
	for h := range s.hosts {
		host := Host{Cost: float64(20 * random.IntN(7))}
		for range resources {
			fill := 6 + random.Int64N(8)
			if oneIn(30) {
				fill = 0
			}
			host.Fill, host.Limit = append(host.Fill, fill), append(host.Limit, fill+random.Int64N(3))
		}
		host.CPU = host.Limit[0] + 1
		if curved {
			host.LoadCost = []float64{float64(random.IntN(3))}
			for i := range 1 + random.IntN(3) {
				host.LoadCost = append(host.LoadCost, host.LoadCost[i]+float64(random.IntN(20)))
			}
		}
		if h > 0 && oneIn(3) {
			host = p.Hosts[h-1]
		}
		host.On, host.Closed, host.Shares = oneIn(2), oneIn(10), nil
		for share := range p.Shared {
			if oneIn(3) {
				host.Shares = append(host.Shares, share)
			}
		}
		p.Hosts = append(p.Hosts, host)
	}
	largest, moveCost := int64(2+(6+random.IntN(8))*s.hosts/s.vms), random.IntN(3)*6
	for range s.vms {
		vm := VM{Host: random.IntN(s.hosts), MoveCost: float64(random.IntN(moveCost + 1))}
		for range resources {
			vm.Size = append(vm.Size, random.Int64N(largest))
		}
		vm.Fixed = oneIn(12)
		if oneIn(5) {
			vm.Host = Nowhere
		}
		if oneIn(6) {
			vm.Allowed = []int{}
			for h := range s.hosts {
				if !oneIn(3) {
					vm.Allowed = append(vm.Allowed, h)
				}
			}
		}
		for group := range 2 {
			if oneIn(6) {
				vm.Apart = append(vm.Apart, group+2*random.IntN(1+s.vms/20))
			}
		}
		if s.revenue && !oneIn(3) {
			point := RevenuePoint{random.Int64N(3), float64(random.IntN(10))}
			for range 1 + random.IntN(4) {
				vm.Revenue = append(vm.Revenue, point)
				point = RevenuePoint{point.Quota + random.Int64N(3), point.Revenue + float64(random.IntN(40))}
			}
		}
		p.VMs = append(p.VMs, vm)
	}
	return p
}
