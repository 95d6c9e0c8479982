package process

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// shortestHidden keeps a value such as "1" in one command's env from garbling the errors of all the others.
const shortestHidden = 4

// hidden has the secrets of every configuration that this process has loaded.
var hidden = struct {
	sync.RWMutex
	variables, texts map[string]bool
	// lengths holds each distinct length in texts, so that a search does not slow down with more secrets.
	lengths []int
}{variables: map[string]bool{}, texts: map[string]bool{}}

// Hide removes the named variables from the environment of every later command, and the secrets from every later error.
func Hide(variables, secrets []string) {
	hidden.Lock()
	defer hidden.Unlock()
	for _, name := range variables {
		hidden.variables[name] = true
	}
	for _, text := range fragments(secrets) {
		if len(text) < shortestHidden {
			continue
		}
		hidden.texts[text] = true
		if !slices.Contains(hidden.lengths, len(text)) {
			hidden.lengths = append(hidden.lengths, len(text))
		}
	}
}

// WithoutSecrets takes out of an environment the variables that hold a secret.
func WithoutSecrets(environ []string) []string {
	hidden.RLock()
	defer hidden.RUnlock()
	return slices.DeleteFunc(environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, variablePrefix) || hidden.variables[name]
	})
}

// findHidden calls found for each place in text that has a secret, or that may have the end of one if the text is truncated.
func findHidden(text string, truncated bool, found func(from, length int)) {
	hidden.RLock()
	defer hidden.RUnlock()
	for _, length := range hidden.lengths {
		if truncated {
			found(0, length)
		}
		for from := 0; from+length <= len(text); from++ {
			if hidden.texts[text[from:from+length]] {
				found(from, length)
			}
		}
	}
}

const (
	keptBytes    = 8 << 10
	excerptRunes = 240
	redacted     = "(sensitive)"
)

// tail keeps the end of what is written to it, which is where a failing
// program gives its reason.
type tail struct {
	kept      []byte
	truncated bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if excess := len(t.kept) - keptBytes; excess > 0 {
		t.kept = t.kept[:copy(t.kept, t.kept[excess:])]
		t.truncated = true
	}
	return len(p), nil
}

// excerpt returns one short line that is safe to print and to store.
func (t *tail) excerpt(secrets []string) string {
	// Cleaned first, since dropping a control character can join up a secret.
	shown := redact(printable(string(t.kept)), t.truncated, secrets)
	if len(shown) > excerptRunes {
		return "..." + string(shown[len(shown)-excerptRunes:])
	}
	return string(shown)
}

// Redact takes out of a text the secrets that Hide has been given.
func Redact(text string) string { return string(redact(text, false, nil)) }

// redact also takes out further secrets. A truncated text has lost its beginning.
func redact(text string, truncated bool, secrets []string) []rune {
	covered := make([]bool, len(text))
	hide := func(from, length int) {
		for i := from; i < min(from+length, len(text)); i++ {
			covered[i] = true
		}
	}
	findHidden(text, truncated, hide)
	for _, secret := range fragments(secrets) {
		if truncated {
			hide(0, len(secret)) // It may be the end of one that was cut in two.
		}
		for from := 0; ; from++ {
			found := strings.Index(text[from:], secret)
			if found < 0 {
				break
			}
			from += found
			hide(from, len(secret))
		}
	}

	var shown []rune
	for i, r := range text {
		if !covered[i] {
			shown = append(shown, r)
		} else if i == 0 || !covered[i-1] {
			shown = append(shown, []rune(redacted)...)
		}
	}
	return shown
}

// fragments returns the parts of secrets that a program may quote by
// themselves: each line, and the value of a line such as "password=...".
func fragments(secrets []string) []string {
	var parts []string
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			_, value, _ := strings.Cut(line, "=")
			for _, part := range []string{printable(line), printable(value)} {
				if part != "" {
					parts = append(parts, part)
				}
			}
		}
	}
	return parts
}

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// printable makes one line of text, with nothing that a terminal would obey.
func printable(text string) string {
	text = strings.Map(func(r rune) rune {
		if r == utf8.RuneError || !unicode.IsPrint(r) && !unicode.IsSpace(r) {
			return -1
		}
		return r
	}, colourCode.ReplaceAllString(text, ""))
	return strings.Join(strings.Fields(text), " ")
}
