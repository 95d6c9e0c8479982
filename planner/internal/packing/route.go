package packing

import (
	"cmp"
	"slices"
)

// router makes moves one at a time, each only when it is safe.
type router struct {
	*model
	goal, now target
	guests    [][]int
	used      []int64
	moves     []Move
	// waiting has the VMs that have yet to migrate to each host, and freed the hosts that have gained room.
	waiting [][]int
	freed   []int
	parked  []bool
}

func (m *model) newRouter(goal target) *router {
	r := &router{
		model: m, goal: goal, now: m.present(), guests: make([][]int, len(m.Hosts)),
		used: make([]int64, len(m.Hosts)*m.resources), waiting: make([][]int, len(m.Hosts)), parked: make([]bool, len(m.VMs)),
	}
	for v, h := range r.now.at {
		r.enter(v, h)
	}
	return r
}

// route orders the moves to a target: lower quotas, migrations, higher quotas, starts.
// If it finds no order, it returns the VMs that it could not bring to their hosts.
func (m *model) route(goal target) (moves []Move, stuck []int) {
	r := m.newRouter(goal)
	r.lowerQuotas()
	var migrants []int
	for _, v := range m.largestFirst(indices(len(m.VMs))) {
		if from, to := r.now.at[v], goal.at[v]; from != Nowhere && from != to {
			migrants, r.waiting[to] = append(migrants, v), append(r.waiting[to], v)
		}
	}
	r.freed = indices(len(m.Hosts))
	for {
		r.migrateDirectly()
		migrants = slices.DeleteFunc(migrants, func(v int) bool { return !r.hasYetToMove(v) })
		if len(migrants) == 0 {
			stuck = r.finish()
			return r.moves, stuck
		}
		unblocked := r.throttle(migrants) || r.park(migrants)
		if !unblocked {
			return nil, migrants
		}
	}
}

func (r *router) hasYetToMove(v int) bool { return r.now.at[v] != r.goal.at[v] }

func (r *router) amount(v, resource int) int64 {
	if resource == 0 {
		return r.now.quota[v]
	}
	return r.VMs[v].Size[resource]
}

func (r *router) enter(v, h int) {
	r.now.at[v] = h
	if h != Nowhere {
		r.guests[h] = append(r.guests[h], v)
		for i := range r.resources {
			r.used[h*r.resources+i] += r.amount(v, i)
		}
	}
}

func (r *router) leave(v int) {
	if h := r.now.at[v]; h != Nowhere {
		i := slices.Index(r.guests[h], v)
		r.guests[h] = slices.Delete(r.guests[h], i, i+1)
		for i := range r.resources {
			r.used[h*r.resources+i] -= r.amount(v, i)
		}
	}
}

func (r *router) move(v, to int, quota int64) {
	from := r.now.at[v]
	r.moves = append(r.moves, Move{v, from, to, quota})
	r.leave(v)
	r.now.quota[v] = quota
	r.enter(v, to)
	if from != Nowhere {
		r.freed = append(r.freed, from)
	}
}

// admits reports whether v may arrive on h now.
func (r *router) admits(v, h int) bool {
	for i, fill := range r.Hosts[h].Fill {
		if size := r.amount(v, i); size > 0 && r.used[h*r.resources+i]+size > fill {
			return false
		}
	}
	return r.mayReceive(v, h) && r.conflicts(v, r.guests[h]) == 0
}

func (r *router) lowerQuotas() {
	for v, h := range r.now.at {
		if h != Nowhere && r.goal.quota[v] < r.now.quota[v] {
			r.move(v, h, r.goal.quota[v])
		}
	}
}

// migrateDirectly serves first the VMs whose room others wait for, since a later arrival could shut them out.
func (r *router) migrateDirectly() {
	for i := 0; i < len(r.freed); i++ {
		h := r.freed[i]
		for _, onlyAwaited := range []bool{true, false} {
			r.waiting[h] = slices.DeleteFunc(r.waiting[h], func(v int) bool {
				if onlyAwaited && len(r.waiting[r.now.at[v]]) == 0 || !r.admits(v, h) {
					return false
				}
				r.move(v, h, r.now.quota[v])
				return true
			})
		}
	}
	r.freed = r.freed[:0]
}

// throttle lets one VM in by lowering quotas for a while, which is cheaper than a second migration.
func (r *router) throttle(migrants []int) bool {
	if !r.elastic {
		return false
	}
	for _, v := range migrants {
		h, made := r.goal.at[v], len(r.moves)
		vms := append([]int{v}, r.guests[h]...)
		before := make([]int64, len(vms))
		for i, w := range vms {
			before[i] = r.now.quota[w]
			if least := r.homeSize[w][0]; least < before[i] && r.mayRestore(w) {
				r.move(w, r.now.at[w], least)
			}
			if r.admits(v, h) {
				r.freed = append(r.freed, h)
				return true
			}
		}
		for i, w := range vms {
			r.move(w, r.now.at[w], before[i])
		}
		r.moves, r.freed = r.moves[:made], r.freed[:0]
	}
	return false
}

// mayRestore reports whether v can have its quota raised again on its final host.
func (r *router) mayRestore(v int) bool {
	h := r.goal.at[v]
	return r.mayReceive(v, h) && (r.hasYetToMove(v) || r.conflicts(v, r.guests[h]) == 0)
}

// park breaks a deadlock by moving a VM to a temporary host. It prefers a VM whose departure lets another in, then a cheap
// one.
func (r *router) park(migrants []int) bool {
	candidates := slices.DeleteFunc(slices.Clone(migrants), func(v int) bool {
		return r.parked[v] || len(r.waiting[r.now.at[v]]) == 0
	})
	slices.Reverse(candidates)
	slices.SortStableFunc(candidates, func(v, w int) int { return cmp.Compare(r.VMs[v].MoveCost, r.VMs[w].MoveCost) })
	onCycle := r.cycleFrom(migrants[0])
	for _, suits := range []func(int) bool{
		func(v int) bool { return onCycle.has(r.now.at[v]) && r.unblocks(v) },
		func(v int) bool { return onCycle.has(r.now.at[v]) },
		func(int) bool { return true },
	} {
		for _, v := range candidates {
			if !suits(v) {
				continue
			}
			if h := r.freeHost(v); h != Nowhere {
				r.parked[v] = true
				r.move(v, h, r.now.quota[v])
				return true
			}
		}
	}
	return false
}

// cycleFrom follows who waits for whom, and returns the hosts of the cycle that this runs into.
func (r *router) cycleFrom(v int) hostSet {
	seen, cycle := newHostSet(len(r.Hosts)), newHostSet(len(r.Hosts))
	for h := r.goal.at[v]; !cycle.has(h); {
		cycle.set(h, seen.has(h))
		seen.set(h, true)
		if i := slices.IndexFunc(r.guests[h], r.hasYetToMove); i >= 0 {
			h = r.goal.at[r.guests[h][i]]
		}
	}
	return cycle
}

func (r *router) unblocks(v int) bool {
	h := r.now.at[v]
	r.leave(v)
	defer r.enter(v, h)
	return slices.ContainsFunc(r.waiting[h], func(w int) bool { return r.admits(w, h) })
}

// freeHost prefers a host that is on, and then one that no VM waits for.
func (r *router) freeHost(v int) int {
	best, bestRank := Nowhere, 4
	for h := 0; h < len(r.Hosts) && bestRank > 0; h++ {
		rank := min(len(r.waiting[h]), 1)
		if !r.running(h) && len(r.guests[h]) == 0 {
			rank += 2
		}
		if rank < bestRank && h != r.now.at[v] && r.admits(v, h) {
			best, bestRank = h, rank
		}
	}
	return best
}

// finish raises quotas and starts VMs. It returns those for which that is not safe.
func (r *router) finish() (stuck []int) {
	var starts []int
	for v, h := range r.goal.at {
		switch quota := r.goal.quota[v]; {
		case h == Nowhere:
		case r.hasYetToMove(v) && slices.Min(r.VMs[v].Size) < 0:
			// Public benchmarks have sizes below zero. They make room, so they go first.
			starts = slices.Insert(starts, 0, v)
		case r.hasYetToMove(v):
			starts = append(starts, v)
		case quota > r.now.quota[v]:
			r.move(v, h, quota)
			if r.used[h*r.resources] > r.Hosts[h].Fill[0] || !r.mayRestore(v) {
				stuck = append(stuck, v)
			}
		}
	}
	for _, v := range starts {
		r.now.quota[v] = r.goal.quota[v]
		if !r.admits(v, r.goal.at[v]) {
			stuck = append(stuck, v)
		}
		r.move(v, r.goal.at[v], r.goal.quota[v])
	}
	return stuck
}
