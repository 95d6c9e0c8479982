package accounts

import (
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/util/timetext"
)

// Unit is a kind of calendar period.
type Unit string

// The units. Weeks are those of ISO 8601, which begin on Monday.
const (
	Whole   Unit = ""
	ByDay   Unit = "day"
	ByWeek  Unit = "week"
	ByMonth Unit = "month"
	ByYear  Unit = "year"
)

// Period is the part of a calendar period that a report covers.
type Period struct {
	// Name is like 2027-03-28, 2027-W12, 2027-03 or 2027, and empty for a Whole.
	Name string
	energy.Interval
}

func (u Unit) divide(whole energy.Interval, zone *time.Location) []Period {
	if u == Whole {
		return []Period{{Interval: whole}}
	}
	var periods []Period
	year, month, day := whole.From.In(zone).Date()
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	for from := whole.From; from.Before(whole.To); {
		name, next := u.periodOf(date)
		if part := (energy.Interval{From: from, To: startOfDay(next, zone)}).Within(whole); !part.IsEmpty() {
			periods, from = append(periods, Period{name, part}), part.To
		}
		date = next
	}
	return periods
}

// periodOf names the period that holds a date, and returns the first date of the next period.
func (u Unit) periodOf(date time.Time) (name string, next time.Time) {
	switch u {
	case ByYear:
		return date.Format("2006"), date.AddDate(0, 0, 1-date.YearDay()).AddDate(1, 0, 0)
	case ByMonth:
		return date.Format("2006-01"), date.AddDate(0, 1, 1-date.Day())
	case ByWeek:
		year, week := date.ISOWeek()
		return fmt.Sprintf("%d-W%02d", year, week), date.AddDate(0, 0, 7-(int(date.Weekday())+6)%7)
	default:
		return date.Format(time.DateOnly), date.AddDate(0, 0, 1)
	}
}

// startOfDay handles the zones whose clocks skip midnight or pass it twice, where time.Date may give either side. A date
// that a zone skipped begins when the next date does.
func startOfDay(date time.Time, zone *time.Location) time.Time {
	start, err := timetext.ParseInstant(date.Format(time.DateOnly), zone)
	if errors.Is(err, timetext.ErrSkipped) {
		return startOfDay(date.AddDate(0, 0, 1), zone)
	}
	return start
}
