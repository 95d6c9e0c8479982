package web

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"

	"github.com/napctl/napctl/internal/util/fault"
)

// Reason says why a connection failed, without the text of err. That can quote
// any part of a secret URL, even by way of a server that echoes the request.
func Reason(ctx context.Context, err error) error {
	timedOut := errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.As(err, new(*net.DNSError)) && fault.IsShortage(err):
		return syscall.EMFILE
	case errors.As(err, new(*net.DNSError)):
		return errors.New("the host name does not resolve")
	case errors.As(err, new(*net.AddrError)):
		return errors.New("the host or the port is not valid")
	case timedOut:
		return errors.New("no answer within the timeout")
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return errors.New("the certificate is signed by an unknown authority; set ca_file")
	case errors.As(err, new(x509.HostnameError)):
		return errors.New("the certificate is for another host")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("the certificate has expired, or is otherwise not valid")
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return errors.New("the server does not speak TLS; try an http URL")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the server closed the connection without an answer")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return errors.New("the server's answer was not understood")
}
