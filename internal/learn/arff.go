package learn

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/table"
)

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
