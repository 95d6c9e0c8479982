package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/httpdevice"
)

const (
	rootURL = "/redfish/v1/"
	// sessionGrace is how long a login and a logout outlive their context, to leave no session.
	sessionGrace = 2 * time.Second
)

// serviceRoot needs no login.
type serviceRoot struct {
	Systems link
	Links   struct{ Sessions link }
}

// mayLackBasicAuth is true of a refusal that does not offer basic authentication.
func mayLackBasicAuth(err error) bool {
	rejected, is := errors.AsType[*statusError](err)
	return is && rejected.Status == http.StatusUnauthorized && !rejected.ChallengeHas("basic")
}

// sessionsURL returns "" unless the BMC offers sessions.
func (c *client) sessionsURL(ctx context.Context) string {
	var root serviceRoot
	c.credentials = nil
	_ = c.get(ctx, rootURL, &root)
	return root.Links.Sessions.URL
}

// openSession logs in, and makes later requests use the session. logout ends the session even after ctx has ended.
func (c *client) openSession(ctx context.Context, sessionsURL string) (logout func(), _ error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	outliving, cancel := wait.Outlive(ctx, sessionGrace)
	login, _ := json.Marshal(map[string]string{"UserName": c.username.Reveal(), "Password": c.password.Reveal()}) // Strings cannot fail.
	c.credentials = nil
	r, err := c.exchange(outliving, sessionsURL, httpdevice.Request{Method: http.MethodPost, Body: string(login)})
	token := r.Header.Get("X-Auth-Token")
	switch {
	case err != nil:
	case r.Status == http.StatusBadRequest, r.Status == http.StatusForbidden:
		// BMCs differ in the status that they give for a wrong password.
		err = fmt.Errorf("%w: %w; check username and password", providers.ErrRefused, c.rejection("the login", r))
	case r.Status/100 != 2:
		err = c.rejection("the login", r)
	case token == "":
		err = errors.New("it took the login, and gave no X-Auth-Token")
	}
	if err != nil {
		cancel()
		return nil, err
	}
	c.Hide(token)
	c.credentials = http.Header{"X-Auth-Token": {token}}
	var session link
	_ = json.Unmarshal(r.Body, &session) // Location is enough.
	return func() {
		defer cancel()
		if own := cmp.Or(r.Header.Get("Location"), session.URL); own != "" {
			_, _ = c.exchange(outliving, own, httpdevice.Request{Method: http.MethodDelete}) // The BMC's timer is all that is left.
		}
	}, nil
}
