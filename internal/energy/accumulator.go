package energy

import (
	"sort"

	"github.com/napctl/napctl/fleet"
)

// accumulator adds each change once, to the period in which it falls. Its effect on later periods is carried forward for a
// whole group at a time.
type accumulator struct {
	meter   meter
	periods []Period
	ends    []reading
	// sums has, for each group, an entry for each period.
	sums map[groupKey][]periodSum
}

// groupKey identifies a set of nodes that has a row in each period.
type groupKey struct {
	group Group
	tag   string
}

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

func newAccumulator(m meter, periods []Period, groups []groupKey) *accumulator {
	b := &accumulator{meter: m, periods: periods, sums: map[groupKey][]periodSum{}}
	for _, period := range periods {
		b.ends = append(b.ends, m.read(period.To))
	}
	for _, key := range groups {
		b.sums[key] = make([]periodSum, len(periods))
	}
	return b
}

func (b *accumulator) add(node Node, groups []groupKey, covered Interval) {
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
		for _, key := range groups {
			sum := &b.sums[key][i]
			*sum = periodSum{sum.groupState.plus(step), sum.Figures.plus(effect)}
		}
		before = after
	}
}

func (b *accumulator) rows(groups []groupKey) []Row {
	rows, carried := make([]Row, 0, len(b.periods)*len(groups)), make([]groupState, len(groups))
	var start reading
	for i, period := range b.periods {
		for j, key := range groups {
			sum := b.sums[key][i]
			figures := carried[j].between(start, b.ends[i]).plus(sum.Figures)
			carried[j] = carried[j].plus(sum.groupState)
			rows = append(rows, Row{period, key.group, key.tag, carried[j].on + carried[j].off + carried[j].unknown, figures, nil})
		}
		start = b.ends[i]
	}
	return rows
}
