package packing

import "slices"

// layout is a placement under construction. It keeps its score up to date, and its changes can be undone. The searches work
// on a layout. Every resource of a host that an arriving VM uses is within Fill, which the last move to that host requires.
// Whether a safe order of moves leads to the placement is for the router to find.
type layout struct {
	*model
	at     []int
	guests [][]int
	// room is what is left under Fill, arrivals counts the arriving VMs that use the resource, and vacated is what the
	// departing VMs had. Each is indexed by host, then by resource.
	room, arrivals, vacated []int64
	// inUse has the hosts that take another VM at no fixed cost, and excluded the hosts that are being emptied.
	inUse, excluded hostSet
	// full has hosts that no VM has room on, so that a scan skips them.
	full hostSet
	// hostScores has the part of the score that depends on all of a host's VMs together.
	hostScores []score
	shareUsers []int
	total      score
	journal    []change
	// cautious leaves vacated room unused, so that the migrations are safe in any order.
	cautious bool

	// pricedIn has the last scan that priced an empty host, by class and then by offRank.
	pricedIn [][2]int
	scans    int

	quotas quotaDivider
}

type change struct{ vm, from int }

type checkpoint struct {
	changes int
	total   score
}

// emptyLayout has no VM placed.
func (m *model) emptyLayout() *layout {
	hosts := len(m.Hosts)
	l := &layout{
		model: m, at: slices.Repeat([]int{Nowhere}, len(m.VMs)), guests: make([][]int, hosts),
		arrivals: make([]int64, hosts*m.resources), vacated: make([]int64, hosts*m.resources),
		inUse: newHostSet(hosts), excluded: newHostSet(hosts), full: newHostSet(hosts),
		pricedIn:   make([][2]int, hosts),
		hostScores: make([]score, hosts), shareUsers: make([]int, len(m.Shared)),
		total: score{unplaced: int32(len(m.VMs))},
	}
	l.quotas = quotaDivider{l: l, cache: map[uint64]score{}}
	for h := range m.Hosts {
		l.room = append(l.room, m.Hosts[h].Fill...)
		l.inUse.set(h, m.free(h))
		for _, v := range m.residents[h] {
			for r, size := range m.homeSize[v] {
				l.vacated[h*m.resources+r] += size
			}
		}
	}
	return l
}

func (m *model) presentLayout() *layout {
	l := m.emptyLayout()
	for v := range m.VMs {
		l.assign(v, m.VMs[v].Host)
	}
	return l
}

func (m *model) free(h int) bool {
	return m.Hosts[h].Cost == 0 && !slices.ContainsFunc(m.Hosts[h].Shares, func(s int) bool { return m.Shared[s] > 0 })
}

// move puts v on a host, or with Nowhere removes it from its host.
func (l *layout) move(v, to int) {
	l.journal = append(l.journal, change{v, l.at[v]})
	l.assign(v, to)
}

func (l *layout) checkpoint() checkpoint { return checkpoint{len(l.journal), l.total} }

func (l *layout) undo(c checkpoint) {
	for _, change := range slices.Backward(l.journal[c.changes:]) {
		l.assign(change.vm, change.from)
	}
	l.journal, l.total = l.journal[:c.changes], c.total
}

// snapshot is a placement that the layout can go back to, whatever was undone since.
type snapshot struct {
	at    []int
	total score
}

func (l *layout) snapshot() snapshot { return snapshot{slices.Clone(l.at), l.total} }

func (l *layout) restore(at []int) {
	for v, h := range at {
		if l.at[v] != h {
			l.move(v, Nowhere)
		}
	}
	for v, h := range at {
		if l.at[v] != h {
			l.move(v, h)
		}
	}
}

// attempt keeps the changes that alter makes only if it succeeds and the score improves.
func (l *layout) attempt(alter func() bool) bool {
	before := l.checkpoint()
	succeeded := alter()
	if succeeded && l.better(l.total, before.total) {
		return true
	}
	l.undo(before)
	return false
}

func (l *layout) assign(v, to int) {
	if from := l.at[v]; from != Nowhere {
		i := slices.Index(l.guests[from], v)
		l.guests[from] = slices.Delete(l.guests[from], i, i+1)
		l.total = l.total.minus(l.vmScore(v, from))
		l.account(v, from, -1)
	}
	l.at[v] = to
	if to != Nowhere {
		l.total = l.total.plus(l.vmScore(v, to))
		l.guests[to] = append(l.guests[to], v)
		l.account(v, to, 1)
	}
}

// vmScore is the part of the score that v itself adds on h.
func (l *layout) vmScore(v, h int) score {
	s := score{unplaced: -1, violations: l.conflicts(v, l.guests[h])}
	vm := &l.VMs[v]
	if !l.allowed[v].has(h) {
		s.violations++
	}
	if vm.Host != h && vm.Host != Nowhere {
		s.cost, s.migrations = vm.MoveCost, 1
	}
	if len(vm.Revenue) > 0 && l.revenueLines[v] == nil {
		s.cost -= revenueAt(vm.Revenue, vm.Size[0])
	}
	return s
}

// account updates h for the arrival (sign 1) or departure (sign -1) of v.
func (l *layout) account(v, h int, sign int64) {
	l.work += 20
	l.occupy(v, h, sign)
	l.full.set(h, !l.hasRoom(l.smallest, h))
	if count := len(l.guests[h]); count == 0 || count == 1 && sign > 0 {
		l.inUse.set(h, count > 0 || l.free(h))
		for _, s := range l.Hosts[h].Shares {
			l.shareUsers[s] += int(sign)
			if l.shareUsers[s] == count {
				l.total.cost += float64(sign) * l.Shared[s]
			}
		}
	}
	now := l.hostScore(h)
	l.total, l.hostScores[h] = l.total.plus(now.minus(l.hostScores[h])), now
}

func (l *layout) occupy(v, h int, sign int64) {
	home := h == l.VMs[v].Host
	for r, size := range l.size(v, h) {
		i := h*l.resources + r
		l.room[i] -= sign * size
		if home {
			l.vacated[i] -= sign * size
		} else if size > 0 {
			l.arrivals[i] += sign
		}
	}
}

func (l *layout) used(h, r int) int64 { return l.Hosts[h].Fill[r] - l.room[h*l.resources+r] }

func (l *layout) hostScore(h int) (s score) {
	if len(l.guests[h]) == 0 {
		return s
	}
	host := &l.Hosts[h]
	for r, limit := range host.Limit {
		s.overload += l.overload(r, l.used(h, r)-limit)
	}
	if !l.running(h) {
		s.woken = 1
	}
	if l.elastic {
		s.cost, s.violations = l.quotas.cachedCost(h)
	} else {
		s.cost = host.loadCost(l.used(h, 0))
	}
	s.cost += host.Cost
	return s
}

func (l *layout) unplaced() []int {
	return slices.DeleteFunc(indices(len(l.at)), func(v int) bool { return l.at[v] != Nowhere })
}

// lift removes the movable VMs from the hosts, and returns them with the largest first.
func (l *layout) lift(hosts ...int) []int {
	var vms []int
	for _, h := range hosts {
		vms = append(vms, l.guests[h]...)
	}
	vms = slices.DeleteFunc(vms, func(v int) bool { return !l.movable(v) })
	for _, v := range vms {
		l.move(v, Nowhere)
	}
	return l.largestFirst(vms)
}

// hasImmovableVM reports whether h has a VM that cannot leave.
func (l *layout) hasImmovableVM(h int) bool {
	return slices.ContainsFunc(l.guests[h], func(v int) bool { return l.stuckOn(v, h) })
}

// on reports whether h is on, or would have to be started for this placement.
func (l *layout) on(h int) bool { return l.running(h) || len(l.guests[h]) > 0 }

// offRank is a sort key that puts the hosts which are on first.
func (l *layout) offRank(h int) int {
	if l.on(h) {
		return 0
	}
	return 1
}
