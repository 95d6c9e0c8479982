// Package calendar finds the days on which the events of an iCalendar file (RFC 5545) take place.
// Whatever could change those days and is not understood is an error.
package calendar

import (
	"fmt"
	"slices"
	"time"

	ics "github.com/arran4/golang-ical"

	"github.com/napctl/napctl/fleet"
)

// maxOccurrences bounds the occurrences that a file's rules and lists of dates expand to.
const maxOccurrences = 200_000

// Days is the days of a calendar's events in one time zone.
type Days struct {
	// Ranges are in order, and do not touch.
	Ranges []fleet.DateRange
	// Partial names the events that count for a whole day though they cover only a part of it.
	Partial []string
	// Observances names the events that are left out because the calendar marks them as no day off.
	Observances []string
}

// span is the days from first to last, each a midnight in UTC.
type span struct{ first, last time.Time }

type reader struct {
	local *time.Location
	// zones has the zone of each TZID that has been seen.
	zones           map[string]*time.Location
	occurrenceCount int
	spans           []span
	days            Days
}

// Read returns the days of a calendar. An all-day event has its dates in every zone. Any other event has each day
// that it touches in zone. An error is a clause about the file.
func Read(text string, zone *time.Location) (Days, error) {
	events, err := parse(text)
	if err != nil {
		return Days{}, err
	}
	changes, err := changesOf(events)
	if err != nil {
		return Days{}, err
	}
	r := &reader{local: zone, zones: map[string]*time.Location{"": zone, "UTC": time.UTC}}
	for _, e := range events {
		if e.isObservance() {
			r.days.Observances = append(r.days.Observances, e.String())
		} else if err := r.add(e, changes[e.value("UID")]); err != nil {
			return Days{}, fmt.Errorf("the event %s %w", e, err)
		}
	}
	r.days.Ranges = merged(r.spans)
	return r.days, nil
}

// changesOf returns, for each UID, the RECURRENCE-ID of the events that move or cancel one occurrence.
func changesOf(events []event) (map[string][]*ics.IANAProperty, error) {
	changes := map[string][]*ics.IANAProperty{}
	versions := map[[2]string]event{}
	for _, e := range events {
		uid := e.value("UID")
		if uid == "" {
			continue
		}
		changes[uid] = append(changes[uid], e.GetProperties("RECURRENCE-ID")...)
		// Some publishers give all their events one UID, so a repeated one does not show which event is out of date.
		key := [2]string{uid, e.value("RECURRENCE-ID")}
		if other, seen := versions[key]; seen && (other.value("SEQUENCE") != e.value("SEQUENCE") || other.isCancelled != e.isCancelled) {
			return nil, fmt.Errorf("the events %s and %s are two versions with one UID: remove the older, or give it another UID", other, e)
		}
		versions[key] = e
	}
	return changes, nil
}

// add takes the days of an event, without the occurrences that other events change.
func (r *reader) add(e event, changes []*ics.IANAProperty) error {
	if e.isCancelled {
		return nil
	}
	t, err := r.timingOf(e)
	if err != nil {
		return err
	}
	all := []timing{t}
	// A changed occurrence stands for itself, though some programs copy the rule into it.
	if !e.HasProperty("RECURRENCE-ID") {
		if all, err = r.occurrences(e, t); err != nil {
			return err
		}
		removed, err := r.removalsOf(slices.Concat(e.GetProperties("EXDATE"), changes), t)
		if err != nil {
			return err
		}
		all = slices.DeleteFunc(all, removed.has)
	}
	isPartial := false
	for _, occurrence := range all {
		days, isWhole := r.daysOf(occurrence)
		r.spans, isPartial = append(r.spans, days), isPartial || !isWhole
	}
	if isPartial {
		r.days.Partial = append(r.days.Partial, e.String())
	}
	return nil
}

func (r *reader) daysOf(t timing) (days span, isWhole bool) {
	start, end := t.first, t.first.AddDate(0, 0, t.length.days).Add(t.length.exact)
	if !t.isAllDay {
		start, end = wallClock(start.In(r.local)), wallClock(end.In(r.local))
	}
	// An event that ends as it starts still has its day. Some governments write their holidays so.
	days = span{start.Truncate(day), start.Truncate(day)}
	if end.After(start) {
		days.last = end.Add(-time.Second).Truncate(day)
	}
	return days, t.isAllDay || start.Equal(days.first) && isDayEdge(end)
}

func (r *reader) countOccurrence() error {
	r.occurrenceCount++
	if r.occurrenceCount > maxOccurrences {
		return fmt.Errorf("takes the calendar past the limit of %d occurrences: end its rules with UNTIL, or export fewer events", maxOccurrences)
	}
	return nil
}

func merged(spans []span) (ranges []fleet.DateRange) {
	slices.SortFunc(spans, func(a, b span) int { return a.first.Compare(b.first) })
	date := func(t time.Time) fleet.Date { return fleet.Date{Year: t.Year(), Month: t.Month(), Day: t.Day()} }
	var reached time.Time
	for i, s := range spans {
		if i == 0 || s.first.After(reached.Add(day)) {
			ranges, reached = append(ranges, fleet.DateRange{First: date(s.first), Last: date(s.last)}), s.last
		} else if s.last.After(reached) {
			ranges[len(ranges)-1].Last, reached = date(s.last), s.last
		}
	}
	return ranges
}
