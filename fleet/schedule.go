package fleet

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

const day = 24 * time.Hour

// Schedule is open while any of its windows is. An empty one is always open.
type Schedule []Window

// Window is a span of the wall clock that recurs. Whether it is open depends
// only on what the clocks in Zone show: an hour that they skip is never in it,
// and one that they repeat is in it both times. The zero Window is always open.
//
// Days, NthDays, Dates and Except are about the day on which the window opens.
type Window struct {
	// A day must be one of Days or of NthDays, unless both are empty. It must also be in Dates, unless that is empty.
	Days          []time.Weekday
	NthDays       []NthWeekday
	Dates, Except []DateRange
	// From and To are readings of the clock, from zero to under 24 hours. The
	// window closes on the next day unless To is the later.
	From, To time.Duration
	// Zone is UTC if nil.
	Zone *time.Location
}

// IsOpen reports whether the schedule is open at t.
func (s Schedule) IsOpen(t time.Time) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(w Window) bool { return w.isOpen(t) })
}

// NextChange returns the first instant after after, and no later than limit, at
// which IsOpen differs from what it is at after. It takes time in proportion
// to the days that it passes over.
func (s Schedule) NextChange(after, limit time.Time) (time.Time, bool) {
	if len(s) == 0 {
		return time.Time{}, false
	}
	open, edges := make([]bool, len(s)), make([]time.Time, len(s))
	wasOpen := s.IsOpen(after)
	for t := after; !t.After(limit); t = slices.MinFunc(edges, time.Time.Compare) {
		for i := range s {
			if t.Equal(after) || t.Equal(edges[i]) {
				open[i], edges[i] = s[i].isOpen(t), s[i].nextEdge(t)
			}
		}
		if slices.Contains(open, true) != wasOpen {
			return t.In(after.Location()), true
		}
	}
	return time.Time{}, false
}

// Length returns how long the window is open for, on a day on which the clocks do not change.
func (w *Window) Length() time.Duration { return day - (w.From-w.To+day)%day }

// Openings yields when the window opens and closes, in order, for each opening that reaches into the time from from to to.
func (w *Window) Openings(from, to time.Time) iter.Seq2[time.Time, time.Time] {
	return func(yield func(opens, closes time.Time) bool) {
		instant := func(wall time.Time) time.Time {
			return time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, cmp.Or(w.Zone, time.UTC))
		}
		date, _ := w.wallClock(from)
		for date = date.Add(-day); instant(date.Add(w.From)).Before(to); date = date.Add(day) {
			opens, closes := instant(date.Add(w.From)), instant(date.Add(w.From+w.Length()))
			if w.opensOn(date) && closes.After(from) && closes.After(opens) && !yield(opens, closes) {
				return
			}
		}
	}
}

// wallClock returns the date in the window's zone, as a midnight in UTC, and
// the clock's reading.
func (w *Window) wallClock(t time.Time) (date time.Time, clock time.Duration) {
	_, offset := t.In(cmp.Or(w.Zone, time.UTC)).Zone()
	wall := t.UTC().Add(time.Duration(offset) * time.Second)
	date = wall.Truncate(day)
	return date, wall.Sub(date)
}

func (w *Window) isOpen(t time.Time) bool {
	date, clock := w.wallClock(t)
	switch overnight := w.To <= w.From; {
	case clock >= w.From:
		return (overnight || clock < w.To) && w.opensOn(date)
	case overnight && clock < w.To:
		return w.opensOn(date.Add(-day))
	}
	return false
}

func (w *Window) opensOn(midnight time.Time) bool {
	if len(w.Days)+len(w.NthDays) > 0 && !slices.Contains(w.Days, midnight.Weekday()) &&
		!slices.ContainsFunc(w.NthDays, func(d NthWeekday) bool { return d.matches(midnight) }) {
		return false
	}
	var date Date
	date.Year, date.Month, date.Day = midnight.Date()
	holds := func(r DateRange) bool { return r.contains(date) }
	return (len(w.Dates) == 0 || slices.ContainsFunc(w.Dates, holds)) && !slices.ContainsFunc(w.Except, holds)
}

// nextEdge returns the first instant after t at which the window could open or
// close: the clock reaches From or To, or it jumps.
func (w *Window) nextEdge(t time.Time) time.Time {
	_, clock := w.wallClock(t)
	until := func(reading time.Duration) time.Duration { return day - (clock-reading+day)%day }
	edge := t.Add(min(until(w.From), until(w.To)))
	// On the last day of a leap year, ZoneBounds can give an end that has passed.
	if _, jump := t.In(cmp.Or(w.Zone, time.UTC)).ZoneBounds(); jump.After(t) && jump.Before(edge) {
		return jump
	}
	return edge
}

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
