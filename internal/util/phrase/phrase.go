// Package phrase puts together the short texts of notes, reasons and journal entries.
package phrase

import "errors"

// WithReason adds a reason in parentheses, if there is one.
func WithReason(text, reason string) string { return text + If(reason != "", " ("+reason+")") }

// Join adds a second note after a semicolon, if there is one.
func Join(first, second string) string { return first + If(second != "", "; "+second) }

// If returns text if it applies, and otherwise "".
func If(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

// OfError returns the text of an error, or "" for nil.
func OfError(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// AsError undoes OfError.
func AsError(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}
