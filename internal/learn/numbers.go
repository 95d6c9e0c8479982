package learn

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// largest keeps every square and quotient finite. What is smaller than its inverse counts as zero.
const largest = 1e30

var (
	typography = strings.NewReplacer("\u2212", "-", "\u2013", "-", "\u00a0", " ", "\u202f", " ", "\u2019", "'")
	// notations match a number, by its decimal mark.
	notations = map[rune]*regexp.Regexp{
		'.': regexp.MustCompile(`^[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:[,' ]\d{3})+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+| ?%)?$`),
		',': regexp.MustCompile(`^[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d*)?|,\d+)(?:[eE][-+]?\d+| ?%)?$`),
	}
	missing = []string{"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
)

func isMissing(cell string) bool { return slices.Contains(missing, strings.ToLower(cell)) }

// parseNumber reads a cell with one decimal mark. 45% is 0.45, as in a spreadsheet.
func parseNumber(cell string, mark rune) (float64, bool) {
	if cell = typography.Replace(cell); !notations[mark].MatchString(cell) {
		return 0, false
	}
	plain := strings.Map(func(r rune) rune {
		if r == mark {
			return '.'
		} else if strings.ContainsRune(".,' ", r) {
			return -1
		}
		return r
	}, cell)
	value, _ := strconv.ParseFloat(strings.Replace(plain, "%", "e-2", 1), 64) // Too large a number is infinite.
	if math.Abs(value) < 1/largest {
		value = 0
	}
	return value, true
}

func isNumber(cell string) bool {
	cell = typography.Replace(cell)
	return notations['.'].MatchString(cell) || notations[','].MatchString(cell)
}

// place is a cell, for a message.
type place struct {
	line         int
	column, cell string
}

func (p place) fault(format string, args ...any) error {
	return fmt.Errorf("line %d, column %.60q: %.40q %s", p.line, p.column, p.cell, fmt.Sprintf(format, args...))
}

// decimalMark lets any cell that can be read in only one way decide for all the columns.
func (s *sheet) decimalMark(columns []int) (rune, error) {
	// Spreadsheets separate with semicolons where the comma is the decimal mark.
	usual, other := '.', ','
	if s.Separator == ';' {
		usual, other = other, usual
	}
	var mark rune
	var decisive, doubtful place
	for _, row := range s.Rows {
		for _, column := range columns {
			here := place{row.Line, s.Columns[column], row.Cells[column]}
			if !strings.ContainsAny(here.cell, ".,") {
				continue
			}
			var fits []rune
			for candidate, notation := range notations {
				if notation.MatchString(typography.Replace(here.cell)) {
					fits = append(fits, candidate)
				}
			}
			switch {
			case len(fits) == 1 && mark == 0:
				mark, decisive = fits[0], here
			case len(fits) == 1 && mark != fits[0]:
				return 0, here.fault("has another decimal mark than %.40q on line %d: use one throughout", decisive.cell, decisive.line)
			case len(fits) == 2 && doubtful.line == 0 && strings.ContainsRune(here.cell, other):
				doubtful = here
			}
		}
	}
	if mark != 0 {
		return mark, nil
	}
	if doubtful.line > 0 {
		a, _ := parseNumber(doubtful.cell, other)
		b, _ := parseNumber(doubtful.cell, usual)
		return 0, doubtful.fault("could be %v or %v: leave out thousands separators, or write a fourth decimal", a, b)
	}
	return usual, nil
}
