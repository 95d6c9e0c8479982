package ec2

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// How long a call waits for others to share its request. It also keeps reads
// to about 20 requests a second, the rate at which EC2 allows them.
const window = 50 * time.Millisecond

type provider struct {
	mu      sync.Mutex
	clients map[account]*client

	starts startWatch
}

func (p *provider) Read(ctx context.Context, device fleet.Device) (providers.State, error) {
	found, err := p.client(device).find(ctx, device)
	if err != nil {
		return providers.Unknown, err
	}
	p.starts.observe(found)
	return found.state()
}

func (p *provider) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	if !device.Offers(op) {
		return fmt.Errorf("an EC2 instance has no operation %q", op)
	}
	// Reading the instance first keeps two kinds out of a shared request: instances that would make EC2 reject the whole request,
	// and instances that a stop would destroy.
	c := p.client(device)
	p.starts.forget(device.Settings.Get("instance_id").Text)
	found, err := c.find(ctx, device)
	if err != nil {
		return err
	}
	if _, err := found.state(); err != nil {
		return err
	}
	act := actionFor(op, device.Settings.Get("hibernate").Bool)
	if act != start {
		if err := found.checkStoppable(); err != nil {
			return err
		}
	}
	err = c.queues[act].do(ctx, found, timeoutOf(device))
	if act == start && err == nil {
		p.starts.begin(found)
	}
	return err
}

func (p *provider) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.clients {
		c.close()
	}
	return nil
}

// client returns the client of the device's account.
func (p *provider) client(device fleet.Device) *client {
	key := accountOf(device.Settings)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clients[key] == nil {
		p.clients[key] = newClient(key)
	}
	return p.clients[key]
}

// find reads one instance. The timeout covers the caller's whole wait, so waiting behind a stuck batch does not double it.
func (c *client) find(ctx context.Context, device fleet.Device) (instance, error) {
	return withTimeout(ctx, device, func(ctx context.Context) (instance, error) {
		return c.reads.Do(ctx, device.Settings.Get("instance_id").Text)
	})
}

// withTimeout runs a read within the device's timeout.
func withTimeout[T any](ctx context.Context, device fleet.Device, read func(context.Context) (T, error)) (none T, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	timeout := timeoutOf(device)
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result, err := read(bounded)
	switch {
	case err == nil || bounded.Err() == nil:
		return result, err
	case ctx.Err() != nil:
		return none, ctx.Err()
	}
	return none, fmt.Errorf("EC2 %w: no answer within %v; check the network, the endpoint and the source of credentials",
		providers.ErrUnreachable, timeout)
}

func timeoutOf(device fleet.Device) time.Duration {
	return cmp.Or(device.Settings.Get("timeout").Duration, defaultTimeout)
}
