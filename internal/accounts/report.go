package accounts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/energy"
)

// maxRows bounds the memory of a report by period and by group.
const maxRows = 500_000

// Question says what to report on.
type Question struct {
	// Asked is the interval to report on. Any time before the first reading is left out.
	Asked energy.Interval
	Every Unit
	// By is Tagged, Racked, OneNode, or empty for no more than All.
	By   Group
	Zone *time.Location
	// Shadow asks what would have been, had the dry runs been real. It covers only the time in which there were dry runs.
	Shadow bool
}

// Group is a kind of set of nodes.
type Group string

// The groups.
const (
	All      Group = "all"
	Tagged   Group = "tag"
	Untagged Group = "untagged"
	Racked   Group = "rack"
	Unracked Group = "unracked"
	OneNode  Group = "node"
)

// Report is what nodes used, and what they saved against being always on.
type Report struct {
	Question
	energy.Basis
	HasCooling bool
	// Total is of all nodes, for all of the time that is covered.
	Total Row
	// Rows holds the rows of each period in turn, of which the last is for All. It is empty if no node has a record in the interval.
	Rows []Row
	// Nodes has each node's sums for all of the time, in order of name.
	Nodes  []Row
	Meters []MeterSums
	// CapPeaks is not filled in by a Reporter.
	CapPeaks []CapPeak
}

// Row is the sums of one group in one period.
type Row struct {
	Period
	Group Group
	// Label is the tag, the rack or the node's name.
	Label string
	Nodes int
	Sums
}

// MeterSums is what a meter measured.
type MeterSums struct {
	Name string
	// Hours is the time for which it had readings.
	KWh, Hours float64
	// Peak is the highest reading in any hour that the report touches.
	Peak fleet.Milliwatts
}

// Reporter makes a Report from days.
type Reporter struct {
	question Question
	rates    *rateFinder
	// periods is nil until a day has a record in the interval. end is the latest time that any day has a record of.
	periods []Period
	end     time.Time
	groups  map[groupKey]*groupSums
	nodes   map[string]*Sums
	meters  map[string]*MeterSums
	err     error
}

type groupKey struct {
	group Group
	label string
}

type groupSums struct {
	// rows is by period. lastPeriod has, for each node, the last period in which it was counted.
	rows       []Row
	lastPeriod map[string]int
}

// NewReporter takes the book for its first prices. present serves any time for which no rate was recorded.
func NewReporter(question Question, book *Book, present energy.Rates) *Reporter {
	return &Reporter{
		question: question, rates: newRateFinder(present, book.FirstPrices, question.Asked.From),
		groups: map[groupKey]*groupSums{}, nodes: map[string]*Sums{}, meters: map[string]*MeterSums{},
	}
}

func (r *Reporter) segmentsOf(node *nodeDay) []segment {
	if r.question.Shadow {
		return node.Shadow
	}
	return node.Actual
}

// Add takes a day that is later than the days before.
func (r *Reporter) Add(d *Day) error {
	covered := r.coveredIn(d)
	if covered.IsEmpty() {
		return nil
	}
	if r.periods == nil {
		r.periods = r.question.Every.divide(energy.Interval{From: covered.From, To: r.question.Asked.To}, r.question.Zone)
	}
	r.end = covered.To
	p := newPricer(d, r.rates.ratesOf(d, covered))
	period := sort.Search(len(r.periods), func(i int) bool { return r.periods[i].To.After(covered.From) })
	for ; period < len(r.periods) && r.periods[period].From.Before(covered.To); period++ {
		from, to := d.offsetOf(r.periods[period].From), d.offsetOf(r.periods[period].To)
		for i := range d.Nodes {
			r.addNode(p, &d.Nodes[i], period, from, to)
		}
	}
	if !r.question.Shadow {
		r.addMeters(d, d.offsetOf(r.question.Asked.From), d.offsetOf(r.question.Asked.To))
	}
	return r.err
}

// coveredIn returns the asked part of a day, from the first to the last instant at which any node's power is known.
func (r *Reporter) coveredIn(d *Day) energy.Interval {
	first, last := d.length(), offset(0)
	askedFrom, askedTo := d.offsetOf(r.question.Asked.From), d.offsetOf(r.question.Asked.To)
	for i := 0; i < len(d.Nodes) && (first > askedFrom || last < askedTo); i++ {
		eachSegment(r.segmentsOf(&d.Nodes[i]), askedFrom, askedTo, func(s *segment, from, to offset, _ bool) {
			if s.Activity.Class != neverRead {
				first, last = min(first, from), max(last, to)
			}
		})
	}
	return energy.Interval{From: d.timeAt(first), To: d.timeAt(last)}
}

func (r *Reporter) addNode(p *pricer, node *nodeDay, period int, from, to offset) {
	var sums Sums
	labels := int32(-1)
	flush := func() {
		if labels >= 0 {
			r.addToGroups(node, p.day.Labels[labels], period, &sums)
		}
		sums = Sums{}
	}
	eachSegment(r.segmentsOf(node), from, to, func(s *segment, from, to offset, beginsHere bool) {
		if from == to && !s.IsStart && s.OverheadWh == 0 {
			return
		}
		if s.Activity.Labels != labels {
			flush()
			labels = s.Activity.Labels
		}
		r.rates.hasHourlyCosts = r.rates.hasHourlyCosts || s.Activity.Cost > 0
		p.addSegment(&sums, &node.Watts, s, from, to, beginsHere)
	})
	flush()
}

func (r *Reporter) addToGroups(node *nodeDay, labels Labels, period int, sums *Sums) {
	add := func(group Group, label string) {
		r.addToGroup(groupKey{group, label}, cmp.Or(node.FirstName, node.Name), period, sums)
	}
	add(All, "")
	switch by := r.question.By; {
	case by == OneNode:
		add(OneNode, node.Name)
	case by == Racked && labels.Rack == "":
		add(Unracked, "")
	case by == Racked:
		add(Racked, labels.Rack)
	case by == Tagged && len(labels.Tags) == 0:
		add(Untagged, "")
	case by == Tagged:
		for _, tag := range labels.Tags {
			add(Tagged, tag)
		}
	}
	if r.nodes[node.Name] == nil {
		r.nodes[node.Name] = &Sums{}
	}
	r.nodes[node.Name].add(sums)
}

func (r *Reporter) addToGroup(key groupKey, node string, period int, sums *Sums) {
	g := r.groups[key]
	if g == nil {
		if (len(r.groups)+1)*len(r.periods) > maxRows {
			r.err = fmt.Errorf("the report would have more than the limit of %d rows: choose longer periods or a shorter time", maxRows)
			return
		}
		g = &groupSums{make([]Row, len(r.periods)), map[string]int{}}
		r.groups[key] = g
	}
	if last, wasCounted := g.lastPeriod[node]; !wasCounted || last != period {
		g.lastPeriod[node] = period
		g.rows[period].Nodes++
	}
	g.rows[period].add(sums)
}

func (r *Reporter) addMeters(d *Day, from, to offset) {
	for _, meter := range d.Meters {
		bucketFrom := offset(0)
		for bucket, bucketTo := range d.Ends {
			mean, share := meter.Watts.at(bucket)
			if hours := share * hoursIn(min(bucketTo, to)-max(bucketFrom, from)); hours > 0 {
				sums := cmp.Or(r.meters[meter.Name], &MeterSums{Name: meter.Name})
				sums.KWh, sums.Hours = sums.KWh+hours*mean/milliwattsPerKW, sums.Hours+hours
				sums.Peak, r.meters[meter.Name] = max(sums.Peak, fleet.Milliwatts(meter.Watts.Peaks[bucket])), sums
			}
			bucketFrom = bucketTo
		}
	}
}

// Report returns the sums of the days that have been added.
func (r *Reporter) Report() *Report {
	report := &Report{Question: r.question, Total: Row{Group: All}}
	all := r.groups[groupKey{group: All}]
	if all == nil {
		report.Basis = r.rates.basis(report.Total.Interval)
		return report
	}
	covered := energy.Interval{From: r.periods[0].From.In(r.question.Zone), To: r.end.In(r.question.Zone)}
	report.Basis, report.HasCooling = r.rates.basis(covered), r.rates.hasCooling
	report.Total.Interval, report.Total.Nodes = covered, len(all.lastPeriod)
	order := []Group{Tagged, Racked, OneNode, Untagged, Unracked, All}
	keys := slices.SortedFunc(maps.Keys(r.groups), func(a, b groupKey) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.group), slices.Index(order, b.group)), fleet.CompareNames(a.label, b.label))
	})
	report.Rows = make([]Row, 0, len(keys)*len(r.periods))
	for i, period := range r.periods {
		period.Interval = energy.Interval{From: period.From.In(r.question.Zone), To: period.To.In(r.question.Zone)}.Within(covered)
		if period.IsEmpty() {
			break
		}
		for _, key := range keys {
			row := r.groups[key].rows[i]
			row.Period, row.Group, row.Label = period, key.group, key.label
			report.Rows = append(report.Rows, row)
		}
		report.Total.add(&all.rows[i].Sums)
	}
	for _, name := range slices.SortedFunc(maps.Keys(r.nodes), fleet.CompareNames) {
		report.Nodes = append(report.Nodes, Row{Period: report.Total.Period, Group: OneNode, Label: name, Nodes: 1, Sums: *r.nodes[name]})
	}
	for _, name := range slices.SortedFunc(maps.Keys(r.meters), fleet.CompareNames) {
		report.Meters = append(report.Meters, *r.meters[name])
	}
	return report
}
