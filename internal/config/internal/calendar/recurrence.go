package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"
	"github.com/teambition/rrule-go"
)

// horizon ends the rules that would go on for longer. It is fixed, so that a file means the same whenever it is read.
var horizon = time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)

// occurrences returns each time that an event takes place, before any is taken out.
func (r *reader) occurrences(e event, t timing) ([]timing, error) {
	if e.HasProperty("EXRULE") {
		return nil, errors.New("has an EXRULE, which is obsolete: list those days in EXDATE")
	}
	all := []timing{t}
	for _, p := range e.GetProperties("RRULE") {
		if p.Value == "" {
			continue
		}
		starts, err := r.repeat(p, t)
		if err != nil {
			return nil, err
		}
		for _, start := range starts {
			all = append(all, timing{start, t.isAllDay, t.length})
		}
	}
	for _, p := range e.GetProperties("RDATE") {
		for text := range strings.SplitSeq(p.Value, ",") {
			added, err := r.addedOccurrence(p, text, t)
			if err != nil {
				return nil, err
			}
			all = append(all, added)
		}
	}
	return all, nil
}

// addedOccurrence reads an item of RDATE: a start, and perhaps a slash and an end or a duration.
func (r *reader) addedOccurrence(p *ics.IANAProperty, text string, t timing) (timing, error) {
	text, end, isPeriod := strings.Cut(text, "/")
	start, err := parseDateTime(p, text)
	if err != nil {
		return t, err
	}
	if start.isDate && !t.isAllDay {
		t.first = inZone(start.wall.Add(wallClock(t.first).Sub(wallClock(t.first).Truncate(day))), t.first.Location())
	} else if t.first, err = r.resolve(start, t); err != nil {
		return t, err
	}
	if isPeriod && strings.Contains(end, "P") {
		t.length, err = parseLength(end)
	} else if isPeriod {
		t.length, err = r.lengthUntil(p, end, t)
	}
	if err != nil {
		return t, err
	}
	return t, r.countOccurrence()
}

var untilPart = regexp.MustCompile(`(?:^|;)UNTIL=([^;]*)`)

// repeat returns the starts that a rule gives after the event's first.
func (r *reader) repeat(p *ics.IANAProperty, t timing) ([]time.Time, error) {
	next, count, err := expand(p.Value, wallClock(t.first))
	if err != nil {
		return nil, fmt.Errorf("has the RRULE %.80q, which cannot be followed: %w", p.Value, err)
	}
	until := dateTime{wall: horizon, isDate: true}
	if part := untilPart.FindStringSubmatch(p.Value); part != nil {
		if until, err = parseDateTime(p, part[1]); err != nil {
			return nil, err
		}
	}
	var starts []time.Time
	// The event's first start counts as one, whether or not the rule gives it.
	for isFirst := true; count == 0 || len(starts)+1 < count; isFirst = false {
		wall, found := next()
		if !found && isFirst {
			return nil, fmt.Errorf("has the RRULE %.80q, which gives no day", p.Value)
		} else if !found || !wall.Before(horizon) {
			break
		}
		start := inZone(wall, t.first.Location())
		if isOver, err := r.isAfter(start, until, t); isOver || err != nil {
			return starts, err
		}
		if err := r.countOccurrence(); err != nil {
			return nil, err
		}
		if start.After(t.first) {
			starts = append(starts, start)
		}
	}
	return starts, nil
}

// expand returns an endless iterator over a rule's local times from first on, and the rule's COUNT or 0.
func expand(rule string, first time.Time) (next rrule.Next, count int, err error) {
	option, err := rrule.StrToROption(strings.TrimSuffix(rule, ";"))
	if err != nil {
		return nil, 0, err
	}
	if option.Freq > rrule.DAILY || max(len(option.Byhour), len(option.Byminute), len(option.Bysecond)) > 1 {
		return nil, 0, errors.New("it repeats within a day")
	}
	if option.Count < 0 || option.Interval < 0 || option.Interval > maxOccurrences {
		return nil, 0, errors.New("its COUNT or INTERVAL is out of range")
	}
	if !hasPlainDays(option) {
		return nil, 0, errors.New("it has BYEASTER, a weekday that no month has, or weekdays both with and without a number")
	}
	count = option.Count
	// Without an UNTIL the library stops after 290 years, and an anniversary with no known year starts in 1604.
	option.Dtstart, option.Count, option.Until = first, 0, horizon.AddDate(1000, 0, 0)
	expanded, err := rrule.NewRRule(*option)
	if err != nil {
		return nil, 0, err
	}
	return expanded.Iterator(), count, nil
}

// hasPlainDays is false of the rules for which the library would panic, or leave days out.
func hasPlainDays(option *rrule.ROption) bool {
	const weeksInMonth = 5
	isInMonth := option.Freq == rrule.MONTHLY || len(option.Bymonth) > 0
	return len(option.Byeaster) == 0 && !slices.ContainsFunc(option.Byweekday, func(d rrule.Weekday) bool {
		return isInMonth && max(d.N(), -d.N()) > weeksInMonth || (d.N() == 0) != (option.Byweekday[0].N() == 0)
	})
}

// isAfter reports whether an occurrence starts after the UNTIL of its rule.
func (r *reader) isAfter(start time.Time, until dateTime, t timing) (bool, error) {
	const furthestEast = 14 * time.Hour
	switch {
	case t.isAllDay:
		last, isSure := r.dateOf(until)
		if ahead := start.Sub(until.wall); !isSure && ahead > 0 && ahead <= furthestEast {
			return false, errNoDay(until)
		}
		return start.After(last), nil
	case until.isDate:
		return wallClock(start).Truncate(day).After(until.wall), nil
	case until.tzid == "UTC":
		return start.After(until.wall), nil
	}
	return wallClock(start).After(until.wall), nil
}

// removals holds the occurrences that are taken out of an event, by their Unix times: whole dates, and exact starts.
type removals struct{ dates, starts map[int64]bool }

// removalsOf reads properties such as EXDATE.
func (r *reader) removalsOf(properties []*ics.IANAProperty, t timing) (removals, error) {
	removed := removals{map[int64]bool{}, map[int64]bool{}}
	for _, p := range properties {
		if parameter(p, "RANGE") != "" {
			return removed, errors.New("is changed from one date on by a RANGE: split it into two events")
		}
		for text := range strings.SplitSeq(p.Value, ",") {
			s, err := parseDateTime(p, text)
			if err == nil {
				err = r.countOccurrence()
			}
			if err != nil {
				return removed, err
			}
			switch {
			case s.isDate:
				removed.dates[s.wall.Unix()] = true
			case s.tzid == "" && !t.isAllDay:
				removed.starts[inZone(s.wall, t.first.Location()).Unix()] = true
			default:
				start, err := r.resolve(s, t)
				if err != nil {
					return removed, err
				}
				removed.starts[start.Unix()] = true
			}
		}
	}
	return removed, nil
}

func (r removals) has(t timing) bool {
	return r.starts[t.first.Unix()] || r.dates[wallClock(t.first).Truncate(day).Unix()]
}
