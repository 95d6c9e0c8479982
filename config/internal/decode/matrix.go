package decode

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
)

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
		rows, _ = asList(v, func(row cty.Value) ([]float64, bool) { return asList(row, asNumber) })
	}
	if len(rows) < 1 || len(rows) > fleet.MaxSlots {
		at.must(`have 1 to %d rows of numbers: file("NAME"), or a list of lists`, fleet.MaxSlots)
		return nil
	}
	for i, row := range rows {
		if len(row) != len(rows) {
			at.must("be square, but it has %d rows, and row %d has %d numbers", len(rows), i+1, len(row))
			return nil
		}
		for j, rise := range row {
			if !(rise >= 0 && rise <= mostRise) { // Written so as to refuse NaN too.
				at.must("hold kelvins per watt from 0 to %d, but row %d, column %d is %g", mostRise, i+1, j+1, rise)
				return nil
			}
		}
	}
	return rows
}

// parseMatrix does not use package table, which needs a header and does not split at spaces.
func parseMatrix(text string) ([][]float64, error) {
	var rows [][]float64
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(strings.TrimRight(line, ",; \t")); line == "" {
			continue
		}
		cells := cellsOf(line)
		if len(rows) == fleet.MaxSlots || len(cells) > fleet.MaxSlots {
			return nil, fmt.Errorf("at line %d it passes the limit of %d rows and columns", i+1, fleet.MaxSlots)
		}
		row := make([]float64, len(cells))
		for j, cell := range cells {
			var err error
			if row[j], err = strconv.ParseFloat(strings.Trim(strings.TrimSpace(cell), `"`), 64); err != nil {
				return nil, fmt.Errorf("line %d has %.30q in column %d. Write numbers as 0.0002 or 2e-4, and start any other line with #", i+1, cell, j+1)
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// cellsOf splits at one kind of separator only, so that a decimal comma is an error and not two numbers.
func cellsOf(line string) []string {
	switch {
	case strings.Contains(line, ";"):
		return strings.SplitN(line, ";", fleet.MaxSlots+1)
	case strings.Contains(line, ",") && !strings.Contains(line, "\t"):
		return strings.SplitN(line, ",", fleet.MaxSlots+1)
	default:
		return strings.Fields(line)
	}
}
