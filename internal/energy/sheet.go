package energy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/table"
)

// sheet is a series file whose cells are still text.
type sheet struct{ *table.Table }

func newSheet(text string) (*sheet, error) {
	t, err := parseTable(text)
	if err != nil {
		return nil, err
	}
	if len(t.Rows) == 0 || len(t.Columns) < 2 {
		return nil, errors.New("a series needs a header, and below it rows with a time and a value, as in 2027-03-28T14:00Z,0.25")
	}
	s := &sheet{t}
	return s, s.keepDayAhead()
}

func errorAt(line int, format string, args ...any) error {
	return &table.Error{Line: line, Problem: fmt.Sprintf(format, args...)}
}

// where returns the columns that pass a test.
func (s *sheet) where(test func(column int) bool) []int {
	var found []int
	for column := range s.Columns {
		if test(column) {
			found = append(found, column)
		}
	}
	return found
}

// anyCell reports whether any cell of a column passes a test. One bad cell must not hide its column, or another column would
// be read in its place.
func (s *sheet) anyCell(column int, test func(cell string) bool) bool {
	return slices.ContainsFunc(s.Rows, func(row table.Row) bool { return test(row.Cells[column]) })
}

// cellsUnder returns the distinct cells, in lower case, of the columns whose names match.
func (s *sheet) cellsUnder(names *regexp.Regexp) []string {
	var cells []string
	for _, column := range s.where(func(c int) bool { return names.MatchString(s.Columns[c]) }) {
		for _, row := range s.Rows {
			if cell := row.Cells[column]; cell != "" {
				cells = append(cells, strings.ToLower(cell))
			}
		}
	}
	slices.Sort(cells)
	return slices.Compact(cells)
}
