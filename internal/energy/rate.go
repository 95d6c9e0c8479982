package energy

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/napctl/napctl/internal/util/collect"
)

// Tariff says where the rates come from.
type Tariff struct {
	// Price is in whole units of Currency, and CO2 in grams.
	Price, CO2 Source
	Currency   string
	// Zone is that of the times in a series that name none.
	Zone *time.Location
}

// Source gives an amount for each kWh. Either part may be unset.
type Source struct {
	// Flat applies wherever the series has no value.
	Flat       float64
	SeriesPath string
}

// Rates turns energy into money and CO2. The zero value gives energy alone.
type Rates struct {
	price, co2 rate
	currency   string
	// Warning, if not empty, says that the series of prices is implausible for its unit.
	Warning string
}

// Load reads the tariff's series.
func (t Tariff) Load() (Rates, error) {
	priceRate, err := t.Price.load(price, t.Zone)
	if err != nil {
		return Rates{}, err
	}
	co2Rate, err := t.CO2.load(co2, t.Zone)
	rates := Rates{price: priceRate, co2: co2Rate, currency: t.Currency}
	if priceRate.series != nil {
		rates.Warning = priceRate.series.priceWarning(t.Currency)
	}
	return rates, err
}

func (s Source) load(q *quantity, zone *time.Location) (r rate, err error) {
	r.flat = s.Flat
	if s.SeriesPath != "" {
		r.series, err = readSeries(s.SeriesPath, q, zone)
	}
	return r, err
}

type rate struct {
	flat   float64
	series *series
}

// over returns the rate's curve and notes on what was assumed. The curve is nil unless the rate is known throughout.
func (r rate) over(period Interval) (curve, []string) {
	if r == (rate{}) || period.IsEmpty() {
		return nil, nil
	}
	s := r.series
	if s == nil {
		return curve{{from: period.From, value: r.flat}}, nil
	}
	c, missing, stretched := r.trace(period)
	if len(missing) > 0 && r.flat == 0 {
		return nil, []string{fmt.Sprintf("%s is left out, since %s has no value %s. Add the rows, choose another period, or set %s for the rest.",
			s.gives, s.path, s.describe(missing), s.flatSetting)}
	}
	// The mean shows a unit that the file did not state.
	notes := []string{fmt.Sprintf("%s follows %s, at a mean of %.6g%s per kWh.",
		s.gives, s.path, c.upTo(period.To)/period.To.Sub(period.From).Hours(), s.unitSuffix)}
	if s.zoneAssumed {
		notes = append(notes, fmt.Sprintf("%s has times with no offset, which were read as local time (%s).", s.path, period.From.In(s.zone).Format("MST")))
	}
	if len(stretched) > 0 {
		notes = append(notes, fmt.Sprintf("%s seems to lack rows, so one value lasts %s.", s.path, s.describe(stretched)))
	}
	if len(missing) > 0 {
		notes = append(notes, fmt.Sprintf("%s has no value %s, so %s is used there.", s.path, s.describe(missing), s.flatSetting))
	}
	return c, notes
}

// trace follows the series through a period, and fills what is missing with the flat rate.
func (r rate) trace(period Interval) (c curve, missing, stretched []Interval) {
	reached := period.From
	fillTo := func(t time.Time) {
		if t.After(reached) {
			c, missing = c.then(reached, r.flat), append(missing, Interval{reached, t})
		}
	}
	for _, step := range r.series.steps {
		part := step.Within(period)
		if part.IsEmpty() {
			continue
		}
		fillTo(part.From)
		c, reached = c.then(part.From, step.value), part.To
		if step.stretched {
			stretched = append(stretched, step.Interval)
		}
	}
	fillTo(period.To)
	return c, missing, stretched
}

func (s *series) describe(intervals []Interval) string {
	const layout = "2006-01-02 15:04 MST"
	one := func(i Interval) string {
		return fmt.Sprintf("from %s to %s", i.From.In(s.zone).Format(layout), i.To.In(s.zone).Format(layout))
	}
	switch len(intervals) {
	case 1:
		return one(intervals[0])
	case 2:
		return one(intervals[0]) + " and " + one(intervals[1])
	default:
		return fmt.Sprintf("%s and in %d later stretches", one(intervals[0]), len(intervals)-1)
	}
}

// At returns the price and the grams of CO2 for a kWh at an instant, or nil where neither a series nor a flat rate gives one.
func (r Rates) At(t time.Time) (price, grams *float64) {
	return r.price.at(t).orNil(), r.co2.at(t).orNil()
}

// Origin says where a rate comes from. The values are part of the stored format.
type Origin uint8

// The origins.
const (
	NoRate Origin = iota
	FlatRate
	SeriesRate
)

// Rate is an amount for each kWh.
type Rate struct {
	Value  float64
	Origin Origin
}

func (r Rate) orNil() *float64 {
	if r.Origin == NoRate {
		return nil
	}
	return &r.Value
}

func (r rate) at(t time.Time) Rate {
	if r.series != nil {
		steps := r.series.steps
		if i := sort.Search(len(steps), func(i int) bool { return steps[i].To.After(t) }); i < len(steps) && !steps[i].From.After(t) {
			return Rate{steps[i].value, SeriesRate}
		}
	}
	if r.flat == 0 {
		return Rate{}
	}
	return Rate{r.flat, FlatRate}
}

// Prices is all of the rates at one time.
type Prices struct {
	Price, CO2 Rate
	Currency   string
}

// Step has the prices from an instant on, until the next step.
type Step struct {
	From time.Time
	Prices
}

// Steps returns the prices at an instant, and each later change of them. The last step never ends.
func (r Rates) Steps(from time.Time) []Step {
	changes := []time.Time{from}
	for _, s := range []*series{r.price.series, r.co2.series} {
		for i := 0; s != nil && i < len(s.steps); i++ {
			changes = append(changes, s.steps[i].From, s.steps[i].To)
		}
	}
	changes = slices.DeleteFunc(changes, func(t time.Time) bool { return t.Before(from) })
	slices.SortFunc(changes, time.Time.Compare)
	steps := collect.Map(changes, func(t time.Time) Step { return Step{t.UTC(), Prices{r.price.at(t), r.co2.at(t), r.currency}} })
	return slices.CompactFunc(steps, func(a, b Step) bool { return a.Prices == b.Prices })
}

// curve is a rate over one period. Its running sums make an integral a binary search.
type curve []segment

type segment struct {
	from  time.Time
	value float64
	// before is the integral up to from, in value × hours.
	before float64
}

func (c curve) then(from time.Time, value float64) curve {
	next := segment{from: from, value: value}
	if len(c) > 0 {
		next.before = c[len(c)-1].upTo(from)
	}
	return append(c, next)
}

func (s segment) upTo(t time.Time) float64 { return s.before + s.value*t.Sub(s.from).Hours() }

// upTo integrates from the curve's start to t, which must be within its period.
func (c curve) upTo(t time.Time) float64 {
	if len(c) == 0 {
		return 0
	}
	return c[sort.Search(len(c), func(i int) bool { return c[i].from.After(t) })-1].upTo(t)
}
