package devices

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// ErrNoHypervisor is why a node that is no host has no listing.
var ErrNoHypervisor = errors.New("it has no hypervisor block")

// Listing is a hypervisor's answer.
type Listing struct {
	Guests []providers.Guest
	Err    error
	// At is when it came, which may be long after the observation began. Unset, it came at once.
	At time.Time
}

// Hypervisor returns the provider of a hypervisor block.
func (p *Devices) Hypervisor(host fleet.Device) providers.Hypervisor {
	return p.provider(host.Kind).(providers.Hypervisor) // Only such a kind can have a hypervisor block.
}

// List asks a host for its guests.
func (p *Devices) List(ctx context.Context, node *fleet.Node) *Listing {
	p.looking <- struct{}{}
	defer func() { <-p.looking }()
	return p.list(ctx, node)
}

func (p *Devices) list(ctx context.Context, node *fleet.Node) *Listing {
	if node.Hypervisor == nil {
		return &Listing{Err: ErrNoHypervisor}
	}
	guests, err := p.Hypervisor(*node.Hypervisor).Guests(ctx, *node.Hypervisor)
	return &Listing{guests, err, time.Now()}
}
