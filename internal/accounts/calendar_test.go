package accounts

import (
	"fmt"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/energy"
)

func utc(text string) time.Time {
	t, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return t
}

func zoneNamed(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	must(t, err)
	return zone
}

func TestPeriods(t *testing.T) {
	for _, c := range []struct {
		unit           Unit
		zone, from, to string
		want           string
	}{
		{ByDay, "Europe/Berlin", "2027-03-27 12:00", "2027-03-29 00:00", "[2027-03-27=11 2027-03-28=23 2027-03-29=2]"},
		{ByDay, "Europe/Berlin", "2027-10-30 22:00", "2027-10-31 23:00", "[2027-10-31=25]"},
		{ByDay, "America/Santiago", "2024-09-07 04:00", "2024-09-09 03:00", "[2024-09-07=24 2024-09-08=23]"}, // No midnight.
		{ByDay, "Pacific/Apia", "2011-12-29 10:00", "2011-12-31 10:00", "[2011-12-29=24 2011-12-31=24]"},     // No 30th.
		{ByWeek, "UTC", "2027-01-02 00:00", "2027-01-12 00:00", "[2026-W53=48 2027-W01=168 2027-W02=24]"},
		{ByMonth, "UTC", "2028-01-31 00:00", "2028-03-02 00:00", "[2028-01=24 2028-02=696 2028-03=24]"},
		{ByYear, "UTC", "2028-02-29 00:00", "2029-01-02 00:00", "[2028=7368 2029=24]"},
	} {
		var got []string
		for _, p := range c.unit.divide(energy.Interval{From: utc(c.from), To: utc(c.to)}, zoneNamed(t, c.zone)) {
			got = append(got, fmt.Sprintf("%s=%v", p.Name, p.To.Sub(p.From).Hours()))
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("by %s in %s: got %v, want %s", c.unit, c.zone, got, c.want)
		}
	}
}
