package fleet_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/napctl/napctl/fleet"
)

const day = 24 * time.Hour

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	z, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return z
}

const utcLayout = "2006-01-02 15:04"

func utc(t *testing.T, text string) time.Time {
	t.Helper()
	instant, err := time.Parse(utcLayout, text)
	if err != nil {
		t.Fatal(err)
	}
	return instant
}

func days(first, last fleet.Date) []fleet.DateRange {
	return []fleet.DateRange{{First: first, Last: last}}
}

func date(year int, month time.Month, day int) fleet.Date {
	return fleet.Date{Year: year, Month: month, Day: day}
}

// In 2027, Berlin skips 02:00 to 03:00 on 28 March and repeats it on 31 October,
// both at 01:00 UTC.
func TestScheduleOpensAndCloses(t *testing.T) {
	const h, half = time.Hour, 30 * time.Minute
	berlin := zone(t, "Europe/Berlin")
	saturday, monday := []time.Weekday{time.Saturday}, []time.Weekday{time.Monday}
	for _, c := range []struct {
		name     string
		schedule fleet.Schedule
		// The schedule is shut at from. changes, in UTC, are all that there are for span.
		from    string
		span    time.Duration
		changes []string
	}{
		{"from a skipped time", fleet.Schedule{{From: 2 * h, To: 6 * h, Zone: berlin}},
			"2027-03-27 12:00", day, []string{"2027-03-28 01:00", "2027-03-28 04:00"}},
		{"to a skipped time", fleet.Schedule{{From: 22 * h, To: 2*h + half, Zone: berlin}},
			"2027-03-27 12:00", day, []string{"2027-03-27 21:00", "2027-03-28 01:00"}},
		{"within the skipped hour", fleet.Schedule{{From: 2 * h, To: 3 * h, Zone: berlin}},
			"2027-03-27 12:00", 2 * day, []string{"2027-03-29 00:00", "2027-03-29 01:00"}},
		{"the short night", fleet.Schedule{{Days: saturday, From: 22 * h, To: 6 * h, Zone: berlin}},
			"2027-03-25 12:00", 7 * day, []string{"2027-03-27 21:00", "2027-03-28 04:00"}},
		{"the long night", fleet.Schedule{{Days: saturday, From: 22 * h, To: 6 * h, Zone: berlin}},
			"2027-10-28 12:00", 7 * day, []string{"2027-10-30 20:00", "2027-10-31 05:00"}},
		{"the repeated hour", fleet.Schedule{{From: 2 * h, To: 3 * h, Zone: berlin}},
			"2027-10-30 12:00", day, []string{"2027-10-31 00:00", "2027-10-31 02:00"}},
		{"half of the repeated hour", fleet.Schedule{{From: 2 * h, To: 2*h + half, Zone: berlin}},
			"2027-10-30 12:00", day, []string{"2027-10-31 00:00", "2027-10-31 00:30", "2027-10-31 01:00", "2027-10-31 01:30"}},
		{"a day whose midnight is skipped", fleet.Schedule{{Days: []time.Weekday{time.Sunday}, Zone: zone(t, "America/Sao_Paulo")}},
			"2018-11-03 00:00", 3 * day, []string{"2018-11-04 03:00", "2018-11-05 02:00"}},
		{"a Monday that is Sunday in UTC", fleet.Schedule{{Days: monday, From: 8 * h, To: 10 * h, Zone: zone(t, "Pacific/Auckland")}},
			"2027-01-01 00:00", 7 * day, []string{"2027-01-03 19:00", "2027-01-03 21:00"}},
		{"a Monday that is Tuesday in UTC", fleet.Schedule{{Days: monday, From: 20 * h, Zone: zone(t, "America/Los_Angeles")}},
			"2027-01-01 00:00", 7 * day, []string{"2027-01-05 04:00", "2027-01-05 08:00"}},
		{"windows that touch or overlap", fleet.Schedule{{From: 8 * h, To: 12 * h}, {From: 12 * h, To: 15 * h}, {From: 14 * h, To: 18 * h}},
			"2027-01-01 00:00", day, []string{"2027-01-01 08:00", "2027-01-01 18:00"}},
		{"a night that ends on a holiday", fleet.Schedule{{From: 22 * h, To: 6 * h, Except: days(date(0, 12, 25), date(0, 12, 26))}},
			"2027-12-24 12:00", 3 * day, []string{"2027-12-24 22:00", "2027-12-25 06:00"}},
		{"dates round the new year", fleet.Schedule{{Dates: days(date(0, 12, 24), date(0, 1, 2)), Except: days(date(2027, 12, 31), date(2027, 12, 31))}},
			"2027-06-01 00:00", 365 * day, []string{"2027-12-24 00:00", "2027-12-31 00:00", "2028-01-01 00:00", "2028-01-03 00:00"}},
		{"days and dates together", fleet.Schedule{{Days: monday, Dates: days(date(2027, 2, 2), date(2027, 2, 14))}},
			"2027-01-01 00:00", 800 * day, []string{"2027-02-08 00:00", "2027-02-09 00:00"}},
		{"the leap day", fleet.Schedule{{Dates: days(date(0, 2, 29), date(0, 2, 29)), Zone: berlin}},
			"2037-01-01 00:00", 1600 * day, []string{"2040-02-28 23:00", "2040-02-29 23:00"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The zone that an instant is held in stands for the host's.
			at := utc(t, c.from).In(zone(t, "Asia/Kathmandu"))
			limit := at.Add(c.span)
			var got []string
			for {
				if open := c.schedule.IsOpen(at); open != (len(got)%2 == 1) {
					t.Fatalf("at %v, IsOpen is %v", at, open)
				}
				var found bool
				at, found = c.schedule.NextChange(at, limit)
				if !found {
					break
				}
				got = append(got, at.UTC().Format(utcLayout))
			}
			if !slices.Equal(got, c.changes) {
				t.Errorf("it changes at %q, want %q", got, c.changes)
			}
		})
	}
}

func TestNextChangeIncludesItsLimit(t *testing.T) {
	schedule, opens := fleet.Schedule{{From: time.Hour, To: 2 * time.Hour}}, utc(t, "2027-01-01 01:00")
	if got, found := schedule.NextChange(opens.Add(-1), opens); !found || !got.Equal(opens) {
		t.Errorf("got %v, %v", got, found)
	}
	if got, found := schedule.NextChange(opens.Add(-time.Hour), opens.Add(-1)); found {
		t.Errorf("got %v, which is past the limit", got)
	}
}

func TestScheduleWithNoConditionIsAlwaysOpen(t *testing.T) {
	at := utc(t, "2027-01-01 00:00")
	for _, schedule := range []fleet.Schedule{nil, {{}}} {
		if _, changes := schedule.NextChange(at, at.Add(400*day)); changes || !schedule.IsOpen(at) {
			t.Errorf("%v is not always open", schedule)
		}
	}
}

// step divides every offset, From and To here, so nothing changes between two steps.
const step = 15 * time.Minute

func randomWindow(random *rand.Rand, zones []*time.Location, near time.Time) fleet.Window {
	// Half of the readings fall in the small hours, when clocks change.
	reading := func() time.Duration { return step * time.Duration(random.IntN([]int{16, 96}[random.IntN(2)])) }
	dates := func() []fleet.DateRange {
		first := near.AddDate(0, 0, random.IntN(6)-2)
		r := days(date(first.Date()), date(first.AddDate(0, 0, random.IntN(3)).Date()))
		if random.IntN(2) == 0 {
			r[0].First.Year, r[0].Last.Year = 0, 0
		}
		return r[:random.IntN(2)]
	}
	w := fleet.Window{From: reading(), To: reading(), Zone: zones[random.IntN(len(zones))], Dates: dates(), Except: dates()}
	for range random.IntN(6) {
		w.Days = append(w.Days, time.Weekday(random.IntN(7)))
	}
	return w
}

func TestNextChangeAgreesWithIsOpen(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	// Each starts shortly before something odd: an hour or half an hour skipped or
	// repeated, a midnight, a whole day left out, the end of a leap year.
	starts := [][2]string{
		{"Europe/Berlin", "2027-03-26 00:00"}, {"Europe/Berlin", "2027-10-29 00:00"}, {"Europe/Berlin", "2040-12-29 00:00"},
		{"America/New_York", "2027-03-12 00:00"}, {"America/New_York", "2028-12-29 00:00"},
		{"Australia/Lord_Howe", "2027-04-02 00:00"}, {"Australia/Lord_Howe", "2027-10-01 00:00"},
		{"America/Sao_Paulo", "2018-02-16 00:00"}, {"America/Sao_Paulo", "2018-11-02 00:00"}, {"Pacific/Apia", "2011-12-28 00:00"},
	}
	kathmandu := zone(t, "Asia/Kathmandu")
	for _, start := range starts {
		z, first := zone(t, start[0]), utc(t, start[1])
		limit := first.Add(5 * day)
		for range 150 {
			var schedule fleet.Schedule
			for range 1 + random.IntN(3) {
				schedule = append(schedule, randomWindow(random, []*time.Location{z, z, z, kathmandu, nil}, first))
			}
			var want time.Time
			for at := limit; at.After(first); at = at.Add(-step) {
				before := at.Add(-1 - time.Duration(random.Int64N(int64(step))))
				if schedule.IsOpen(before) != schedule.IsOpen(at) {
					want = at
				}
				if got, found := schedule.NextChange(before, limit); !got.Equal(want) || found == want.IsZero() {
					t.Fatalf("after %v, %+v changes at %v, want %v", before, schedule, got, want)
				}
			}
		}
	}
}
