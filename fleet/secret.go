package fleet

import (
	"fmt"
	"io"
)

const redacted = "(sensitive)"

// Secret is text that must reach a device and nothing else. However it is
// printed, logged or marshalled, it shows as "(sensitive)".
type Secret struct {
	// A pointer, because fmt prints an unexported field without asking its
	// methods, and stops at an address.
	text *string
}

// NewSecret wraps text.
func NewSecret(text string) Secret { return Secret{text: &text} }

// Reveal returns the text, or "" for the zero Secret.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}

// Format redacts the secret under every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText redacts the secret in JSON and in logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
