package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
)

// maxRowBytes bounds the memory of one row, whose cells take many times the room of its text.
const maxRowBytes = 4 << 20

func rowTooLong(line int) error {
	return &Error{line, fmt.Sprintf("starts a row that is longer than the limit of %d MiB: "+
		"check that the file is a table, and that every double quote is closed", maxRowBytes>>20)}
}

// quotedRows yields the rows that are not empty, where cells may be in double
// quotes. The text starts after linesAbove lines. Cells are reused. A row
// that is too long is the last.
func quotedRows(text string, separator rune, linesAbove int) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		source := &io.LimitedReader{R: strings.NewReader(text)}
		reader := csv.NewReader(source)
		reader.Comma = separator
		reader.FieldsPerRecord = -1
		reader.ReuseRecord = true
		reader.TrimLeadingSpace = separator != '\t' // It would swallow an empty cell.
		for {
			start := reader.InputOffset()
			source.N = 2 * maxRowBytes // With room for the reader to look ahead.
			cells, err := reader.Read()
			if reader.InputOffset()-start > maxRowBytes {
				yield(Row{}, rowTooLong(linesAbove+1+strings.Count(text[:start], "\n")))
				return
			}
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
			if len(content) > maxRowBytes {
				yield(Row{}, rowTooLong(line))
				return
			}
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
