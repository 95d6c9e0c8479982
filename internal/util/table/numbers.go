package table

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
)

// Mark is a decimal mark.
type Mark rune

const (
	point Mark = '.'
	comma Mark = ','
)

var (
	typography = strings.NewReplacer("\u2212", "-", "\u2013", "-", "\u00a0", " ", "\u202f", " ", "\u2019", "'")
	// grouped matches a number with thousands separators, by its decimal mark.
	grouped = map[Mark]*regexp.Regexp{
		point: regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:[,' ]\d{3})+(?:\.\d*)?(?:[eE][-+]?\d+)?$`),
		comma: regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:[.' ]\d{3})+(?:,\d*)?(?:[eE][-+]?\d+)?$`),
	}
	missing = []string{"", "?", "-", "na", "n/a", "#n/a", "n/e", "nan", "null", "none"}
)

// Plain replaces the dashes, spaces and apostrophes of a formatted cell with those of a keyboard.
func Plain(cell string) string { return typography.Replace(cell) }

// IsMissing reports whether a cell is empty, or says that there is no value.
func IsMissing(cell string) bool { return slices.Contains(missing, strings.ToLower(cell)) }

// IsNumber reports whether text is a number with one decimal mark or the other.
func IsNumber(text string) bool { return point.reads(text) || comma.reads(text) }

var ambiguousNumber = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)

// ReadsTwoWays reports whether text, such as 1.250, is over a thousand in some countries and has a fraction in others.
func ReadsTwoWays(text string) bool { return ambiguousNumber.MatchString(text) }

func (m Mark) reads(text string) bool {
	_, ok := m.Number(text)
	return ok
}

// Number reads a decimal number, which may have thousands separators and an
// exponent. One that is too large is infinite.
func (m Mark) Number(text string) (float64, bool) {
	// This leaves out NaN, Inf and hexadecimal, which strconv would take.
	isForeign := func(r rune) bool { return (r < '0' || r > '9') && r != rune(m) && !strings.ContainsRune("+-eE", r) }
	if strings.ContainsFunc(text, isForeign) {
		text = Plain(text)
		if strings.ContainsFunc(text, isForeign) && !grouped[m].MatchString(text) {
			return 0, false
		}
		text = strings.Join(strings.FieldsFunc(text, isForeign), "")
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return value, err == nil || errors.Is(err, strconv.ErrRange)
}

// DecimalMark finds the decimal mark of the given columns, or of the whole table if columns is nil. Any number that can be read in
// only one way, such as 1,5, decides. Without such a number the separator decides, if it can. Cells that are not numbers are
// skipped. If bare is not nil, it first removes the unit from each cell.
func (t *Table) DecimalMark(columns []int, bare func(cell string) string) (Mark, error) {
	// Spreadsheets separate with semicolons where the comma is the decimal mark.
	mark, other := point, comma
	if t.Separator == ';' {
		mark, other = other, mark
	}
	// Tabs and bars are the same in every country, and a table of one column shows no separator.
	separatorDecides := t.Separator != '\t' && t.Separator != '|' && len(t.Columns) != 1
	var decisive, doubtful numericCell
	for _, row := range t.Rows {
		cells := row.Cells
		if columns != nil {
			cells = collect.Map(columns, func(column int) string { return row.Cells[column] })
		}
		for _, cell := range cells {
			if !strings.ContainsAny(cell, ".,") {
				continue
			}
			here := numericCell{row.Line, cell, cell}
			if bare != nil {
				here.text = bare(cell)
			}
			switch fits := mark.reads(here.text); {
			case fits && decisive.line > 0:
			case !other.reads(here.text):
				if fits {
					decisive = here
				}
			case decisive.line > 0:
				return 0, &Error{row.Line, fmt.Sprintf("has %.40q, but line %d has %.40q: use one decimal mark throughout", cell, decisive.line, decisive.cell)}
			case !fits:
				mark, other, decisive = other, mark, here
			case doubtful.line == 0 && (strings.ContainsRune(here.text, rune(other)) || !separatorDecides && ReadsTwoWays(here.text)):
				doubtful = here
			}
		}
	}
	if decisive.line == 0 && doubtful.line > 0 {
		a, _ := other.Number(doubtful.text)
		b, _ := mark.Number(doubtful.text)
		return 0, &Error{doubtful.line, fmt.Sprintf("has %.40q, which could be %v or %v: leave out thousands separators, or write a fourth decimal", doubtful.cell, a, b)}
	}
	return mark, nil
}

// numericCell is a cell, and its text without a unit.
type numericCell struct {
	line       int
	cell, text string
}
