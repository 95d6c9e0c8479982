package httpdevice

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

const maxQuoteRunes = 300

// Secrets keeps credentials out of what a device says. Some devices quote the login that they were given.
type Secrets struct{ spellings []string }

// Hide adds secrets, as they are and as a URL, JSON or HTML would spell them.
func (s *Secrets) Hide(secrets ...string) {
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(secret)
		s.spellings = append(s.spellings, secret, url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret),
			InJSONString(secret), escaped, strings.ReplaceAll(escaped, "/", `\/`))
	}
	// The longer first, since it may hold a shorter one.
	slices.SortFunc(s.spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.spellings = slices.Compact(s.spellings)
}

// InJSONString escapes a text for a place between the quotes of a JSON string.
func InJSONString(text string) string {
	quoted, _ := json.Marshal(text) // Any string can be marshalled.
	return string(quoted[1 : len(quoted)-1])
}

// BasicAuth hides a login, and returns the value of its Authorization header.
func (s *Secrets) BasicAuth(username, password string) string {
	token := base64.StdEncoding.EncodeToString([]byte(username + ":" + password))
	s.Hide(username, password, token)
	return "Basic " + token
}

// Redact takes the secrets out of text.
func (s *Secrets) Redact(text string) string {
	var pairs []string
	for _, spelling := range s.spellings {
		pairs = append(pairs, spelling, "(sensitive)")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// Quote turns a device's text into one short line of printable characters, without secrets.
func (s *Secrets) Quote(text string) string {
	runes := []rune(strings.Join(strings.FieldsFunc(s.Redact(text), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	return string(runes[:min(len(runes), maxQuoteRunes)])
}
