package energy

import (
	"maps"
	"slices"
	"sort"

	"github.com/napctl/napctl/fleet"
)

// books enters each change once, in the period in which it falls. Its effect on
// later periods is carried forward for a whole group at a time.
type books struct {
	meter   meter
	periods []Period
	ends    []reading

	all, untagged account
	tags          map[string]account
}

// account has one posting for each period.
type account []posting

// posting sums a period's changes, and what they come to until its end.
type posting struct {
	level
	Figures
}

// level is what a group of nodes is doing at one instant.
type level struct {
	on, off, unknown int
	using, saving    load
}

func (l level) plus(m level) level {
	return level{l.on + m.on, l.off + m.off, l.unknown + m.unknown, l.using.plus(m.using), l.saving.plus(m.saving)}
}

func (l level) minus(m level) level {
	return level{l.on - m.on, l.off - m.off, l.unknown - m.unknown, l.using.minus(m.using), l.saving.minus(m.saving)}
}

func (l level) between(from, to reading) Figures {
	hours := to.hours - from.hours
	return Figures{
		Used: l.using.between(from, to), Saved: l.saving.between(from, to),
		HoursOn: float64(l.on) * hours, HoursOff: float64(l.off) * hours, HoursUnknown: float64(l.unknown) * hours,
	}
}

func levelOf(node *fleet.Node, power fleet.Power) level {
	full, standby := load{node.Watts, node.CostPerHour}, load{draw: node.StandbyWatts}
	switch power {
	case fleet.On:
		return level{on: 1, using: full}
	case fleet.Off:
		return level{off: 1, using: standby, saving: full.minus(standby)}
	default:
		return level{unknown: 1}
	}
}

func newBooks(m meter, periods []Period) *books {
	b := &books{meter: m, periods: periods, all: make(account, len(periods)), tags: map[string]account{}}
	for _, period := range periods {
		b.ends = append(b.ends, m.read(period.To))
	}
	return b
}

func (b *books) accountsOf(node Node, byTag bool) []account {
	accounts := []account{b.all}
	if !byTag {
		return accounts
	}
	if len(node.Tags) == 0 {
		if b.untagged == nil {
			b.untagged = make(account, len(b.periods))
		}
		return append(accounts, b.untagged)
	}
	for _, tag := range slices.Compact(slices.Sorted(slices.Values(node.Tags))) {
		if b.tags[tag] == nil {
			b.tags[tag] = make(account, len(b.periods))
		}
		accounts = append(accounts, b.tags[tag])
	}
	return accounts
}

func (b *books) enter(node Node, accounts []account, covered Interval) {
	var before level
	for _, change := range append([]Change{{covered.From, fleet.Unknown}}, node.Changes...) {
		rest := Interval{change.Time, covered.To}.within(covered)
		after := levelOf(node.Node, change.Power)
		if rest.empty() || after == before {
			continue
		}
		i := sort.Search(len(b.periods), func(i int) bool { return b.periods[i].To.After(rest.From) })
		step := after.minus(before)
		effect := step.between(b.meter.read(rest.From), b.ends[i])
		for _, a := range accounts {
			a[i] = posting{a[i].level.plus(step), a[i].Figures.plus(effect)}
		}
		before = after
	}
}

func (b *books) rows() []Row {
	type column struct {
		group   Group
		tag     string
		account account
		carried level
	}
	var columns []column
	for _, tag := range slices.SortedFunc(maps.Keys(b.tags), fleet.CompareNames) {
		columns = append(columns, column{group: Tagged, tag: tag, account: b.tags[tag]})
	}
	if b.untagged != nil {
		columns = append(columns, column{group: Untagged, account: b.untagged})
	}
	columns = append(columns, column{group: All, account: b.all})

	rows := make([]Row, 0, len(b.periods)*len(columns))
	var start reading
	for i, period := range b.periods {
		for j := range columns {
			c := &columns[j]
			posted := c.account[i]
			figures := c.carried.between(start, b.ends[i]).plus(posted.Figures)
			c.carried = c.carried.plus(posted.level)
			rows = append(rows, Row{period, c.group, c.tag, c.carried.on + c.carried.off + c.carried.unknown, figures, nil})
		}
		start = b.ends[i]
	}
	return rows
}
