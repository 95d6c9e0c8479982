// Package table reads tables of text as people and spreadsheets write them:
// separated by commas, semicolons, tabs or bars, with any line ending, empty rows,
// padded cells, a title above the header and either decimal mark. Where a table
// could be read in two ways it gives an error, and never a guess.
package table

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/napctl/napctl/internal/util/textfile"
)

// MaxBytes is the size of the largest table.
const MaxBytes = 64 << 20

// These bound the memory of a Table, which short cells make many times that of its text.
const (
	maxColumns = 100_000
	maxRows    = 2_000_000
	maxCells   = 20_000_000
)

// Table is a header and the rows below it.
type Table struct {
	// Title is the text above HeaderLine.
	Title      string
	HeaderLine int
	// Columns holds the header's names: trimmed, in lower case and distinct.
	Columns []string
	Rows    []Row
	// Separator is a comma in a table of one column.
	Separator rune
}

// Row is a row that is not empty. It has one trimmed cell for each column.
type Row struct {
	Line  int
	Cells []string
}

// Error is a fault at one line. This package quotes no cell in it but a number, since one may be a password.
type Error struct {
	Line    int
	Problem string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d %s", e.Line, e.Problem) }

// candidate is the result of parsing the text with one separator.
type candidate struct {
	separator rune
	// header has the line 0 if the separator gives no row of two filled cells.
	header Row
	// setApart says that an empty line stands between a title and the header.
	setApart bool
	table    *Table
	err      error
}

var separatorNames = map[rune]string{',': "commas", ';': "semicolons", '\t': "tabs", '|': "bars"}

// Parse reads a table from UTF-8 text. The header is the first row with two
// filled cells, or the first row of all in a table of one column. A column with
// neither a name nor any content is left out.
func Parse(text string) (*Table, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the table is larger than the limit of %d MiB: split it", MaxBytes>>20)
	}
	if strings.HasPrefix(text, "PK\x03\x04") {
		return nil, errors.New("this is a workbook, and not text: save the sheet as CSV")
	}
	text = textfile.Newlines(text)
	line := 0
	for content := range strings.Lines(text) {
		line++
		if !utf8.ValidString(content) || strings.Contains(content, "\x00") {
			return nil, &Error{line, "is not UTF-8 text: save the file as UTF-8"}
		}
	}
	var candidates []candidate
	for _, separator := range ",;\t|" {
		if strings.ContainsRune(text, separator) {
			if r := read(text, separator, 2); r.header.Line > 0 {
				candidates = append(candidates, r)
			}
		}
	}
	if len(candidates) == 0 {
		single := read(text, ',', 1)
		return single.table, single.err
	}
	return choose(candidates)
}

// choose returns the candidate whose header comes first. A later header wins only if the first candidate fails and the lines above
// the later header are clearly a title.
func choose(candidates []candidate) (*Table, error) {
	slices.SortStableFunc(candidates, func(a, b candidate) int { return a.header.Line - b.header.Line })
	first := candidates[0]
	for i, r := range candidates {
		if r.err != nil || r.header.Line > first.header.Line && !r.isBelowTitleOf(first) {
			continue
		}
		for _, rival := range candidates[i+1:] {
			if rival.err == nil && rival.header.Line == r.header.Line {
				return nil, &Error{r.header.Line, fmt.Sprintf(
					"could be separated by %s or by %s: put the cells that hold one in double quotes",
					separatorNames[r.separator], separatorNames[rival.separator])}
			}
		}
		return r.table, nil
	}
	return nil, first.err
}

// isBelowTitleOf reports whether the lines above the header are a title. It is false if the header could also be a row of the
// earlier candidate, since the rows above it would then be dropped silently.
func (r candidate) isBelowTitleOf(earlier candidate) bool {
	return r.setApart && !strings.ContainsRune(strings.Join(r.header.Cells, ""), earlier.separator)
}

// read takes as the header the first row with minFilled filled cells.
func read(text string, separator rune, minFilled int) candidate {
	r := candidate{separator: separator}
	rows, err := splitRows(text, separator)
	start := slices.IndexFunc(rows, func(row Row) bool { return filled(row) >= minFilled })
	if start < 0 {
		r.err = err
		if err == nil {
			r.err = errors.New("the table is empty: it needs a header that names its columns")
		}
		return r
	}
	// A title may hold the separator itself, as in "Inventory, May".
	if below := rows[start+1:]; len(below) > 1 && below[0].Line > rows[start].Line+1 &&
		filled(below[0]) > filled(rows[start]) {
		start++
	}
	header, body := rows[start], rows[start+1:]
	r.header = header
	r.setApart = start > 0 && header.Line > rows[start-1].Line+1
	switch {
	case err != nil:
		r.err = err
	case start > 0 && len(body) == 0:
		r.err = &Error{header.Line, "has more cells than the lines above it: put a cell that holds " +
			separatorNames[separator] + " in double quotes, or remove the title of a table with no rows"}
	default:
		r.table, r.err = assemble(header, body, separator)
		if r.err == nil {
			r.table.Title = firstLines(text, header.Line-1)
		}
	}
	return r
}

func firstLines(text string, count int) string {
	end := 0
	for range count {
		end += strings.IndexByte(text[end:], '\n') + 1
	}
	return text[:end]
}

// splitRows returns the rows that are not empty, up to the first fault.
func splitRows(text string, separator rune) ([]Row, error) {
	// A table that may be too large is first gone through with only enough rows kept to find its header.
	if lines := strings.Count(text, "\n"); lines > maxRows || lines+strings.Count(text, string(separator)) > maxCells {
		if rows, err := firstRows(text, separator, maxTitleLines); err != nil {
			return rows, err
		}
	}
	return firstRows(text, separator, math.MaxInt)
}

// firstRows checks every row, and returns the first few.
func firstRows(text string, separator rune, few int) ([]Row, error) {
	var rows []Row
	count, cells := 0, 0
	for row, err := range quotedRows(text, separator, 0) {
		if err != nil {
			return rows, err
		}
		cells += len(row.Cells)
		if count > maxRows || cells > maxCells {
			return rows, &Error{row.Line, fmt.Sprintf("is past the limit of %d rows or %d cells: split the table", maxRows, maxCells)}
		}
		count++
		if count <= few {
			rows = append(rows, Row{row.Line, slices.Clone(row.Cells)})
		}
	}
	return rows, nil
}

func filled(row Row) int {
	count := 0
	for _, cell := range row.Cells {
		if cell != "" {
			count++
		}
	}
	return count
}

func assemble(header Row, body []Row, separator rune) (*Table, error) {
	if filled(header) > maxColumns {
		return nil, &Error{header.Line, fmt.Sprintf("is the header, and has more columns than the limit of %d: remove some", maxColumns)}
	}
	t := &Table{HeaderLine: header.Line, Rows: body, Separator: separator}
	positions := map[string]int{}
	width := 0
	for i, cell := range header.Cells {
		if cell == "" {
			continue
		}
		name := strings.ToLower(cell)
		if earlier, taken := positions[name]; taken {
			return nil, &Error{header.Line, fmt.Sprintf(
				"is the header, and gives columns %d and %d the same name: rename one", earlier+1, i+1)}
		}
		positions[name], width = i, i+1
		t.Columns = append(t.Columns, name)
	}
	for i, row := range body {
		if len(row.Cells) < width {
			return nil, &Error{row.Line, fmt.Sprintf(
				"ends after cell %d, but the header on line %d has %d: add the missing cells or remove the line",
				len(row.Cells), header.Line, width)}
		}
		kept := row.Cells[:0]
		for column, cell := range row.Cells {
			switch {
			case column < width && header.Cells[column] != "":
				kept = append(kept, cell)
			case cell != "":
				return nil, &Error{row.Line, fmt.Sprintf(
					"has a cell in column %d, which the header on line %d does not name: "+
						"name the column, or put a cell that holds the separator in double quotes", column+1, header.Line)}
			}
		}
		if len(kept) > 1 && slices.EqualFunc(kept, t.Columns, strings.EqualFold) {
			return nil, &Error{row.Line, "repeats the header: remove it"}
		}
		body[i].Cells = kept
	}
	return t, nil
}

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
