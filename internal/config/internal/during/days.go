package during

import (
	"cmp"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/calendar"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/util/timetext"
)

const maxDates = 200_000

var (
	// nths holds what may follow the # of "thu#1".
	nths = map[string]int{"1": 1, "2": 2, "3": 3, "4": 4, "5": 5, "last": -1}

	fileName     = regexp.MustCompile(`(?i)\.(ics|txt|csv)$`)
	betweenDays  = regexp.MustCompile(`\.\.|[-–]| to `)
	betweenDates = regexp.MustCompile(`\.\.| [-–] | to `)
)

// itemsOf cuts text at its separators and line breaks, so that it may be a file's. Blank items are left out.
func itemsOf(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(",;\t\r\n", r) }) {
			item = strings.TrimSpace(item)
			if item != "" && !yield(item) {
				return
			}
		}
	}
}

// rangeEnds returns an item twice if it is not a range.
func rangeEnds(item string, separator *regexp.Regexp) (first, last string) {
	ends := separator.Split(item, 2)
	return strings.TrimSpace(ends[0]), strings.TrimSpace(ends[len(ends)-1])
}

// weekdays is the value of days.
type weekdays struct {
	every []time.Weekday
	nth   []fleet.NthWeekday
}

var weekdaysType = decode.NewType(func(v cty.Value, at *decode.Evaluation) (days weekdays) {
	texts, _ := decode.AsTexts(v)
	for item := range itemsOf(strings.Join(texts, ",")) {
		if !days.add(item) {
			at.Must(`hold days such as "mon" or "Monday", ranges such as "mon-fri", or days of the month from "thu#1" to "thu#5" and "thu#last", `+
				`and %.60q is none of these`, item)
			return weekdays{}
		}
	}
	if len(days.every)+len(days.nth) == 0 {
		at.Must(`name days, as "mon-fri" or ["sat", "sun"] do. For every day, leave it out`)
	}
	slices.Sort(days.every)
	slices.SortFunc(days.nth, func(a, b fleet.NthWeekday) int { return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Nth, b.Nth)) })
	return days
})

// add reports whether it could read the item.
func (w *weekdays) add(item string) bool {
	if name, which, isNth := strings.Cut(item, "#"); isNth {
		day, isDay := parseWeekday(strings.TrimSpace(name))
		nth := fleet.NthWeekday{Day: day, Nth: nths[strings.ToLower(strings.TrimSpace(which))]}
		if !slices.Contains(w.nth, nth) {
			w.nth = append(w.nth, nth)
		}
		return isDay && nth.Nth != 0
	}
	firstText, lastText := rangeEnds(item, betweenDays)
	first, firstOK := parseWeekday(firstText)
	last, lastOK := parseWeekday(lastText)
	for d := first; ; d = (d + 1) % 7 {
		if !slices.Contains(w.every, d) {
			w.every = append(w.every, d)
		}
		if d == last {
			return firstOK && lastOK
		}
	}
}

// parseWeekday takes two or more of a day's first letters, so "Tues" too.
func parseWeekday(text string) (time.Weekday, bool) {
	for d := range time.Weekday(7) {
		if len(text) >= 2 && strings.HasPrefix(strings.ToLower(d.String()), strings.ToLower(text)) {
			return d, true
		}
	}
	return 0, false
}

// datesIn returns the type of dates and except for a window's zone, which decides the days of a calendar's timed events.
// Windows in one zone share it, so that a calendar is read once.
func (d *Decoder) datesIn(zone *time.Location) *decode.Type[[]fleet.DateRange] {
	if d.datesTypes[zone.String()] == nil {
		d.datesTypes[zone.String()] = decode.NewType(func(v cty.Value, at *decode.Evaluation) []fleet.DateRange {
			return decodeDates(v, at, zone)
		})
	}
	return d.datesTypes[zone.String()]
}

func decodeDates(v cty.Value, at *decode.Evaluation, zone *time.Location) (ranges []fleet.DateRange) {
	texts, ok := decode.AsTexts(v)
	if !ok {
		at.Must(`be a list of dates, such as ["2027-01-01", "12-24..01-02"]`)
	}
	for _, text := range texts {
		if calendar.Is(text) {
			ranges = append(ranges, decodeCalendar(text, at, zone)...)
			continue
		}
		for item := range itemsOf(decode.StripComments(text)) {
			if len(ranges) >= maxDates {
				at.Must("list at most %d dates and ranges", maxDates)
				return nil
			}
			ranges = append(ranges, decodeDateRange(item, at))
			if at.Failed {
				return nil
			}
		}
	}
	return ranges
}

func decodeCalendar(text string, at *decode.Evaluation, zone *time.Location) []fleet.DateRange {
	name, pos := at.Attribute.Name, at.Attribute.Pos
	days, err := calendar.Read(text, zone)
	if err != nil {
		at.Add(diag.Errorf(pos, "Invalid "+name, "The calendar cannot be used, because %v.", err))
	}
	// The latest is the likeliest to matter, and most calendars are in order.
	if count := len(days.Partial); count > 0 {
		at.Report.Warnf(pos, "Part of a day counts as a whole day", "%s takes whole days in %s, and %d of the calendar's events cover only a part of one, such as %s. "+
			"Remove such events from the calendar, or make them all-day events.", name, zone, count, days.Partial[count-1])
	}
	if count := len(days.Observances); count > 0 {
		at.Report.Warnf(pos, "Observances are left out", "The calendar marks %d of its events as observances and not as holidays, such as %s. "+
			"Remove them from the calendar, and add to %s any date that should count.", count, days.Observances[count-1], name)
	}
	return days.Ranges
}

func decodeDateRange(item string, at *decode.Evaluation) fleet.DateRange {
	firstText, lastText := rangeEnds(item, betweenDates)
	first, firstErr := parseDate(firstText)
	last, lastErr := parseDate(lastText)
	switch err := cmp.Or(firstErr, lastErr); {
	case errors.Is(err, timetext.ErrAmbiguousDate):
		at.Errorf("Invalid "+at.Attribute.Name, "%.60q %v.", item, err)
	case err != nil && fileName.MatchString(item):
		at.Must("hold dates, and %.60q is none. To read them from that file, write file(%.60q)", item, item)
	case err != nil:
		at.Must(`hold dates as YEAR-MONTH-DAY, or as MONTH-DAY for every year, or two joined by "..", and %.60q is no such date. Start a comment with #`, item)
	case (first.Year == 0) != (last.Year == 0):
		at.Must("have a year at both ends of a range or at neither, and %.60q has one", item)
	case first.Year != 0 && midnight(last).Before(midnight(first)):
		at.Must("have the earlier date first in a range, and %.60q is reversed", item)
	}
	return fleet.DateRange{First: first, Last: last}
}

func parseDate(text string) (fleet.Date, error) {
	for _, yearly := range []string{"1-2", "Jan 2", "January 2", "2 Jan", "2 January"} {
		if t, err := time.Parse(yearly, text); err == nil {
			return fleet.Date{Month: t.Month(), Day: t.Day()}, nil
		}
	}
	t, err := timetext.ParseDate(text)
	if t.Year() == 0 {
		err = errors.New("the year 0 would pass for every year")
	}
	return fleet.Date{Year: t.Year(), Month: t.Month(), Day: t.Day()}, err
}

func midnight(d fleet.Date) time.Time { return time.Date(d.Year, d.Month, d.Day, 0, 0, 0, 0, time.UTC) }
