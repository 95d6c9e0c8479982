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

// repairer does what cannot wait: it fixes violations and overloads, and starts the VMs that are not running.
type repairer struct {
	*ejector
	// choose picks a host for a VM. Where it finds none, the repairer makes room by ejection.
	choose chooser
}

// repairAndStart does both jobs of a repairer, with the cheapest hosts.
func repairAndStart(e *ejector) {
	p := repairer{e, e.cheapestAnywhere}
	p.repair(false)
	p.start()
}

// repair moves VMs off the hosts that break a rule or are overloaded. With toFill, it goes on until each overloaded host is
// within Fill.
func (p repairer) repair(toFill bool) {
	stop := p.work + roomWork*p.Effort
	for again := true; again && !p.total.legal(); {
		again = false
		for h := range p.Hosts {
			relieve := toFill && p.hostScores[h].overload > 0
			for moved := true; moved; {
				moved = p.moveOneOff(h, relieve, func(v int) bool { return p.place(v, p.choose) }) || p.work < stop && p.moveOneOff(h, false, p.makeRoom)
				again = again || moved
			}
		}
	}
}

func (p repairer) makeRoom(v int) bool {
	return p.placeByEjection([]int{v}, p.everyHost, roomSteps*p.Effort, math.Inf(1))
}

// moveOneOff moves one VM off h, if that helps.
func (p repairer) moveOneOff(h int, toFill bool, place func(v int) bool) bool {
	for _, v := range p.offenders(h, toFill) {
		before := p.checkpoint()
		p.move(v, Nowhere)
		p.excluded.set(h, toFill)
		placed := place(v)
		p.excluded.set(h, false)
		if needs := compareConstraints(p.total, before.total); placed && (needs < 0 || needs == 0 && toFill) {
			return true
		}
		p.undo(before)
	}
	return false
}

// offenders returns the VMs whose departure helps h. Those that break rules come first, then those that leave h least above
// Fill, then the smallest. That way few VMs move, and they are easy to place.
func (p repairer) offenders(h int, toFill bool) []int {
	type offender struct {
		vm         int
		violations int32
		left       int64
	}
	var found []offender
	for _, v := range p.guests[h] {
		c := offender{vm: v, violations: p.vmScore(v, h).violations}
		helps := c.violations > 0 || p.hostScores[h].violations > 0
		for r, size := range p.size(v, h) {
			over := -p.room[h*p.resources+r]
			c.left += p.overload(r, over-size)
			helps = helps || size > 0 && (toFill && over > 0 || p.used(h, r) > p.Hosts[h].Limit[r])
		}
		if helps && p.movable(v) {
			found = append(found, c)
		}
	}
	slices.SortFunc(found, func(a, b offender) int {
		return cmp.Or(cmp.Compare(b.violations, a.violations), cmp.Compare(a.left, b.left),
			cmp.Compare(p.VMs[a.vm].MoveCost, p.VMs[b.vm].MoveCost), cmp.Compare(p.weightedSize[a.vm], p.weightedSize[b.vm]), a.vm-b.vm)
	})
	vms := make([]int, len(found))
	for i, c := range found {
		vms[i] = c.vm
	}
	return vms
}

// start places the VMs that are not running, the largest first. If some are left out, it tries the smallest first.
func (p repairer) start() {
	before, vms := p.checkpoint(), p.largestFirst(p.unplaced())
	p.startInOrder(vms)
	if p.total.unplaced == 0 || len(vms) == 1 {
		return
	}
	first := p.snapshot()
	p.undo(before)
	slices.Reverse(vms)
	p.startInOrder(vms)
	if !p.better(p.total, first.total) {
		p.restore(first.at)
	}
}

func (p repairer) startInOrder(vms []int) {
	var left []int
	for _, v := range vms {
		placed := p.attempt(func() bool { return p.place(v, p.choose) })
		if !placed {
			left = append(left, v)
		}
	}
	stop := p.work + roomWork*p.Effort
	for _, v := range slices.Backward(p.largestFirst(left)) {
		if p.work < stop {
			p.attempt(func() bool { return p.makeRoom(v) })
		}
	}
}
