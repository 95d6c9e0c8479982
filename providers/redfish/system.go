package redfish

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/machine"
)

const (
	systemsURL = "/redfish/v1/Systems"
	maxPages   = 100
)

// system is what napctl needs of a ComputerSystem.
type system struct {
	url string
	// hasSiblings says that the BMC has other systems too.
	hasSiblings bool

	UUID, Manufacturer, Model, BiosVersion lenientString

	PowerState string
	Links      struct{ Chassis, ManagedBy []link }
	Actions    struct {
		Reset resetAction `json:"#ComputerSystem.Reset"`
	}
}

var states = map[string]providers.State{
	"On": providers.On, "Off": providers.Off, "PoweringOn": providers.Starting, "PoweringOff": providers.Stopping,
}

func (s *system) state() providers.State { return states[s.PowerState] }

func (s *system) uuid() string {
	id, err := hex.DecodeString(strings.ReplaceAll(strings.Trim(string(s.UUID), "{} "), "-", ""))
	if err != nil {
		return ""
	}
	return machine.UUID(id)
}

// findSystem asks anew at each call: a chassis that had one blade may have two by now.
func (c *client) findSystem(ctx context.Context) (*system, error) {
	urls, err := c.listSystems(ctx)
	if err != nil {
		return nil, err
	}
	var names, matches []string
	for _, u := range urls {
		name := path.Base(u)
		if plain, err := url.PathUnescape(name); err == nil {
			name = plain
		}
		names = append(names, name)
		if c.system == "" || name == c.system {
			matches = append(matches, u)
		}
	}
	switch listed := c.Quote(`"` + strings.Join(names, `", "`) + `"`); {
	case len(urls) == 0:
		return nil, fmt.Errorf("%w: it lists no system", providers.ErrNoTarget)
	case len(matches) == 0:
		return nil, fmt.Errorf("%w: it has no system %q; set system to one of %s", providers.ErrNoTarget, c.system, listed)
	case len(matches) > 1:
		return nil, fmt.Errorf("%w: it has %d systems; set system to one of %s", providers.ErrNoTarget, len(urls), listed)
	}
	s := &system{url: matches[0], hasSiblings: len(urls) > 1}
	err = c.get(ctx, s.url, s)
	if statusOf(err) == http.StatusNotFound {
		err = fmt.Errorf("%w: %w", providers.ErrNoTarget, err)
	}
	return s, err
}

// listSystems returns the URLs of all systems, or an error. In a partial list,
// one of several systems could look like the only one.
func (c *client) listSystems(ctx context.Context) (urls []string, _ error) {
	next := systemsURL
	for range maxPages {
		var page struct {
			Members []link
			Count   int    `json:"Members@odata.count"`
			Next    string `json:"Members@odata.nextLink"`
		}
		err := c.get(ctx, next, &page)
		// Services from before Redfish 1.6 may have the list elsewhere.
		if root := new(serviceRoot); statusOf(err) == http.StatusNotFound && next == systemsURL && c.get(ctx, rootURL, root) == nil && root.Systems.URL != "" {
			err = c.get(ctx, root.Systems.URL, &page)
		}
		if statusOf(err) == http.StatusForbidden {
			// The account is locked, has no role, or must change its password.
			return nil, fmt.Errorf("%w: %w", providers.ErrRefused, err)
		} else if err != nil {
			return nil, err
		}
		for _, member := range page.Members {
			urls = append(urls, member.URL)
		}
		next = page.Next
		if next == "" {
			if len(urls) < page.Count || slices.Contains(urls, "") {
				break
			}
			return urls, nil
		}
	}
	return nil, errors.New("its list of systems is incomplete")
}
