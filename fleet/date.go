package fleet

import (
	"cmp"
	"time"
)

// Date is a day of the calendar. With no Year it is that day of every year.
type Date struct {
	Year  int
	Month time.Month
	Day   int
}

func (d Date) compare(other Date) int {
	return cmp.Or(cmp.Compare(d.Year, other.Year), cmp.Compare(d.Month, other.Month), cmp.Compare(d.Day, other.Day))
}

// DateRange is the days from First to Last, both included. Both have a Year or
// neither does, and then a Last before First is in the next year.
type DateRange struct{ First, Last Date }

func (r DateRange) contains(d Date) bool {
	yearly := r.First.Year == 0
	if yearly {
		d.Year = 0
	}
	begun, unfinished := r.First.compare(d) <= 0, d.compare(r.Last) <= 0
	if yearly && r.Last.compare(r.First) < 0 {
		return begun || unfinished
	}
	return begun && unfinished
}

// NthWeekday is one day of each month, such as its first Thursday.
type NthWeekday struct {
	Day time.Weekday
	// Nth is from 1 to 5, or -1 for the last.
	Nth int
}

func (d NthWeekday) matches(t time.Time) bool {
	const week = 7
	if t.Weekday() != d.Day {
		return false
	}
	if d.Nth < 0 {
		return t.AddDate(0, 0, week).Month() != t.Month()
	}
	return (t.Day()-1)/week+1 == d.Nth
}
