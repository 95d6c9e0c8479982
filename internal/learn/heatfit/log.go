package heatfit

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/learn/model"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/table"
)

const supplyColumn = "supply_celsius"

// quantity is a kind of column, and the values that are believable in it.
type quantity struct {
	least, most float64
	unit        string
}

var (
	draw        = quantity{0, 1e9, "watts"}
	temperature = quantity{-20, 60, "degrees Celsius"}
)

// ReadLog reads a table with the supply's temperature, and each slot's watts and inlet. An empty cell is a gap.
func ReadLog(text string, slots []fleet.Slot) (*Samples, error) {
	if err := CheckSlots(slots); err != nil {
		return nil, err
	}
	t, err := table.Parse(text)
	if err != nil {
		return nil, err
	}
	if err := t.RefuseSummary(); err != nil {
		return nil, err
	}
	columns, err := findColumns(t, slots)
	if err != nil {
		return nil, err
	}
	mark, err := t.DecimalMark(columns, nil)
	if err != nil {
		return nil, err
	}
	n, s := len(slots), &Samples{}
	values := make([]float64, len(columns))
	for _, row := range t.Rows {
		for i, column := range columns {
			kind := temperature
			if i < n {
				kind = draw
			}
			if values[i], err = kind.parse(row.Cells[column], mark); err != nil {
				return nil, fmt.Errorf("line %d, column %s: %w", row.Line, t.Columns[column], err)
			}
		}
		s.Add(values[:n], values[n:2*n], values[2*n])
	}
	return s, nil
}

func (q quantity) parse(cell string, mark table.Mark) (float64, error) {
	if table.IsMissing(cell) {
		return math.NaN(), nil
	}
	value, isNumber := mark.Number(cell)
	if !isNumber {
		return 0, fmt.Errorf("%.30q is not a plain number: write it as 1250.5, with no unit, and leave a missed reading empty", cell)
	}
	if value >= q.least && value <= q.most {
		return value, nil
	}
	return 0, fmt.Errorf("%g is not from %.0f to %.0f: it must be in %s", value, q.least, q.most, q.unit)
}

// findColumns returns the positions of each slot's watts, then of each slot's inlet, and then of the supply.
func findColumns(t *table.Table, slots []fleet.Slot) ([]int, error) {
	names := collect.Map(t.Columns, model.Key)
	var columns []int
	for _, suffix := range []string{"_watts", "_inlet"} {
		for i, slot := range slots {
			numbered := "slot" + strconv.Itoa(i+1) + suffix
			column := slices.Index(names, model.Key(slot.Name+suffix))
			if column < 0 {
				column = slices.Index(names, numbered)
			}
			if column < 0 || slices.Contains(columns, column) {
				return nil, fmt.Errorf("the log has no column %q, or %q, of its own: each slot needs one for its watts and one for its inlet", slot.Name+suffix, numbered)
			}
			columns = append(columns, column)
		}
	}
	supply := slices.Index(names, supplyColumn)
	if supply < 0 {
		return nil, errors.New("the log has no column " + supplyColumn + ": add the temperature of the coolers' air, which the inlets rise above")
	}
	return append(columns, supply), nil
}
