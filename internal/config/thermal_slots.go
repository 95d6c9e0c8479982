package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/table"
)

// decodeSlots gives slots that have no matrix zero recirculation, so that a matrix can later be fitted to them.
func decodeSlots(l *loader, body decode.Body) []fleet.Slot {
	slots, slotsStatus := slotListType(l).Get(body, "slots")
	matrix, matrixStatus := matrixType.Get(body, "matrix")
	rows, rowsStatus := rackRowsType(l).Get(body, "rack_rows")
	switch {
	case slotsStatus == decode.Invalid || matrixStatus == decode.Invalid || rowsStatus == decode.Invalid || body.Misspells("slots") || body.Misspells("matrix"):
	case slotsStatus == decode.Unset && matrixStatus == decode.Unset:
		return slotsOfRacks(l, body.Block, rows)
	case rowsStatus == decode.Set:
		body.Report.Errorf(body.Attribute("rack_rows").Pos, "Invalid rack_rows", "rack_rows takes the place of slots and matrix. Remove it, or them.")
	case slotsStatus == decode.Unset:
		body.Report.Errorf(body.Pos, "Missing slots", `A matrix requires slots, to say which nodes each row stands for. Set it, as in slots = hosts("n[01-50]") or ["rack:r1", "rack:r2"]. A fitted matrix has the list in its comments.`)
	case matrixStatus == decode.Unset:
		body.Report.Warnf(body.Attribute("slots").Pos, "No matrix", "The slots have no matrix, so no heat is taken to recirculate. Set matrix; `napctl estimate fit` makes one from a log.")
		for i := range slots {
			slots[i].Rise = make([]float64, len(slots))
		}
		return slots
	case len(matrix) != len(slots):
		body.Report.Errorf(body.Attribute("matrix").Pos, "Invalid matrix", "The matrix has %d rows, and slots has %d entries. Give it one entry for each row.", len(matrix), len(slots))
	default:
		for i := range slots {
			slots[i].Rise = matrix[i]
		}
		return slots
	}
	return nil
}

func slotListType(l *loader) *decode.Type[[]fleet.Slot] {
	return decode.NewType(func(v cty.Value, at *decode.Evaluation) []fleet.Slot {
		if !funcs.IsSequence(v.Type()) || v.Type().IsSetType() || v.LengthInt() < 1 || v.LengthInt() > maxSlots {
			at.Must(`be a list of 1 to %d entries, one for each row of the matrix, such as hosts("n[01-50]") or ["n[01-10]", "n[11-20]"]`, maxSlots)
			return nil
		}
		slots, taken := make([]fleet.Slot, v.LengthInt()), map[fleet.NodeID]int{}
		for i, entry := range v.AsValueSlice() {
			if entry.IsNull() {
				at.Must("have no null entry. For a slot with no node, write []")
				return nil
			}
			slots[i].Nodes = slices.Compact(l.nodes.NamesType.Decode(entry, at))
			var names []string
			for _, id := range slots[i].Nodes {
				if earlier, isTaken := taken[id]; isTaken {
					at.Must("name each node once, but %s is in entries %d and %d", l.inventory.Nodes[id].Name, earlier+1, i+1)
					return nil
				}
				taken[id], names = i, append(names, l.inventory.Nodes[id].Name)
			}
			slots[i].Name = fleet.FoldHosts(names)
			if text, _ := decode.AsText(entry); strings.HasPrefix(text, "rack:") && !strings.Contains(text, ",") {
				slots[i].Name = strings.TrimPrefix(text, "rack:")
			}
		}
		return slots
	})
}

// ownRise is what a watt in a rack adds to its own inlet: a fifth of its exhaust
// comes back, in a cubic metre of air a second, which carries 1,200 W for each kelvin.
const ownRise = 0.2 / 1200

func nodesByRack(l *loader) map[string][]fleet.NodeID {
	racks := map[string][]fleet.NodeID{}
	for id := range l.inventory.Nodes {
		if rack := l.inventory.Nodes[id].Rack; rack != "" {
			racks[rack] = append(racks[rack], fleet.NodeID(id))
		}
	}
	return racks
}

func rackRowsType(l *loader) *decode.Type[[][]string] {
	return decode.NewType(func(v cty.Value, at *decode.Evaluation) [][]string {
		rows, ok := decode.AsList(v, func(row cty.Value) ([]string, bool) { return decode.AsList(row, decode.AsText) })
		if !ok || len(rows) == 0 {
			at.Must(`be a list of rows, each a list of racks from end to end, such as [["a1", "a2"], ["b1", "b2"]]`)
			return nil
		}
		racks, listed := nodesByRack(l), map[string]bool{}
		for _, rack := range slices.Concat(rows...) {
			if listed[rack] {
				at.Must("list each rack once, but has %.60q twice", rack)
				return nil
			}
			if racks[rack] == nil && !l.inventory.Incomplete {
				at.Errorf("Unknown rack", "No node has the rack %.60q. %s", rack, diag.Hint(rack, maps.Keys(racks), "Leave it out."))
				return nil
			}
			listed[rack] = true
		}
		for _, rack := range slices.SortedFunc(maps.Keys(racks), fleet.CompareNames) {
			if !listed[rack] {
				at.Must("list every rack, but lacks %.60q", rack)
				return nil
			}
		}
		return rows
	})
}

// slotsOfRacks makes a rough matrix, with one slot for each rack. A rack's heat halves with each
// step along its row, and reaches no other row. Twice as much comes round the ends of a row.
func slotsOfRacks(l *loader, block *syntax.Block, rows [][]string) []fleet.Slot {
	racks := nodesByRack(l)
	if len(racks) > maxSlots {
		l.Report.Errorf(block.Pos, "Too many racks", "The nodes are in %d racks, and the limit is %d. Set a plain pue.", len(racks), maxSlots)
		return nil
	}
	if l.inventory.Incomplete {
		return nil // The rows may name racks of nodes that an error has hidden.
	}
	if rows == nil {
		rows = [][]string{slices.SortedFunc(maps.Keys(racks), fleet.CompareNames)}
	}
	var slots []fleet.Slot
	for _, row := range rows {
		first := len(slots)
		for i, rack := range row {
			slot, own := fleet.Slot{Name: rack, Nodes: racks[rack], Rise: make([]float64, len(racks))}, ownRise
			if i == 0 || i == len(row)-1 {
				own *= 2
			}
			for j := range row {
				slot.Rise[first+j] = math.Ldexp(own, -max(i-j, j-i))
			}
			slots = append(slots, slot)
		}
	}
	return slots
}

// mostRise is far above any real room: a 100 W node would warm an inlet by 100 K.
const mostRise = 1

var matrixType = decode.NewType(func(v cty.Value, at *decode.Evaluation) [][]float64 {
	var rows [][]float64
	if v.Type() == cty.String {
		var err error
		if rows, err = parseMatrix(v.AsString()); err != nil {
			at.Must(`be rows of numbers with no header, as file("NAME") reads them, but %v`, err)
			return nil
		}
	} else {
		rows, _ = decode.AsList(v, func(row cty.Value) ([]float64, bool) { return decode.AsList(row, at.AsNumber) })
	}
	if len(rows) < 1 || len(rows) > maxSlots {
		at.Must(`have 1 to %d rows of numbers: file("NAME"), or a list of lists`, maxSlots)
		return nil
	}
	for i, row := range rows {
		if len(row) != len(rows) {
			at.Must("be square, but it has %d rows, and row %d has %d numbers", len(rows), i+1, len(row))
			return nil
		}
		for j, rise := range row {
			if rise < 0 || rise > mostRise {
				at.Must("hold kelvins per watt from 0 to %d, but row %d, column %d is %g", mostRise, i+1, j+1, rise)
				return nil
			}
		}
	}
	return rows
})

// parseMatrix allows no header row, since a first row with a typo would be mistaken for a header.
func parseMatrix(text string) ([][]float64, error) {
	stream := table.Find(decode.StripComments(text), matrixScore)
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

// matrixScore rates a separator by the first line that is not empty: the more numbers, and nothing else, the better.
// Spaces win over tabs, since people mix the two.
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

// maxSlots is the most slots that a room may have. Its matrix grows as the square of their number.
const maxSlots = 1000
