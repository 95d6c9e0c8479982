package http

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/icholy/digest"

	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/httpdevice"
)

// client makes one of a device's requests, with its credentials.
type client struct {
	target
	*httpdevice.Client
	provider *provider
	// basic is the Authorization header of basic authentication, and scheme names the way of logging in that was used.
	basic, scheme string
}

func (p *provider) newClient(t target) (*client, error) {
	web, err := p.clients.New(t.trust, t.timeout)
	if err != nil {
		return nil, err
	}
	c := &client{target: t, Client: web, provider: p}
	if t.Has("password") {
		c.basic = c.BasicAuth(t.Get("username").Secret.Reveal(), t.Get("password").Secret.Reveal())
	}
	for _, secret := range t.Get("secrets").SecretMap {
		c.Hide(secret.Reveal())
	}
	return c, nil
}

func (c *client) build(name string) httpdevice.Request {
	r := c.requests[name]
	// Tasmota can be set to ignore a request that does not seem to come from its own page.
	header := http.Header{"Referer": {c.origin.String() + "/"}}
	inBody := url.QueryEscape
	if json.Valid([]byte(r.body)) {
		inBody = httpdevice.InJSONString
		header.Set("Content-Type", "application/json")
	} else if r.body != "" {
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for key, value := range c.Get("headers").SecretMap {
		// A device may quote a token without the "Bearer" before it.
		_, token, _ := strings.Cut(value.Reveal(), " ")
		c.Hide(value.Reveal(), token)
		header.Set(key, value.Reveal())
	}
	u := c.origin
	u.RawPath, u.RawQuery = c.fill(r.path, url.PathEscape), c.fill(r.query, url.QueryEscape)
	u.Path, _ = url.PathUnescape(u.RawPath) // The settings' parser has tried it.
	return httpdevice.Request{Method: r.method, URL: &u, Header: header, Body: c.fill(r.body, inBody), IsCommand: name != "status" && name != "watts"}
}

// fill puts the secrets in the place of their placeholders.
func (c *client) fill(text string, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string {
		return escape(c.Get("secrets").SecretMap[strings.Trim(name, "{}")].Reveal())
	})
}

// send returns an answer of the class 2xx. The first request has no login, so that a
// device which wants digest authentication is never sent its password in the clear.
func (c *client) send(ctx context.Context, name string) (httpdevice.Reply, error) {
	r := c.build(name)
	if _, takesBasic := c.provider.takesBasic.Load(c.endpoint); takesBasic && c.basic != "" {
		r.Header["Authorization"], c.scheme = []string{c.basic}, "basic"
	}
	reply, err := c.Do(ctx, r)
	if err == nil && reply.Status == http.StatusUnauthorized && c.basic != "" && c.scheme == "" {
		if err = c.answerChallenge(&r, reply); err == nil {
			reply, err = c.Do(ctx, r)
		}
	}
	if err != nil {
		return reply, err
	}
	if reply.Status/100 != 2 {
		return reply, c.rejection(name, r, reply)
	}
	if c.scheme == "basic" {
		c.provider.takesBasic.Store(c.endpoint, true)
	}
	return reply, nil
}

func (c *client) answerChallenge(r *httpdevice.Request, refusal httpdevice.Reply) error {
	// Tasmota takes basic authentication, and sends no challenge.
	authorization := c.basic
	c.scheme = "basic"
	if refusal.ChallengeHas("digest ") {
		challenge, err := digest.FindChallenge(refusal.Header)
		var answer *digest.Credentials
		if err == nil {
			answer, err = digest.Digest(challenge, digest.Options{
				Method: r.Method, URI: r.URL.RequestURI(), Username: c.Get("username").Secret.Reveal(), Password: c.Get("password").Secret.Reveal(),
				GetBody: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(r.Body)), nil },
			})
		}
		if err != nil {
			return fmt.Errorf("its kind of digest authentication is not supported: %s", c.Quote(err.Error()))
		}
		c.Hide(answer.Response)
		authorization, c.scheme = answer.String(), "digest"
	}
	r.Header = r.Header.Clone()
	r.Header.Set("Authorization", authorization)
	return nil
}

// rejection is the error for an answer that is not of the class 2xx.
func (c *client) rejection(name string, r httpdevice.Request, reply httpdevice.Reply) error {
	err := fmt.Errorf("the %s request got %s", name, strings.TrimSuffix(reply.StatusText()+": "+c.Quote(string(reply.Body)), ": "))
	switch status := reply.Status; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden && !r.IsCommand:
		return fmt.Errorf("%w: %w; check username and password, headers or secrets", providers.ErrRefused, err)
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		return fmt.Errorf("%w: %w", providers.ErrTransient, err)
	case status == http.StatusNotFound:
		return fmt.Errorf("%w: %w; check url and %s", providers.ErrNoTarget, err, name)
	case r.IsCommand && (status == http.StatusFound || status == http.StatusSeeOther || status == http.StatusBadGateway || status == http.StatusGatewayTimeout):
		// A web form answers a command by leading back to its page.
		return fmt.Errorf("%w: %w", providers.ErrUnconfirmed, err)
	case status/100 == 3:
		return fmt.Errorf("%w; napctl follows no redirect, so check url and %s", err, name)
	}
	return err
}
