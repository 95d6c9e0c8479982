// Package redfish is the provider for a BMC's Redfish service. It uses basic authentication,
// which opens no session that could be left behind, unless the BMC has that turned off.
package redfish

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/httpdevice"
	"github.com/napctl/napctl/providers/internal/machine"
)

// Kind returns the redfish provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{Name: "redfish", Attributes: attributes, Describe: describe},
		New: func(env providers.Env) providers.Provider {
			return &provider{clients: httpdevice.Factory{Topic: "redfish", Dir: env.Dir, TracesBodies: true}}
		},
		Parallel: 1024,
		// A reading is two TLS handshakes and two logins.
		Poll: 2 * time.Second,
	}
}

type provider struct {
	clients  httpdevice.Factory
	machines machine.IDCache
	// sessionURLs has, by endpoint, where to log in to a BMC that takes only sessions.
	sessionURLs sync.Map
	// startTasks has, by a device's Identity, the monitor of a start that was still running when it was last looked at.
	startTasks sync.Map
}

// withSystem runs f on the device's system as it is now. No connection
// outlives the call, because a BMC has room for few.
func (p *provider) withSystem(ctx context.Context, device fleet.Device, f func(*client, *system) error) error {
	t, err := parseTarget(device.Settings)
	if err != nil {
		return err
	}
	if err := providers.WithSocket(ctx, func() error { return p.withLogin(ctx, t, f) }); err != nil {
		return fmt.Errorf("BMC %s: %w", t.endpoint, err)
	}
	return nil
}

func (p *provider) withLogin(ctx context.Context, t target, f func(*client, *system) error) error {
	web, err := p.clients.New(t.trust, t.timeout)
	if err != nil {
		return err
	}
	defer web.Close()
	c := &client{target: t, Client: web, credentials: http.Header{"Authorization": {web.BasicAuth(t.username.Reveal(), t.password.Reveal())}}}
	sessionsURL, needsSession := p.sessionURLs.Load(t.endpoint)
	if !needsSession {
		s, err := c.findSystem(ctx)
		if err == nil {
			return f(c, s)
		}
		if !mayLackBasicAuth(err) {
			return err
		}
		sessionsURL = c.sessionsURL(ctx)
		if sessionsURL == "" {
			return err
		}
	}
	logout, err := c.openSession(ctx, sessionsURL.(string))
	if err != nil {
		return err
	}
	defer logout()
	p.sessionURLs.Store(t.endpoint, sessionsURL)
	s, err := c.findSystem(ctx)
	if err != nil {
		return err
	}
	return f(c, s)
}

func (p *provider) Read(ctx context.Context, device fleet.Device) (state providers.State, err error) {
	var uuid string
	err = p.withSystem(ctx, device, func(c *client, s *system) error {
		state = s.state()
		if state == providers.Unknown {
			return fmt.Errorf("its PowerState is %q, which is neither on nor off", c.Quote(s.PowerState))
		}
		uuid = s.uuid()
		return nil
	})
	p.machines.Record(device, uuid, err)
	return state, err
}

// Identify returns the UUID that the system had at the last Read.
func (p *provider) Identify(ctx context.Context, device fleet.Device) (string, error) {
	return p.machines.Identify(ctx, p, device)
}

func (p *provider) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	if !device.Offers(op) {
		return fmt.Errorf("the power block has no operation %q", op)
	}
	p.startTasks.Delete(device.Identity)
	return p.withSystem(ctx, device, func(c *client, s *system) error {
		monitor, err := c.reset(ctx, s, op)
		if monitor != "" && op == fleet.PowerOn {
			p.startTasks.Store(device.Identity, monitor)
		}
		return err
	})
}

// StartFailure checks the task of the last start, if the BMC ran that start as a task.
func (p *provider) StartFailure(ctx context.Context, device fleet.Device) (reason string) {
	if monitor, isRunning := p.startTasks.Load(device.Identity); isRunning {
		_ = p.withSystem(ctx, device, func(c *client, _ *system) error { // The next poll looks again.
			r, err := c.exchange(ctx, monitor.(string), httpdevice.Request{Method: http.MethodGet})
			if isRunning, failure := c.taskOutcome(r); err == nil && !isRunning {
				p.startTasks.Delete(device.Identity)
				if failure != nil {
					reason = failure.Error()
				}
			}
			return err
		})
	}
	return reason
}

func (p *provider) Measure(ctx context.Context, device fleet.Device) (m providers.Measurement, err error) {
	err = p.withSystem(ctx, device, func(c *client, s *system) (err error) {
		m, err = c.measure(ctx, s)
		return err
	})
	return m, err
}

func (*provider) Close() error { return nil }
