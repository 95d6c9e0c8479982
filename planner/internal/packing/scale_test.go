package packing

import (
	"math/rand/v2"
	"testing"
)

// site has racks of 20 hosts, of three kinds, behind a switch each. Its VMs fill about half of it.
// A tenth of them are in groups that must be apart, and one in twenty may run on only a quarter of the hosts.
func site(seed uint64, vms, hosts int, running bool) Problem {
	random := rand.New(rand.NewPCG(seed, 11))
	p := Problem{Shared: make([]float64, (hosts+19)/20)}
	kinds := []struct {
		cores, memory int64
		idle, busy    float64
	}{{32, 128, 110, 190}, {48, 256, 150, 260}, {64, 256, 210, 300}}
	for h := range hosts {
		kind := kinds[h/20%len(kinds)]
		limit := []int64{kind.cores * 1000, kind.memory * 1000, 10_000}
		p.Shared[h/20] = 150
		p.Hosts = append(p.Hosts, Host{
			Fill: []int64{limit[0] * 9 / 10, limit[1], limit[2]}, Limit: limit, CPU: limit[0], On: running,
			Cost: kind.idle, LoadCost: []float64{0, 0.6 * kind.busy, kind.busy}, Shares: []int{h / 20},
		})
	}
	quarter, used := indices(hosts/4), make([][3]int64, hosts)
	for v := range vms {
		cores := int64(1) << random.IntN(5)
		vm := VM{Host: Nowhere, MoveCost: 2, Size: []int64{
			cores * (400 + random.Int64N(600)), cores * (1000 << random.IntN(3)), 50 + random.Int64N(1200),
		}}
		choice := hosts
		if v%20 == 19 {
			vm.Allowed, choice = quarter, len(quarter)
		}
		if v%30 < 3 {
			vm.Apart = []int{v / 30}
		}
		for running && vm.Host == Nowhere {
			h := random.IntN(choice)
			if u, fill := used[h], p.Hosts[h].Fill; u[0]+vm.Size[0] <= fill[0] && u[1]+vm.Size[1] <= fill[1] && u[2]+vm.Size[2] <= fill[2] {
				vm.Host, used[h] = h, [3]int64{u[0] + vm.Size[0], u[1] + vm.Size[1], u[2] + vm.Size[2]}
			}
		}
		p.VMs = append(p.VMs, vm)
	}
	return p
}

func BenchmarkTenThousandVMs(b *testing.B) {
	for _, start := range []string{"from scratch", "spread out"} {
		b.Run(start, func(b *testing.B) {
			p := site(1, 10_000, 2_000, start == "spread out")
			b.ReportAllocs()
			var s Solution
			for b.Loop() {
				s = Solve(p)
			}
			w := replay(b, start, p, s)
			end := w.outcome()
			if end.broken+end.excess+end.unplaced > 0 {
				b.Errorf("it ends in %+v", end)
			}
			b.ReportMetric(float64(end.hosts), "hosts")
			b.ReportMetric(end.migrations, "migrations")
			b.ReportMetric(100*(s.Cost/s.LowerBound-1), "%-above-bound")
			b.ReportMetric(float64(len(Solve(w.next()).Moves)), "moves-again")
		})
	}
}
