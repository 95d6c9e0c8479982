package eval

import (
	"slices"

	"github.com/napctl/napctl/internal/config/internal/diag"
)

// Unread holds the errors of the calls of file() and env() that went into a
// value, one for each call. In a scope that is WithoutSecrets such a call gives
// an unknown value, and its error is kept until that turns out to be no secret.
type Unread []diag.Diagnostic

func (u *Unread) add(problems ...diag.Diagnostic) {
	for _, p := range problems {
		if !slices.ContainsFunc(*u, func(known diag.Diagnostic) bool { return known.Pos == p.Pos }) {
			*u = append(*u, p)
		}
	}
}

// Unread returns what could not be read for the last Value.
func (e *Expr) Unread() Unread { return e.unread }

// MayBeUnknown reports whether the last Value may be unknown, in whole or in
// part, for want of a secret.
func (e *Expr) MayBeUnknown() bool {
	return e.scope.WithoutSecrets && (e.tainted || len(e.unread) > 0)
}
