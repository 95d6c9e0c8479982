package ipmi

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/machine"
)

var errClosed = errors.New("the ipmi provider is closed")

// Kind returns the "ipmi" provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{Name: "ipmi", Attributes: attributes, Describe: describe},
		New:          func(env providers.Env) providers.Provider { return newProvider(env, processLogins) },
		Parallel:     1024,
		Poll:         loginInterval,
	}
}

type provider struct {
	// lifetime ends at Close, which then waits for the calls and the kept sessions to log out.
	lifetime context.Context
	end      context.CancelFunc
	running  sync.WaitGroup

	notes    providers.Notes
	machines machine.IDCache
	logins   *loginLimiter

	mu   sync.Mutex
	bmcs map[target]*bmcClient
}

func newProvider(env providers.Env, logins *loginLimiter) *provider {
	lifetime, end := context.WithCancel(context.Background())
	return &provider{lifetime: lifetime, end: end, notes: env.Notes, logins: logins, bmcs: map[target]*bmcClient{}}
}

func (p *provider) Close() error {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.running.Wait()
	return nil
}

// withBMC runs work when no other call is using the device's BMC.
func (p *provider) withBMC(ctx context.Context, device fleet.Device, work func(context.Context, *bmcClient) error) error {
	t, err := parseTarget(device.Settings)
	if err != nil {
		return err
	}
	b, err := p.begin(t)
	if err != nil {
		return err
	}
	defer p.running.Done()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.lifetime, func() { cancel(errClosed) })()
	select {
	case b.lock <- struct{}{}:
		err = work(ctx, b)
		<-b.lock
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("BMC %s: %w", t.endpoint, providers.MarkIfLocal(err))
	}
	return nil
}

// inSession is withBMC for work that needs no more than a session.
func (p *provider) inSession(ctx context.Context, device fleet.Device, work func(context.Context, *session) error) error {
	return p.withBMC(ctx, device, func(ctx context.Context, b *bmcClient) error { return b.inSession(ctx, work) })
}

// begin registers a call, so that Close waits for it, and returns the client of its BMC.
func (p *provider) begin(t target) (*bmcClient, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lifetime.Err() != nil {
		return nil, errClosed
	}
	p.running.Add(1)
	if p.bmcs[t] == nil {
		p.bmcs[t] = newBMCClient(p, t)
	}
	return p.bmcs[t], nil
}
