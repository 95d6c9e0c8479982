// Package fault distinguishes failures on this machine from failures of a device.
package fault

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"syscall"
)

// Mark returns an error that has the text of err, and wraps both err and kind. It returns nil if err is nil.
func Mark(err, kind error) error {
	if err == nil {
		return nil
	}
	return marked{err, kind}
}

type marked struct{ err, kind error }

func (m marked) Error() string { return m.err.Error() }

func (m marked) Unwrap() []error { return []error{m.err, m.kind} }

// IsShortage reports whether the system ran out of file descriptors or processes.
func IsShortage(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		// The resolver keeps only the text of its socket's error.
		return strings.Contains(lookup.Err, syscall.EMFILE.Error())
	}
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.EAGAIN)
}

// IsLocal reports whether a connection failed through a fault on this side: a name
// that does not resolve, a certificate that is not trusted, no route or no descriptor.
func IsLocal(err error) bool {
	return errors.As(err, new(*net.DNSError)) || errors.As(err, new(*tls.CertificateVerificationError)) || IsShortage(err) ||
		errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.ENETDOWN) || errors.Is(err, syscall.EADDRNOTAVAIL)
}
