// Package web makes single HTTP requests whose URL and headers are secret, and
// keeps both out of its errors.
package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/ulimit"
)

// ErrNotSent is in the error of a request that could not be made: it lacks a secret, a valid URL, its ca_file or a descriptor.
var ErrNotSent = errors.New("the request was not sent")

// Request is a GET, or with JSON a POST.
type Request struct {
	URL     fleet.Secret
	Headers map[string]fleet.Secret
	JSON    []byte
	// CAFile, which starts at Dir if it is relative, takes the place of the system's roots.
	CAFile, Dir string
	// ByProxy uses the proxy that HTTPS_PROXY and the related variables name.
	ByProxy bool
}

// Send returns the status of the answer. It follows no redirect, which would
// answer for another server and be shown the secrets.
func Send(ctx context.Context, r Request) (status int, err error) {
	status, _, err = Fetch(ctx, r, 0)
	return status, err
}

// Fetch is Send that also returns the start of the body, up to limit bytes.
func Fetch(ctx context.Context, r Request, limit int64) (status int, body []byte, err error) {
	if err := cmp.Or(r.URL.Err(), fleet.SecretsErr(r.Headers)); err != nil {
		return 0, nil, fault.Mark(err, ErrNotSent)
	}
	began := time.Now()
	err = ulimit.Run(ctx, ulimit.Socket, func() (err error) {
		status, body, err = fetchOnce(ctx, r, limit)
		return err
	})
	trace.Exchange(ctx, "http", began, "a request to a secret URL", strconv.Itoa(status), err)
	if fault.IsShortage(err) || errors.Is(err, ulimit.ErrNoPlace) {
		err = fault.Mark(err, ErrNotSent)
	}
	return status, body, err
}

func fetchOnce(ctx context.Context, r Request, limit int64) (status int, body []byte, err error) {
	method := http.MethodGet
	if r.JSON != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, r.URL.Reveal(), bytes.NewReader(r.JSON))
	if err != nil || request.URL.Hostname() == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return 0, nil, fault.Mark(errors.New("the url is not a valid http or https URL; percent-encode any special characters in a password"), ErrNotSent)
	}
	if r.JSON != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range r.Headers {
		request.Header.Set(name, value.Reveal())
	}
	request.Host = request.Header.Get("Host")
	roots, err := Roots(r.Dir, r.CAFile)
	if err != nil {
		return 0, nil, fault.Mark(err, ErrNotSent)
	}
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}
	if r.ByProxy {
		transport.Proxy = http.ProxyFromEnvironment
	}
	client := http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	// Ends a connection that is still being made, which outlives its request.
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, limit))
	}
	if err != nil {
		return 0, nil, fmt.Errorf("the HTTP request failed: %w", Reason(ctx, err))
	}
	return response.StatusCode, body, nil
}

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
