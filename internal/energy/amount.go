package energy

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
)

// Amount is what some use of power comes to.
type Amount struct{ KWh, Money, CO2Kg float64 }

func (a Amount) plus(b Amount) Amount {
	return Amount{a.KWh + b.KWh, a.Money + b.Money, a.CO2Kg + b.CO2Kg}
}

// Basis says what amounts rest on.
type Basis struct {
	// Where one is false, an Amount's Money or CO2Kg means nothing and must not be shown.
	HasMoney, HasCO2 bool
	// Currency may be empty.
	Currency string
	// Notes are sentences to be shown with the amounts.
	Notes []string
}

// Span is a constant draw for some time.
type Span struct {
	Interval
	Draw fleet.Milliwatts
	// CostPerHour is on top of the electricity.
	CostPerHour fleet.Money
}

// Price returns what the spans come to together. They may overlap, and be in any order.
func (r Rates) Price(spans ...Span) (Amount, Basis) {
	var whole Interval
	for _, span := range spans {
		whole = whole.including(span.Interval)
	}
	m, basis := r.meter(whole, slices.ContainsFunc(spans, func(s Span) bool { return s.CostPerHour > 0 }))
	var sum Amount
	for _, span := range spans {
		if !span.empty() {
			sum = sum.plus(load{span.Draw, span.CostPerHour}.between(m.read(span.From), m.read(span.To)))
		}
	}
	return sum, basis
}

// meter counts what one kilowatt comes to from the start of a period.
type meter struct {
	start      time.Time
	price, co2 curve
}

type reading struct{ hours, money, grams float64 }

func (r Rates) meter(period Interval, hourlyCosts bool) (meter, Basis) {
	price, priceNotes := r.price.over(period)
	co2, co2Notes := r.co2.over(period)
	basis := Basis{HasMoney: price != nil, HasCO2: co2 != nil, Currency: r.currency, Notes: append(priceNotes, co2Notes...)}
	if r.Warning != "" {
		basis.Notes = append(basis.Notes, "Warning: "+r.Warning)
	}
	if hourlyCosts && r.price == (rate{}) {
		basis.HasMoney = true
		basis.Notes = append(basis.Notes, "Money is cost_per_hour alone, since settings give no price for electricity.")
	}
	return meter{period.From, price, co2}, basis
}

func (m meter) read(t time.Time) reading {
	return reading{t.Sub(m.start).Hours(), m.price.upTo(t), m.co2.upTo(t)}
}

// load is in integers, so that what is added and later taken away leaves nothing behind.
type load struct {
	draw   fleet.Milliwatts
	hourly fleet.Money
}

func (l load) plus(m load) load  { return load{l.draw + m.draw, l.hourly + m.hourly} }
func (l load) minus(m load) load { return load{l.draw - m.draw, l.hourly - m.hourly} }

func (l load) between(from, to reading) Amount {
	kilowatts, hours := l.draw.Watts()/1000, to.hours-from.hours
	return Amount{
		KWh:   kilowatts * hours,
		Money: kilowatts*(to.money-from.money) + l.hourly.Amount()*hours,
		CO2Kg: kilowatts * (to.grams - from.grams) / 1000,
	}
}
