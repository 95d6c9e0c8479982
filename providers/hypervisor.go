package providers

import (
	"context"
	"time"

	"github.com/napctl/napctl/fleet"
)

// Hypervisor is the interface of a provider whose kind sets Hypervisor. Its devices are the nodes' hypervisor blocks.
// None of its methods ever cuts a guest's power.
type Hypervisor interface {
	// Guests lists every guest of the host, including those that are defined and shut off. It changes nothing.
	// With an error it returns no list, since a partial list would look complete.
	Guests(ctx context.Context, host fleet.Device) ([]Guest, error)
	// StartGuest starts a guest, and first defines it if the host does not know it. The definition is in the
	// provider's own format, and must be of a guest with that name.
	// Like Migrate, StartGuest refuses a host where a guest of that name is active. It checks no other host.
	StartGuest(ctx context.Context, host fleet.Device, name string, definition fleet.Secret) error
	// ShutDownGuest asks a guest to stop itself. The caller polls Guests for the effect.
	ShutDownGuest(ctx context.Context, host fleet.Device, name string) error
	// Migrate moves a running guest live, with its definition, and returns when the migration has ended. If the context
	// ends first, Migrate tries to abort the migration. After an error only Guests can tell where the guest is.
	// Return ErrRefused only for the source, because napctl then stops using the source's account.
	Migrate(ctx context.Context, from, to fleet.Device, name string) error
	// SetQuota limits a running guest's CPU time, in thousandths of a CPU. Zero lifts the limit.
	SetQuota(ctx context.Context, host fleet.Device, name string, quota int64) error
}

// Guest is a virtual machine as its host reports it.
type Guest struct {
	Name string
	// An Active guest holds memory. If it is not also Running, it is paused, migrating, stopping or crashed.
	Active, Running bool
	// CPUs and Quota are in thousandths of a CPU. Quota is zero for no limit.
	CPUs, Quota int64
	MemoryBytes int64

	// UsedMemoryBytes is zero if it is not known.
	UsedMemoryBytes int64
	// CPUTime and NetworkBytes (in plus out) are counters. They never fall while the guest runs on one host.
	CPUTime      time.Duration
	NetworkBytes int64
}
