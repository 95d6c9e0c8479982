package table

import (
	"regexp"
	"slices"
)

var summaryLabel = regexp.MustCompile(`(?i)^(?:(?:grand |sub)?totals?|sum|average|mean):?$`)

// IsSummaryLabel reports whether a cell names a total or an average.
func IsSummaryLabel(cell string) bool { return summaryLabel.MatchString(cell) }

// RefuseSummary returns an error if the last row is a spreadsheet's total or average, which would be read as a node or a
// measurement. Such a row has a label such as "Total" as its first text, and that label is not a usual value of its column.
func (t *Table) RefuseSummary() error {
	if len(t.Rows) < 2 {
		return nil
	}
	last := t.Rows[len(t.Rows)-1]
	column := slices.IndexFunc(last.Cells, func(cell string) bool { return !IsMissing(cell) && !IsNumber(cell) })
	if column < 0 || !IsSummaryLabel(last.Cells[column]) ||
		slices.ContainsFunc(t.Rows[:len(t.Rows)/2], func(row Row) bool { return row.Cells[column] == last.Cells[column] }) {
		return nil
	}
	return &Error{last.Line, "looks like a total or an average: remove it, or move it up if it is a row like the others"}
}
