package learn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/learn/model"
	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/textfile"
)

// maxMagnitude keeps every square and quotient finite. A value below its inverse counts as zero.
const maxMagnitude = 1e30

// data is the complete rows of a file, in the columns that matter.
type data struct {
	Source
	target string
	inputs []string
	rows   []sample
}

// readData reads a file, unless it is given the text. If inputs is nil, every column of numbers other than the target is an input.
func readData(path, text, target string, inputs []string) (*data, error) {
	if text == "" {
		content, err := textfile.Read(path, table.MaxBytes)
		if err != nil {
			return nil, err
		}
		text = string(content)
	}
	d := &data{Source: Source{File: path}}
	if err := d.parse(text, target, inputs); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return d, nil
}

func (d *data) parse(text, target string, inputs []string) error {
	s, err := newSheet(text)
	if err != nil {
		return err
	}
	if len(s.Rows) == 0 {
		return errors.New("there are no rows below the header")
	}
	if s.stamp != "" {
		d.LeftOut = append(d.LeftOut, LeftOut{s.stamp, "is a time in the header, with no cells below it"})
	}
	columns, err := d.chooseColumns(s, target, inputs)
	if err != nil {
		return err
	}
	d.target = s.Columns[columns[0]]
	for _, column := range columns[1:] {
		d.inputs = append(d.inputs, s.Columns[column])
	}
	if err := s.RefuseSummary(); err != nil {
		return err
	}
	return d.readRows(s, columns)
}

// chooseColumns returns the position of the target, and then those of the inputs.
func (d *data) chooseColumns(s *sheet, target string, inputs []string) ([]int, error) {
	first, err := s.find(target)
	if err != nil {
		return nil, err
	}
	if inputs == nil {
		var reasons []string
		for column, name := range s.Columns {
			if column == first {
				continue
			}
			if reason := s.whyNoInput(column); reason != "" {
				d.LeftOut, reasons = append(d.LeftOut, LeftOut{name, reason}), append(reasons, fmt.Sprintf("; %.60q %s", name, reason))
			} else {
				inputs = append(inputs, name)
			}
		}
		if inputs == nil {
			return nil, fmt.Errorf("there is no column of numbers to predict %q from%s", target, strings.Join(reasons[:min(len(reasons), 5)], ""))
		}
	}
	if len(inputs) > model.MaxInputs {
		return nil, fmt.Errorf("a model takes at most %d inputs, and there are %d: name fewer with --inputs", model.MaxInputs, len(inputs))
	}
	// The first input wins a tie between splits, which must not depend on the order of the columns.
	byName := func(a, b string) int { return strings.Compare(model.Key(a), model.Key(b)) }
	columns := []int{first}
	for _, name := range slices.SortedFunc(slices.Values(inputs), byName) {
		column, err := s.find(name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(columns, column) {
			return nil, fmt.Errorf("%q is named twice among --target and --inputs: remove one", name)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// clockNames are the columns that are never inputs by default, since a Unix time or a serial date looks like any other
// number.
var clockNames = []string{"date", "time", "datetime", "timestamp", "epoch"}

// whyNoInput says why a column is not used as an input, or returns "". It goes by most of the cells, so that a bad cell is
// reported and does not exclude its column.
func (s *sheet) whyNoInput(column int) string {
	var numbers, texts int
	var firstNumber, firstText string
	changes := false
	for _, row := range s.Rows {
		switch cell := row.Cells[column]; {
		case table.IsMissing(cell):
		case table.IsNumber(asFraction(cell)):
			numbers++
			firstNumber = cmp.Or(firstNumber, cell)
			changes = changes || cell != firstNumber
		default:
			texts++
			firstText = cmp.Or(firstText, cell)
		}
	}
	switch {
	case slices.Contains(s.notNumeric, s.Columns[column]):
		return "is not a numeric attribute"
	case slices.Contains(clockNames, model.Key(s.Columns[column])):
		return "says when the row was logged"
	case texts > numbers:
		return fmt.Sprintf("holds text, such as %.30q", firstText)
	case 2*(numbers+texts) < len(s.Rows):
		return "has no value in most rows"
	case !changes && texts == 0:
		return "never changes"
	}
	return ""
}

func (d *data) readRows(s *sheet, columns []int) error {
	mark, err := s.DecimalMark(columns, asFraction)
	if err != nil {
		return err
	}
	for _, row := range s.Rows {
		values := make([]float64, 0, len(columns))
		for _, column := range columns {
			cell := row.Cells[column]
			if table.IsMissing(cell) {
				continue
			}
			fault := func(clause string) error {
				return fmt.Errorf("line %d, column %.60q: %.40q %s", row.Line, s.Columns[column], cell, clause)
			}
			value, ok := mark.Number(asFraction(cell))
			switch {
			case !ok:
				return fault("is not a number: write one such as 1250.5, with no unit, and leave a missed reading empty")
			case math.Abs(value) > maxMagnitude:
				return fault(fmt.Sprintf("is beyond ±%g: correct it, or use a larger unit", maxMagnitude))
			case math.Abs(value) < 1/maxMagnitude:
				value = 0
			}
			values = append(values, value)
		}
		if len(values) == len(columns) {
			d.rows = append(d.rows, sample{values[1:], values[0]})
		} else { // A missed reading is not a zero.
			d.Skipped++
			d.FirstSkippedLine = cmp.Or(d.FirstSkippedLine, row.Line)
		}
	}
	d.Rows = len(d.rows)
	if d.Rows > 0 {
		return nil
	}
	for _, column := range columns {
		if !slices.ContainsFunc(s.Rows, func(row table.Row) bool { return !table.IsMissing(row.Cells[column]) }) {
			return fmt.Errorf("the column %.60q has no value in any row: fill it in, or name another", s.Columns[column])
		}
	}
	return errors.New("no row has a value for the target and for every input: fill them in, or name fewer --inputs")
}

// asFraction rewrites 45% so that it reads as 0.45, as in a spreadsheet.
func asFraction(cell string) string {
	if number, isPercentage := strings.CutSuffix(cell, "%"); isPercentage {
		return strings.TrimSpace(number) + "e-2"
	}
	return cell
}
