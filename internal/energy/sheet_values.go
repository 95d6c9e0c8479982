package energy

import (
	"math"
	"regexp"
	"strings"

	"github.com/napctl/napctl/internal/util/table"
)

// maxRate bounds a price or a mass for a kWh, so that no sum can overflow.
const maxRate = 1e9

const currencyPattern = `(?:[€$£¥₹]|EUR|USD|GBP|CHF|SEK|NOK|DKK|PLN|CZK|HUF|RON|BGN|UAH|kr)`

var money = regexp.MustCompile(`^([-+]?)` + currencyPattern + `? ?(.*?) ?` + currencyPattern + `?$`)

// withoutCurrency also turns an accountant's parentheses into a minus.
func withoutCurrency(cell string) string {
	cell = table.Plain(cell)
	if strings.HasPrefix(cell, "(") && strings.HasSuffix(cell, ")") {
		cell = "-" + cell[1:len(cell)-1]
	}
	return money.ReplaceAllString(cell, "$1$2")
}

func isNumeral(cell string) bool { return table.IsNumber(withoutCurrency(cell)) }

// values reads a column as whole currency units, or grams, for a kWh. A blank cell gives nil.
func (s *sheet) values(column int, q *quantity) ([]*float64, error) {
	mark, err := s.DecimalMark([]int{column}, withoutCurrency)
	if err != nil {
		return nil, err
	}
	unit, err := s.unit(column, q)
	if err != nil {
		return nil, err
	}
	values := make([]*float64, len(s.Rows))
	for i, row := range s.Rows {
		if table.IsMissing(row.Cells[column]) {
			continue
		}
		value, isNumber := mark.Number(withoutCurrency(row.Cells[column]))
		if !isNumber {
			return nil, errorAt(row.Line, "has %.40q under %q, which is not a number: write one such as 0.25, with its unit in the header",
				row.Cells[column], s.Columns[column])
		}
		value = value * unit.amount / unit.kWh
		if math.Abs(value) >= maxRate || q == co2 && value < 0 {
			return nil, errorAt(row.Line, "has %.40q under %q, which no kWh comes to: correct it, or leave the cell empty",
				row.Cells[column], s.Columns[column])
		}
		values[i] = &value
	}
	return values, nil
}
