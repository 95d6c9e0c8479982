package energy

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func zoneNamed(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func utc(text string) time.Time {
	t, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return t
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(1, math.Abs(b)) }

func fileOf(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rates.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// wantHourly checks that a series is one value for each hour from an instant on, and no more.
func wantHourly(t *testing.T, text string, q *quantity, from time.Time, values ...float64) {
	t.Helper()
	s, err := readSeries(fileOf(t, text), q, zoneNamed(t, "Europe/Berlin"))
	if err != nil {
		t.Fatal(err)
	}
	if len(s.steps) != len(values) {
		t.Fatalf("got %v, want %v", s.steps, values)
	}
	for i, got := range s.steps {
		start := from.Add(time.Duration(i) * time.Hour)
		if !got.From.Equal(start) || !got.To.Equal(start.Add(time.Hour)) || !near(got.value, values[i]) {
			t.Errorf("got %v, want %v for an hour from %s", got, values[i], start)
		}
	}
}

func TestPriceSeriesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"plain":             "time,price\n2027-01-12T22:00Z,0.25\n2027-01-12T23:00Z,-0.1\n",
		"local time":        "time,price\n2027-01-12 23:00,0.25\n2027-01-13 00:00,-0.1\n",
		"UTC in the name":   "DatetimeUTC,value\n2027-01-12 22:00,0.25\n2027-01-12 23:00,-0.1\n",
		"offset in a name":  "time (UTC-5),value\n2027-01-12 17:00,0.25\n2027-01-12 18:00,-0.1\n",
		"newest first":      "price,time\n-0.1,2027-01-12T23:00Z\n0.25,2027-01-12T22:00Z\n0.25,2027-01-12T22:00Z\n",
		"German Excel":      "\ufeffDatum;Uhrzeit;Preis (ct/kWh)\r\n12.01.2027;23:00;25,0\r\n;;\r\n13.01.2027;00:00;\u221210\r\n",
		"day first":         "time,price\n12/01/2027 23:00,0.25\n13/01/2027 00:00,-0.1\n",
		"American Excel":    "Time,Price\n1/12/2027 11:00 PM,$0.25\n1/13/2027 12:00 AM,($0.10)\n",
		"ranges":            "MTU (CET/CEST),Day-ahead Price [EUR/MWh],Currency\n12.01.2027 23:00 - 13.01.2027 00:00,250,EUR\n13.01.2027 00:00 - 13.01.2027 01:00,-100,EUR\n",
		"ranges of hours":   "date,hours,price\n2027-01-12,23:00-00:00,0.25\n2027-01-13,00:00-01:00,-0.1\n",
		"unit in the title": "Spot prices in EUR/MWh\n\ntime,price\n2027-01-12T22:00Z,250\n2027-01-12T23:00Z,-100\n",
		"column of units":   "from,to,price,unit\n2027-01-12T22:00Z,2027-01-12T23:00Z,25,p/kWh\n2027-01-12T23:00Z,2027-01-13T00:00Z,-10,p/kWh\n",
		"other columns":     "row,time,price_area,co2,spot price\n1,2027-01-12T22:00Z,DK1,300,0.25\n2,2027-01-12T23:00Z,DK1,310,-0.1\n",
		"Unix time":         "timestamp\tprice\n1799791200\t0.25\n1799794800000\t-0.1\n",
		"a closing row":     "time,price\n2027-01-12T22:00Z,0.25\n2027-01-12T23:00Z,-0.1\n2027-01-13T00:00Z,n/a\n",
	} {
		t.Run(name, func(t *testing.T) { wantHourly(t, text, price, utc("2027-01-12 22:00"), 0.25, -0.1) })
	}
}

func TestCO2Units(t *testing.T) {
	for name, want := range map[string]float64{
		"Carbon Intensity": 2, "gCO2eq/kWh": 2, "co2 (kg/MWh)": 2, "co2_kg_per_kwh": 2000, "tCO2/MWh": 2000, "CO2 lbs/MWh": 0.90718474,
	} {
		t.Run(name, func(t *testing.T) {
			wantHourly(t, "time,price,"+name+"\n2027-01-12T22:00Z,7,2\n2027-01-12T23:00Z,7,0\n", co2, utc("2027-01-12 22:00"), want, 0)
		})
	}
}

func TestSeriesOnTheNightsWhenTheClocksChange(t *testing.T) {
	wantHourly(t, "time,price\n2027-10-31 01:00,1\n2027-10-31 02:00,2\n2027-10-31 02:00,3\n2027-10-31 03:00,4\n",
		price, utc("2027-10-30 23:00"), 1, 2, 3, 4)
	wantHourly(t, "start,end,price\n2027-10-31 02:00,2027-10-31 02:00,2\n2027-10-31 02:00,2027-10-31 03:00,3\n",
		price, utc("2027-10-31 00:00"), 2, 3)
	wantHourly(t, "start,end,price\n2027-03-28 01:00,2027-03-28 02:00,1\n2027-03-28 03:00,2027-03-28 04:00,2\n",
		price, utc("2027-03-28 00:00"), 1, 2)
}

func TestTheLastValueLastsByTheCalendar(t *testing.T) {
	s, err := readSeries(fileOf(t, "month,price\n2027-01-01,1\n2027-02-01,2\n2027-03-01,3\n"), price, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	if last := s.steps[2]; !last.To.Equal(utc("2027-04-01 00:00")) || s.steps[0].stretched {
		t.Errorf("got %v", s.steps)
	}
}

func TestSeriesThatAreRefused(t *testing.T) {
	const first = "2027-01-12T22:00Z"
	for text, want := range map[string]string{
		"time,price\n":                           "needs a header, and below it rows",
		first + ",1\n2027-01-12T23:00Z,2\n":      "line 1 is taken as the header, but holds a date",
		"time,price\n46399.5,1\n":                "no column below it says when each value begins",
		"end,price\n" + first + ",1\n":           "no column below it says when each value begins",
		"date,hour,price\n2027-01-12,1,1\n":      `"hour" could count from 0 or from 1`,
		"time,price\n" + first + ",1\n":          "line 2 is the only time",
		"time,co2\n" + first + ",1\n":            "names no column of price values",
		"time,buy,sell\n" + first + ",1,2\n":     `both "buy" and "sell" could hold the price`,
		"row,time,price\n1," + first + ",dear\n": `line 2 has "dear" under "price", which is not a number`,
		"time,price\n" + first + ",1e99\n":       "which no kWh comes to",
		"time;price\n" + first + ";1.234\n":      `line 2 has "1.234", which could be 1.234 or 1234`,
		"time,price\n01/02/2027,1\n":             `line 2 has "01/02/2027", which must have its year first`,
		"time,price\n2027-03-28 02:30,1\n":       "is a time that the clocks skip here",
		"time (EST),price\n2027-01-12 10:00,1\n": `mentions "EST", which is not the local zone`,

		"time,price\n" + first + ",1\nTotal,1\n":                                   `line 3 has "Total", which must be a date`,
		"time,price\n" + first + ",1\n" + first + ",2\n":                           "line 3 has the same time as line 2 and another value",
		"time;price\n" + first + ";0,5\n2027-01-13;0.5\n":                          "use one decimal mark",
		"from,to,price\n" + first + "," + first + ",1\n":                           "which is not after it begins",
		"All times UTC\n\ntime,price\n2027-01-12 10:00,1\n":                        `mentions "UTC"`,
		"time,price,unit\n" + first + ",1,EUR/MWh\n2027-01-13,1,ct/kWh\n":          "more than one unit",
		"time,price\n2027-10-31 03:00,1\n2027-10-31 02:00,2\n2027-10-31 02:00,3\n": "write the two as 2027-10-31T02:00+02:00 and 2027-10-31T02:00+01:00",
	} {
		_, err := readSeries(fileOf(t, text), price, zoneNamed(t, "Europe/Berlin"))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "rates.csv: ") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAPublicSeries(t *testing.T) {
	data := os.Getenv("NAPCTL_DATA")
	if data == "" {
		t.Skip("NAPCTL_DATA is not set")
	}
	rates, err := Tariff{CO2: Source{SeriesPath: filepath.Join(data, "grid", "gb_ci.csv")}, Zone: time.UTC}.Load()
	if err != nil {
		t.Fatal(err)
	}
	got, basis := rates.Price(Span{Interval: Interval{utc("2020-01-01 00:00"), utc("2021-01-01 00:00")}, Draw: 1e6})
	// Each of the year's values times the hours until the next, summed apart from napctl. Not all are half an hour apart.
	if want := 1870.3673; !basis.HasCO2 || math.Abs(got.CO2Kg-want) > 1e-3 {
		t.Errorf("got %v kg, want %v: %v", got.CO2Kg, want, basis)
	}
}

func FuzzSeries(f *testing.F) {
	for _, text := range []string{
		"time,price\n2027-01-12T22:00Z,0.25\n2027-01-12T23:00Z,($0.10)\n",
		"In EUR/MWh\n\nDatum;Uhrzeit;Preis\r\n12.01.2027;23:00;25,0\r\n13.01.2027;00:00;-\r\n",
		"start,end,co2 (kg/MWh)\n2027-10-31 02:00,2027-10-31 02:00,2\n2027-10-31 02:00,2027-10-31 03:00,3\n",
		"timestamp\tvalue\n1799791200\t0.25\n1799794800000\t1e2\n",
	} {
		f.Add(text)
	}
	berlin := zoneNamed(f, "Europe/Berlin")
	f.Fuzz(func(t *testing.T, text string) {
		for _, q := range []*quantity{price, co2} {
			s := &series{quantity: q, zone: berlin}
			if s.parse(text) != nil {
				continue
			}
			for i, step := range s.steps {
				if step.IsEmpty() || i > 0 && step.From.Before(s.steps[i-1].To) || !(math.Abs(step.value) < maxRate) {
					t.Fatalf("step %d of %v", i, s.steps)
				}
			}
		}
	})
}
