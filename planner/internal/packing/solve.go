package packing

// Solve does not change the problem.
func Solve(p Problem) Solution {
	var s Solution
	used := make([][]int64, len(p.Hosts))
	for h := range used {
		used[h] = make([]int64, len(p.Hosts[h].Fill))
	}
	add := func(vm VM, h int) {
		for r, size := range vm.Size {
			used[h][r] += size
		}
	}
	for _, vm := range p.VMs {
		if vm.Host != Nowhere {
			add(vm, vm.Host)
		}
	}
	for i, vm := range p.VMs {
		for h := 0; vm.Host == Nowhere && h < len(p.Hosts); h++ {
			fits := !p.Hosts[h].Closed
			for r, size := range vm.Size {
				fits = fits && used[h][r]+size <= p.Hosts[h].Fill[r]
			}
			if fits {
				add(vm, h)
				vm.Host, s.Moves = h, append(s.Moves, Move{i, Nowhere, h, vm.Size[0]})
			}
		}
	}
	return s
}

// Bound returns quickly a Cost that no placement of every VM is below, whatever the moves.
func Bound(Problem) float64 { return 0 }
