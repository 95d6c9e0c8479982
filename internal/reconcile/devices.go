package reconcile

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// devices sends each call to the provider of the device's kind.
type devices struct {
	kinds []providers.Kind
	env   providers.Env

	mu   sync.Mutex
	open map[string]providers.Provider
}

func newDevices(kinds []providers.Kind, env providers.Env) *devices {
	return &devices{kinds: kinds, env: env, open: map[string]providers.Provider{}}
}

func (d *devices) provider(name string) providers.Provider {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, kind := range d.kinds {
		if kind.Name == name && d.open[name] == nil {
			d.open[name] = kind.Open(d.env)
		}
	}
	return d.open[name]
}

func (d *devices) Read(ctx context.Context, device fleet.Device) (providers.State, error) {
	return d.provider(device.Kind).Read(ctx, device)
}

func (d *devices) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	return d.provider(device.Kind).Switch(ctx, device, op)
}

func (d *devices) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var errs []error
	for _, provider := range d.open {
		errs = append(errs, provider.Close())
	}
	clear(d.open)
	return errors.Join(errs...)
}

func (d *devices) polls() map[string]time.Duration {
	polls := map[string]time.Duration{}
	for _, kind := range d.kinds {
		polls[kind.Name] = kind.Poll
	}
	return polls
}

// report tells those of a node's blocks that take reports, and says whether it has any.
func (d *devices) report(ctx context.Context, node *fleet.Node, power fleet.Power) (taken bool, err error) {
	for _, device := range node.Devices {
		recipient, isRecipient := d.provider(device.Kind).(providers.Recipient)
		if !isRecipient {
			continue
		}
		if err := recipient.Report(ctx, device, power); err == nil {
			taken = true
		} else if !errors.Is(err, errors.ErrUnsupported) {
			return false, err
		}
	}
	return taken, nil
}

func (d *devices) measure(ctx context.Context, device fleet.Device) (m providers.Measurement) {
	if meter, isMeter := d.provider(device.Kind).(providers.Meter); isMeter {
		m, _ = meter.Measure(ctx, device) // The power has been read, and a sensor is no more than a courtesy.
	}
	return m
}
