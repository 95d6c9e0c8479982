package workload

import (
	"slices"
	"strings"
	"unicode"

	"github.com/napctl/napctl/internal/util/suggest"
)

// column is the position of a value in each row. The zero value is a column that the table lacks.
type column struct {
	// number is from 1.
	number int
	label  string
}

func (c column) present() bool { return c.number > 0 }

// columnName makes "Longest wait (s)", "longest_wait" and "LongestWait" one name.
func columnName(cell string) string {
	words := strings.FieldsFunc(strings.ToLower(cell), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if last := len(words) - 1; last > 0 && slices.Contains([]string{"s", "sec", "secs", "seconds"}, words[last]) {
		words = words[:last]
	}
	return strings.Join(words, "")
}

// named returns the column with the first of the names that the header has.
func (s *sheet) named(names ...string) column {
	for _, name := range names {
		if i := slices.Index(s.names, name); i >= 0 {
			return column{i + 1, s.First.Cells[i]}
		}
	}
	return column{}
}

// nth returns a column of a table whose order is fixed, counting from 1.
func (s *sheet) nth(number int, label string) column { return column{s.margin + number, label} }

// checkDistinct refuses a header that has one of the names twice.
func (s *sheet) checkDistinct(names []string) error {
	for i, name := range s.names {
		if !slices.Contains(names, name) {
			continue
		}
		if first := slices.Index(s.names, name); first < i {
			return s.errorAt(s.First.Line, "the header gives columns %d and %d the same name: rename one", first+1, i+1)
		}
	}
	return nil
}

// checkSpelling refuses an unknown column whose name is close to that of a wanted column which is missing.
func (s *sheet) checkSpelling(known []string, wanted ...string) error {
	for _, want := range wanted {
		meant := columnName(want)
		if slices.Contains(s.names, meant) {
			continue
		}
		for i, name := range s.names {
			if slices.Contains(known, name) {
				continue
			}
			if _, near := suggest.Closest(name, slices.Values([]string{meant})); near || strings.HasPrefix(name, meant) {
				return s.errorAt(s.First.Line, "the column %s is unknown: did you mean %q? If not, remove it", quote(s.First.Cells[i]), want)
			}
		}
	}
	return nil
}

func nonEmpty(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
