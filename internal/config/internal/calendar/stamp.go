package calendar

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"
)

const day = 24 * time.Hour

// stamp is a date, or a date and a time, as a calendar writes it.
type stamp struct {
	// wall is the reading of the clock, held as UTC.
	wall   time.Time
	isDate bool
	// tzid is "UTC" for a time that ends in Z. It is empty for a date, and for a time that is the same in every zone.
	tzid string
}

func parseStamp(p *ics.IANAProperty, text string) (stamp, error) {
	text = strings.TrimSpace(text)
	if wall, err := time.Parse("20060102", text); err == nil && wall.Year() > 0 {
		return stamp{wall: wall, isDate: true}, nil
	}
	local, isUTC := strings.CutSuffix(text, "Z")
	wall, err := time.Parse("20060102T150405", local)
	if err != nil || wall.Year() == 0 {
		return stamp{}, fmt.Errorf("has the %s %.40q, which is no date such as 20270503 or time such as 20270503T140000", p.IANAToken, text)
	}
	if isUTC {
		return stamp{wall: wall, tzid: "UTC"}, nil
	}
	return stamp{wall: wall, tzid: parameter(p, "TZID")}, nil
}

func parameter(p *ics.IANAProperty, name string) string {
	for key, values := range p.ICalParameters {
		if strings.EqualFold(key, name) {
			return strings.Join(values, ",")
		}
	}
	return ""
}

// wallOf returns what the clocks of t's zone show, held as UTC. at is its inverse.
func wallOf(t time.Time) time.Time { return at(t, time.UTC) }

func at(wall time.Time, zone *time.Location) time.Time {
	return time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, zone)
}

// isDayEdge reports whether a clock is at the first second of a day, or in its last minute.
func isDayEdge(wall time.Time) bool {
	clock := wall.Sub(wall.Truncate(day))
	return clock == 0 || clock >= day-time.Minute
}

// placeName finds an IANA name, also behind a prefix such as /mozilla.org/20050126_1/.
var placeName = regexp.MustCompile(`^[A-Z][\w+-]*$|(?:[A-Z][\w+-]*/)+[A-Z][\w+-]*$`)

// zone returns the zone of a stamp, which is the reader's if the stamp names none.
func (r *reader) zone(s stamp) (*time.Location, error) {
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

func (r *reader) instant(s stamp) (time.Time, error) {
	zone, err := r.zone(s)
	if err != nil {
		return time.Time{}, err
	}
	return at(s.wall, zone), nil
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
