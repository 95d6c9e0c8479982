package importer

import (
	"regexp"
	"strconv"
	"strings"
)

// command is one alternative for switching a node.
type command struct {
	node *node
	// operation is "on" or "off".
	operation string
	// at is where it is called, and written is where its command line is.
	at, written Place
	host, user  string
	// line is for a shell. words is the same, unless needsShell.
	line       string
	words      []string
	needsShell bool
	block      *power
}

var (
	// shellToken is a quotation, an escape, white space or a run of anything else.
	shellToken  = regexp.MustCompile(`(?s)'[^']*'|"(?:\\.|[^"\\])*"|\\.|\s+|[^'"\\\s]+|.`)
	escaped     = regexp.MustCompile("\\\\([\"\\\\$`])")
	parameter   = regexp.MustCompile(`\$ARG(\d+)(\$ARG\d+)*\$?`)
	number      = regexp.MustCompile(`\d+`)
	plainWords  = regexp.MustCompile(`^[\pL\pN\s_./:=@%+,-]*$`)
	quotation   = regexp.MustCompile(`^'[^']*'$|^"[^"\\]*"$`)
	assignment  = regexp.MustCompile(`^[A-Za-z_]\w*=`)
	doubleQuote = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
)

// expand puts the arguments into a command line, and says whether it could. The
// line is the shell's, but an argument is text: only its spaces mean anything.
func (s *site) expand(cmd *command, template string, arguments []string) bool {
	used, isValid := make([]bool, len(arguments)), true
	cmd.line = shellToken.ReplaceAllStringFunc(template, func(token string) string {
		return parameter.ReplaceAllStringFunc(token, func(parameters string) (out string) {
			for _, digits := range number.FindAllString(parameters, -1) {
				i, _ := strconv.Atoi(digits)
				if i < 1 || i > len(arguments) {
					s.reject(cmd.at, `the command line at %s uses $ARG%s, which is not given: add it after a "!"`, cmd.written, digits)
					isValid = false
					continue
				}
				used[i-1] = true
				out += s.argument(cmd, strings.TrimSpace(arguments[i-1]), token[0])
			}
			return out
		})
	})
	for i := range used {
		if !used[i] {
			s.note(cmd.at, cmd.node.name, "the command line does not use argument %d, which is not carried over", i+1)
		}
	}
	isClosed := cmd.split()
	if isValid && (!isClosed || len(cmd.words) == 0) {
		s.reject(cmd.at, "the command is empty, or has a quote that is not closed: correct it")
		return false
	}
	return isValid
}

// argument quotes a value for use inside the shell token whose first byte is context.
func (s *site) argument(cmd *command, value string, context byte) string {
	quoted := quotation.MatchString(value)
	if quoted {
		value = value[1 : len(value)-1]
	} else if !plainWords.MatchString(value) {
		s.note(cmd.at, cmd.node.name, "an argument holds shell characters, which now stay text")
		quoted = true
	}
	switch inSingle := strings.ReplaceAll(value, "'", `'\''`); {
	case context == '"':
		return doubleQuote.Replace(value)
	case context == '\'' || !quoted:
		return inSingle
	default:
		return "'" + inSingle + "'"
	}
}

// split finds the words of the line, and says whether its quotes are closed.
func (cmd *command) split() bool {
	inWord := false
	for _, token := range shellToken.FindAllString(cmd.line, -1) {
		switch {
		case strings.TrimSpace(token) == "":
			inWord = false
			continue
		case token == `"` || token == "'" || token == `\`:
			return false
		case token[0] == '\\':
			token = token[1:]
		case token[0] == '\'':
			token = token[1 : len(token)-1]
		case token[0] == '"':
			cmd.needsShell = cmd.needsShell || strings.ContainsAny(escaped.ReplaceAllString(token, ""), "$`")
			token = escaped.ReplaceAllString(token[1:len(token)-1], "$1")
		default:
			cmd.needsShell = cmd.needsShell || strings.ContainsAny(token, "|&;<>()$`*?~")
		}
		if !inWord {
			cmd.words, inWord = append(cmd.words, ""), true
		}
		cmd.words[len(cmd.words)-1] += token
	}
	return true
}

func (cmd *command) doesNothing() bool {
	return !cmd.needsShell && (cmd.words[0] == "echo" || cmd.words[0] == "true" || cmd.words[0] == ":")
}
