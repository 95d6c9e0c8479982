package process

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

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
