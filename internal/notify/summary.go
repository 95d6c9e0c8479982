package notify

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/napctl/napctl/fleet"
)

const maxLines = 20

// summary puts a message into a few lines, for a chat or a mail.
func summary(m Message) string {
	lines := append(describe(m.New, ""), describe(m.Resolved, "resolved: ")...)
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], fmt.Sprintf("and %d more", len(lines)-maxLines))
	}
	lines = append([]string{fmt.Sprintf("napctl on %s (%s):", m.Host, m.Dir)}, lines...)
	for i, line := range lines {
		lines[i] = strings.Map(inert, line)
	}
	return strings.Join(lines, "\n")
}

// describe gives one line to the nodes that failed alike.
func describe(problems []Item, prefix string) (lines []string) {
	failed := map[string][]string{}
	for _, p := range problems {
		if p.Kind == failure {
			failed[p.Detail] = append(failed[p.Detail], p.Subject)
		}
	}
	for _, p := range problems {
		subject := p.Subject
		if p.Kind == failure {
			if failed[p.Detail] == nil {
				continue
			}
			subject, failed[p.Detail] = fleet.FoldHosts(failed[p.Detail]), nil
		}
		line := fmt.Sprintf("%s%s %s", prefix, strings.ReplaceAll(string(p.Kind), "_", " "), subject)
		if p.Detail != "" {
			line += ": " + p.Detail
		}
		lines = append(lines, line)
	}
	return lines
}

// inert keeps a lease's reason from forging a line, or from being read by a chat as a link or a mention such as <!channel>.
func inert(r rune) rune {
	switch {
	case r == '<':
		return '‹'
	case r == '>':
		return '›'
	case r == '@':
		return '＠'
	case unicode.IsGraphic(r):
		return r
	default:
		return ' '
	}
}
