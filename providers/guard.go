package providers

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/wait"
)

// The retries are few and short, so that a throttled read does not hold up a whole plan.
const (
	firstRetryDelay = 250 * time.Millisecond
	maxAttempts     = 5
	maxRetryTime    = 10 * time.Second
)

// Open makes the provider, and adds the safeguards that every kind shares:
//
//   - A call fails with ErrLocal, and is not made, if one of its secrets could not be read.
//   - A call that fails with ErrTransient is repeated, unless it is Switch or Migrate.
//   - At most Parallel calls of Measure are under way at one time, and at most Parallel other calls.
//   - Measure gives way to any other call with the same Account or, if there is none, for the same node.
//   - After ErrRefused, no further call is made with that Account.
//
// The result implements every optional interface. If the provider itself does not, Measure, Identify,
// Inspect and StartFailure return nothing, and the other methods return errors.ErrUnsupported.
func (k Kind) Open(env Env) Provider {
	parallel := int64(max(k.Parallel, 1))
	return &guarded{Provider: k.New(env), poll: k.Poll, slots: semaphore.NewWeighted(parallel), sensorSlots: semaphore.NewWeighted(parallel)}
}

// guarded is a provider with the safeguards that Kind.Open describes.
type guarded struct {
	Provider
	poll               time.Duration
	slots, sensorSlots *semaphore.Weighted
	precedence         precedence
	// refusals holds the error of each Account whose login was refused.
	refusals sync.Map
}

// once makes a call, unless one of the safeguards forbids it.
func (g *guarded) once(ctx context.Context, device fleet.Device, call func() error) error {
	defer g.precedence.takeOver(device)()
	return g.inSlot(ctx, g.slots, device, call)
}

func (g *guarded) inSlot(ctx context.Context, slots *semaphore.Weighted, device fleet.Device, call func() error) error {
	// An empty password in place of a lost one could lock the account.
	if err := device.Settings.Err(); err != nil {
		return fault.Mark(err, ErrLocal)
	}
	// Acquire fails for a context that has ended even if a slot is free, so a cancelled command is never sent.
	if err := slots.Acquire(ctx, 1); err != nil {
		return fault.Mark(err, ErrLocal)
	}
	defer slots.Release(1)
	// Polling with an outdated password could lock the account too.
	if refusal, isRefused := g.refusals.Load(device.Account); isRefused {
		return refusal.(error)
	}
	err := call()
	if device.Account != "" && errors.Is(err, ErrRefused) {
		g.refusals.Store(device.Account, err)
	}
	return err
}

// retry repeats a call that fails with ErrTransient. Each delay is twice the last, and at least the kind's Poll.
// When retry gives up it returns the device's own last error, since "deadline exceeded" would hide the cause.
func (g *guarded) retry(ctx context.Context, device fleet.Device, call func() error) error {
	return g.repeat(ctx, func() error { return g.once(ctx, device, call) })
}

func (g *guarded) repeat(ctx context.Context, try func() error) error {
	err, waited := try(), time.Duration(0)
	for attempt := 1; attempt < maxAttempts && errors.Is(err, ErrTransient); attempt++ {
		delay := max(firstRetryDelay<<(attempt-1), g.poll)
		waited += delay
		if waited > maxRetryTime || !wait.For(ctx, delay) {
			return err
		}
		previous := err
		err = try()
		if err != nil && ctx.Err() != nil {
			return previous
		}
	}
	return err
}

// query calls a method of the interface I with retries. If the provider does not implement I, the error is ifMissing.
func query[I, T any](ctx context.Context, g *guarded, device fleet.Device, ifMissing error, method func(I, context.Context, fleet.Device) (T, error)) (result T, err error) {
	err = g.retry(ctx, device, func() (err error) {
		provider, implements := g.Provider.(I)
		if !implements {
			return ifMissing
		}
		result, err = method(provider, ctx, device)
		return err
	})
	return result, err
}

func (g *guarded) Read(ctx context.Context, device fleet.Device) (State, error) {
	state, err := query(ctx, g, device, nil, Provider.Read)
	if err != nil {
		return Unknown, err
	}
	return state, nil
}

func (g *guarded) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	return g.once(ctx, device, func() error { return g.Provider.Switch(ctx, device, op) })
}

func (g *guarded) Measure(ctx context.Context, device fleet.Device) (m Measurement, err error) {
	meter, isMeter := g.Provider.(Meter)
	if !isMeter {
		return m, g.inSlot(ctx, g.sensorSlots, device, func() error { return nil })
	}
	measure := func(ctx context.Context) error {
		return g.inSlot(ctx, g.sensorSlots, device, func() (err error) {
			m, err = meter.Measure(ctx, device)
			return err
		})
	}
	err = g.repeat(ctx, func() error { return g.precedence.whenFree(ctx, device, measure) })
	return m, err
}

func (g *guarded) Identify(ctx context.Context, device fleet.Device) (string, error) {
	return query(ctx, g, device, nil, Identifier.Identify)
}

func (g *guarded) Inspect(ctx context.Context, device fleet.Device) (Inspection, error) {
	return query(ctx, g, device, nil, Inspector.Inspect)
}

func (g *guarded) Discover(ctx context.Context, example fleet.Device, tags map[string]string) ([]fleet.FoundDevice, error) {
	return query(ctx, g, example, errors.ErrUnsupported, func(d Discoverer, ctx context.Context, example fleet.Device) ([]fleet.FoundDevice, error) {
		return d.Discover(ctx, example, tags)
	})
}

func (g *guarded) Report(ctx context.Context, device fleet.Device, power fleet.Power) error {
	recipient, isRecipient := g.Provider.(Recipient)
	if !isRecipient {
		return errors.ErrUnsupported
	}
	if err := device.Settings.Err(); err != nil {
		return fault.Mark(err, ErrLocal)
	}
	return recipient.Report(ctx, device, power)
}

func (g *guarded) StartFailure(ctx context.Context, device fleet.Device) string {
	if watcher, isWatcher := g.Provider.(StartWatcher); isWatcher {
		return watcher.StartFailure(ctx, device)
	}
	return ""
}

// onHypervisor returns call in the form that once and retry take.
func (g *guarded) onHypervisor(call func(Hypervisor) error) func() error {
	return func() error {
		if hypervisor, isHypervisor := g.Provider.(Hypervisor); isHypervisor {
			return call(hypervisor)
		}
		return errors.ErrUnsupported
	}
}

func (g *guarded) Guests(ctx context.Context, host fleet.Device) ([]Guest, error) {
	return query(ctx, g, host, errors.ErrUnsupported, Hypervisor.Guests)
}

func (g *guarded) StartGuest(ctx context.Context, host fleet.Device, name string, definition fleet.Secret) error {
	if err := cmp.Or(host.Settings.Err(), definition.Err()); err != nil {
		return fault.Mark(err, ErrLocal)
	}
	return g.retry(ctx, host, g.onHypervisor(func(h Hypervisor) error { return h.StartGuest(ctx, host, name, definition) }))
}

func (g *guarded) ShutDownGuest(ctx context.Context, host fleet.Device, name string) error {
	return g.retry(ctx, host, g.onHypervisor(func(h Hypervisor) error { return h.ShutDownGuest(ctx, host, name) }))
}

// Migrate is never repeated, because the guest may have moved despite the error.
func (g *guarded) Migrate(ctx context.Context, from, to fleet.Device, name string) error {
	if err := cmp.Or(from.Settings.Err(), to.Settings.Err()); err != nil {
		return fault.Mark(err, ErrLocal)
	}
	return g.once(ctx, from, g.onHypervisor(func(h Hypervisor) error { return h.Migrate(ctx, from, to, name) }))
}

func (g *guarded) SetQuota(ctx context.Context, host fleet.Device, name string, quota int64) error {
	return g.retry(ctx, host, g.onHypervisor(func(h Hypervisor) error { return h.SetQuota(ctx, host, name, quota) }))
}
