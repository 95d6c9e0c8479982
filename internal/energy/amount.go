// Package energy turns draws into electricity, money and CO2, at flat rates or at rates that change with time. It has no
// clock, and reads nothing but series files.
package energy

import (
	"slices"

	"github.com/napctl/napctl/fleet"
)

// Amount is the energy, the money and the CO2 of some use of power.
type Amount struct{ KWh, Money, CO2Kg float64 }

// Plus returns the sum.
func (a Amount) Plus(b Amount) Amount {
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

// OnlyHourlyCosts is the note for money that has no electricity in it.
const OnlyHourlyCosts = "Money is cost_per_hour alone, since settings give no price for electricity."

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
		if !span.IsEmpty() {
			sum = sum.Plus(m.amountOf(span))
		}
	}
	return sum, basis
}

// meter integrates the rates over a period.
type meter struct{ price, co2 curve }

func (r Rates) meter(period Interval, hourlyCosts bool) (meter, Basis) {
	price, priceNotes := r.price.over(period)
	co2, co2Notes := r.co2.over(period)
	basis := Basis{HasMoney: price != nil, HasCO2: co2 != nil, Currency: r.currency, Notes: append(priceNotes, co2Notes...)}
	if r.Warning != "" {
		basis.Notes = append(basis.Notes, "Warning: "+r.Warning)
	}
	if hourlyCosts && r.price == (rate{}) {
		basis.HasMoney = true
		basis.Notes = append(basis.Notes, OnlyHourlyCosts)
	}
	return meter{price, co2}, basis
}

func (m meter) amountOf(span Span) Amount {
	kilowatts, hours := span.Draw.Watts()/1000, span.To.Sub(span.From).Hours()
	return Amount{
		KWh:   kilowatts * hours,
		Money: kilowatts*(m.price.upTo(span.To)-m.price.upTo(span.From)) + span.CostPerHour.Amount()*hours,
		CO2Kg: kilowatts * (m.co2.upTo(span.To) - m.co2.upTo(span.From)) / 1000,
	}
}
