package calendar

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"

	"github.com/napctl/napctl/internal/util/phrase"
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
	name, start := cmp.Or(e.value("SUMMARY"), e.value("UID")), e.value("DTSTART")
	return fmt.Sprintf("%.60q", name) + phrase.If(start != "", fmt.Sprintf(" of %.8s", start))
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
	start, err := parseDateTime(starts[0], starts[0].Value)
	if err != nil {
		return t, err
	}
	// Outlook may write an all-day event as midnights in its author's zone.
	t.isAllDay = start.isDate || e.value("X-MICROSOFT-CDO-ALLDAYEVENT") == "TRUE" && start.wall.Equal(start.wall.Truncate(day))
	if t.first, err = r.resolve(start, t); err != nil {
		return t, err
	}
	if len(ends) > 0 {
		t.length, err = r.lengthUntil(ends[0], ends[0].Value, t)
	} else if e.HasProperty("DURATION") {
		t.length, err = parseLength(e.value("DURATION"))
	}
	return t, err
}

// resolve returns the instant of a dateTime. For an all-day event it returns midnight UTC of the date.
func (r *reader) resolve(s dateTime, t timing) (time.Time, error) {
	if !t.isAllDay {
		return r.instant(s)
	}
	date, isSure := r.dateOf(s)
	if !isSure {
		return date, errNoDay(s)
	}
	return date, nil
}

// dateOf returns the date that a dateTime of an all-day event stands for. Some programs write such a date as their own
// midnight in UTC. The date is then certain only if that is midnight in the reader's zone too.
func (r *reader) dateOf(s dateTime) (date time.Time, isSure bool) {
	if s.tzid != "UTC" || isDayEdge(s.wall) {
		return s.wall.Truncate(day), true
	}
	local := wallClock(s.wall.In(r.local))
	return local.Truncate(day), isDayEdge(local)
}

func errNoDay(s dateTime) error {
	return fmt.Errorf("lasts all day but has the time %sZ, whose day depends on the zone: write a date, or set timezone to the calendar's zone",
		s.wall.Format("20060102T150405"))
}

// lengthUntil returns the length from t.first to an end, which is itself no part of the event.
func (r *reader) lengthUntil(p *ics.IANAProperty, text string, t timing) (length, error) {
	end, err := parseDateTime(p, text)
	if err != nil {
		return length{}, err
	}
	last, err := r.resolve(end, t)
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

const day = 24 * time.Hour

// dateTime is a date, or a date and a time, as a calendar writes it.
type dateTime struct {
	// wall is the reading of the clock, held as UTC.
	wall   time.Time
	isDate bool
	// tzid is "UTC" for a time that ends in Z. It is empty for a date, and for a time that is the same in every zone.
	tzid string
}

func parseDateTime(p *ics.IANAProperty, text string) (dateTime, error) {
	text = strings.TrimSpace(text)
	if wall, err := time.Parse("20060102", text); err == nil && wall.Year() > 0 {
		return dateTime{wall: wall, isDate: true}, nil
	}
	local, isUTC := strings.CutSuffix(text, "Z")
	wall, err := time.Parse("20060102T150405", local)
	if err != nil || wall.Year() == 0 {
		return dateTime{}, fmt.Errorf("has the %s %.40q, which is no date such as 20270503 or time such as 20270503T140000", p.IANAToken, text)
	}
	if isUTC {
		return dateTime{wall: wall, tzid: "UTC"}, nil
	}
	return dateTime{wall: wall, tzid: parameter(p, "TZID")}, nil
}

func parameter(p *ics.IANAProperty, name string) string {
	for key, values := range p.ICalParameters {
		if strings.EqualFold(key, name) {
			return strings.Join(values, ",")
		}
	}
	return ""
}

// wallClock returns the local time of t, held as UTC. inZone is its inverse.
func wallClock(t time.Time) time.Time { return inZone(t, time.UTC) }

func inZone(wall time.Time, zone *time.Location) time.Time {
	return time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, zone)
}

// isDayEdge reports whether a clock is at the first second of a day, or in its last minute.
func isDayEdge(wall time.Time) bool {
	clock := wall.Sub(wall.Truncate(day))
	return clock == 0 || clock >= day-time.Minute
}

// placeName finds an IANA name, also behind a prefix such as /mozilla.org/20050126_1/.
var placeName = regexp.MustCompile(`^[A-Z][\w+-]*$|(?:[A-Z][\w+-]*/)+[A-Z][\w+-]*$`)

// zone returns the time zone of a dateTime, which is the reader's zone if it names none.
func (r *reader) zone(s dateTime) (*time.Location, error) {
	if zone := r.zones[s.tzid]; zone != nil {
		return zone, nil
	}
	zone := ics.WindowsTimezoneToIANA(s.tzid)
	if name := placeName.FindString(s.tzid); zone == nil && name != "" && name != "Local" {
		zone, _ = time.LoadLocation(name) // Then there is no zone, which is reported below.
	}
	if zone == nil {
		return nil, fmt.Errorf(`has the TZID %.60q, which is no IANA or Windows zone: write one such as "Europe/Berlin"`, s.tzid)
	}
	r.zones[s.tzid] = zone
	return zone, nil
}

func (r *reader) instant(s dateTime) (time.Time, error) {
	zone, err := r.zone(s)
	if err != nil {
		return time.Time{}, err
	}
	return inZone(s.wall, zone), nil
}

// length is how long an event lasts. Its days go by the calendar, so one may have 23 or 25 hours.
type length struct {
	days  int
	exact time.Duration
}

var durationForm = regexp.MustCompile(`^\+?P(?:(\d{1,4})W)?(?:(\d{1,5})D)?(?:T(?:(\d{1,6})H)?(?:(\d{1,7})M)?(?:(\d{1,9})S)?)?$`)

func parseLength(text string) (length, error) {
	parts := durationForm.FindStringSubmatch(text)
	if parts == nil || !strings.ContainsAny(text, "WDHMS") {
		return length{}, fmt.Errorf("lasts for %.40q, which is no duration such as P1D or PT8H", text)
	}
	part := func(i int) int {
		n, _ := strconv.Atoi(parts[i]) // A part that is left out is 0.
		return n
	}
	return length{7*part(1) + part(2), time.Duration(3600*part(3)+60*part(4)+part(5)) * time.Second}, nil
}
