package packing

import (
	"cmp"
	"slices"
)

// target is a host and a quota for each VM.
type target struct {
	at    []int
	quota []int64
}

// plan is a safe sequence of moves with the score of where it ends.
type plan struct {
	moves []Move
	score score
	// ideal, if it is known, is the best score of any placement, whether or not a safe order of moves reaches it.
	ideal *score
}

func (l *layout) target() target {
	t := l.present()
	copy(t.at, l.at)
	for h := 0; l.elastic && h < len(l.Hosts); h++ {
		l.quotas.allot(h)
		for i, v := range l.quotas.vms {
			t.quota[v] = l.quotas.best[i]
		}
	}
	return t
}

func (p Problem) present() target {
	t := target{make([]int, len(p.VMs)), make([]int64, len(p.VMs))}
	for v, vm := range p.VMs {
		t.at[v], t.quota[v] = vm.Host, vm.Size[0]
	}
	return t
}

// assess scores the moves as they are, with their detours and quotas.
func (m *model) assess(moves []Move) plan {
	var s score
	end := m.present()
	for _, move := range moves {
		end.at[move.VM], end.quota[move.VM] = move.To, move.Quota
		if move.From != Nowhere && move.From != move.To {
			s.cost, s.migrations = s.cost+m.VMs[move.VM].MoveCost, s.migrations+1
		}
	}
	guests, used := make([][]int, len(m.Hosts)), make([]int64, len(m.Hosts)*m.resources)
	for v, h := range end.at {
		if h == Nowhere {
			s.unplaced++
			continue
		}
		s.violations += m.conflicts(v, guests[h])
		if !m.allowed[v].has(h) {
			s.violations++
		}
		if end.quota[v] < m.awaySize[v][0] {
			s.violations++
		}
		s.cost -= revenueAt(m.VMs[v].Revenue, end.quota[v])
		guests[h] = append(guests[h], v)
		used[h*m.resources] += end.quota[v]
		for r := 1; r < m.resources; r++ {
			used[h*m.resources+r] += m.VMs[v].Size[r]
		}
	}
	paid := slices.Clone(m.Shared)
	for h := range m.Hosts {
		host := &m.Hosts[h]
		if len(guests[h]) == 0 {
			continue
		}
		s.cost += host.Cost + host.loadCost(used[h*m.resources])
		for _, share := range host.Shares {
			s.cost, paid[share] = s.cost+paid[share], 0
		}
		for r, limit := range host.Limit {
			s.overload += m.overload(r, used[h*m.resources+r]-limit)
		}
		if !m.running(h) {
			s.woken++
		}
	}
	return plan{moves: moves, score: s}
}

// reach returns a plan that ends at the target, if it finds one.
func (m *model) reach(t target) (plan, bool) {
	moves, stuck := m.route(t)
	if len(stuck) > 0 {
		return plan{}, false
	}
	return m.assess(moves), true
}

// score ranks placements by its fields in order. Less is better.
type score struct {
	// violations counts VMs on a host that is not allowed, pairs that should be apart, and quotas below their range.
	violations int32
	// unplaced comes after overload, so that a new VM never takes the room that a running one needs.
	unplaced int32
	// overload is the use above Limit, in millionths of the largest host.
	overload          int64
	cost              float64
	migrations, woken int32
}

func (s score) plus(t score) score {
	return score{s.violations + t.violations, s.unplaced + t.unplaced, s.overload + t.overload,
		s.cost + t.cost, s.migrations + t.migrations, s.woken + t.woken}
}

func (s score) minus(t score) score {
	return score{s.violations - t.violations, s.unplaced - t.unplaced, s.overload - t.overload,
		s.cost - t.cost, s.migrations - t.migrations, s.woken - t.woken}
}

func (s score) legal() bool { return s.violations == 0 && s.overload == 0 }

// compareConstraints compares the fields that take priority over cost.
func compareConstraints(s, t score) int {
	switch {
	case s.violations != t.violations:
		return cmp.Compare(s.violations, t.violations)
	case s.overload != t.overload:
		return cmp.Compare(s.overload, t.overload)
	}
	return cmp.Compare(s.unplaced, t.unplaced)
}

func (m *model) compare(s, t score) int {
	switch needs := compareConstraints(s, t); {
	case needs != 0:
		return needs
	case s.cost < t.cost-m.tolerance:
		return -1
	case s.cost > t.cost+m.tolerance:
		return 1
	case s.migrations != t.migrations:
		return int(s.migrations - t.migrations)
	}
	return int(s.woken - t.woken)
}

func (m *model) better(s, t score) bool { return m.compare(s, t) < 0 }
