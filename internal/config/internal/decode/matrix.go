package decode

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/util/table"
)

// maxSlots is the most slots that a fleet.Thermal may have. Its matrix grows as the square of their number.
const maxSlots = 1000

// mostRise is far above any real room: a 100 W node would warm an inlet by 100 K.
const mostRise = 1

var matrixType = &valueType[[][]float64]{decode: decodeMatrix}

func decodeMatrix(v cty.Value, at *site) [][]float64 {
	var rows [][]float64
	if v.Type() == cty.String {
		var err error
		if rows, err = parseMatrix(v.AsString()); err != nil {
			at.must(`be rows of numbers with no header, as file("NAME") reads them, but %v`, err)
			return nil
		}
	} else {
		rows, _ = asList(v, func(row cty.Value) ([]float64, bool) { return asList(row, at.asNumber) })
	}
	if len(rows) < 1 || len(rows) > maxSlots {
		at.must(`have 1 to %d rows of numbers: file("NAME"), or a list of lists`, maxSlots)
		return nil
	}
	for i, row := range rows {
		if len(row) != len(rows) {
			at.must("be square, but it has %d rows, and row %d has %d numbers", len(rows), i+1, len(row))
			return nil
		}
		for j, rise := range row {
			if rise < 0 || rise > mostRise {
				at.must("hold kelvins per watt from 0 to %d, but row %d, column %d is %g", mostRise, i+1, j+1, rise)
				return nil
			}
		}
	}
	return rows
}

var comment = regexp.MustCompile(`#[^\r\n]*`)

// parseMatrix allows no title: a first row with a slip in it would pass for one.
func parseMatrix(text string) ([][]float64, error) {
	stream := table.Find(comment.ReplaceAllString(text, ""), matrixScore)
	if stream == nil {
		return nil, errors.New("it starts with no such row")
	}
	t := table.Table{Separator: stream.Separator}
	for row, err := range stream.Rows() {
		if err != nil {
			return nil, err
		}
		cells := row.Cells
		for cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(t.Rows) == maxSlots || len(cells) > maxSlots {
			return nil, fmt.Errorf("at line %d it passes the limit of %d rows and columns", row.Line, maxSlots)
		}
		t.Rows = append(t.Rows, table.Row{Line: row.Line, Cells: slices.Clone(cells)})
	}
	mark, err := t.DecimalMark(nil, nil)
	if err != nil {
		return nil, err
	}
	rows := make([][]float64, len(t.Rows))
	for i, row := range t.Rows {
		rows[i] = make([]float64, len(row.Cells))
		for j, cell := range row.Cells {
			var isNumber bool
			rows[i][j], isNumber = mark.Number(cell)
			if !isNumber {
				return nil, fmt.Errorf("line %d has %.30q in column %d. Write numbers as 0.0002 or 2e-4, and start any other line with #", row.Line, cell, j+1)
			}
		}
	}
	return rows, nil
}

// matrixScore takes the first line that is not empty, and the separator that makes
// the most numbers of it and nothing else. Blanks go before tabs, which people mix with them.
func matrixScore(cells []string, separator rune) int {
	if cells == nil {
		return 0
	}
	numbers := 0
	for _, cell := range cells {
		if table.IsNumber(cell) {
			numbers++
		} else if cell != "" {
			return 1
		}
	}
	if separator == '\t' {
		return 2 * numbers
	}
	return 2*numbers + 1
}
