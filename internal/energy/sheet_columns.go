package energy

import (
	"regexp"
	"slices"

	"github.com/napctl/napctl/internal/util/collect"
)

var (
	startNames = regexp.MustCompile(`start|begin|` + words(`from|von`).String())
	endNames   = regexp.MustCompile(`end(?:time|date)|(?:interval|period|hour)end|` + words(`end|ends|ending|ende|to|until|bis`).String())
	timeNames  = regexp.MustCompile(`time|date|datum|zeit|epoch|unix|period|` + words(`ts|day|mtu|utc`).String())
	hourNames  = regexp.MustCompile(`^(?:hour|period|stunde)`)
	valueNames = regexp.MustCompile(`value|[km]wh|` + words(`rate`).String())

	// These patterns only identify a column's kind. Its cells are parsed strictly later.
	dateCell  = regexp.MustCompile(`\d{4}[-/.]\w+[-/.]\d|\d[-/.]\w+[-/.]\d\d|\d\d? \pL{3,} \d{4}|\pL{3,} \d\d?,? \d{4}`)
	clockCell = regexp.MustCompile(`^\d\d?:\d\d`)
	epochCell = regexp.MustCompile(`^(1\d{9})(?:\d{3})?$`)
)

// timeColumns holds positions in the header, or none.
type timeColumns struct {
	start, end int
	// clock holds the time of day, where start holds only the date.
	clock int
}

const none = -1

// choose narrows columns down to the one called name, or else by each pattern in turn that matches any of their names. With
// no columns it returns none.
func (s *sheet) choose(columns []int, name string, patterns ...*regexp.Regexp) (int, error) {
	for _, pattern := range append([]*regexp.Regexp{regexp.MustCompile(`^` + name + `(?: *[(\[].*)?$`)}, patterns...) {
		if matching := collect.Filter(columns, func(c int) bool { return pattern.MatchString(s.Columns[c]) }); len(matching) > 0 {
			columns = matching
		}
	}
	switch len(columns) {
	case 0:
		return none, nil
	case 1:
		return columns[0], nil
	}
	return none, errorAt(s.HeaderLine, "is the header, and both %q and %q could hold the %s: "+
		"name the one to use %[3]q, with any unit or zone after it in brackets", s.Columns[columns[0]], s.Columns[columns[1]], name)
}

func (s *sheet) timeColumns() (found timeColumns, err error) {
	if slices.ContainsFunc(s.Columns, dateCell.MatchString) {
		return found, errorAt(s.HeaderLine, `is taken as the header, but holds a date: put a header such as "time,value" right above the first row of values`)
	}
	isEnd := func(c int) bool { return endNames.MatchString(s.Columns[c]) && !startNames.MatchString(s.Columns[c]) }
	dated := s.where(func(c int) bool {
		// Any large number could pass for seconds since 1970.
		return s.anyCell(c, dateCell.MatchString) || timeNames.MatchString(s.Columns[c]) && s.anyCell(c, epochCell.MatchString)
	})
	if found.start, err = s.choose(slices.DeleteFunc(slices.Clone(dated), isEnd), "time", startNames, timeNames, utcPattern); err != nil {
		return found, err
	}
	if found.start == none {
		return found, errorAt(s.HeaderLine, `is the header, and no column below it says when each value begins: add one named "time", with cells such as 2027-03-28 14:00`)
	}
	found.clock, found.end = none, none
	if !s.anyCell(found.start, regexp.MustCompile(`:|^\d+$`).MatchString) {
		clocks := s.where(func(c int) bool { return !isEnd(c) && s.anyCell(c, clockCell.MatchString) })
		if found.clock, err = s.choose(clocks, "time", startNames); err != nil || found.clock != none {
			return found, err
		}
		if hours := s.where(func(c int) bool { return !slices.Contains(dated, c) && hourNames.MatchString(s.Columns[c]) }); len(hours) > 0 {
			return found, errorAt(s.HeaderLine, "is the header, and %q could count from 0 or from 1: write when each value begins, as in 14:00", s.Columns[hours[0]])
		}
	}
	if ends := slices.DeleteFunc(dated, func(c int) bool { return !isEnd(c) }); len(ends) == 1 {
		found.end = ends[0]
	}
	return found, nil
}

func (s *sheet) valueColumn(q *quantity, when timeColumns) (int, error) {
	other := map[*quantity]*quantity{price: co2, co2: price}[q]
	free := s.where(func(c int) bool {
		return c != when.start && c != when.clock && c != when.end && (q.names.MatchString(s.Columns[c]) || !other.names.MatchString(s.Columns[c]))
	})
	// A column of words, such as price_area, gives way to numbers, but not to row numbers under any name.
	likely := slices.DeleteFunc(slices.Clone(free), func(c int) bool {
		return !q.names.MatchString(s.Columns[c]) && !valueNames.MatchString(s.Columns[c]) || !s.anyCell(c, isNumeral)
	})
	if len(likely) == 0 {
		likely = free
	}
	column, err := s.choose(likely, q.column, q.names, valueNames)
	if err == nil && column == none {
		err = errorAt(s.HeaderLine, "is the header, and names no column of %s values: name that column %[1]q", q.column)
	}
	return column, err
}
