package packing

import (
	"cmp"
	"slices"
)

// fillingLister finds the fillings that waste the least.
type fillingLister struct {
	*model
	vms, guests []int
	// spare is the room that is left over on all the hosts together. No filling may waste more.
	room, spare []int64
	// tightest is the resource with the least to spare. The VMs are in rising order of it.
	tightest int
	maxWaste float64
	stop     int
	found    []filling
}

// listFillings lists the ways to fill one host, and reorders vms. It returns nothing if the budget runs out.
func listFillings(m *model, vms []int, fill []int64, hosts, budget int) []filling {
	x := fillingLister{model: m, vms: vms, room: slices.Clone(fill), maxWaste: float64(m.resources), stop: m.work + budget}
	for r := range fill {
		x.spare = append(x.spare, fill[r]*int64(hosts))
		for _, v := range vms {
			x.spare[r] -= m.awaySize[v][r]
		}
		if x.spare[r] < 0 {
			return nil
		}
		if float64(x.spare[r])*float64(fill[x.tightest]) < float64(x.spare[x.tightest])*float64(fill[r]) {
			x.tightest = r
		}
	}
	slices.SortStableFunc(vms, func(v, w int) int { return cmp.Compare(m.awaySize[v][x.tightest], m.awaySize[w][x.tightest]) })
	x.extend(itemSet{}, 0)
	if m.work > x.stop {
		return nil
	}
	x.trim()
	return x.found
}

func (x *fillingLister) extend(items itemSet, first int) {
	for i := first; i < len(x.vms) && x.work <= x.stop; i++ {
		v, size := x.vms[i], x.awaySize[x.vms[i]]
		if size[x.tightest] > x.room[x.tightest] {
			return
		}
		x.work += 4
		if !within(size, x.room) || x.conflicts(v, x.guests) > 0 {
			continue
		}
		x.work += 10
		for r := range size {
			x.room[r] -= size[r]
		}
		x.guests = append(x.guests, v)
		x.offer(items.with(i))
		x.extend(items.with(i), i+1)
		x.guests = x.guests[:len(x.guests)-1]
		for r := range size {
			x.room[r] += size[r]
		}
	}
}

func (x *fillingLister) offer(items itemSet) {
	if !within(x.room, x.spare) {
		return
	}
	waste := 0.0
	for r, room := range x.room {
		waste += float64(room) / float64(x.spare[r]+1)
	}
	if waste < x.maxWaste {
		x.work += 100
		x.found = append(x.found, filling{items, waste, 1})
		if len(x.found) == 2*maxFillings {
			x.trim()
		}
	}
}

func (x *fillingLister) trim() {
	if len(x.found) > maxFillings {
		slices.SortFunc(x.found, func(a, b filling) int { return cmp.Compare(a.waste, b.waste) })
		x.found, x.maxWaste = x.found[:maxFillings], x.found[maxFillings].waste
	}
}
