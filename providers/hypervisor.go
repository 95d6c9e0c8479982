package providers

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
)

// Hypervisor is a Provider whose kind has a Hypervisor. Its devices are the nodes' hypervisor blocks.
// None of its methods ever cuts a guest's power.
type Hypervisor interface {
	// Guests lists every guest of the host, those that are only defined too. It changes nothing.
	// After any failure it returns no list, since a part would pass for the whole.
	Guests(ctx context.Context, host fleet.Device) ([]Guest, error)
	// StartGuest starts a guest that is defined on the host, or else defines it first. The
	// definition, in the provider's own form, must be of a guest with that name.
	// Like Migrate, it refuses a host where a guest of that name is active. It looks at no other host.
	StartGuest(ctx context.Context, host fleet.Device, name string, definition fleet.Secret) error
	// ShutDownGuest asks a guest to stop itself. The caller polls Guests for the effect.
	ShutDownGuest(ctx context.Context, host fleet.Device, name string) error
	// Migrate moves a running guest live, with its definition, and returns once that has ended.
	// If the context ends first, it tries to call the migration off. After an error only Guests can tell where the guest is.
	// It is never repeated. ErrRefused is only about the source, since it bars that host's account.
	Migrate(ctx context.Context, from, to fleet.Device, name string) error
	// SetQuota limits a running guest to some CPUs, in thousandths. Zero lifts the limit.
	SetQuota(ctx context.Context, host fleet.Device, name string, quota int64) error
}

// Guest is a virtual machine as its host tells of it.
type Guest struct {
	Name string
	// Active guests hold memory. One that is not Running too is paused, arriving, leaving, stopping or crashed.
	Active, Running bool
	// CPUs and Quota are in thousandths. Quota is zero for no limit.
	CPUs, Quota int64
	MemoryBytes int64

	// UsedMemoryBytes is zero if it is not known. CPUTime and NetworkBytes, in and out, only grow while the guest runs on one host.
	UsedMemoryBytes int64
	CPUTime         time.Duration
	NetworkBytes    int64
}

// onHypervisor runs f through the wrappers. lost is as in a call.
func (w wrapped) onHypervisor(ctx context.Context, host fleet.Device, lost error, f func(Hypervisor) error) error {
	hypervisor, isHypervisor := w.Provider.(Hypervisor)
	if !isHypervisor {
		return errors.ErrUnsupported
	}
	return w.around(ctx, call{device: host, lost: lost, run: func() error { return f(hypervisor) }})
}

func (w wrapped) Guests(ctx context.Context, host fleet.Device) (guests []Guest, err error) {
	err = w.onHypervisor(ctx, host, nil, func(h Hypervisor) (err error) {
		guests, err = h.Guests(ctx, host)
		return err
	})
	return guests, err
}

func (w wrapped) StartGuest(ctx context.Context, host fleet.Device, name string, definition fleet.Secret) error {
	return w.onHypervisor(ctx, host, definition.Err(), func(h Hypervisor) error { return h.StartGuest(ctx, host, name, definition) })
}

func (w wrapped) ShutDownGuest(ctx context.Context, host fleet.Device, name string) error {
	return w.onHypervisor(ctx, host, nil, func(h Hypervisor) error { return h.ShutDownGuest(ctx, host, name) })
}

func (w wrapped) Migrate(ctx context.Context, from, to fleet.Device, name string) error {
	var outcome error
	err := w.onHypervisor(ctx, from, to.Settings.Err(), func(h Hypervisor) error {
		// Kept from the wrappers, which would repeat the call when the guest may have moved.
		outcome = h.Migrate(ctx, from, to, name)
		if errors.Is(outcome, ErrTransient) {
			return nil
		}
		return outcome
	})
	return cmp.Or(err, outcome)
}

func (w wrapped) SetQuota(ctx context.Context, host fleet.Device, name string, quota int64) error {
	return w.onHypervisor(ctx, host, nil, func(h Hypervisor) error { return h.SetQuota(ctx, host, name, quota) })
}
