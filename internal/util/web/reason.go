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
	case is[*net.DNSError](err) && fault.IsShortage(err):
		return syscall.EMFILE
	case is[*net.DNSError](err):
		return errors.New("the host name does not resolve")
	case is[*net.AddrError](err):
		return errors.New("the host or the port is not valid")
	case timedOut:
		return errors.New("no answer within the timeout")
	case is[x509.UnknownAuthorityError](err):
		return errors.New("the certificate is signed by an unknown authority; set ca_file")
	case is[x509.HostnameError](err):
		return errors.New("the certificate is for another host")
	case is[*tls.CertificateVerificationError](err):
		return errors.New("the certificate has expired, or is otherwise not valid")
	case errors.Is(err, http.ErrSchemeMismatch), is[tls.RecordHeaderError](err):
		return errors.New("the server does not speak TLS; try an http URL")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the server closed the connection without an answer")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return errors.New("the server's answer was not understood")
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
