// Package during decodes during blocks, which say when a demand or a freeze applies.
package during

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/syntax"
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
	from, fromState := clockType.Get(body, "from")
	to, toState := clockType.Get(body, "to")
	switch {
	case fromState == decode.Set && toState == decode.Unset && !body.Misspells("to"):
		body.Report.Errorf(body.Pos, "Missing to", `A window with from requires to. For the end of the day, write to = "24:00".`)
	case fromState == decode.Unset && toState == decode.Set && !body.Misspells("from"):
		body.Report.Errorf(body.Pos, "Missing from", `A window with to requires from. For the start of the day, write from = "00:00".`)
	case from == day:
		body.Report.Errorf(body.Attribute("from").Pos, "Invalid from", `from must be before 24:00. Write "00:00", and name the next day.`)
	case fromState == decode.Set && toState == decode.Set && from == to:
		body.Report.Errorf(body.Attribute("to").Pos, "Invalid to", "to must differ from from, since that could mean no time or 24 hours. For the whole day, leave both out.")
	case to == day-time.Minute:
		body.Report.Warnf(body.Attribute("to").Pos, "Window closes before midnight", `The window is shut for the last minute of the day. For the end of the day, write "24:00".`)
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
