package energy

import (
	"strings"
	"testing"
	"time"
)

func TestPrice(t *testing.T) {
	const (
		whole = "time,price\n2027-01-12T00:00Z,1\n2027-01-12T01:00Z,2\n2027-01-12T02:00Z,4\n"
		holed = "time,price\n2027-01-12T00:00Z,1\n2027-01-12T01:00Z,\n2027-01-12T02:00Z,4\n"
		ended = "from,to,price\n2027-01-12T00:00Z,2027-01-12T01:00Z,1\n2027-01-12T02:00Z,2027-01-12T03:00Z,4\n"
		skips = "time,price\n2027-01-11 22:00,1\n2027-01-11 23:00,1\n2027-01-12 00:00,1\n2027-01-12 02:00,4\n"
	)
	// 2 kW for half an hour, an hour and half an hour.
	span := Span{Interval: Interval{utc("2027-01-12 00:30"), utc("2027-01-12 02:30")}, Draw: 2e6}
	for name, c := range map[string]struct {
		flat   float64
		series string
		hourly bool
		money  float64 // Zero for none.
		note   string
	}{
		"no price":            {},
		"flat":                {flat: 0.25, money: 1},
		"flat and hourly":     {flat: 0.25, hourly: true, money: 7},
		"hourly alone":        {hourly: true, money: 6, note: "cost_per_hour alone"},
		"series":              {flat: 10, series: whole, money: 9, note: "at a mean of 2.25 per kWh"},
		"a hole that is full": {flat: 10, series: holed, money: 25, note: "from 2027-01-12 01:00 UTC to 2027-01-12 02:00 UTC, so price_per_kwh is used"},
		"a hole between ends": {flat: 10, series: ended, money: 25, note: "so price_per_kwh is used"},
		"an open hole":        {series: holed, hourly: true, note: "Money is left out"},
		"a skipped row":       {series: skips, money: 7, note: "read as local time (UTC). RATES seems to lack rows"},
	} {
		t.Run(name, func(t *testing.T) {
			tariff := Tariff{Price: Source{Flat: c.flat}, CO2: Source{Flat: 500}, Zone: time.UTC}
			if c.series != "" {
				tariff.Price.SeriesPath = fileOf(t, c.series)
			}
			rates, err := tariff.Load()
			if err != nil {
				t.Fatal(err)
			}
			span := span
			if c.hourly {
				span.CostPerHour = 3e9
			}
			got, basis := rates.Price(span)
			if !near(got.KWh, 4) || !basis.HasCO2 || !near(got.CO2Kg, 2) || basis.HasMoney != (c.money != 0) || basis.HasMoney && !near(got.Money, c.money) {
				t.Errorf("got %+v on %+v, want money %v", got, basis, c.money)
			}
			notes, want := strings.Join(basis.Notes, " "), strings.ReplaceAll(c.note, "RATES", tariff.Price.SeriesPath)
			if !strings.Contains(notes, want) || want == "" && notes != "" {
				t.Errorf("got the notes %q, want %q", notes, want)
			}
		})
	}
}

func TestPriceAddsSpansInAnyOrder(t *testing.T) {
	got, _ := Rates{price: rate{flat: 2}}.Price(
		Span{Interval: Interval{utc("2027-01-12 05:00"), utc("2027-01-12 06:00")}, Draw: 1e6},
		Span{Draw: 9e6},
		Span{Interval: Interval{utc("2027-01-12 02:00"), utc("2027-01-12 06:00")}, Draw: 5e5},
	)
	if want := (Amount{KWh: 3, Money: 6}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
