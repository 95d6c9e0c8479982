package decode

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/config/internal/diag"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/timetext"
)

var (
	weekdaysType = &valueType[[]time.Weekday]{decode: decodeWeekdays}
	datesType    = &valueType[[]fleet.DateRange]{decode: decodeDates}

	betweenDays  = regexp.MustCompile(`\.\.|[-–]| to `)
	betweenDates = regexp.MustCompile(`\.\.| [-–] | to `)
)

// asTexts takes a list of strings, or one string for a list of one.
func asTexts(v cty.Value) ([]string, bool) {
	if v.Type() == cty.String {
		return []string{v.AsString()}, true
	}
	return asList(v, asText)
}

// asItems is asTexts, with each string cut at its separators and line breaks, so
// that it may be a file's text. Blank items are left out.
func asItems(v cty.Value) ([]string, bool) {
	texts, ok := asTexts(v)
	var items []string
	for _, text := range texts {
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(",;\t\r\n", r) }) {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items, ok
}

// rangeEnds returns an item twice if it is not a range.
func rangeEnds(item string, separator *regexp.Regexp) (first, last string) {
	ends := separator.Split(item, 2)
	return strings.TrimSpace(ends[0]), strings.TrimSpace(ends[len(ends)-1])
}

func decodeWeekdays(v cty.Value, at *site) []time.Weekday {
	items, ok := asItems(v)
	if !ok || len(items) == 0 {
		at.must(`name days, as "mon-fri" or ["sat", "sun"] do. For every day, leave it out`)
		return nil
	}
	var days []time.Weekday
	for _, item := range items {
		firstText, lastText := rangeEnds(item, betweenDays)
		first, firstOK := parseWeekday(firstText)
		last, lastOK := parseWeekday(lastText)
		if !firstOK || !lastOK {
			at.must(`hold days such as "mon" or "Monday", or ranges such as "mon-fri", and %.60q is neither`, item)
			return nil
		}
		for d := first; d != last; d = (d + 1) % 7 {
			days = append(days, d)
		}
		days = append(days, last)
	}
	slices.Sort(days)
	return slices.Compact(days)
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

func decodeDates(v cty.Value, at *site) []fleet.DateRange {
	items, ok := asItems(v)
	if !ok {
		at.must(`be a list of dates, such as ["2027-01-01", "12-24..01-02"]`)
	}
	var ranges []fleet.DateRange
	for _, item := range items {
		firstText, lastText := rangeEnds(item, betweenDates)
		first, firstErr := parseDate(firstText)
		last, lastErr := parseDate(lastText)
		switch err := cmp.Or(firstErr, lastErr); {
		case errors.Is(err, timetext.ErrAmbiguousDate):
			at.add(diag.Errorf(at.attribute.Pos, "Invalid "+at.attribute.Name, "%.60q %v.", item, err))
		case err != nil:
			at.must(`hold dates as YEAR-MONTH-DAY, or as MONTH-DAY for every year, or two joined by "..", and %.60q is no such date`, item)
		case (first.Year == 0) != (last.Year == 0):
			at.must("have a year at both ends of a range or at neither, and %.60q has one", item)
		case first.Year != 0 && midnight(last).Before(midnight(first)):
			at.must("have the earlier date first in a range, and %.60q is reversed", item)
		}
		if at.failed {
			return nil
		}
		ranges = append(ranges, fleet.DateRange{First: first, Last: last})
	}
	return ranges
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
