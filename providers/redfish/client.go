package redfish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"unicode"

	"github.com/napctl/napctl/internal/fault"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/local"
)

const (
	maxReplyBytes = 4 << 20
	maxRedirects  = 5
	maxQuoteRunes = 300
)

// client talks to one BMC, and to no other host whatever that BMC says.
type client struct {
	target
	http *http.Client
}

func newClient(t target, trust *tls.Config) *client {
	return &client{t, &http.Client{
		// No proxy from the environment: a management network is reached directly.
		Transport:     &http.Transport{TLSClientConfig: trust, TLSHandshakeTimeout: t.timeout},
		Timeout:       t.timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// link is a reference to a resource. It is empty where the BMC has none.
type link struct {
	URL string `json:"@odata.id"`
}

// locate is the only source of the URLs that are given the password.
func (c *client) locate(reference string) (*url.URL, error) {
	base := &url.URL{Scheme: "https", Host: c.endpoint.String(), Path: "/"}
	u, err := base.Parse(reference)
	if err != nil {
		return nil, fmt.Errorf("it points to %q, which is no URL", c.clean(reference))
	}
	host := u.Host
	if u.Port() == "" {
		host += ":443"
	}
	if u.Scheme != base.Scheme || !strings.EqualFold(host, base.Host) {
		return nil, fmt.Errorf("it points to %s, and napctl sends the password only to its address", c.clean(u.Scheme+"://"+u.Host))
	}
	// Some BMCs reject a Host header that spells out the usual port.
	u.Host, u.User = strings.TrimSuffix(base.Host, ":443"), nil
	return u, nil
}

type reply struct {
	status   int
	location string
	body     []byte
}

// get decodes a resource into document.
func (c *client) get(ctx context.Context, reference string, document any) error {
	for range maxRedirects {
		u, err := c.locate(reference)
		if err != nil {
			return err
		}
		r, err := c.exchange(ctx, http.MethodGet, u, nil)
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", providers.ErrUnreachable, err)
		case r.status/100 == 3 && r.location != "":
			reference = r.location
			continue
		case r.status/100 != 2:
			return c.rejection(c.clean(u.Path), r)
		}
		if err := json.Unmarshal(r.body, document); err != nil {
			return fmt.Errorf("%s is not a Redfish resource: %s", c.clean(u.Path), c.clean(err.Error()))
		}
		return nil
	}
	return errors.New("it redirects in a circle")
}

// exchange fails only where no whole reply came.
func (c *client) exchange(ctx context.Context, method string, u *url.URL, body io.Reader) (reply, error) {
	// A timeout does not say that it was the name server that was silent.
	var unresolved atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		DNSStart: func(httptrace.DNSStartInfo) { unresolved.Store(true) },
		DNSDone:  func(info httptrace.DNSDoneInfo) { unresolved.Store(info.Err != nil) },
	})
	request, err := http.NewRequestWithContext(traced, method, u.String(), body)
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Authorization", "Basic "+c.token())
	request.Header.Set("Accept", "application/json")
	request.Header.Set("OData-Version", "4.0")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	switch {
	case fault.IsShortage(err):
		return reply{}, fault.Mark(c.explain(ctx, err), syscall.EMFILE)
	case err != nil && unresolved.Load():
		return reply{}, local.Fault(fmt.Errorf("its name does not resolve: %w", c.explain(ctx, err)))
	case err != nil:
		return reply{}, local.ClassifyAs(c.explain(ctx, err), err)
	}
	defer response.Body.Close()
	r := reply{status: response.StatusCode, location: response.Header.Get("Location")}
	if r.body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)); err != nil {
		return reply{}, c.explain(ctx, err)
	}
	return r, nil
}

func (c *client) token() string {
	return base64.StdEncoding.EncodeToString([]byte(c.username.Reveal() + ":" + c.password.Reveal()))
}

// explain words a failure of the network or of TLS.
func (c *client) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if untrusted, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return fmt.Errorf("its certificate is not trusted (%s); give its issuer as ca_file, or check its fingerprint %x and give that as pin_sha256",
			c.clean(untrusted.Err.Error()), sha256.Sum256(untrusted.UnverifiedCertificates[0].Raw))
	}
	if failed, is := errors.AsType[*url.Error](err); is {
		if err = failed.Err; failed.Timeout() {
			return fmt.Errorf("no answer within %v", c.timeout)
		}
	}
	return errors.New(c.clean(err.Error()))
}

// statusError is a reply that says no.
type statusError struct {
	status int
	text   string
}

func (e *statusError) Error() string { return e.text }

func statusOf(err error) int {
	if rejected, is := errors.AsType[*statusError](err); is {
		return rejected.status
	}
	return 0
}

// message has only an ID, such as "iLO.2.14.InvalidOperationForSystemState", from some BMCs.
type message struct{ Message, MessageID string }

func (m message) String() string { return cmp.Or(m.Message, m.MessageID) }

func (c *client) rejection(what string, r reply) error {
	var document struct {
		Error struct {
			Message string
			Details []message `json:"@Message.ExtendedInfo"`
		}
	}
	_ = json.Unmarshal(r.body, &document) // The status is enough where there is no more.
	var details []string
	for _, detail := range document.Error.Details {
		details = append(details, detail.String())
	}
	reason := cmp.Or(strings.TrimSpace(strings.Join(details, " ")), document.Error.Message)
	text := fmt.Sprintf("%s got %d %s: %s", what, r.status, http.StatusText(r.status), c.clean(reason))
	err := &statusError{r.status, strings.TrimRight(text, ": .")}
	switch r.status {
	case http.StatusUnauthorized:
		return fmt.Errorf("%w: %w; check username and password", providers.ErrRefused, err)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return fmt.Errorf("%w: %w", providers.ErrTransient, err)
	default:
		return err
	}
}

// clean makes the BMC's words fit to print. Some quote the login that they were given.
func (c *client) clean(text string) string {
	secrets := []string{c.token(), c.password.Reveal(), c.username.Reveal()}
	if len(secrets[1]) < len(secrets[2]) {
		// The longer first, since it may hold the shorter.
		secrets[1], secrets[2] = secrets[2], secrets[1]
	}
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "(sensitive)")
		}
	}
	runes := []rune(strings.NewReplacer(pairs...).Replace(text))
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = ' '
		}
	}
	return string(runes[:min(len(runes), maxQuoteRunes)])
}
