package fleet

import (
	"cmp"
	"time"
)

// AttributeType says which field of a Setting an attribute fills.
type AttributeType uint8

// The attribute types. Only the two secret ones take sensitive values.
const (
	TypeText AttributeType = iota
	TypeInt
	TypeBool
	TypeDuration
	TypeTextList
	TypeIntList
	TypeSecret
	TypeSecretMap
)

// Setting is the value of one attribute, in the field that its type names.
type Setting struct {
	Text      string
	Int       int
	Bool      bool
	Duration  time.Duration
	TextList  []string
	IntList   []int
	Secret    Secret
	SecretMap map[string]Secret
}

// Settings holds the attributes that are set in a power block or in its
// provider's defaults. Nodes may share a map and its values, so neither is
// changed once built.
type Settings map[string]*Setting

// Has reports whether the attribute is set.
func (s Settings) Has(name string) bool { return s[name] != nil }

// Get returns the attribute's value, which is all zero if it is not set.
func (s Settings) Get(name string) Setting {
	if setting := s[name]; setting != nil {
		return *setting
	}
	return Setting{}
}

// Err is nil unless one of the secrets is lost.
func (s Settings) Err() error {
	for _, setting := range s {
		if setting == nil {
			continue
		}
		if err := cmp.Or(setting.Secret.Err(), SecretsErr(setting.SecretMap)); err != nil {
			return err
		}
	}
	return nil
}
