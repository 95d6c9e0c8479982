package energy

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
)

// maxCoolings bounds how often a report works out the cooling, which takes time in the size of the fleet.
const maxCoolings = 5000

// coolingSpans returns the cooling's draw through the covered time. Past maxCoolings
// changes, each takes effect at the nearest of that many evenly spaced instants.
func (in Input) coolingSpans(covered Interval) (spans []Span, coarse bool) {
	type event struct {
		at   time.Time
		node int
		draw fleet.Milliwatts
	}
	var events []event
	for id, node := range in.Nodes {
		for _, change := range node.Changes {
			if rest := (Interval{change.Time, covered.To}).within(covered); !rest.empty() {
				events = append(events, event{rest.From, id, stateOf(node.Node, change.Power).using.draw})
			}
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	coarse = len(events) > maxCoolings
	if coarse {
		step := covered.To.Sub(covered.From) / maxCoolings
		for i := range events {
			events[i].at = covered.From.Add(events[i].at.Sub(covered.From).Round(step))
		}
	}
	draws := make([]fleet.Milliwatts, len(in.Nodes))
	for i, e := range events {
		draws[e.node] = e.draw
		until := covered.To
		if i+1 < len(events) {
			until = events[i+1].at
		}
		if span := (Interval{e.at, until}).within(covered); !span.empty() {
			spans = append(spans, Span{Interval: span, Draw: in.Cooling(draws)})
		}
	}
	return spans, coarse
}

// addCooling fills in only the rows for all nodes, since the coolers' work cannot be divided among tags.
func (r *Report) addCooling(in Input, m meter) {
	spans, coarse := in.coolingSpans(r.Total.Interval)
	r.Notes = append(r.Notes, "Cooling is from the thermal block, with running nodes idle. It is on top of what is used, and is not in the savings.")
	if coarse {
		r.Notes = append(r.Notes, "For cooling, the times of changes are rounded, since there are so many.")
	}
	r.Total.Cooling = &Amount{}
	for i := range r.Rows {
		row := &r.Rows[i]
		if row.Group != All {
			continue
		}
		var sum Amount
		for ; len(spans) > 0; spans = spans[1:] {
			if part := spans[0].within(row.Interval); !part.empty() {
				sum = sum.plus(load{draw: spans[0].Draw}.between(m.read(part.From), m.read(part.To)))
			}
			if spans[0].To.After(row.To) {
				break
			}
		}
		row.Cooling, *r.Total.Cooling = &sum, r.Total.Cooling.plus(sum)
	}
}
