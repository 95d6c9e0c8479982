package learn

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/table"
)

var (
	arffStart     = regexp.MustCompile(`(?i)^(?:\s|%[^\r\n]*[\r\n])*@(?:relation|attribute)\s`)
	arffAttribute = regexp.MustCompile(`(?i)^@attribute\s+(?:'([^']+)'|"([^"]+)"|([^\s{]+))\s*(\{|\w+)`)
	// arffQuoting matches a value in either kind of quotes, or a comment.
	arffQuoting = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*`)
	lineEnds    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func isARFF(text string) bool { return arffStart.MatchString(text) }

// readARFF rewrites Weka's format as a table in which each row keeps its line.
func readARFF(text string) (*sheet, error) {
	s := &sheet{}
	var header []string
	inData := false
	lines := strings.Split(lineEnds.Replace(text), "\n")
	for i, line := range lines {
		line, lines[i] = strings.TrimSpace(line), ""
		lower := strings.ToLower(line)
		switch {
		case line == "" || line[0] == '%' || !inData && strings.HasPrefix(lower, "@relation"):
		case inData && line[0] == '{':
			return nil, &table.Error{Line: i + 1, Problem: "is a sparse row: save the file with every value"}
		case inData:
			lines[i] = arffQuoting.ReplaceAllStringFunc(line, func(match string) string {
				if match[0] == '%' {
					return ""
				}
				return csvCell(match[1 : len(match)-1])
			})
		case strings.HasPrefix(lower, "@data"):
			lines[i], inData = strings.Join(header, ","), true
		default:
			match := arffAttribute.FindStringSubmatch(lower)
			if match == nil {
				return nil, &table.Error{Line: i + 1, Problem: "is neither `@attribute NAME TYPE` nor `@data`: correct it"}
			}
			name := strings.TrimSpace(match[1] + match[2] + match[3])
			if header = append(header, csvCell(name)); !slices.Contains([]string{"numeric", "real", "integer"}, match[4]) {
				s.notNumeric = append(s.notNumeric, name)
			}
		}
	}
	if !inData || len(header) < 2 {
		return nil, errors.New("an ARFF file needs at least two @attribute lines, and then @data")
	}
	var err error
	s.Table, err = table.Parse(strings.Join(lines, "\n"))
	return s, err
}

func csvCell(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
