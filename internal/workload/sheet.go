package workload

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/table"
)

// A bad file's error lists faultsListed rows, and reading stops at faultsCounted.
const (
	faultsListed  = 5
	faultsCounted = 1000
)

// sheet is the table in a workload's file.
type sheet struct {
	*table.Stream
	path string
	zone *time.Location
	// names has the header's names as columnName gives them, and is nil if there is no header.
	names []string
	// margin counts the empty columns on the left, and width those up to the last that is filled.
	margin, width int
	// comment, if not empty, starts a line that is no row.
	comment string
	// mend, if not nil, may rearrange a row's cells before their number is checked.
	mend func(cells []string) ([]string, error)
}

// findSheet returns nil unless the text has a row of numbers, or a header with two of the known names.
func findSheet(path, text string, zone *time.Location, known []string) *sheet {
	stream := table.Find(text, func(cells []string, separator rune) int {
		return max(numberScore(cells), headerScore(cells, separator, known))
	})
	if stream == nil {
		return nil
	}
	s := &sheet{Stream: stream, path: path, zone: zone}
	cells := stream.First.Cells
	s.margin, s.width = span(cells)
	if numberScore(cells) == 0 {
		for _, cell := range cells {
			s.names = append(s.names, columnName(cell))
		}
	}
	return s
}

// span returns the bounds of the cells from the first that is filled to the last.
func span(cells []string) (from, to int) {
	for to = len(cells); to > 0 && cells[to-1] == ""; to-- {
	}
	for ; from < to && cells[from] == ""; from++ {
	}
	return from, to
}

func isComment(cell string) bool { return strings.HasPrefix(cell, ";") || strings.HasPrefix(cell, "#") }

// numberScore is lenient, so that a first row with a slip in it is reported and not taken for a title.
func numberScore(cells []string) int {
	from, to := span(cells)
	if cells = cells[from:to]; len(cells) < 2 || isComment(cells[0]) {
		return 0
	}
	numbers := 0
	for _, cell := range cells {
		if looksNumeric(cell) {
			numbers++
		}
	}
	if looksNumeric(cells[0]) || numbers == len(cells)-1 && (numbers >= 4 || startsWithDigit(cells[0])) {
		return numbers
	}
	return 0
}

func headerScore(cells []string, separator rune, known []string) int {
	if len(cells) < 2 || strings.HasPrefix(cells[0], ";") || cells[0] == "#" && separator == table.Blanks {
		return 0
	}
	count := 0
	for _, cell := range cells {
		if slices.Contains(known, columnName(cell)) {
			count++
		}
	}
	// A title is words between blanks too, and may mention a column or two.
	if count < 2 || separator == table.Blanks && 2*count <= len(cells) {
		return 0
	}
	return count
}

// strangeHeader returns the line above the rows of numbers, and its names, if it has a cell for each column.
func (s *sheet) strangeHeader() (line int, names []string) {
	title := strings.TrimRight(s.Title, " \t\r\n,;|")
	cells := s.Split(title[strings.LastIndex(title, "\n")+1:])
	if from, to := span(cells); from != s.margin || to != s.width {
		return 0, nil
	}
	for _, cell := range cells[s.margin:s.width] {
		names = append(names, columnName(cell))
	}
	return strings.Count(title, "\n") + 1, names
}

func (s *sheet) errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("%s: line %d: %w", s.path, line, fmt.Errorf(format, args...))
}

// limitError is a fault after which no more rows are read.
type limitError struct{ error }

// each calls read for every row of data, and returns the rows' faults.
func (s *sheet) each(read func(*record)) error {
	var faults []error
	r := &record{sheet: s}
	for row, err := range s.Rows() {
		if fault, ok := errors.AsType[*table.Error](err); ok {
			row.Line, err = fault.Line, errors.New("the row "+fault.Problem)
		}
		if err == nil {
			if s.names != nil && row.Line == s.First.Line || s.comment != "" && strings.HasPrefix(row.Cells[0], s.comment) {
				continue
			}
			r.line = row.Line
			if r.cells, r.err = s.fit(row.Cells); r.err == nil {
				read(r)
			}
			err = r.err
		}
		if err == nil {
			continue
		}
		if _, ok := errors.AsType[limitError](err); ok {
			return s.errorAt(row.Line, "%w", err)
		}
		if faults = append(faults, s.errorAt(row.Line, "%w", err)); len(faults) == faultsCounted {
			break
		}
	}
	if rest := len(faults) - faultsListed; rest > 0 {
		about := ""
		if len(faults) == faultsCounted {
			about = "at least "
		}
		faults = append(faults[:faultsListed], fmt.Errorf("%s: bad rows not listed: %s%d", s.path, about, rest))
	}
	return errors.Join(faults...)
}

// fit checks that a row has a cell for each column, and no other that is filled.
func (s *sheet) fit(cells []string) (_ []string, err error) {
	if s.mend != nil {
		if cells, err = s.mend(cells); err != nil {
			return nil, err
		}
	}
	from, to := span(cells)
	switch {
	case len(cells) < s.width:
		return nil, fmt.Errorf("the row ends after cell %d of %d: add the missing cells or remove the line", len(cells), s.width)
	case to > s.width:
		return nil, fmt.Errorf("the row has %d cells, but the table has %d columns: remove the rest, or quote a cell that holds the separator", to, s.width)
	case from < s.margin && s.names == nil:
		return nil, errors.New("the row starts to the left of the first row: line up the columns")
	case s.names != nil && slices.Equal(cells, s.First.Cells):
		return nil, errors.New("the row repeats the header: remove it")
	}
	return cells, nil
}

// isSentence tells a title that happens to have a word for each column from a header.
func (s *sheet) isSentence(words, known []string) bool {
	return s.Separator == table.Blanks && !slices.ContainsFunc(words, func(word string) bool { return slices.Contains(known, word) })
}
