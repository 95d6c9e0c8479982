package timetext

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// These are wrapped in the error for a local time that is not one instant.
var (
	ErrSkipped  = errors.New("is a time that the clocks skip")
	ErrRepeated = errors.New("is a time that the clocks repeat")
)

// ErrAmbiguousDate is wrapped in the error for a date such as 01/02/2027.
var ErrAmbiguousDate = errors.New("must have its year first, since the day and the month could be either way round")

var (
	errNoInstant = errors.New(`must be a date or a time such as "2027-03-28", "2027-03-28 14:30" or "2027-03-28T14:30:00+02:00"`)

	// dateAndClock matches upper-case text: date, clock, half of the day, offset.
	dateAndClock = regexp.MustCompile(`^(.*?\d)(?:T|,? )(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([AP]M)? ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$`)
	yearLast     = regexp.MustCompile(`^(\d\d?)[-/.](\d\d?)[-/.](\d{4})$`)
	punctuation  = strings.NewReplacer("-", " ", "/", " ", ".", " ", ",", " ")

	dateLayouts   = []string{"2006 1 2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2006 Jan 2", "2006 January 2"}
	clockLayouts  = []string{"15:04", "15:04:05", "3:04PM", "3:04:05PM"}
	offsetLayouts = []string{"Z07:00", "Z0700", "Z07", "UTC", "GMT"}
)

// ParseInstant reads a date, then optionally a time of day, then optionally an
// offset from UTC. With no offset the text is in zone, where nil means UTC. A
// date alone stands for its first instant.
//
// The date has its year first, or its month spelled in English, or a day and a
// month that cannot be taken for one another.
func ParseInstant(text string, zone *time.Location) (time.Time, error) {
	zone = cmp.Or(zone, time.UTC)
	text = strings.ToUpper(singleSpaced(text))
	match := dateAndClock.FindStringSubmatch(text)
	if match == nil {
		date, err := ParseDate(text)
		if err != nil {
			return time.Time{}, err
		}
		return firstInstant(date, zone)
	}
	date, err := ParseDate(match[1])
	if err != nil {
		return time.Time{}, err
	}
	clock, ok := parseAny(clockLayouts, match[2]+match[3])
	if !ok {
		return time.Time{}, errors.New("must have a time of day from 00:00 to 23:59")
	}
	wall := date.Add(clock.Sub(clock.Truncate(day)))
	if match[4] == "" {
		return onlyInstant(wall, zone)
	}
	shifted, ok := parseAny(offsetLayouts, match[4])
	if !ok {
		return time.Time{}, errors.New(`must have an offset such as "Z" or "+02:00"`)
	}
	return wall.Add(-offsetAt(shifted)).In(zone), nil
}

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }

func parseAny(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// ParseDate reads a date as ParseInstant does, and returns its midnight in UTC.
func ParseDate(text string) (time.Time, error) {
	text = singleSpaced(text)
	if match := yearLast.FindStringSubmatch(text); match != nil {
		first, _ := strconv.Atoi(match[1])
		second, _ := strconv.Atoi(match[2])
		month, dayOfMonth := min(first, second), max(first, second)
		if month >= 1 && month != dayOfMonth && dayOfMonth <= 12 {
			return time.Time{}, fmt.Errorf("%w: write %s-%02d-%02d or %[2]s-%02[4]d-%02[3]d", ErrAmbiguousDate, match[3], second, first)
		}
		text = fmt.Sprint(match[3], " ", month, dayOfMonth)
	}
	date, ok := parseAny(dateLayouts, singleSpaced(punctuation.Replace(text)))
	if !ok {
		return time.Time{}, errNoInstant
	}
	return date, nil
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// interpretations converts wall, a local time that is held as UTC, with the zone's offset of a day before and of a day after.
// shown holds those of the two instants at which the zone's clocks really show that time. time.Date would silently pick one.
func interpretations(wall time.Time, zone *time.Location) (before, after time.Time, shown []time.Time) {
	before = wall.Add(-offsetAt(wall.Add(-day).In(zone))).In(zone)
	after = wall.Add(-offsetAt(wall.Add(day).In(zone))).In(zone)
	shown = slices.DeleteFunc([]time.Time{before, after}, func(t time.Time) bool { return !t.Add(offsetAt(t)).Equal(wall) })
	return before, after, slices.CompactFunc(shown, time.Time.Equal)
}

func onlyInstant(wall time.Time, zone *time.Location) (time.Time, error) {
	before, after, shown := interpretations(wall, zone)
	if len(shown) == 1 {
		return shown[0], nil
	}
	cause := ErrRepeated
	if len(shown) == 0 {
		cause, before, after = ErrSkipped, after, before
	}
	return time.Time{}, fmt.Errorf("%w in %s: add an offset, %s or %s", cause, zone, before.Format("-07:00"), after.Format("-07:00"))
}

func firstInstant(midnight time.Time, zone *time.Location) (time.Time, error) {
	before, _, shown := interpretations(midnight, zone)
	if len(shown) > 0 {
		return shown[0], nil
	}
	if jump, _ := before.ZoneBounds(); jump.Day() == midnight.Day() {
		return jump, nil
	}
	return onlyInstant(midnight, zone) // The zone left out the whole day.
}

// Forever is the end of something that has no date, such as a lease that only its program ends.
var Forever = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)

// Short formats a time for a message. It leaves out the seconds, so that nodes which failed together share a line.
func Short(t time.Time) string {
	if !t.Before(Forever) {
		return "further notice"
	}
	return t.Local().Format("Jan 2 15:04")
}
