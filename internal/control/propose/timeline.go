package propose

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/planner"
)

// MaxTimeline is how far a timeline may look ahead.
const MaxTimeline = 92 * 24 * time.Hour

// Timeline is what unattended runs would do, if one ran at every instant and every step went well.
type Timeline struct {
	Fleet *fleet.Fleet
	energy.Interval
	// Moments begins with From, and then has each instant at which something changes.
	Moments []Moment
	// Choices has the stretches of the flexible demands.
	Choices        []schedule.Choice
	Used, AlwaysOn energy.Amount
	energy.Basis
}

// Moment is how things are from an instant on.
type Moment struct {
	Time          time.Time
	Demands       []string
	Starts, Stops []fleet.NodeID
	Draw          fleet.Milliwatts
	// CostPerHour is apart from electricity.
	CostPerHour fleet.Money
	// Caps has those that bind.
	Caps    []caps.Use
	Unmet   []planner.Unmet
	Hazards []Hazard
	// Paused, if set, says why nothing is switched.
	Paused string
}

// LookAhead plans from an observation for each instant, within a span, at which the plan can change.
func LookAhead(site *config.Site, observed *observe.Observation, request Request, span time.Duration, rates energy.Rates) (*Timeline, error) {
	if span > MaxTimeline {
		return nil, errors.New("a timeline looks 92 days ahead at most")
	}
	o, gatherer := *observed, NewGatherer(site)
	o.At, request.At, request.Allow = cmp.Or(request.At, o.At.Add(o.ClockJump)), time.Time{}, HazardNames()
	request.Oversight, o.ClockJump, o.NoStopsReason = Unattended, 0, ""
	o.Vanished, o.Records = nil, make([]state.Record, len(site.Fleet.Nodes))
	copy(o.Records, observed.Records)
	t := &Timeline{Fleet: site.Fleet, Interval: energy.Interval{From: o.At, To: o.At.Add(span)}}
	t.Choices = schedule.Choices(site, o.Ledger, t.From, t.To)
	for o.At.Before(t.To) {
		o = *o.WithoutEndedHolds(o.At)
		moment, err := advance(&o, gatherer, request)
		if err != nil {
			return nil, err
		}
		if last := len(t.Moments) - 1; last < 0 || moment.differsFrom(t.Moments[last]) {
			t.Moments = append(t.Moments, moment)
		}
		o.At = NextChange(&o, gatherer, t.To)
	}
	t.price(rates)
	return t, nil
}

// advance plans at o.At, and leaves o as that plan would.
func advance(o *observe.Observation, gatherer *Gatherer, request Request) (Moment, error) {
	f := gatherer.site.Fleet
	moment := Moment{Time: o.At, Paused: workspace.PauseReason(gatherer.site, o.Ledger, o.At)}
	for _, demand := range request.Demands(gatherer, o.Index, o, o.At) {
		moment.Demands = append(moment.Demands, demand.Name)
	}
	if moment.Paused == "" {
		p := &Proposal{Request: request, Input: request.PlannerInput(gatherer, o), Observation: o}
		if err := p.Solve(gatherer); err != nil {
			return moment, err
		}
		p.noteCaps(gatherer)
		moment.Unmet, moment.Hazards, moment.Caps = p.Plan.Unmet, p.Hazards, collect.Filter(p.Caps, func(use caps.Use) bool { return use.Binds.IsZero() })
		o.Statuses, o.Guests = StatusesAfter(o.Statuses, p.Plan.Steps), guestsAfter(o.Guests, p.Plan.Steps)
		for id := range o.Records {
			if record := &o.Records[id]; !p.Lingering[fleet.NodeID(id)] {
				record.UnneededSince = time.Time{}
			} else if record.UnneededSince.IsZero() {
				record.UnneededSince = o.At
			}
		}
		for _, step := range p.Plan.Steps {
			switch step.Action {
			case planner.Start:
				moment.Starts, o.Records[step.Node].Since, o.Records[step.Node].Drift = append(moment.Starts, step.Node), o.At, false
			case planner.Stop:
				moment.Stops, o.Records[step.Node].Since = append(moment.Stops, step.Node), o.At
			}
		}
	}
	moment.Draw = o.Draw(f)
	for id, status := range o.Statuses {
		moment.CostPerHour += f.Nodes[id].Cost(status.DrawsAs())
	}
	return moment, nil
}

func (m Moment) differsFrom(last Moment) bool {
	return len(m.Starts)+len(m.Stops) > 0 || m.Paused != last.Paused || !slices.Equal(m.Demands, last.Demands) ||
		!slices.EqualFunc(m.Caps, last.Caps, func(a, b caps.Use) bool { return a.Name == b.Name && a.Watts == b.Watts })
}

// NextChange returns the first instant after o.At at which a demand, a cap, a hold, a pause or a timer begins or ends, or else limit.
func NextChange(o *observe.Observation, gatherer *Gatherer, limit time.Time) time.Time {
	consider := func(t time.Time) {
		if t.After(o.At) && t.Before(limit) {
			limit = t
		}
	}
	for _, source := range sources.Of[sources.Timed](gatherer.sources) {
		source.Changes(sourcesInput(o.Index, o, o.At), limit, consider)
	}
	gatherer.caps.Changes(o.Ledger, o.At, limit, consider)
	for _, freeze := range gatherer.site.Freezes {
		if change, found := freeze.During.NextChange(o.At, limit); found {
			consider(change)
		}
	}
	for _, hold := range o.Ledger.Holds {
		consider(hold.Until)
	}
	if pause := o.Ledger.Pause; pause != nil {
		consider(pause.Until)
	}
	for i, record := range o.Records {
		node := &gatherer.site.Fleet.Nodes[i]
		if o.Statuses[i].Power != fleet.On {
			consider(record.Since.Add(node.MinOff))
			continue
		}
		consider(record.Since.Add(node.MinOn))
		consider(graceEnd(gatherer.site, node, record))
		consider(record.UnneededSince.Add(node.Linger))
	}
	return limit
}

func (t *Timeline) price(rates energy.Rates) {
	spans := make([]energy.Span, len(t.Moments))
	for i, moment := range t.Moments {
		spans[i] = energy.Span{Interval: energy.Interval{From: moment.Time, To: t.To}, Draw: moment.Draw, CostPerHour: moment.CostPerHour}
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
