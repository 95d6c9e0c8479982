package control

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// maxTimeline is how far a timeline may look ahead.
const maxTimeline = 92 * 24 * time.Hour

// Timeline is what unattended runs would do, if one ran at every instant and every step went well.
type Timeline struct {
	Fleet *fleet.Fleet
	energy.Interval
	// Moments begins with From, and then has each instant at which something changes.
	Moments        []Moment
	Used, AlwaysOn energy.Amount
	energy.Basis
}

// Moment is how things are from an instant on.
type Moment struct {
	Time          time.Time
	Demands       []string
	Starts, Stops []fleet.NodeID
	Draw          fleet.Milliwatts
	Unmet         []planner.Unmet
	Hazards       []Hazard
	// Paused, if set, says why nothing is switched.
	Paused string

	costPerHour fleet.Money
}

// LookAhead plans from an observation for each instant, within a span, at which the plan can change.
func LookAhead(site *config.Site, observed *Observation, request Request, span time.Duration, rates energy.Rates) (*Timeline, error) {
	if span > maxTimeline {
		return nil, errors.New("a timeline looks 92 days ahead at most")
	}
	o, leads := *observed, newLeads(site)
	o.At, request.At, request.Reviewed = cmp.Or(request.At, o.At.Add(o.jump)), time.Time{}, true
	request.Unattended, o.jump, o.noStops = true, 0, ""
	o.Vanished, o.records = nil, make([]state.Record, len(site.Fleet.Nodes))
	copy(o.records, observed.records)
	t := &Timeline{Fleet: site.Fleet, Interval: energy.Interval{From: o.At, To: o.At.Add(span)}}
	for o.At.Before(t.To) {
		moment, err := o.advance(leads, request)
		if err != nil {
			return nil, err
		}
		if last := len(t.Moments) - 1; last < 0 || moment.differsFrom(t.Moments[last]) {
			t.Moments = append(t.Moments, moment)
		}
		o.At = o.nextChange(leads, t.To)
	}
	t.price(rates)
	return t, nil
}

// advance plans at o.At, and leaves o as that plan would.
func (o *Observation) advance(leads *leads, request Request) (Moment, error) {
	f := leads.site.Fleet
	moment := Moment{Time: o.At, Paused: Paused(leads.site, o.Ledger, o.At)}
	for _, demand := range demandsAt(leads, o.claims, o, o.At) {
		moment.Demands = append(moment.Demands, demand.Name)
	}
	if moment.Paused == "" {
		p := &Proposal{Request: request, Input: request.input(leads, o), Observation: o}
		if err := p.solve(leads); err != nil {
			return moment, err
		}
		moment.Unmet, moment.Hazards = p.Unmet, p.Hazards
		o.Statuses, o.Guests = statusesAfter(o.Statuses, p.Steps), guestsAfter(o.Guests, p.Steps)
		for id := range o.records {
			if record := &o.records[id]; !p.lingering[fleet.NodeID(id)] {
				record.UnneededSince = time.Time{}
			} else if record.UnneededSince.IsZero() {
				record.UnneededSince = o.At
			}
		}
		for _, step := range p.Steps {
			switch step.Action {
			case planner.Start:
				moment.Starts, o.records[step.Node].Since, o.records[step.Node].Drift = append(moment.Starts, step.Node), o.At, false
			case planner.Stop:
				moment.Stops, o.records[step.Node].Since = append(moment.Stops, step.Node), o.At
			}
		}
	}
	moment.Draw = o.Draw(f)
	for id, status := range o.Statuses {
		if status.Power == fleet.On {
			moment.costPerHour += f.Nodes[id].CostPerHour
		}
	}
	return moment, nil
}

func (m Moment) differsFrom(last Moment) bool {
	return len(m.Starts)+len(m.Stops) > 0 || m.Paused != last.Paused || !slices.Equal(m.Demands, last.Demands)
}

// nextChange returns the first instant after o.At at which a demand, a pause or a timer begins or ends, or else limit.
func (o *Observation) nextChange(leads *leads, limit time.Time) time.Time {
	consider := func(t time.Time) {
		if t.After(o.At) && t.Before(limit) {
			limit = t
		}
	}
	considerSchedule := func(during fleet.Schedule, lead time.Duration) {
		if change, found := during.NextChange(o.At.Add(lead), limit.Add(lead)); found {
			consider(change.Add(-lead))
		}
	}
	for i, demand := range leads.site.Demands {
		if len(demand.During) > 0 {
			considerSchedule(demand.During, 0)
			considerSchedule(demand.During, leads.of(i))
		}
	}
	for _, freeze := range leads.site.Freezes {
		considerSchedule(freeze.During, 0)
	}
	for _, lease := range o.Ledger.Leases {
		consider(lease.Until)
	}
	if pause := o.Ledger.Pause; pause != nil {
		consider(pause.Until)
	}
	for i, record := range o.records {
		node := &leads.site.Fleet.Nodes[i]
		if o.Statuses[i].Power != fleet.On {
			consider(record.Since.Add(node.MinOff))
			continue
		}
		consider(record.Since.Add(node.MinOn))
		consider(graceEnd(leads.site, node, record))
		consider(record.UnneededSince.Add(node.Linger))
	}
	return limit
}

func (t *Timeline) price(rates energy.Rates) {
	spans := make([]energy.Span, len(t.Moments))
	for i, moment := range t.Moments {
		spans[i] = energy.Span{Interval: energy.Interval{From: moment.Time, To: t.To}, Draw: moment.Draw, CostPerHour: moment.costPerHour}
		if i > 0 {
			spans[i-1].To = moment.Time
		}
	}
	allOn := energy.Span{Interval: t.Interval}
	for i := range t.Fleet.Nodes {
		allOn.Draw, allOn.CostPerHour = allOn.Draw+t.Fleet.Nodes[i].Watts, allOn.CostPerHour+t.Fleet.Nodes[i].CostPerHour
	}
	t.Used, _ = rates.Price(spans...)
	t.AlwaysOn, t.Basis = rates.Price(allOn)
}
