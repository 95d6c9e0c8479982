package energy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
)

func TestPeriods(t *testing.T) {
	for _, c := range []struct {
		unit           Unit
		zone, from, to string
		want           string
	}{
		{Day, "Europe/Berlin", "2027-03-27 12:00", "2027-03-29 00:00", "[2027-03-27=11 2027-03-28=23 2027-03-29=2]"},
		{Day, "Europe/Berlin", "2027-10-30 22:00", "2027-10-31 23:00", "[2027-10-31=25]"},
		{Day, "America/Santiago", "2024-09-07 04:00", "2024-09-09 03:00", "[2024-09-07=24 2024-09-08=23]"}, // No midnight.
		{Day, "Pacific/Apia", "2011-12-29 10:00", "2011-12-31 10:00", "[2011-12-29=24 2011-12-31=24]"},     // No 30th.
		{Week, "UTC", "2027-01-02 00:00", "2027-01-12 00:00", "[2026-W53=48 2027-W01=168 2027-W02=24]"},
		{Month, "UTC", "2028-01-31 00:00", "2028-03-02 00:00", "[2028-01=24 2028-02=696 2028-03=24]"},
		{Year, "UTC", "2028-02-29 00:00", "2029-01-02 00:00", "[2028=7368 2029=24]"},
	} {
		var got []string
		for _, p := range c.unit.divide(Interval{utc(c.from), utc(c.to)}, zoneNamed(t, c.zone)) {
			got = append(got, fmt.Sprintf("%s=%v", p.Name, p.To.Sub(p.From).Hours()))
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("by %s in %s: got %v, want %s", c.unit, c.zone, got, c.want)
		}
	}
}

// TestReportAgreesWithCountingEachHour has every change and every rate fall on a whole hour.
func TestReportAgreesWithCountingEachHour(t *testing.T) {
	const hours = 400
	origin, berlin := utc("2027-03-20 00:00"), zoneNamed(t, "Europe/Berlin")
	at := func(hour int) time.Time { return origin.Add(time.Duration(hour) * time.Hour) }
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		prices := &series{quantity: price, zone: berlin}
		for hour := range hours {
			prices.steps = append(prices.steps, step{Interval: Interval{at(hour), at(hour + 1)}, value: random.Float64() - 0.2})
		}
		in := Input{
			Asked: Interval{at(random.IntN(100)), at(hours - random.IntN(100))},
			Rates: Rates{price: rate{series: prices}, co2: rate{flat: 300}},
			Every: []Unit{Whole, Day, Week, Month}[seed%4], ByTag: true, Zone: berlin,
		}
		for range 6 {
			node := Node{Node: &fleet.Node{
				Watts: 10_000 + fleet.Milliwatts(random.IntN(1e6)), StandbyWatts: fleet.Milliwatts(random.IntN(10_000)),
				CostPerHour: fleet.Money(random.IntN(2)) * 1e8, Tags: []string{"a", "b", "a"}[:random.IntN(4)],
			}}
			for hour := random.IntN(200); hour < hours; hour += random.IntN(60) {
				node.Changes = append(node.Changes, Change{at(hour), fleet.Power(random.IntN(3))})
			}
			in.Nodes = append(in.Nodes, node)
		}
		report, err := NewReport(in)
		if err != nil || len(report.Rows) == 0 || !report.Total.To.Equal(in.Asked.To) {
			t.Fatalf("seed %d: got %+v, %v", seed, report, err)
		}
		if missed := countHours(Row{Period: Period{Interval: Interval{in.Asked.From, report.Total.From}}}, in.Nodes, prices); missed.HoursOn+missed.HoursOff > 0 {
			t.Fatalf("seed %d: the report leaves out %+v", seed, missed)
		}
		for _, got := range append(report.Rows, report.Total) {
			want := countHours(got, in.Nodes, prices)
			if got.Nodes != want.Nodes || !alike(got.Used, want.Used) || !alike(got.Saved, want.Saved) ||
				!near(got.HoursOn, want.HoursOn) || !near(got.HoursOff, want.HoursOff) || !near(got.HoursUnknown, want.HoursUnknown) {
				t.Fatalf("seed %d:\n got %+v\nwant %+v", seed, got, want)
			}
		}
	}
}

func TestAReportWithTooManyRowsIsRefused(t *testing.T) {
	from := utc("2020-01-01 00:00")
	in := Input{Asked: Interval{from, from.AddDate(0, 0, 1000)}, Every: Day, ByTag: true, Zone: time.UTC}
	for i := range 500 {
		in.Nodes = append(in.Nodes, Node{&fleet.Node{Tags: []string{fmt.Sprint("rack", i)}}, []Change{{from, fleet.On}}})
	}
	if _, err := NewReport(in); err == nil || !strings.Contains(err.Error(), "501000 rows") {
		t.Errorf("got %v", err)
	}
}

func alike(a, b Amount) bool {
	return near(a.KWh, b.KWh) && near(a.Money, b.Money) && near(a.CO2Kg, b.CO2Kg)
}

func countHours(of Row, nodes []Node, prices *series) Row {
	var row Row
	for _, node := range nodes {
		if of.Group == Tagged && !slices.Contains(node.Tags, of.Tag) || of.Group == Untagged && len(node.Tags) > 0 {
			continue
		}
		row.Nodes++
		for _, hour := range prices.steps {
			if hour.From.Before(of.From) || hour.To.After(of.To) {
				continue
			}
			var power fleet.Power
			for _, change := range node.Changes {
				if !change.Time.After(hour.From) {
					power = change.Power
				}
			}
			amount := func(draw fleet.Milliwatts, hourly fleet.Money) Amount {
				kWh := float64(draw) / 1e6
				return Amount{kWh, kWh*hour.value + hourly.Amount(), kWh * 0.3}
			}
			switch power {
			case fleet.Unknown:
				row.HoursUnknown++
			case fleet.On:
				row.HoursOn++
				row.Used = row.Used.plus(amount(node.Watts, node.CostPerHour))
			case fleet.Off:
				row.HoursOff++
				row.Used = row.Used.plus(amount(node.StandbyWatts, 0))
				row.Saved = row.Saved.plus(amount(node.Watts-node.StandbyWatts, node.CostPerHour))
			}
		}
	}
	return row
}
