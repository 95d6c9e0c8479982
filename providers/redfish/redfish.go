// Package redfish is the provider for a BMC's Redfish service. It uses basic
// authentication, which opens no session, so that none can be left behind.
package redfish

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ulimit"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/local"
	"github.com/napctl/napctl/providers/internal/machine"
)

// Kind returns the redfish provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{Name: "redfish", Attributes: attributes, Describe: describe},
		New:          func(env providers.Env) providers.Provider { return &provider{dir: env.Dir} },
		Parallel:     1024,
		Poll:         time.Second,
	}
}

type provider struct {
	dir string
	// authorities has an *x509.CertPool by ca_file, since a whole fleet shares one.
	authorities sync.Map
	machines    machine.Answers
}

// withSystem runs f on the device's system as it is now. No connection
// outlives the call, because a BMC has room for few.
func (p *provider) withSystem(ctx context.Context, device fleet.Device, f func(*client, *system) error) error {
	t, err := parseTarget(device.Settings)
	if err != nil {
		return err
	}
	return local.Classify(ulimit.Run(ctx, ulimit.Socket, func() error { return p.converse(ctx, t, f) }))
}

func (p *provider) converse(ctx context.Context, t target, f func(*client, *system) error) error {
	trust, err := p.trust(t)
	if err != nil {
		return local.Fault(err)
	}
	c := newClient(t, trust)
	defer c.http.CloseIdleConnections()
	s, err := c.findSystem(ctx)
	if err == nil {
		err = f(c, s)
	}
	if err != nil {
		return fmt.Errorf("BMC %s: %w", t.endpoint, err)
	}
	return nil
}

func (p *provider) Read(ctx context.Context, device fleet.Device) (state providers.State, err error) {
	var uuid string
	err = p.withSystem(ctx, device, func(c *client, s *system) error {
		if state = s.state(); state == providers.Unknown {
			return fmt.Errorf("its PowerState is %q, which is neither on nor off", c.clean(s.PowerState))
		}
		uuid = s.uuid()
		return nil
	})
	p.machines.Note(device, uuid, err)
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
	return p.withSystem(ctx, device, func(c *client, s *system) error { return c.reset(ctx, s, op) })
}

func (p *provider) Measure(ctx context.Context, device fleet.Device) (m providers.Measurement, err error) {
	err = p.withSystem(ctx, device, func(c *client, s *system) (err error) {
		m, err = c.measure(ctx, s)
		return err
	})
	return m, err
}

func (*provider) Close() error { return nil }
