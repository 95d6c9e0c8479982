package energy

import (
	"cmp"
	"math"
	"regexp"
	"slices"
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

var (
	unitColumnNames = words(`units?|einheit|uom`)
	// unitPhrase finds a unit in running text, where a lone "p" or "t" means nothing.
	unitPhrase  = regexp.MustCompile(`(?:\S+ +)?[^\s/]*\s*(?:/|per)\s*[kmg]?wh|[kmg]wh|` + words(`cents?|pence|kg|tonnes?|lbs?`).String())
	perEnergy   = regexp.MustCompile(`(?:per)?([kmg])wh|` + words(`(?:per)?wh`).String())
	carbonWords = regexp.MustCompile(`co[2₂][-_ ]?(?:eq?\b|eq)?`)
	cents       = regexp.MustCompile(`¢|` + words(`c|ct|cts|\pL*cents?|p|pence|øre|öre|ore|rp|rappen`).String())
	masses      = []struct {
		names *regexp.Regexp
		grams float64
	}{
		{words(`kg|kilograms?`), 1e3},
		{words(`t|tonnes?|tons?`), 1e6},
		{words(`lbs?|pounds?`), 453.59237},
		{words(`g|grams?`), 1},
	}
)

// unit is so many whole currency units, or grams, in so many kWh. A part that is not stated is 0.
type unit struct{ amount, kWh float64 }

func parseUnit(text string, q *quantity) unit {
	var u unit
	if match := perEnergy.FindStringSubmatch(text); match != nil {
		u.kWh = map[string]float64{"": 1e-3, "k": 1, "m": 1e3, "g": 1e6}[match[1]]
	}
	text = carbonWords.ReplaceAllString(perEnergy.ReplaceAllString(text, " "), " ")
	if q == price {
		if cents.MatchString(strings.ReplaceAll(text, "percent", "")) {
			u.amount = 0.01
		}
		return u
	}
	for _, mass := range masses {
		if mass.names.MatchString(text) {
			u.amount = mass.grams
			break
		}
	}
	return u
}

// unit returns the unit of a column: from its name, or else from a column of units or the title.
func (s *sheet) unit(column int, q *quantity) (unit, error) {
	name := s.Columns[column]
	var stated []unit
	for _, text := range append(s.cellsUnder(unitColumnNames), unitPhrase.FindAllString(strings.ToLower(s.Title), -1)...) {
		if u := parseUnit(text, q); u != (unit{}) && !slices.Contains(stated, u) {
			stated = append(stated, u)
		}
	}
	u := parseUnit(name, q)
	switch {
	case u.kWh != 0 || len(stated) == 0:
	case len(stated) > 1 || u.amount != 0 && u.amount != stated[0].amount:
		return unit{}, errorAt(s.HeaderLine, "is the header, and the file names more than one unit for %q: "+
			"bring the values to one, and put it in the column's name, as in %q", name, q.exampleColumn)
	default:
		u = stated[0]
	}
	if q == co2 && u.amount == 0 && u.kWh != 0 && u.kWh != 1 {
		return unit{}, errorAt(s.HeaderLine, "is the header, and does not say whether %q is in g, kg or t: "+
			"put the unit in the column's name, as in %q", name, q.exampleColumn)
	}
	return unit{cmp.Or(u.amount, 1), cmp.Or(u.kWh, 1)}, nil
}
