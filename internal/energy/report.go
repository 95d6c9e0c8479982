// Package energy estimates the electricity, money and CO2 of declared draws, at flat rates or at rates that change with
// time. It has no clock, and reads nothing but series files.
package energy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
)

// maxRows bounds the memory of a report by period and by tag.
const maxRows = 500_000

// Input says what to report on.
type Input struct {
	Nodes []Node
	// Asked is the interval to report on. Any time before the nodes' first change is left out.
	Asked Interval
	Rates Rates
	Every Unit
	ByTag bool
	Zone  *time.Location
	// Cooling, if set, returns what the coolers draw, given the draw of each of Nodes.
	Cooling func([]fleet.Milliwatts) fleet.Milliwatts
}

// Node is a node with its history. Its power is unknown before its first change.
type Node struct {
	*fleet.Node
	// Changes are in order of time, and may repeat the power before.
	Changes []Change
}

// Add appends a change, which is no earlier than the last. It drops a change that repeats the power before.
func (n *Node) Add(change Change) {
	if last := len(n.Changes) - 1; last < 0 || n.Changes[last].Power != change.Power {
		n.Changes = append(n.Changes, change)
	}
}

// Change gives a node's power from an instant on.
type Change struct {
	Time  time.Time
	Power fleet.Power
}

// Report is what nodes used, and what they saved against being always on.
type Report struct {
	Basis
	// Total is of all nodes, for all of the time that is covered.
	Total Row
	// Rows holds the rows of each period in turn. With ByTag, a period has a row for each tag and one for any untagged
	// nodes. It always ends with a row for All. Rows is empty if no node has a record in the interval.
	Rows []Row
}

// Group is a kind of set of nodes.
type Group string

// The groups.
const (
	All      Group = "all"
	Tagged   Group = "tag"
	Untagged Group = "untagged"
)

// Row is the figures of one group in one period.
type Row struct {
	Period
	Group Group
	Tag   string
	Nodes int
	Figures
	// Cooling is set in the rows of All, if the Input has it.
	Cooling *Amount
}

// Figures is what some nodes did in some time.
type Figures struct {
	// Used and Saved leave out the time in which a node's power is unknown.
	Used, Saved Amount
	// These are summed over the nodes.
	HoursOn, HoursOff, HoursUnknown float64
}

func (f Figures) plus(g Figures) Figures {
	return Figures{f.Used.plus(g.Used), f.Saved.plus(g.Saved), f.HoursOn + g.HoursOn, f.HoursOff + g.HoursOff, f.HoursUnknown + g.HoursUnknown}
}

// AlwaysOn is what the nodes would have used had they never been off.
func (f Figures) AlwaysOn() Amount { return f.Used.plus(f.Saved) }

// NewReport takes time in proportion to the changes, the rows and the length of
// the series, and never to a product of them.
func NewReport(in Input) (*Report, error) {
	var covered Interval
	for _, node := range in.Nodes {
		if len(node.Changes) > 0 {
			covered = covered.including(Interval{node.Changes[0].Time, in.Asked.To}.within(in.Asked))
		}
	}
	m, basis := in.Rates.meter(covered, slices.ContainsFunc(in.Nodes, func(n Node) bool { return n.CostPerHour > 0 }))
	report := &Report{Basis: basis, Total: Row{Period: Period{Interval: covered}, Group: All}}
	if covered.empty() {
		return report, nil
	}
	periods, groups := in.Every.divide(covered, in.Zone), in.groupsOf(in.Nodes...)
	if rows := len(periods) * len(groups); rows > maxRows {
		return nil, fmt.Errorf("the report would have %d rows, and the limit is %d: choose longer periods or a shorter time", rows, maxRows)
	}
	b := newAccumulator(m, periods, groups)
	for _, node := range in.Nodes {
		b.add(node, in.groupsOf(node), covered)
	}
	report.Rows = b.rows(groups)
	for _, row := range report.Rows {
		if total := &report.Total; row.Group == All {
			total.Nodes, total.Figures = row.Nodes, total.plus(row.Figures)
		}
	}
	if in.Cooling != nil {
		report.addCooling(in, m)
	}
	return report, nil
}

// groupsOf returns the groups that any of the nodes is in, in the order of a period's rows.
func (in Input) groupsOf(nodes ...Node) (groups []groupKey) {
	if in.ByTag {
		tags := map[string]bool{}
		for _, node := range nodes {
			maps.Copy(tags, collect.Set(node.Tags))
		}
		for _, tag := range slices.SortedFunc(maps.Keys(tags), fleet.CompareNames) {
			groups = append(groups, groupKey{Tagged, tag})
		}
	}
	if in.ByTag && slices.ContainsFunc(nodes, func(node Node) bool { return len(node.Tags) == 0 }) {
		groups = append(groups, groupKey{group: Untagged})
	}
	return append(groups, groupKey{group: All})
}
