package table

import (
	"iter"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/textfile"
)

// Blanks is the separator that stands for any run of white space.
const Blanks = ' '

// Find looks this far for a table, so that a file of another kind is refused quickly.
const (
	maxTitleLines = 2000
	maxFirstRow   = 1 << 20
)

// Stream is a table that is read row by row, because it is too long to hold as cells or
// its header is optional. The caller checks the width of each row.
type Stream struct {
	// Title is the text above First.
	Title string
	// First is the header, or the first row of a table that has none.
	First     Row
	Separator rune

	text   string
	quoted bool
}

// Find returns the table that starts at the first line to which score gives
// more than 0, or nil. Its separator is the one that scores highest there, and
// among equals the first of a bar, a tab, a semicolon, a comma and Blanks.
// Bars separate quoted cells only if the first row has one.
func Find(text string, score func(cells []string, separator rune) int) *Stream {
	text = textfile.Newlines(text)
	offset, line := 0, 0
	for content := range strings.Lines(text) {
		line++
		if line > maxTitleLines || len(content) > maxFirstRow {
			break
		}
		var best *Stream
		highest := 0
		for _, separator := range "|\t;, " {
			if separator != Blanks && !strings.ContainsRune(content, separator) {
				continue
			}
			s := &Stream{Title: text[:offset], Separator: separator, text: text[offset:]}
			s.quoted = separator != Blanks && (separator != '|' || strings.Contains(content, `"`))
			s.First = Row{line, s.Split(content)}
			if points := score(s.First.Cells, separator); points > highest {
				best, highest = s, points
			}
		}
		if best != nil {
			return best
		}
		offset += len(content)
	}
	return nil
}

// Split returns the cells of one line, or nil if it is empty or malformed.
func (s *Stream) Split(line string) []string {
	for row, err := range s.rows(line, 0) {
		if err != nil {
			break
		}
		return slices.Clone(row.Cells)
	}
	return nil
}

// Rows yields First and the rows below it that are not empty, and goes on after
// an error. A row's Cells are valid until the next row.
func (s *Stream) Rows() iter.Seq2[Row, error] { return s.rows(s.text, s.First.Line-1) }

func (s *Stream) rows(text string, linesAbove int) iter.Seq2[Row, error] {
	if s.quoted {
		return quotedRows(text, s.Separator, linesAbove)
	}
	return plainRows(text, s.Separator, linesAbove)
}
