package workload

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/table"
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
	// pointsMayGroup reports whether 1.500 could be fifteen hundred.
	pointsMayGroup func() bool
	// comment, if not empty, starts a line that is no row.
	comment string
	// fixCells, if not nil, may rearrange a row's cells before their number is checked.
	fixCells func(cells []string) ([]string, error)
}

// findSheet returns nil unless the text has a row of numbers, or a header with two of the known names.
func findSheet(path, text string, zone *time.Location, known []string) *sheet {
	stream := table.Find(text, func(cells []string, separator rune) int {
		return max(numberScore(cells), headerScore(cells, separator, known))
	})
	if stream == nil {
		return nil
	}
	s := newSheet(path, text, zone, stream)
	if numberScore(stream.First.Cells) > 0 {
		s.names = nil
	}
	return s
}

// newSheet takes the first row as the header.
func newSheet(path, text string, zone *time.Location, stream *table.Stream) *sheet {
	s := &sheet{Stream: stream, path: path, zone: zone}
	s.pointsMayGroup = sync.OnceValue(func() bool {
		switch s.Separator {
		case ',', ';':
			return s.Separator == ';'
		case table.Blanks:
			return hasDecimalComma(text[len(s.Title):])
		}
		return hasDecimalComma(text[len(s.Title):]) || !s.hasDecimalPoint()
	})
	for _, cell := range stream.First.Cells {
		s.names = append(s.names, columnName(cell))
	}
	s.margin, s.width = span(stream.First.Cells)
	return s
}

// hasDecimalPoint looks for a number such as 0.5, whose point cannot separate thousands.
func (s *sheet) hasDecimalPoint() bool {
	for row := range s.Rows() {
		if slices.ContainsFunc(row.Cells, func(cell string) bool {
			return strings.Count(cell, ".") == 1 && table.IsNumber(cell) && !table.ReadsTwoWays(cell)
		}) {
			return true
		}
	}
	return false
}

func hasDecimalComma(text string) bool {
	for i := 1; i < len(text); i++ {
		if text[i] == ',' && startsWithDigit(text[i-1:]) && startsWithDigit(text[i+1:]) {
			return true
		}
	}
	return false
}

// span returns the bounds of the cells from the first that is filled to the last.
func span(cells []string) (from, to int) {
	to = len(cells)
	for to > 0 && cells[to-1] == "" {
		to--
	}
	for from < to && cells[from] == "" {
		from++
	}
	return from, to
}

func isComment(cell string) bool { return strings.HasPrefix(cell, ";") || strings.HasPrefix(cell, "#") }

// numberScore is lenient, so that a first row with a typo is reported and not taken for a title.
func numberScore(cells []string) int {
	from, to := span(cells)
	cells = cells[from:to]
	if len(cells) < 2 || isComment(cells[0]) {
		return 0
	}
	numbers := len(collect.Filter(cells, looksNumeric))
	if looksNumeric(cells[0]) || numbers == len(cells)-1 && (numbers >= 4 || startsWithDigit(cells[0])) {
		return numbers
	}
	return 0
}

func headerScore(cells []string, separator rune, known []string) int {
	if len(cells) < 2 || strings.HasPrefix(cells[0], ";") || cells[0] == "#" && separator == table.Blanks {
		return 0
	}
	count := len(collect.Filter(cells, func(cell string) bool { return slices.Contains(known, columnName(cell)) }))
	// A title is words between blanks too, and may mention a column or two.
	if count < 2 || separator == table.Blanks && 2*count <= len(cells) {
		return 0
	}
	return count
}

// suspectHeaderLine returns the line above rows of numbers if it looks like a header with unknown names, or like a row that
// has lost a cell. For a title it returns 0.
func (s *sheet) suspectHeaderLine(known []string) int {
	title := strings.TrimRight(s.Title, " \t\r\n,;|")
	cells := s.Split(title[strings.LastIndex(title, "\n")+1:])
	from, to := span(cells)
	cells = cells[from:to]
	// Between blanks, a title or a comment may happen to have a word for each column.
	sentence := s.Separator == table.Blanks && !slices.ContainsFunc(cells, func(cell string) bool {
		return slices.Contains(known, columnName(cell)) || looksNumeric(cell) && cells[0] != "#"
	})
	if len(cells) == 1 && looksNumeric(cells[0]) || from == s.margin && to == s.width && !sentence {
		return strings.Count(title, "\n") + 1
	}
	return 0
}

func (s *sheet) errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("%s: line %d: %w", s.path, line, fmt.Errorf(format, args...))
}
