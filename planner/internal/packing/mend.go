package packing

import (
	"cmp"
	"math"
	"slices"
)

const (
	// roomSteps caps the ejections that make room for one VM, and roomWork the work on all such VMs.
	roomSteps = 40
	roomWork  = 20_000_000
)

// mend moves VMs off the hosts that break a rule or are overloaded. With toFill, it goes on until
// a host that was overloaded is within Fill.
func (e *ejector) mend(choose chooser, toFill bool) {
	stop := e.work + roomWork*e.Effort
	for again := true; again && !e.total.legal(); {
		again = false
		for h := range e.Hosts {
			relieve := toFill && e.prices[h].overload > 0
			for e.shed(h, relieve, func(v int) bool { return e.place(v, choose) }) ||
				e.work < stop && e.shed(h, false, e.makeRoom) {
				again = true
			}
		}
	}
}

func (e *ejector) makeRoom(v int) bool {
	return e.squeeze([]int{v}, e.everyHost, roomSteps*e.Effort, math.Inf(1))
}

// shed moves one VM off h, if that helps.
func (l *layout) shed(h int, toFill bool, place func(v int) bool) bool {
	for _, v := range l.culprits(h, toFill) {
		before := l.checkpoint()
		l.move(v, Nowhere)
		l.barred.set(h, toFill)
		placed := place(v)
		l.barred.set(h, false)
		if needs := compareNeeds(l.total, before.total); placed && (needs < 0 || needs == 0 && toFill) {
			return true
		}
		l.undo(before)
	}
	return false
}

// culprits returns the guests whose leaving helps h. First come those that break rules, then those that leave
// the least above Fill, and of those the smallest, so that few VMs move and they are easy to place.
func (l *layout) culprits(h int, toFill bool) []int {
	type culprit struct {
		vm     int
		faults int32
		left   int64
	}
	var found []culprit
	for _, v := range l.guests[h] {
		c := culprit{vm: v, faults: l.stay(v, h).faults}
		helps := c.faults > 0 || l.prices[h].faults > 0
		for r, size := range l.size(v, h) {
			over := -l.room[h*l.resources+r]
			c.left += l.overload(r, over-size)
			helps = helps || size > 0 && (toFill && over > 0 || l.used(h, r) > l.Hosts[h].Limit[r])
		}
		if helps && l.movable(v) {
			found = append(found, c)
		}
	}
	slices.SortFunc(found, func(a, b culprit) int {
		return cmp.Or(cmp.Compare(b.faults, a.faults), cmp.Compare(a.left, b.left),
			cmp.Compare(l.VMs[a.vm].MoveCost, l.VMs[b.vm].MoveCost), cmp.Compare(l.bulk[a.vm], l.bulk[b.vm]), a.vm-b.vm)
	})
	vms := make([]int, len(found))
	for i, c := range found {
		vms[i] = c.vm
	}
	return vms
}

// start places the VMs that are not running, the largest first. If some are left out, it tries the smallest first.
func (e *ejector) start(choose chooser) {
	before, vms := e.checkpoint(), e.largestFirst(e.unplaced())
	e.startInOrder(vms, choose)
	if e.total.unplaced == 0 || len(vms) == 1 {
		return
	}
	first := e.snapshot()
	e.undo(before)
	slices.Reverse(vms)
	e.startInOrder(vms, choose)
	if !e.better(e.total, first.total) {
		e.adopt(first.at)
	}
}

func (e *ejector) startInOrder(vms []int, choose chooser) {
	var left []int
	for _, v := range vms {
		if !e.attempt(func() bool { return e.place(v, choose) }) {
			left = append(left, v)
		}
	}
	stop := e.work + roomWork*e.Effort
	for _, v := range slices.Backward(e.largestFirst(left)) {
		if e.work < stop {
			e.attempt(func() bool { return e.makeRoom(v) })
		}
	}
}
