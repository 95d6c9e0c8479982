package redfish

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/napctl/napctl/providers/internal/httpdevice"
)

const maxRedirects = 5

// client talks to one BMC, and to no other host whatever that BMC says.
type client struct {
	target
	*httpdevice.Client
	// credentials is the header that goes with each request.
	credentials http.Header
	// tls is that of the last reply.
	tls *tls.ConnectionState
}

// link is a reference to a resource. It is empty where the BMC has none.
type link struct {
	URL string `json:"@odata.id"`
}

// locate resolves a reference to a URL on this BMC, and refuses any other host. Every request that carries the password uses it.
func (c *client) locate(reference string) (*url.URL, error) {
	base, usualPort := &url.URL{Scheme: c.scheme, Host: c.endpoint.String(), Path: "/"}, fmt.Sprint(":", httpdevice.DefaultPorts[c.scheme])
	u, err := base.Parse(reference)
	if err != nil {
		return nil, fmt.Errorf("it points to %q, which is no URL", c.Quote(reference))
	}
	host := u.Host
	if u.Port() == "" {
		host += usualPort
	}
	if u.Scheme != base.Scheme || !strings.EqualFold(host, base.Host) {
		return nil, fmt.Errorf("it points to %s, and napctl sends the password only to its address", c.Quote(u.Scheme+"://"+u.Host))
	}
	// Some BMCs reject a Host header that spells out the usual port.
	u.Host, u.User = strings.TrimSuffix(base.Host, usualPort), nil
	return u, nil
}

// get decodes a resource into document.
func (c *client) get(ctx context.Context, reference string, document any) error {
	r, err := c.exchange(ctx, reference, httpdevice.Request{Method: http.MethodGet})
	switch {
	case err != nil:
		return err
	case r.Status/100 != 2:
		return c.failedRead(c.Quote(reference), r)
	}
	if err := json.Unmarshal(r.Body, document); err != nil {
		return fmt.Errorf("%s is not a Redfish resource: %s", c.Quote(reference), c.Quote(err.Error()))
	}
	return nil
}

// lenientString is a property that only describes something. It is empty if it has the wrong type, so that it cannot spoil a reading.
type lenientString string

func (l *lenientString) UnmarshalJSON(text []byte) error {
	_ = json.Unmarshal(text, (*string)(l))
	return nil
}

// exchange sends a request, and follows the redirects that keep its method and body. It fails only if no complete reply came.
func (c *client) exchange(ctx context.Context, reference string, request httpdevice.Request) (httpdevice.Reply, error) {
	request.Header = http.Header{"Accept": {"application/json"}, "OData-Version": {"4.0"}}
	maps.Copy(request.Header, c.credentials)
	if request.Body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	for range maxRedirects {
		var err error
		if request.URL, err = c.locate(reference); err != nil {
			return httpdevice.Reply{}, err
		}
		r, err := c.Do(ctx, request)
		c.tls, reference = r.TLS, r.Header.Get("Location")
		isRedirect := r.Status == http.StatusTemporaryRedirect || r.Status == http.StatusPermanentRedirect ||
			r.Status/100 == 3 && request.Method == http.MethodGet
		if err != nil || !isRedirect || reference == "" {
			return r, err
		}
	}
	return httpdevice.Reply{}, errors.New("it redirects in a circle")
}
