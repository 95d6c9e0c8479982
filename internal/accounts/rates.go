package accounts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/util/phrase"
)

// rateFinder gives a report the rates that were recorded, fills in the time that has none, and keeps count for the report's notes.
type rateFinder struct {
	present      energy.Rates
	presentSteps []energy.Step
	first        energy.Prices

	price, co2                 rateTally
	currencies                 []string
	hasCooling, hasHourlyCosts bool
}

// rateTally has the hours of a report by where one of its rates came from.
type rateTally struct {
	known, missing float64
	// open is the part of known that has the present rate because none was recorded. edited has a rate that the settings no longer give.
	open, edited float64
	// sum is of the rate times its hours.
	sum float64
}

func newRateFinder(present energy.Rates, first energy.Prices, from time.Time) *rateFinder {
	return &rateFinder{present: present, presentSteps: present.Steps(from), first: first}
}

// choose returns the rate for some hours. Time that had no rate takes a series, which may have been published later, or
// else the first flat rate that the site set.
func (t *rateTally) choose(hours float64, recorded, first, present energy.Rate) energy.Rate {
	chosen := cmp.Or(recorded, first, present)
	if recorded.Origin == energy.NoRate && (present.Origin == energy.SeriesRate || first.Origin == energy.NoRate) {
		chosen = present
		t.open += hours
	}
	if chosen.Origin == energy.NoRate {
		t.missing, t.open = t.missing+hours, t.open-hours
	} else {
		t.known, t.sum = t.known+hours, t.sum+hours*chosen.Value
	}
	if chosen != present {
		t.edited += hours
	}
	return chosen
}

// ratesOf returns a day's rates, which are right within the covered time.
func (f *rateFinder) ratesOf(d *Day, covered energy.Interval) (rates []rateChange) {
	for i, recorded := range d.Rates {
		span := energy.Interval{From: d.timeAt(recorded.At), To: covered.To}
		if i+1 < len(d.Rates) {
			span.To = d.timeAt(d.Rates[i+1].At)
		}
		for span = span.Within(covered); !span.IsEmpty(); {
			steps, end := stepsFrom(f.presentSteps, span.From), span.To
			if len(steps) > 1 && steps[1].From.Before(end) {
				end = steps[1].From
			}
			change, hours := recorded, end.Sub(span.From).Hours()
			change.At = d.offsetOf(span.From)
			change.Price = f.price.choose(hours, recorded.Price, f.first.Price, steps[0].Price)
			change.CO2 = f.co2.choose(hours, recorded.CO2, f.first.CO2, steps[0].CO2)
			if recorded.Currency != "" && !slices.Contains(f.currencies, recorded.Currency) {
				f.currencies = append(f.currencies, recorded.Currency)
			}
			rates, f.hasCooling, span.From = append(rates, change), f.hasCooling || change.Cooling > 0, end
		}
	}
	rates[0].At = 0
	return rates
}

func (f *rateFinder) basis(covered energy.Interval) energy.Basis {
	// The notes on the series files hold as long as those still give the rates that were recorded.
	_, basis := f.present.Price(energy.Span{Interval: covered})
	if f.price.edited+f.co2.edited > 0 {
		basis.Notes = slices.Concat(f.price.notes("Cost", "price", phrase.If(len(f.currencies) == 1, " "+strings.Join(f.currencies, ""))), f.co2.notes("CO2", "CO2 figure", " g"))
	}
	basis.HasMoney, basis.HasCO2 = f.price.known > 0 && f.price.missing == 0, f.co2.known > 0 && f.co2.missing == 0
	if f.hasHourlyCosts && f.price.known == 0 {
		basis.HasMoney, basis.Notes = true, append(basis.Notes, energy.OnlyHourlyCosts)
	}
	if hours := max(f.price.open, f.co2.open); hours > 0.05 {
		basis.Notes = append(basis.Notes, fmt.Sprintf("No rate was recorded for %.1f hours, so the present settings apply there. Editing them changes those hours.", hours))
	}
	switch len(f.currencies) {
	case 0:
	case 1:
		basis.Currency = f.currencies[0]
	default:
		basis.HasMoney = false
		basis.Notes = append(basis.Notes, fmt.Sprintf("Cost is left out, since the currency changed from %s to %s. Choose a time before or after that.", f.currencies[0], f.currencies[1]))
	}
	return basis
}

func (t *rateTally) notes(subject, rate, unit string) []string {
	switch {
	case t.known == 0:
		return nil
	case t.missing > 0:
		return []string{fmt.Sprintf("%s is left out, since %.1f hours have no %s. Choose another period, or set a flat rate for them.", subject, t.missing, rate)}
	default:
		return []string{fmt.Sprintf("%s is at the rates that were recorded at the time, with a mean of %.4g%s per kWh.", subject, t.sum/t.known, unit)}
	}
}
