// Package local adds providers.ErrLocal to an error, and leaves its text as it is.
package local

import (
	"errors"

	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/providers"
)

// Fault marks an error that is known to lie on this side. For nil it returns nil.
func Fault(err error) error { return fault.Mark(err, providers.ErrLocal) }

// Classify marks the error of a connection or a command if it lies on this side.
func Classify(err error) error { return ClassifyAs(err, err) }

// ClassifyAs is Classify for an error that has been put into words which do not wrap its cause.
func ClassifyAs(worded, cause error) error {
	if fault.IsLocal(cause) || process.NeverRan(cause) || errors.Is(cause, ulimit.ErrNoPlace) {
		return Fault(worded)
	}
	return worded
}
