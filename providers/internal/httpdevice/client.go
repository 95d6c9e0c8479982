// Package httpdevice makes HTTP requests to a device's own web server. It supports the TLS of old firmware. Its errors say whether
// a command may have arrived, and no secret appears in an error or a trace.
package httpdevice

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/providers"
)

const (
	maxReplyBytes  = 4 << 20
	maxTracedBytes = 64 << 10
)

// DefaultPorts has the schemes that a device's address may have, with the port of each.
var DefaultPorts = map[string]uint16{"http": 80, "https": 443}

// Factory makes the clients of one provider.
type Factory struct {
	// Topic labels the trace events. Dir is the directory in which a relative ca_file starts.
	Topic, Dir string
	// TracesBodies adds replies to the trace. Set it only if a reply can hold no secret other than those given to Hide.
	TracesBodies bool

	// authorities has an *x509.CertPool by ca_file, since a whole fleet shares one.
	authorities sync.Map
}

// Client is for one call to one device. It follows no redirect, and keeps no connection open:
// some devices close a kept one unannounced, and a command that is sent on it is lost.
type Client struct {
	Secrets
	factory *Factory
	http    *http.Client
	trust   Trust
}

// New returns a client whose timeout is for each request.
func (f *Factory) New(trust Trust, timeout time.Duration) (*Client, error) {
	config, err := f.config(trust)
	if err != nil {
		return nil, fault.Mark(err, providers.ErrLocal)
	}
	return &Client{factory: f, trust: trust, http: &http.Client{
		// No proxy from the environment: a management network is reached directly.
		Transport:     &http.Transport{TLSClientConfig: config, TLSHandshakeTimeout: timeout, DisableKeepAlives: true},
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Close ends a connection that is still being made, which outlives its request.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Request is what to send.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   string
	// IsCommand says that the request changes something.
	IsCommand bool
}

// Reply is a whole answer.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	// TLS is nil for plain HTTP.
	TLS *tls.ConnectionState
}

// StatusText is such as "404 Not Found".
func (r Reply) StatusText() string {
	return strings.TrimSpace(fmt.Sprint(r.Status, " ", http.StatusText(r.Status)))
}

// ChallengeHas reports whether any WWW-Authenticate header holds a text, which must be in lower case.
func (r Reply) ChallengeHas(text string) bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header.Values("WWW-Authenticate"), " ")), text)
}

// progress is how far a request came. A timeout alone does not say so.
type progress struct{ unresolved, handshaking, connected atomic.Bool }

// Do sends a request, and fails only if no complete reply came. The error wraps
// ErrUnconfirmed if a command may have arrived, and otherwise ErrUnreachable.
func (c *Client) Do(ctx context.Context, r Request) (Reply, error) {
	var p progress
	began := time.Now()
	reply, err := c.do(ctx, r, &p)
	isDropped := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
	if err != nil {
		err = c.explain(ctx, err, &p)
	}
	c.trace(ctx, began, r, reply, err)
	switch {
	case err == nil:
		return reply, nil
	case r.IsCommand && p.connected.Load():
		return Reply{}, fmt.Errorf("%w: %w", providers.ErrUnconfirmed, err)
	case isDropped && p.connected.Load():
		// A web server that is busy or restarting does that, and a reading can be repeated.
		err = fault.Mark(err, providers.ErrTransient)
	}
	return Reply{}, fmt.Errorf("%w: %w", providers.ErrUnreachable, err)
}

func (c *Client) do(ctx context.Context, r Request, p *progress) (Reply, error) {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		DNSStart:          func(httptrace.DNSStartInfo) { p.unresolved.Store(true) },
		DNSDone:           func(info httptrace.DNSDoneInfo) { p.unresolved.Store(info.Err != nil) },
		TLSHandshakeStart: func() { p.handshaking.Store(true) },
		GotConn:           func(httptrace.GotConnInfo) { p.connected.Store(true) },
	})
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL.String(), strings.NewReader(r.Body))
	if err != nil {
		return Reply{}, err
	}
	request.Header, request.Host = r.Header, r.Header.Get("Host")
	response, err := c.http.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	return Reply{response.StatusCode, response.Header, body, response.TLS}, err
}

// explain describes a failure of the network or of TLS. It leaves out the URL, whose query may be secret.
func (c *Client) explain(ctx context.Context, cause error, p *progress) error {
	var err error
	failed, _ := errors.AsType[*url.Error](cause)
	untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case isUntrusted:
		err = fmt.Errorf("its certificate is not trusted (%s); give its issuer as ca_file, or check its fingerprint %x and give that as pin_sha256",
			c.Quote(untrusted.Err.Error()), sha256.Sum256(untrusted.UnverifiedCertificates[0].Raw))
	case failed == nil:
		err = errors.New(c.Quote(cause.Error()))
	case failed.Timeout():
		err = fmt.Errorf("no answer within %v", c.http.Timeout)
	case errors.Is(cause, http.ErrSchemeMismatch), errors.As(cause, new(tls.RecordHeaderError)):
		err = errors.New("it does not speak TLS on that port; check the port, or write the address with http://")
	case p.handshaking.Load() && !p.connected.Load() && c.trust.minVersion > tls.VersionTLS10:
		// Old firmware refuses a newer version in any of several ways, such as by hanging up.
		err = fmt.Errorf(`the TLS handshake failed (%s); if the firmware has only a version before %s, set min_tls_version = "1.0"`,
			c.Quote(failed.Err.Error()), tls.VersionName(c.trust.minVersion))
	case errors.Is(cause, io.EOF):
		err = errors.New("it closed the connection without an answer")
	default:
		err = errors.New(c.Quote(failed.Err.Error()))
	}
	switch {
	case fault.IsShortage(cause):
		return fault.Mark(err, syscall.EMFILE)
	case p.unresolved.Load():
		return fault.Mark(fmt.Errorf("its name does not resolve: %w", err), providers.ErrLocal)
	case fault.IsLocal(cause):
		return fault.Mark(err, providers.ErrLocal)
	}
	return err
}

func (c *Client) trace(ctx context.Context, began time.Time, r Request, reply Reply, err error) {
	if !trace.Enabled() {
		return
	}
	event := trace.Event{Time: began, Topic: c.factory.Topic, Took: time.Since(began)}
	answer := fmt.Sprintf("%s, %d bytes", reply.StatusText(), len(reply.Body))
	if err != nil {
		answer = err.Error()
	}
	event.Text = fmt.Sprintf("%s %s -> %s", r.Method, c.Quote(r.URL.RequestURI()), answer)
	// The answer to a login may hold a token.
	if c.factory.TracesBodies && (r.Method == http.MethodGet || reply.Status/100 != 2) && len(reply.Body) <= maxTracedBytes {
		event.Body = c.Redact(string(reply.Body))
	}
	trace.Emit(ctx, event)
}
