package table

import (
	"encoding/csv"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/util/textfile"
)

var fuzzSeeds = []string{
	"id,x\n1,\"a, b\"\n", "Title, May\n\nid;x\r\n1;2,5\r\n;\r\n", "id\tx\r1\t\r", "id|x\n1|\"a\n", "id\n\"a\nb\"\nc\n", ",id,,x\n,1,,2\n",
}

func FuzzParse(f *testing.F) {
	for _, text := range fuzzSeeds {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse(text)
		if err != nil {
			return
		}
		text = textfile.Newlines(text)
		if !strings.HasPrefix(text, got.Title) || strings.Count(got.Title, "\n") != got.HeaderLine-1 {
			t.Fatalf("the header on line %d has the title %q", got.HeaderLine, got.Title)
		}
		line := got.HeaderLine
		for _, row := range got.Rows {
			if len(row.Cells) != len(got.Columns) || filled(row) == 0 || row.Line <= line {
				t.Fatalf("%q is below %q, after line %d", row.Cells, got.Columns, line)
			}
			line = row.Line
		}
		if again, err := Parse(strings.ReplaceAll(text, "\n", "\r\n")); err != nil || render(again) != render(got) {
			t.Fatalf("with CRLF, %s is %v, %v", render(got), again, err)
		}
	})
}

// Whatever its cells hold, a table that a program wrote is read back or refused.
func FuzzWrittenTables(f *testing.F) {
	f.Add("a, b", "c;d", "e|f\n\ng", "\"", uint8(0))
	f.Add("1,5", "", "2\t3", "4", uint8(1))
	f.Fuzz(func(t *testing.T, a, b, c, d string, choice uint8) {
		want := &Table{Columns: []string{"name", "note"}}
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma = rune(",;\t|"[choice%4])
		_ = w.Write(want.Columns)
		for _, cells := range [][]string{{a, b}, {c, d}} {
			cells[0], cells[1] = textfile.Newlines(cells[0]), textfile.Newlines(cells[1])
			_ = w.Write(cells)
			if row := trimmed(0, cells); filled(row) > 0 {
				want.Rows = append(want.Rows, row)
			}
		}
		w.Flush()
		if got, err := Parse(text.String()); err == nil && render(got) != render(want) {
			t.Fatalf("%q is read as %q", &text, render(got))
		}
	})
}

func FuzzStream(f *testing.F) {
	for _, text := range fuzzSeeds {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := Find(text, scoreID)
		if s == nil {
			return
		}
		line := s.First.Line - 1
		for row, err := range s.Rows() {
			if err != nil {
				continue
			}
			if filled(row) == 0 || row.Line <= line {
				t.Fatalf("line %d, after line %d, is %q", row.Line, line, row.Cells)
			}
			line = row.Line
		}
	})
}

func FuzzNumbers(f *testing.F) {
	for _, text := range []string{"1,250.5", "1.250,5", "\u22121\u00a0250", "1.250", "2e-4", "NaN", "1e999"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		mark, err := (&Table{Rows: []Row{{1, []string{text}}}}).DecimalMark(nil, nil)
		if err != nil {
			return
		}
		value, ok := mark.Number(text)
		if ok != IsNumber(text) || math.IsNaN(value) {
			t.Fatalf("with the mark %c it is %v, %v", mark, value, ok)
		}
		if plain, err := strconv.ParseFloat(text, 64); ok && err == nil && plain != value {
			t.Fatalf("it is %v, want %v", value, plain)
		}
	})
}
