package calendar

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"
)

// event is a VEVENT. The errors about one are clauses that follow its name.
type event struct {
	*ics.VEvent
	isCancelled bool
}

func (e event) value(name ics.ComponentProperty) string {
	if p := e.GetProperty(name); p != nil {
		return p.Value
	}
	return ""
}

func (e event) String() string {
	name := fmt.Sprintf("%.60q", cmp.Or(e.value("SUMMARY"), e.value("UID")))
	if start := e.value("DTSTART"); start != "" {
		name += fmt.Sprintf(" of %.8s", start)
	}
	return name
}

// isObservance recognises the days such as Halloween, which Google's English holiday calendars list beside the days off.
func (e event) isObservance() bool {
	first, _, _ := strings.Cut(e.value("DESCRIPTION"), "\n")
	return strings.HasPrefix(first, "Observance") && strings.HasSuffix(e.value("UID"), "@google.com")
}

// timing is when an event first takes place, and for how long.
type timing struct {
	// first is in the event's own zone. For an all-day event it is a midnight in UTC.
	first    time.Time
	isAllDay bool
	length   length
}

func (r *reader) timingOf(e event) (t timing, err error) {
	starts, ends := e.GetProperties("DTSTART"), e.GetProperties("DTEND")
	lengths := len(ends) + len(e.GetProperties("DURATION"))
	if len(ends) > 0 && e.value("DURATION") == "PT0S" {
		lengths-- // Thunderbird writes that beside the end of a moved occurrence.
	}
	if len(starts) != 1 || lengths > 1 {
		return t, errors.New("must have one DTSTART, and at most one DTEND or DURATION")
	}
	start, err := parseStamp(starts[0], starts[0].Value)
	if err != nil {
		return t, err
	}
	// Outlook may write an all-day event as midnights in its author's zone.
	t.isAllDay = start.isDate || e.value("X-MICROSOFT-CDO-ALLDAYEVENT") == "TRUE" && start.wall.Equal(start.wall.Truncate(day))
	if t.first, err = r.place(start, t); err != nil {
		return t, err
	}
	if len(ends) > 0 {
		t.length, err = r.lengthUntil(ends[0], ends[0].Value, t)
	} else if e.HasProperty("DURATION") {
		t.length, err = parseLength(e.value("DURATION"))
	}
	return t, err
}

// place returns the instant of a stamp or, for an all-day event, the midnight in UTC of its date.
func (r *reader) place(s stamp, t timing) (time.Time, error) {
	if !t.isAllDay {
		return r.instant(s)
	}
	date, isSure := r.dateOf(s)
	if !isSure {
		return date, errNoDay(s)
	}
	return date, nil
}

// dateOf returns the date that a stamp of an all-day event stands for. Some programs write such a date as the time
// in UTC of their own midnight. That tells the date for sure only if it is midnight in the reader's zone too.
func (r *reader) dateOf(s stamp) (date time.Time, isSure bool) {
	if s.tzid != "UTC" || isDayEdge(s.wall) {
		return s.wall.Truncate(day), true
	}
	local := wallOf(s.wall.In(r.local))
	return local.Truncate(day), isDayEdge(local)
}

func errNoDay(s stamp) error {
	return fmt.Errorf("lasts all day but has the time %sZ, whose day depends on the zone: write a date, or set timezone to the calendar's zone",
		s.wall.Format("20060102T150405"))
}

// lengthUntil returns the length from t.first to an end, which is itself no part of the event.
func (r *reader) lengthUntil(p *ics.IANAProperty, text string, t timing) (length, error) {
	end, err := parseStamp(p, text)
	if err != nil {
		return length{}, err
	}
	last, err := r.place(end, t)
	if err != nil {
		return length{}, err
	}
	if last.Before(t.first) {
		return length{}, errors.New("ends before it starts")
	}
	if !t.isAllDay {
		return length{exact: last.Sub(t.first)}, nil
	}
	days := int((last.Unix() - t.first.Unix()) / int64(day.Seconds()))
	if end.wall.Sub(last) >= time.Second && end.tzid != "UTC" || end.wall.Sub(last) >= day-time.Minute {
		days++ // It ends in the course of that day, as at 23:59.
	}
	return length{days: days}, nil
}
