package fleet

import (
	"errors"
	"fmt"
	"io"
)

const redacted = "(sensitive)"

// Secret is text that must reach a device and nothing else. However it is
// printed, logged or marshalled, it shows as "(sensitive)".
type Secret struct {
	// text is a pointer because fmt prints an unexported field without calling its methods, but prints a pointer as an
	// address.
	text *string
	// lost is set for a secret that could not be read.
	lost error
}

// NewSecret wraps text.
func NewSecret(text string) Secret { return Secret{text: &text} }

// ErrSecretLost is in the error of a secret that could not be read.
var ErrSecretLost = errors.New("a secret cannot be read")

// LostSecret stands for a secret that could not be read. Code that needs the secret must fail with its Err, and not try
// without it.
func LostSecret(cause string) Secret { return Secret{lost: fmt.Errorf("%w: %s", ErrSecretLost, cause)} }

// Err is nil unless the secret is lost.
func (s Secret) Err() error { return s.lost }

// SecretsErr returns the Err of any lost secret in a map.
func SecretsErr(secrets map[string]Secret) error {
	for _, secret := range secrets {
		if secret.lost != nil {
			return secret.lost
		}
	}
	return nil
}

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
