// Package inputs describes the files, environment and variables that a configuration is made from, in their stored form.
package inputs

import (
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/napctl/napctl/internal/config/internal/diag"
)

// Set is enough to load a configuration again. Its JSON form is part of the stored format.
type Set struct {
	// Sources has the text of each *.hcl file, by name.
	Sources map[string]string `json:"sources"`
	// Files and Env have what file() and env() returned.
	Files     map[string]Input `json:"files,omitempty"`
	Env       map[string]Input `json:"env,omitempty"`
	Variables map[string]Input `json:"variables,omitempty"`
}

// Clone returns a set that can be changed.
func (s *Set) Clone() *Set {
	return &Set{maps.Clone(s.Sources), maps.Clone(s.Files), maps.Clone(s.Env), maps.Clone(s.Variables)}
}

// Input is a file, an environment variable, or what was given for a variable.
type Input struct {
	Text string `json:"text,omitzero"`
	// Bytes takes the place of a text that is not UTF-8, which JSON would alter.
	Bytes []byte `json:"bytes,omitempty"`
	// Missing says that there was no such input.
	Missing bool `json:"missing,omitzero"`
	// Secret inputs are read again at each load, for the secrets that they flow into. Text then has only what the rest
	// of the configuration needs. If the rest needs nothing, the whole input is Withheld.
	Secret   bool `json:"secret,omitzero"`
	Withheld bool `json:"withheld,omitzero"`
	// For a variable, IsExpression says that Text is HCL, and VarFile is the file that gave it, if one did.
	IsExpression bool   `json:"is_expression,omitzero"`
	VarFile      string `json:"var_file,omitzero"`
}

// WithContent returns the input with another text.
func (in Input) WithContent(text string) Input {
	in.Text, in.Bytes = text, nil
	if !utf8.ValidString(text) {
		in.Text, in.Bytes = "", []byte(text)
	}
	return in
}

// Content is the text, however it is stored.
func (in Input) Content() string { return in.Text + string(in.Bytes) }

// In a stored set, WithheldText stands for a string that is secret, and WithheldCall for a whole expression.
const (
	WithheldText = "(withheld)"
	WithheldCall = "withheld()"
)

// HasWithheld reports whether a part of a stored expression was taken out.
func HasWithheld(source string) bool {
	return strings.Contains(source, WithheldText) || strings.Contains(source, WithheldCall)
}

// Ref names something that an expression reads.
type Ref struct {
	Kind Kind
	Name string
}

// Kind is the kind of a Ref.
type Kind uint8

// The kinds. EachValue has no name, and stands for the for_each of any block.
const (
	Variable Kind = iota
	Local
	File
	Env
	Tag
	EachValue
)

// Trace is what one load has read, secrets included, and where that has flowed.
type Trace struct {
	Set
	// Secret has what flows into a secret attribute, and Public what flows into any other. An inventory with passwords is in both.
	Secret, Public map[Ref]bool
	// SecretAt has the places of the secret attributes, and Sensitive the names of the sensitive variables.
	SecretAt  map[diag.Pos]bool
	Sensitive []string
	// Values are the texts of the secret attributes.
	Values map[string]bool
}
