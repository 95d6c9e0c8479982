package workload

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/textfile"
)

const maxReadings = 5_000_000

// Readings is a sensor's values over time.
type Readings struct {
	// IsDated says that each At counts from the Unix epoch, and not from time 0.
	IsDated bool
	// Rows is in order of time.
	Rows []Reading
}

// Reading holds from At until the next. Its Value is NaN where the sensor failed.
type Reading struct {
	At    time.Duration
	Value float64
}

var readingTimeNames = []string{"time", "timestamp", "datetime", "date", "second", "seconds"}

// ReadReadings reads a column of a table that has a column of times, and may be gzipped. If the table has only one other
// column, that is read under any name unless mustMatch is set. Its errors are as those of ReadJobs.
func ReadReadings(path, name string, mustMatch bool, zone *time.Location) (*Readings, error) {
	text, err := textfile.ReadUnzipped(path, maxBytes)
	if err != nil {
		return nil, err
	}
	stream := table.Find(string(text), func(cells []string, separator rune) int {
		from, to := span(cells)
		hasTime := slices.ContainsFunc(cells, func(cell string) bool { return slices.Contains(readingTimeNames, columnName(cell)) })
		// A title is words between blanks too.
		if !hasTime || to-from < 2 || separator == table.Blanks && !slices.Contains(readingTimeNames, columnName(cells[0])) {
			return 0
		} else if separator == table.Blanks {
			return 1
		}
		return to - from
	})
	if stream == nil {
		return nil, fmt.Errorf("%s: the file has no header: it needs one such as time,%s", path, name)
	}
	s := newSheet(path, string(text), zone, stream)
	times, values := timeline{column: s.named(readingTimeNames...)}, s.named(columnName(name))
	if !values.present() && !mustMatch && s.width-s.margin == 2 {
		other := 2*s.margin + 3 - times.number
		values = column{other, s.First.Cells[other-1]}
	}
	if !values.present() {
		return nil, s.errorAt(s.First.Line, "the header has no column %q, only %s: set column to one of them", name, strings.Join(nonEmpty(slices.Clone(s.First.Cells)...), ", "))
	}
	if err := s.checkDistinct(append([]string{columnName(name)}, readingTimeNames...)); err != nil {
		return nil, err
	}
	readings := &Readings{}
	err = s.each(func(r *record) {
		row := Reading{times.read(r), math.NaN()}
		if !table.IsMissing(r.text(values)) {
			row.Value = r.number(values)
		}
		readings.Rows = append(readings.Rows, row)
		if len(readings.Rows) > maxReadings {
			r.err = limitError{fmt.Errorf("the file has more rows than the limit of %d: replay a shorter period", maxReadings)}
		}
	})
	if err == nil && len(readings.Rows) == 0 {
		err = fmt.Errorf("%s: the file has no readings to replay", path)
	}
	readings.IsDated = times.dated
	slices.SortStableFunc(readings.Rows, func(a, b Reading) int { return cmp.Compare(a.At, b.At) })
	return readings, cmp.Or(err, times.checkNotDays(s, "seconds"))
}
