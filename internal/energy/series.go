package energy

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/textfile"
)

// series is a rate that changes with time.
type series struct {
	*quantity
	path string
	// heading is the name of the column of values.
	heading string
	zone    *time.Location
	// zoneAssumed says that the file left the zone of some times open.
	zoneAssumed bool
	// steps are in order, and do not overlap.
	steps []step
}

type step struct {
	Interval
	value float64
	// stretched marks a step that lasts as long as several steps of an otherwise evenly spaced series.
	stretched bool
}

// point is a row of the file. Its To is zero unless the file gives it. A point with no value ends the value before it.
type point struct {
	line int
	Interval
	value *float64
}

func readSeries(path string, q *quantity, zone *time.Location) (*series, error) {
	text, err := textfile.Read(path, table.MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s_series: %w", q.column, err)
	}
	s := &series{quantity: q, path: path, zone: zone}
	if err := s.parse(string(text)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func (s *series) parse(text string) error {
	sheet, err := newSheet(text)
	if err != nil {
		return err
	}
	when, err := sheet.timeColumns()
	if err != nil {
		return err
	}
	column, err := sheet.valueColumn(s.quantity, when)
	if err != nil {
		return err
	}
	s.heading = sheet.Columns[column]
	reader, err := sheet.timeReader(when, s.zone)
	if err != nil {
		return err
	}
	s.zoneAssumed = reader.zoneAssumed
	// Some exports have a row with no value for the hour that the clocks skip.
	sheet.Rows = slices.DeleteFunc(sheet.Rows, func(row table.Row) bool {
		start, _ := when.cells(row)
		return table.IsMissing(row.Cells[column]) && reader.isSkipped(start)
	})
	values, err := sheet.values(column, s.quantity)
	if err != nil {
		return err
	}
	intervals, err := sheet.intervals(when, reader)
	if err != nil {
		return err
	}
	points := make([]point, len(sheet.Rows))
	for i, row := range sheet.Rows {
		points[i] = point{row.Line, intervals[i], values[i]}
	}
	if points, err = inOrder(points); err != nil {
		return err
	}
	s.steps, err = stepsBetween(points)
	return err
}

// inOrder sorts the points, and drops those that only repeat another.
func inOrder(points []point) ([]point, error) {
	slices.SortStableFunc(points, func(a, b point) int { return a.From.Compare(b.From) })
	for i := 1; i < len(points); i++ {
		if a, b := points[i-1], points[i]; a.From.Equal(b.From) && !sameValue(a.value, b.value) {
			return nil, errorAt(b.line, "has the same time as line %d and another value: remove one", a.line)
		}
	}
	return slices.CompactFunc(points, func(a, b point) bool { return a.From.Equal(b.From) }), nil
}

func sameValue(a, b *float64) bool { return a == b || a != nil && b != nil && *a == *b }

// stepsBetween gives each value its interval.
func stepsBetween(points []point) ([]step, error) {
	usual, even := usualSpacing(points)
	var steps []step
	for i, p := range points {
		if p.value == nil {
			continue
		}
		s := step{Interval: p.Interval, value: *p.value}
		switch last := i == len(points)-1; {
		case !last && (p.To.IsZero() || p.To.After(points[i+1].From)):
			s.To = points[i+1].From
			s.stretched = even && s.To.Sub(s.From) > usual*3/2
		case !p.To.IsZero():
		case i == 0:
			return nil, errorAt(p.line, "is the only time, so nothing says how long its value lasts: "+
				"add a row with the time at which it ends and an empty value")
		default:
			s.To = endOfLast(points[i-1].From, p.From, usual)
		}
		steps = append(steps, s)
	}
	return steps, nil
}

// usualSpacing returns the median time between points, and whether most keep to it.
func usualSpacing(points []point) (usual time.Duration, even bool) {
	var gaps []time.Duration
	for i := 1; i < len(points); i++ {
		gaps = append(gaps, points[i].From.Sub(points[i-1].From))
	}
	if len(gaps) == 0 {
		return 0, false
	}
	slices.Sort(gaps)
	usual = gaps[(len(gaps)-1)/2]
	keeping := 0
	for _, gap := range gaps {
		// Days and months vary a little.
		if (gap - usual).Abs() <= usual/8 {
			keeping++
		}
	}
	return usual, keeping*3 >= len(gaps)*2
}

// endOfLast lets the last value last as long as the value before it, but no longer than usual. Days, months and years follow
// the calendar.
func endOfLast(previous, last time.Time, usual time.Duration) time.Time {
	for _, by := range [][3]int{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}} {
		if previous.AddDate(by[0], by[1], by[2]).Equal(last) && last.Sub(previous)/3 <= usual/2 {
			return last.AddDate(by[0], by[1], by[2])
		}
	}
	return last.Add(min(last.Sub(previous), usual))
}

// quantity is what a series gives for each kWh.
type quantity struct {
	// column is the exact name of the quantity's column. If no column has that name, the names pattern finds one.
	column string
	names  *regexp.Regexp
	// The rest are for messages.
	gives, unitSuffix, flatSetting, exampleColumn string
}

var (
	price = &quantity{
		column: "price",
		names:  regexp.MustCompile(`price|preis|prix|pris|prijs|precio|cost|tariff|[€$£]|` + words(`eur|usd|gbp|ct|cents?`).String()),
		gives:  "Money", flatSetting: "price_per_kwh", exampleColumn: "price (EUR/MWh)",
	}
	co2 = &quantity{
		column: "co2",
		names:  regexp.MustCompile(`co[2₂]|carbon|intensity|emission`),
		gives:  "CO2", unitSuffix: " g", flatSetting: "co2_grams_per_kwh", exampleColumn: "co2 (kg/MWh)",
	}
)

// words matches any of the alternatives as a whole word of a column's name.
func words(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`(?:^|\PL)(?:` + alternatives + `)(?:\PL|$)`)
}
