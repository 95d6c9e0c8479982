package decode

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

const day = 24 * time.Hour

var duringSchema = schema{attributes: []string{"days", "from", "to", "timezone", "dates", "except"}}

func (l *loader) decodeSchedule(blocks []*syntax.Block) fleet.Schedule {
	var schedule fleet.Schedule
	for _, block := range blocks {
		schedule = append(schedule, l.decodeWindow(block))
	}
	return schedule
}

func (l *loader) decodeWindow(block *syntax.Block) fleet.Window {
	l.noLabel(block)
	c := l.contents(block.Body, duringSchema, "A during block")
	var w fleet.Window
	var dates, except, zone status
	named, days := constant(l, c.attribute("days"), weekdaysType)
	w.Days, w.NthDays = named.every, named.nth
	w.From, w.To = l.decodeHours(block, c)
	w.Zone, zone = constant(l, c.attribute("timezone"), zoneType)
	if zone == unset && !c.meant("timezone") {
		l.report.Warnf(block.Pos, "No timezone", `This window is in UTC, whatever the zone of the host. Set timezone to a name such as "Europe/Berlin", or to "UTC".`)
	}
	datesType := l.datesIn(cmp.Or(w.Zone, time.UTC))
	w.Dates, dates = constant(l, c.attribute("dates"), datesType)
	w.Except, except = constant(l, c.attribute("except"), datesType)
	switch {
	case days == invalid || dates == invalid || except == invalid:
	case dates == set && len(w.Dates) == 0:
		// To a Window, no dates means every day: the opposite of what is written.
		l.report.Errorf(c.attribute("dates").Pos, "Invalid dates", "dates must not be empty. For every date, leave it out.")
	case !hasOpeningDay(w):
		l.report.Errorf(block.Pos, "Window is never open", "No day matches days and dates and is not in except. Correct one of them, or remove the block.")
	}
	return w
}

func (l *loader) decodeHours(block *syntax.Block, c contents) (from, to time.Duration) {
	from, fromState := constant(l, c.attribute("from"), clockType)
	to, toState := constant(l, c.attribute("to"), clockType)
	switch {
	case fromState == set && toState == unset && !c.meant("to"):
		l.report.Errorf(block.Pos, "Missing to", `A window with from requires to. For the end of the day, write to = "24:00".`)
	case fromState == unset && toState == set && !c.meant("from"):
		l.report.Errorf(block.Pos, "Missing from", `A window with to requires from. For the start of the day, write from = "00:00".`)
	case from == day:
		l.report.Errorf(c.attribute("from").Pos, "Invalid from", `from must be before 24:00. Write "00:00", and name the next day.`)
	case fromState == set && toState == set && from == to:
		l.report.Errorf(c.attribute("to").Pos, "Invalid to", "to must differ from from, since that could mean no time or 24 hours. For the whole day, leave both out.")
	case to == day-time.Minute:
		l.report.Warnf(c.attribute("to").Pos, "Window closes before midnight", `The window is shut for the last minute of the day. For the end of the day, write "24:00".`)
	}
	return from % day, to % day
}

// hasOpeningDay looks through each range of dates, but gives a long one the
// benefit of the doubt. The zone plays no part.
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
