package energy

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
)

// Amount is the energy, the money and the CO2 of some use of power.
type Amount struct{ KWh, Money, CO2Kg float64 }

func (a Amount) plus(b Amount) Amount {
	return Amount{a.KWh + b.KWh, a.Money + b.Money, a.CO2Kg + b.CO2Kg}
}

// Basis says which parts of an Amount are known, and what was assumed.
type Basis struct {
	// If HasMoney or HasCO2 is false, that part of an Amount means nothing and must not be shown.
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

// Price returns the total of the spans, which may overlap and be in any order.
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

// meter integrates the rates: it gives the hours, money and CO2 of one kilowatt from the start of a period.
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

// load is a draw and an hourly cost. They are integers, so that adding and later subtracting one leaves no rounding error.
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
