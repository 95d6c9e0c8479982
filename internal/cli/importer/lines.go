package importer

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/napctl/napctl/internal/util/textfile"
)

// line is a line that is not empty, without its comment and with its continuation lines. A newline marks each continuation, since
// formats differ on whether the indentation after it counts.
type line struct {
	at   Place
	text string
}

var beforeComment = regexp.MustCompile(`^(?:\\#|[^#])*`)

// readLines reads a file in which "#" starts a comment, "\#" is that character and a trailing "\" continues a line.
func (s *site) readLines(path string) ([]line, error) {
	content, err := textfile.Read(path, maxFileBytes)
	if err == nil {
		s.countBytes(Place{File: path}, len(content)+4096)
	}
	if err != nil || s.isOverLimit() {
		return nil, err
	}
	var lines []line
	var pending strings.Builder
	number, start := 0, 0
	for text := range strings.Lines(string(content) + "\n\n") {
		number++
		code := beforeComment.FindString(text)
		commented := len(code) < len(text)
		text = strings.TrimRight(strings.ReplaceAll(code, `\#`, "#"), " \t\n")
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return nil, Faults{{Place{path, number}, "this line is not UTF-8 text: save the file as UTF-8"}}
		}
		if text == "" && commented {
			continue
		}
		if pending.Len() == 0 {
			start = number
		}
		text, continued := strings.CutSuffix(text, `\`)
		pending.WriteString(text)
		if continued {
			pending.WriteByte('\n')
			continue
		}
		if whole := strings.TrimSpace(pending.String()); whole != "" {
			lines = append(lines, line{Place{path, start}, whole})
		}
		pending.Reset()
	}
	return lines, nil
}
