package snmp

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// maxInFlight bounds the requests under way to one PDU, over all of its logins.
const maxInFlight = 3

// Kind returns the "snmp" provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{Name: "snmp", Attributes: attributes(), Describe: describe},
		New: func(providers.Env) providers.Provider {
			return &provider{agents: map[agentKey]*agent{}, inFlight: map[providers.Endpoint]*semaphore.Weighted{}}
		},
		// High, so that all of a PDU's outlets meet in one batch. A socket is held
		// for each PDU, and not for each call.
		Parallel: 16384,
		Poll:     time.Second,
	}
}

type provider struct {
	mu       sync.Mutex
	agents   map[agentKey]*agent
	inFlight map[providers.Endpoint]*semaphore.Weighted
}

type agentKey struct {
	endpoint providers.Endpoint
	login    login
}

// withAgent runs work on the device's PDU.
func (p *provider) withAgent(device fleet.Device, work func(*agent, target) error) error {
	t, err := parseTarget(device.Settings)
	if err != nil {
		return err
	}
	if err := work(p.agent(t), t); err != nil {
		return fmt.Errorf("PDU %s: %w", t.endpoint, err)
	}
	return nil
}

func (p *provider) Read(ctx context.Context, device fleet.Device) (state providers.State, err error) {
	err = p.withAgent(device, func(a *agent, t target) error {
		o, err := a.locate(ctx, t, t.outlet.rows.state)
		if err != nil {
			return err
		}
		variable, err := a.read(ctx, o.stateOID, t.timeout)
		if err == nil {
			state, err = o.state(variable)
		}
		return err
	})
	return state, err
}

func (p *provider) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	if op != fleet.PowerOn && op != fleet.Cut {
		return fmt.Errorf("an outlet has no operation %q: it can only be switched on or cut", op)
	}
	return p.withAgent(device, func(a *agent, t target) error {
		o, err := a.locate(ctx, t, t.outlet.rows.control)
		if err != nil {
			return err
		}
		return a.write(ctx, map[fleet.Operation]write{fleet.PowerOn: o.on, fleet.Cut: o.off}[op], t.timeout)
	})
}

// Close has nothing to do: SNMP has no sessions, and no socket stays open between calls.
func (p *provider) Close() error { return nil }

func (p *provider) agent(t target) *agent {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := agentKey{t.endpoint, t.login}
	if p.agents[key] == nil {
		if p.inFlight[t.endpoint] == nil {
			p.inFlight[t.endpoint] = semaphore.NewWeighted(maxInFlight)
		}
		p.agents[key] = newAgent(key, p.inFlight[t.endpoint])
	}
	return p.agents[key]
}
