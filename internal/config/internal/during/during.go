// Package during decodes during blocks, which say when a demand or a freeze applies.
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
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/timetext"
)

const day = 24 * time.Hour

var duringSchema = decode.Schema{Attributes: []string{"days", "from", "to", "timezone", "dates", "except"}}

// Decoder decodes the during blocks of one configuration.
type Decoder struct {
	*decode.Decoder
	// datesTypes has the type of dates and except for each time zone, by the zone's name.
	datesTypes map[string]*decode.Type[[]fleet.DateRange]
}

// NewDecoder returns a decoder that reports to d.
func NewDecoder(d *decode.Decoder) *Decoder {
	return &Decoder{d, map[string]*decode.Type[[]fleet.DateRange]{}}
}

// Decode returns a schedule with one window for each block.
func (d *Decoder) Decode(blocks []*syntax.Block) fleet.Schedule {
	var schedule fleet.Schedule
	for _, block := range blocks {
		schedule = append(schedule, d.decodeWindow(block))
	}
	return schedule
}

func (d *Decoder) decodeWindow(block *syntax.Block) fleet.Window {
	d.NoLabel(block)
	body := d.Check(block, duringSchema, "A during block")
	var w fleet.Window
	var dates, except, zone decode.Status
	named, days := weekdaysType.Get(body, "days")
	w.Days, w.NthDays = named.every, named.nth
	w.From, w.To = decodeHours(body)
	w.Zone, zone = decode.Zone.Get(body, "timezone")
	if zone == decode.Unset && !body.Misspells("timezone") {
		d.Report.Warnf(block.Pos, "No timezone", `This window is in UTC, whatever the zone of the host. Set timezone to a name such as "Europe/Berlin", or to "UTC".`)
	}
	datesType := d.datesIn(cmp.Or(w.Zone, time.UTC))
	w.Dates, dates = datesType.Get(body, "dates")
	w.Except, except = datesType.Get(body, "except")
	switch {
	case days == decode.Invalid || dates == decode.Invalid || except == decode.Invalid:
	case dates == decode.Set && len(w.Dates) == 0:
		// To a Window, no dates means every day: the opposite of what is written.
		d.Report.Errorf(body.Attribute("dates").Pos, "Invalid dates", "dates must not be empty. For every date, leave it out.")
	case !hasOpeningDay(w):
		d.Report.Errorf(block.Pos, "Window is never open", "No day matches days and dates and is not in except. Correct one of them, or remove the block.")
	}
	return w
}

func decodeHours(body decode.Body) (from, to time.Duration) {
	from, fromStatus := clockType.Get(body, "from")
	to, toStatus := clockType.Get(body, "to")
	switch {
	case fromStatus == decode.Set && toStatus == decode.Unset && !body.Misspells("to"):
		body.Report.Errorf(body.Pos, "Missing to", `A window with from requires to. For the end of the day, write to = "24:00".`)
	case fromStatus == decode.Unset && toStatus == decode.Set && !body.Misspells("from"):
		body.Report.Errorf(body.Pos, "Missing from", `A window with to requires from. For the start of the day, write from = "00:00".`)
	case from == day:
		body.Report.Errorf(body.Attribute("from").Pos, "Invalid from", `from must be before 24:00. Write "00:00", and name the next day.`)
	case fromStatus == decode.Set && toStatus == decode.Set && from == to:
		body.Report.Errorf(body.Attribute("to").Pos, "Invalid to", "to must differ from from, since that could mean no time or 24 hours. For the whole day, leave both out.")
	case to == day-time.Minute:
		body.Report.Warnf(body.Attribute("to").Pos, "Window closes before midnight", `The window is shut for the last minute of the day. For the end of the day, write "24:00".`)
	}
	return from % day, to % day
}

// hasOpeningDay reports whether a window is ever open. It assumes so for a very long range, and ignores the time zone.
func hasOpeningDay(w fleet.Window) bool {
	// Every day of the year falls on every weekday in these years.
	const cycleStart, cycleYears = 2000, 28
	ranges := w.Dates
	if len(ranges) == 0 {
		ranges = []fleet.DateRange{{}}
	}
	for _, r := range ranges {
		probe := fleet.Window{Days: w.Days, NthDays: w.NthDays, Dates: []fleet.DateRange{r}, Except: w.Except}
		first, last := midnight(r.First), midnight(r.Last)
		if r.First.Year == 0 {
			// The exceptions of single years cannot rule out every year.
			probe.Except = slices.DeleteFunc(slices.Clone(w.Except), func(e fleet.DateRange) bool { return e.First.Year != 0 })
			first = midnight(fleet.Date{Year: cycleStart, Month: time.January, Day: 1})
			last = first.AddDate(cycleYears, 0, 0)
		}
		if len(w.Dates) == 0 {
			probe.Dates = nil
		}
		if last.After(first.AddDate(cycleYears, 0, 0)) {
			return true
		}
		if _, opens := (fleet.Schedule{probe}).NextChange(first, last); opens || (fleet.Schedule{probe}).IsOpen(first) {
			return true
		}
	}
	return false
}

var clockType = decode.NewType(func(v cty.Value, at *decode.Evaluation) time.Duration {
	text, _ := decode.AsText(v)
	text = strings.ToUpper(strings.Join(strings.Fields(text), ""))
	if text == "24:00" || text == "24:00:00" {
		return day
	}
	for _, layout := range []string{"15:04", "15:04:05", "3PM", "3:04PM", "3:04:05PM"} {
		if t, err := time.Parse(layout, text); err == nil && t.Second()+t.Nanosecond() == 0 {
			return time.Duration(t.Hour()*60+t.Minute()) * time.Minute
		}
	}
	at.Must(`be a time of day in hours and minutes, such as "08:00", "18:30" or "24:00"`)
	return 0
})

const maxDates = 200_000

var (
	// nths holds what may follow the # of "thu#1".
	nths = map[string]int{"1": 1, "2": 2, "3": 3, "4": 4, "5": 5, "last": -1}

	fileName     = regexp.MustCompile(`(?i)\.(ics|txt|csv)$`)
	betweenDays  = regexp.MustCompile(`\.\.|[-–]| to `)
	betweenDates = regexp.MustCompile(`\.\.| [-–] | to `)
)

// itemsOf splits text at commas, semicolons, tabs and line breaks, so that a file can supply it. It skips blank items.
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

// rangeEnds returns the two ends of a range. An item that is not a range is both ends.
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
		ok := days.add(item)
		if !ok {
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
	// The example is the last event, which is the likeliest to matter, since most calendars are in order.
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
