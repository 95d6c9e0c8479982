package energy

import (
	"maps"
	"slices"
	"sort"

	"github.com/napctl/napctl/fleet"
)

// accumulator adds each change once, to the period in which it falls. Its effect on later periods is carried forward for a
// whole group at a time.
type accumulator struct {
	meter   meter
	periods []Period
	ends    []reading

	all, untagged periodSums
	tags          map[string]periodSums
}

// periodSums has one entry for each period.
type periodSums []periodSum

// periodSum adds up a period's changes, and their effect until the period ends.
type periodSum struct {
	groupState
	Figures
}

// groupState is what a group of nodes is doing at one instant.
type groupState struct {
	on, off, unknown int
	using, saving    load
}

func (l groupState) plus(m groupState) groupState {
	return groupState{l.on + m.on, l.off + m.off, l.unknown + m.unknown, l.using.plus(m.using), l.saving.plus(m.saving)}
}

func (l groupState) minus(m groupState) groupState {
	return groupState{l.on - m.on, l.off - m.off, l.unknown - m.unknown, l.using.minus(m.using), l.saving.minus(m.saving)}
}

func (l groupState) between(from, to reading) Figures {
	hours := to.hours - from.hours
	return Figures{
		Used: l.using.between(from, to), Saved: l.saving.between(from, to),
		HoursOn: float64(l.on) * hours, HoursOff: float64(l.off) * hours, HoursUnknown: float64(l.unknown) * hours,
	}
}

func stateOf(node *fleet.Node, power fleet.Power) groupState {
	full, standby := load{node.Watts, node.CostPerHour}, load{draw: node.StandbyWatts}
	switch power {
	case fleet.On:
		return groupState{on: 1, using: full}
	case fleet.Off:
		return groupState{off: 1, using: standby, saving: full.minus(standby)}
	default:
		return groupState{unknown: 1}
	}
}

func newAccumulator(m meter, periods []Period) *accumulator {
	b := &accumulator{meter: m, periods: periods, all: make(periodSums, len(periods)), tags: map[string]periodSums{}}
	for _, period := range periods {
		b.ends = append(b.ends, m.read(period.To))
	}
	return b
}

func (b *accumulator) sumsOf(node Node, byTag bool) []periodSums {
	sums := []periodSums{b.all}
	if !byTag {
		return sums
	}
	if len(node.Tags) == 0 {
		if b.untagged == nil {
			b.untagged = make(periodSums, len(b.periods))
		}
		return append(sums, b.untagged)
	}
	for _, tag := range slices.Compact(slices.Sorted(slices.Values(node.Tags))) {
		if b.tags[tag] == nil {
			b.tags[tag] = make(periodSums, len(b.periods))
		}
		sums = append(sums, b.tags[tag])
	}
	return sums
}

func (b *accumulator) add(node Node, sums []periodSums, covered Interval) {
	var before groupState
	for _, change := range append([]Change{{covered.From, fleet.Unknown}}, node.Changes...) {
		rest := Interval{change.Time, covered.To}.within(covered)
		after := stateOf(node.Node, change.Power)
		if rest.empty() || after == before {
			continue
		}
		i := sort.Search(len(b.periods), func(i int) bool { return b.periods[i].To.After(rest.From) })
		step := after.minus(before)
		effect := step.between(b.meter.read(rest.From), b.ends[i])
		for _, a := range sums {
			a[i] = periodSum{a[i].groupState.plus(step), a[i].Figures.plus(effect)}
		}
		before = after
	}
}

func (b *accumulator) rows() []Row {
	type column struct {
		group   Group
		tag     string
		sums    periodSums
		carried groupState
	}
	var columns []column
	for _, tag := range slices.SortedFunc(maps.Keys(b.tags), fleet.CompareNames) {
		columns = append(columns, column{group: Tagged, tag: tag, sums: b.tags[tag]})
	}
	if b.untagged != nil {
		columns = append(columns, column{group: Untagged, sums: b.untagged})
	}
	columns = append(columns, column{group: All, sums: b.all})

	rows := make([]Row, 0, len(b.periods)*len(columns))
	var start reading
	for i, period := range b.periods {
		for j := range columns {
			c := &columns[j]
			sum := c.sums[i]
			figures := c.carried.between(start, b.ends[i]).plus(sum.Figures)
			c.carried = c.carried.plus(sum.groupState)
			rows = append(rows, Row{period, c.group, c.tag, c.carried.on + c.carried.off + c.carried.unknown, figures, nil})
		}
		start = b.ends[i]
	}
	return rows
}
