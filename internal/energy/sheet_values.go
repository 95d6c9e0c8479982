package energy

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxRate bounds a price or a mass for a kWh, so that no sum can overflow.
const maxRate = 1e9

const currencyPattern = `[€$£¥₹]|EUR|USD|GBP|CHF|SEK|NOK|DKK|PLN|CZK|kr`

var (
	numeralPattern = regexp.MustCompile(`^([-+]?)(?:` + currencyPattern + `)? ?([-+]?)([\d.,' ]*\d[.,]?)([eE][-+]?\d+)? ?(?:` + currencyPattern + `)?$`)
	typography     = strings.NewReplacer("\u2212", "-", "\u2013", "-", "\u00a0", " ", "\u202f", " ", "\u2019", "'")
	// The digits of a numeral, by its decimal mark.
	digitPatterns = map[byte]*regexp.Regexp{
		'.': regexp.MustCompile(`^(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+)(?:\.\d*)?$`),
		',': regexp.MustCompile(`^(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d*)?$`),
	}
)

// numeral is a number whose decimal mark may still be in doubt.
type numeral struct {
	sign, digits, exponent string
	// Each says that the digits make sense with that decimal mark.
	point, comma bool
}

func isNumeral(cell string) bool {
	_, is := parseNumeral(cell)
	return is
}

func parseNumeral(cell string) (numeral, bool) {
	cell = typography.Replace(cell)
	if strings.HasPrefix(cell, "(") && strings.HasSuffix(cell, ")") { // An accountant's minus.
		cell = "-" + cell[1:len(cell)-1]
	}
	match := numeralPattern.FindStringSubmatch(cell)
	if match == nil {
		return numeral{}, false
	}
	n := numeral{sign: match[1] + match[2], digits: match[3], exponent: match[4]}
	n.point, n.comma = digitPatterns['.'].MatchString(n.digits), digitPatterns[','].MatchString(n.digits)
	return n, len(n.sign) < 2 && (n.point || n.comma)
}

// value is infinite if the number is too large.
func (n numeral) value(mark rune) float64 {
	digits := strings.Map(func(r rune) rune {
		switch {
		case r == mark:
			return '.'
		case r < '0':
			return -1
		default:
			return r
		}
	}, n.digits)
	value, _ := strconv.ParseFloat(n.sign+digits+n.exponent, 64)
	return value
}

// values reads a column as whole currency units, or grams, for a kWh. A blank cell gives nil.
func (s *sheet) values(column int, q *quantity) ([]*float64, error) {
	numerals := make([]numeral, len(s.Rows))
	for i, row := range s.Rows {
		var isNumber bool
		if numerals[i], isNumber = parseNumeral(row.Cells[column]); !isNumber && !isBlank(row.Cells[column]) {
			return nil, faultAt(row.Line, "has %.40q under %q, which is not a number: write one such as 0.25, with its unit in the header",
				row.Cells[column], s.Columns[column])
		}
	}
	mark, err := s.decimalMark(column, numerals)
	if err != nil {
		return nil, err
	}
	unit, err := s.unit(column, q)
	if err != nil {
		return nil, err
	}
	values := make([]*float64, len(s.Rows))
	for i, row := range s.Rows {
		if isBlank(row.Cells[column]) {
			continue
		}
		value := numerals[i].value(mark) * unit.amount / unit.kWh
		if math.Abs(value) >= maxRate || q == co2 && value < 0 {
			return nil, faultAt(row.Line, "has %.40q under %q, which no kWh comes to: correct it, or leave the cell empty",
				row.Cells[column], s.Columns[column])
		}
		values[i] = &value
	}
	return values, nil
}

// decimalMark lets any cell that can be read in only one way decide for the column.
func (s *sheet) decimalMark(column int, numerals []numeral) (rune, error) {
	point := slices.IndexFunc(numerals, func(n numeral) bool { return n.point && !n.comma })
	comma := slices.IndexFunc(numerals, func(n numeral) bool { return n.comma && !n.point })
	switch {
	case point >= 0 && comma >= 0:
		first, second := s.Rows[min(point, comma)], s.Rows[max(point, comma)]
		return 0, faultAt(second.Line, "has %.40q, but line %d has %.40q: use one decimal mark throughout",
			second.Cells[column], first.Line, first.Cells[column])
	case point >= 0:
		return '.', nil
	case comma >= 0:
		return ',', nil
	}
	// Spreadsheets separate with semicolons where the comma is the decimal mark.
	usual, other := '.', ','
	if s.semicolons {
		usual, other = other, usual
	}
	if i := slices.IndexFunc(numerals, func(n numeral) bool { return strings.ContainsRune(n.digits, other) }); i >= 0 {
		return 0, faultAt(s.Rows[i].Line, "has %.40q, which could be %v or %v: leave out thousands separators, or write a fourth decimal",
			s.Rows[i].Cells[column], numerals[i].value(other), numerals[i].value(usual))
	}
	return usual, nil
}
