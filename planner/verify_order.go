package planner

import (
	"encoding/binary"
	"slices"
)

// stepOrder answers which steps are sure to come before which. Its slices are by step ID.
type stepOrder struct {
	earlier, later [][]int
	// bringsStart marks the starts and all that comes after one; leadsToStop
	// marks the stops and all that comes before one.
	bringsStart, leadsToStop []bool

	// nextBarrier is the first step from each on that all earlier steps precede and that precedes all later ones.
	nextBarrier []int

	pastOf, futureOf []int
	classes          map[string]int

	// A search marks a step with its own number, negated when it goes backwards.
	marks    []int
	searches int
	stacks   [2][]int
}

func newStepOrder(steps []Step) *stepOrder {
	n := len(steps) + 1
	o := &stepOrder{
		earlier: make([][]int, n), later: make([][]int, n),
		bringsStart: make([]bool, n), leadsToStop: make([]bool, n),
		pastOf: make([]int, n), futureOf: make([]int, n), classes: map[string]int{},
		marks: make([]int, n),
	}
	for _, step := range steps {
		o.earlier[step.ID] = step.After
		o.bringsStart[step.ID] = step.Action == Start
		for _, earlier := range step.After {
			o.later[earlier] = append(o.later[earlier], step.ID)
			o.bringsStart[step.ID] = o.bringsStart[step.ID] || o.bringsStart[earlier]
		}
	}
	for _, step := range slices.Backward(steps) {
		o.leadsToStop[step.ID] = step.Action == Stop ||
			slices.ContainsFunc(o.later[step.ID], func(later int) bool { return o.leadsToStop[later] })
	}
	o.findBarriers(len(steps))
	return o
}

// findBarriers spares a plan in stages a search through a whole stage for each pair of steps.
func (o *stepOrder) findBarriers(last int) {
	// All steps before a barrier lead to it if none has its first successor beyond it, and likewise backwards.
	reaches := make([]int, last+2)
	for step := 1; step <= last; step++ {
		first := last + 1
		if len(o.later[step]) > 0 {
			first = o.later[step][0]
		}
		reaches[step+1] = max(reaches[step], first)
	}
	o.nextBarrier = make([]int, last+2)
	o.nextBarrier[last+1] = last + 1
	for step, reachedFrom := last, last; step > 0; step-- {
		o.nextBarrier[step] = o.nextBarrier[step+1]
		if reaches[step] <= step && reachedFrom >= step {
			o.nextBarrier[step] = step
		}
		reachedFrom = min(reachedFrom, slices.Max(append([]int{0}, o.earlier[step]...)))
	}
}

// precedes reports whether step a is sure to end before step b begins.
//
// It searches from both ends, always where there are fewer edges, since one
// end is nearly always a leaf of the plan and the other may be a hub.
func (o *stepOrder) precedes(a, b int) bool {
	if a == 0 || a >= b {
		return false
	}
	if o.nextBarrier[a] <= b {
		return true
	}
	o.searches++
	marks := [2]int{o.searches, -o.searches}
	edges := [2][][]int{o.later, o.earlier}
	o.marks[a], o.marks[b] = marks[0], marks[1]
	o.stacks[0], o.stacks[1] = append(o.stacks[0][:0], a), append(o.stacks[1][:0], b)
	next := func(side int) []int { return edges[side][o.stacks[side][len(o.stacks[side])-1]] }
	for len(o.stacks[0]) > 0 && len(o.stacks[1]) > 0 {
		side := 0
		if len(next(1)) < len(next(0)) {
			side = 1
		}
		neighbours := next(side)
		o.stacks[side] = o.stacks[side][:len(o.stacks[side])-1]
		for _, step := range neighbours {
			if o.marks[step] == marks[1-side] {
				return true
			}
			if o.marks[step] != marks[side] && a < step && step < b {
				o.marks[step] = marks[side]
				o.stacks[side] = append(o.stacks[side], step)
			}
		}
	}
	return false
}

// past returns a number that steps share only if the same starts precede them.
func (o *stepOrder) past(step int) int {
	return o.class(o.pastOf, step, o.earlier[step], o.bringsStart)
}

// future returns a number that steps share only if they precede the same stops.
func (o *stepOrder) future(step int) int {
	return o.class(o.futureOf, step, o.later[step], o.leadsToStop)
}

func (o *stepOrder) class(cache []int, step int, neighbours []int, matters []bool) int {
	if cache[step] == 0 {
		key := make([]byte, 0, 32)
		for _, neighbour := range neighbours {
			if matters[neighbour] {
				key = binary.AppendUvarint(key, uint64(neighbour))
			}
		}
		cache[step] = o.classes[string(key)]
		if cache[step] == 0 {
			cache[step] = len(o.classes) + 1
			o.classes[string(key)] = cache[step]
		}
	}
	return cache[step]
}
