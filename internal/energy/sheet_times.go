package energy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/timetext"
)

var (
	yearLast   = regexp.MustCompile(`^(\d\d?)([-/.])(\d\d?)[-/.](\d{4})`)
	clockRange = regexp.MustCompile(`^(\d\d?:\d\d) ?- ?\d\d?:\d\d$`)
)

// timeReader reads the times of one sheet. The other cells may resolve a cell that is ambiguous by itself.
type timeReader struct {
	zone *time.Location
	// zoneAssumed says that the sheet leaves the zone of some times open.
	zoneAssumed bool
	// dayFirst and monthFirst say that some date can be read only in that way.
	dayFirst, monthFirst bool
}

func (s *sheet) timeReader(when timeColumns, local *time.Location) (r timeReader, err error) {
	r.zone = local
	for _, row := range s.Rows {
		start, _ := when.cells(row)
		r.learnOrder(start)
	}
	// ENTSO-E puts the day first, which an export of a few days may not show.
	r.dayFirst = r.dayFirst || !r.monthFirst && marketTimeUnit.MatchString(s.Columns[when.start])
	if slices.ContainsFunc(s.Rows, func(row table.Row) bool {
		start, end := when.cells(row)
		return r.lacksOffset(start) || r.lacksOffset(end)
	}) {
		r.zone, r.zoneAssumed, err = s.zone(when, local)
	}
	return r, err
}

// intervals returns when each row begins and, if the file says so, ends.
func (s *sheet) intervals(when timeColumns, r timeReader) (intervals []Interval, err error) {
	readings := make([][]time.Time, len(s.Rows))
	for i, row := range s.Rows {
		start, _ := when.cells(row)
		if readings[i], err = r.read(row.Line, start); err != nil {
			return nil, err
		}
	}
	starts, err := s.resolveRepeats(readings)
	if err != nil {
		return nil, err
	}
	intervals = make([]Interval, len(s.Rows))
	for i, row := range s.Rows {
		intervals[i].From = starts[i]
		if _, end := when.cells(row); !table.IsMissing(end) {
			if intervals[i].To, err = r.readEnd(row.Line, end, starts[i]); err != nil {
				return nil, err
			}
		}
	}
	return intervals, nil
}

// cells returns a row's start and end. It also splits a range such as "01.03.2027 00:00 - 01.03.2027 01:00".
func (c timeColumns) cells(row table.Row) (start, end string) {
	start, end, _ = strings.Cut(table.Plain(row.Cells[c.start]), " - ")
	if c.clock != none {
		start += " " + clockRange.ReplaceAllString(table.Plain(row.Cells[c.clock]), "$1")
	}
	if c.end != none {
		end = row.Cells[c.end]
	}
	return start, end
}

func (r *timeReader) learnOrder(cell string) {
	if match := yearLast.FindStringSubmatch(cell); match != nil {
		// Nobody writes the month first with dots.
		r.dayFirst = r.dayFirst || number(match[1]) > 12 || match[2] == "."
		r.monthFirst = r.monthFirst || number(match[3]) > 12
	}
}

// parse reads one time. If the sheet does not show the order of day and month, timetext refuses to guess it.
func (r timeReader) parse(cell string, zone *time.Location) (time.Time, error) {
	if match := epochCell.FindStringSubmatch(cell); match != nil {
		return time.Unix(int64(number(match[1])), 0).In(zone), nil
	}
	if r.dayFirst && !r.monthFirst {
		cell = yearLast.ReplaceAllString(cell, "$4-$3-${1}")
	} else if r.monthFirst && !r.dayFirst {
		cell = yearLast.ReplaceAllString(cell, "$4-$1-${3}")
	}
	return timetext.ParseInstant(withOffset(cell), zone)
}

func (r timeReader) isSkipped(cell string) bool {
	_, err := r.parse(cell, r.zone)
	return errors.Is(err, timetext.ErrSkipped)
}

func (r timeReader) lacksOffset(cell string) bool {
	here, _ := r.parse(cell, time.UTC)
	there, _ := r.parse(cell, time.FixedZone("", 3600))
	return !here.Equal(there)
}

// read returns one instant, or two in order where the clocks go back.
func (r timeReader) read(line int, cell string) ([]time.Time, error) {
	t, err := r.parse(cell, r.zone)
	switch {
	case errors.Is(err, timetext.ErrRepeated):
		wall, _ := r.parse(cell, time.UTC)
		return []time.Time{withOffsetAt(wall.AddDate(0, 0, -1), wall, r.zone), withOffsetAt(wall.AddDate(0, 0, 1), wall, r.zone)}, nil
	case errors.Is(err, timetext.ErrSkipped):
		err = fmt.Errorf(`%w here: leave its value empty or, if all the times are in UTC, name their column "time (UTC)"`, timetext.ErrSkipped)
		fallthrough
	case err != nil:
		return nil, errorAt(line, "has %.40q, which %v", cell, err)
	}
	return []time.Time{t}, nil
}

// readEnd returns zero for an end that the change of the clocks has made
// meaningless, as in 01:00 - 02:00 in spring and 02:45 - 02:00 in autumn.
func (r timeReader) readEnd(line int, cell string, start time.Time) (time.Time, error) {
	if _, err := r.parse(cell, r.zone); errors.Is(err, timetext.ErrSkipped) || errors.Is(err, timetext.ErrRepeated) {
		return time.Time{}, nil
	}
	ends, err := r.read(line, cell)
	if err != nil {
		return time.Time{}, err
	}
	if !ends[0].After(start) {
		return time.Time{}, errorAt(line, "ends at %.40q, which is not after it begins: write when the next value would begin", cell)
	}
	return ends[0], nil
}

// withOffsetAt reads wall, a clock's reading held as UTC, with the offset that the zone has at t.
func withOffsetAt(t, wall time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return wall.Add(-time.Duration(offset) * time.Second).In(zone)
}

// resolveRepeats picks each row's instant. A time in the hour that the clocks repeat has two, and the order of the rows
// decides.
func (s *sheet) resolveRepeats(readings [][]time.Time) ([]time.Time, error) {
	place := func(r []time.Time) time.Time {
		if len(r) == 1 {
			return r[0]
		}
		setBack, _ := r[1].ZoneBounds()
		return setBack
	}
	ascending := slices.IsSortedFunc(readings, func(a, b []time.Time) int { return place(a).Compare(place(b)) })
	starts := make([]time.Time, len(readings))
	firstLine := map[int64]int{}
	for i, r := range readings {
		first, again := firstLine[r[0].Unix()]
		switch {
		case len(r) == 1:
			starts[i] = r[0]
		case !again:
			starts[i], firstLine[r[0].Unix()] = r[0], s.Rows[i].Line
		case ascending:
			starts[i] = r[1]
		default:
			const layout = "2006-01-02T15:04Z07:00"
			return nil, errorAt(s.Rows[i].Line, "has the same time as line %d, in an hour that the clocks repeat, and the rows are not in order: "+
				"write the two as %s and %s", first, r[0].Format(layout), r[1].Format(layout))
		}
	}
	return starts, nil
}

// number is 0 for anything but digits.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
