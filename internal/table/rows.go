package table

import (
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
)

// withNewlines makes lines that end in a carriage return alone end as others do.
func withNewlines(text string) string {
	if strings.Contains(text, "\n") {
		return text
	}
	return strings.ReplaceAll(text, "\r", "\n")
}

// quotedRows yields the rows that are not empty, where cells may be in double
// quotes. The text starts after linesAbove lines. Cells are reused.
func quotedRows(text string, separator rune, linesAbove int) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		reader := csv.NewReader(strings.NewReader(text))
		reader.Comma = separator
		reader.FieldsPerRecord = -1
		reader.ReuseRecord = true
		reader.TrimLeadingSpace = separator != '\t' // It would swallow an empty cell.
		for {
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			if fault, ok := errors.AsType[*csv.ParseError](err); ok {
				err = &Error{linesAbove + fault.StartLine,
					"has a misplaced double quote: put the whole cell in quotes, and write a quote inside it twice"}
			}
			if err != nil {
				if !yield(Row{}, err) {
					return
				}
				continue
			}
			line, _ := reader.FieldPos(0)
			if row := trimmed(linesAbove+line, cells); filled(row) > 0 && !yield(row, nil) {
				return
			}
		}
	}
}

// plainRows is quotedRows for a program's output, in which a quote is a character like any other.
func plainRows(text string, separator rune, linesAbove int) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var cells []string
		line := linesAbove
		for content := range strings.Lines(text) {
			line++
			if separator == Blanks {
				cells = slices.AppendSeq(cells[:0], strings.FieldsSeq(content))
			} else {
				cells = slices.AppendSeq(cells[:0], strings.SplitSeq(content, string(separator)))
			}
			if row := trimmed(line, cells); filled(row) > 0 && !yield(row, nil) {
				return
			}
		}
	}
}

func trimmed(line int, cells []string) Row {
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return Row{line, cells}
}
