package learn

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/napctl/napctl/internal/learn/model"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/suggest"
	"github.com/napctl/napctl/internal/util/table"
)

// sheet is a file whose cells are still text.
type sheet struct {
	*table.Table
	// notNumeric lists the columns that an ARFF file declares as something else.
	notNumeric []string
	// stamp is a timestamp in the last cell of the header, which names no column.
	stamp string
}

func newSheet(text string) (*sheet, error) {
	if isTooLong(text) {
		return nil, fmt.Errorf("the file is longer than the limit of %d lines: keep a sample of its rows", maxLines)
	}
	if isARFF(text) {
		return readARFF(text)
	}
	s := &sheet{}
	var err error
	s.Table, err = table.Parse(text)
	if fault, ok := errors.AsType[*table.Error](err); ok {
		text, s.stamp = withoutStamp(text, fault.Line)
		if s.stamp != "" {
			s.Table, err = table.Parse(text)
		}
	}
	return s, err
}

// isTooLong comes before parsing, which takes gigabytes for a large file of short rows.
func isTooLong(text string) bool {
	lines := 0
	for line := range strings.Lines(text) {
		if strings.Trim(line, ",;| \t\r\n") != "" {
			lines++
			if lines > maxLines {
				return true
			}
		}
	}
	return false
}

var stampPattern = regexp.MustCompile(`^\d+[-./:]\d+[-./:]\d[-\d./:;+ TZ]*$`)

// withoutStamp removes the time that some load generators write at the end of the
// header, if firstRow is one cell short of it. Any other extra cell stays an
// error, because the column that the rows lack need not be the last.
func withoutStamp(text string, firstRow int) (rest, stamp string) {
	found := table.Find(text, func(cells []string, separator rune) int {
		if len(cells) < 3 || separator == table.Blanks || !stampPattern.MatchString(cells[len(cells)-1]) ||
			!strings.ContainsFunc(cells[0], unicode.IsLetter) {
			return 0
		}
		return len(cells)
	})
	if found == nil {
		return text, ""
	}
	header := found.First
	for row, err := range found.Rows() {
		if row.Line != header.Line {
			if err == nil && row.Line == firstRow && len(row.Cells) == len(header.Cells)-1 {
				stamp = header.Cells[len(header.Cells)-1]
			}
			break
		}
	}
	above := len(found.Title)
	return text[:above] + strings.Replace(text[above:], stamp, "", 1), stamp
}

// find returns the position of the column that a name means.
func (s *sheet) find(name string) (int, error) {
	keys := collect.Map(s.Columns, model.Key)
	i := slices.Index(keys, model.Key(name))
	if i < 0 {
		if closest, found := suggest.Closest(model.Key(name), slices.Values(keys)); found {
			return 0, fmt.Errorf("there is no column %q; did you mean %q?", name, s.Columns[slices.Index(keys, closest)])
		}
		return 0, fmt.Errorf("there is no column %q; the header has %s", name, quoted(s.Columns))
	}
	if twin := slices.Index(keys[i+1:], keys[i]); twin >= 0 {
		return 0, fmt.Errorf("the columns %q and %q count as the same name: rename one", s.Columns[i], s.Columns[i+1+twin])
	}
	if slices.Contains(s.notNumeric, s.Columns[i]) {
		return 0, fmt.Errorf("the attribute %q is not numeric, and a model takes only numbers", s.Columns[i])
	}
	return i, nil
}

func quoted(names []string) string {
	const most = 20
	list := collect.Map(names[:min(len(names), most)], func(name string) string { return fmt.Sprintf("%.60q", name) })
	if len(names) > most {
		list = append(list, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(list, ", ")
}

var (
	arffStart     = regexp.MustCompile(`(?i)^(?:\s|%[^\n]*\n)*@(?:relation|attribute)\s`)
	arffAttribute = regexp.MustCompile(`(?i)^@attribute\s+(?:'([^']+)'|"([^"]+)"|([^\s{]+))\s*(\{|\w+)`)
	// arffQuoting matches a value in either kind of quotes, or a comment.
	arffQuoting = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*`)
)

func isARFF(text string) bool { return arffStart.MatchString(text) }

// readARFF rewrites Weka's format as a table in which each row keeps its line.
func readARFF(text string) (*sheet, error) {
	s := &sheet{}
	var header []string
	inData := false
	var rows strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		number, line = number+1, strings.TrimSpace(line)
		lower := strings.ToLower(line)
		switch {
		case line == "" || line[0] == '%' || !inData && strings.HasPrefix(lower, "@relation"):
		case inData && line[0] == '{':
			return nil, &table.Error{Line: number, Problem: "is a sparse row: save the file with every value"}
		case inData:
			rows.WriteString(arffQuoting.ReplaceAllStringFunc(line, func(match string) string {
				if match[0] == '%' {
					return ""
				}
				return csvCell(match[1 : len(match)-1])
			}))
		case strings.HasPrefix(lower, "@data"):
			rows.WriteString(strings.Join(header, ","))
			inData = true
		default:
			match := arffAttribute.FindStringSubmatch(lower)
			if match == nil {
				return nil, &table.Error{Line: number, Problem: "is neither `@attribute NAME TYPE` nor `@data`: correct it"}
			}
			name := strings.TrimSpace(match[1] + match[2] + match[3])
			header = append(header, csvCell(name))
			if !slices.Contains([]string{"numeric", "real", "integer"}, match[4]) {
				s.notNumeric = append(s.notNumeric, name)
			}
		}
		rows.WriteByte('\n')
	}
	if !inData || len(header) < 2 {
		return nil, errors.New("an ARFF file needs at least two @attribute lines, and then @data")
	}
	var err error
	s.Table, err = table.Parse(rows.String())
	return s, err
}

func csvCell(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
