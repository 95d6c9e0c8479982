// Package devices reads and switches nodes from this machine. A node may have several power blocks, as
// fallbacks or as redundant feeds, and here they become one device with one state.
//
// It decides nothing, and knows no store and no other member. It is the only package that calls a provider.
package devices

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// These bound memory and file descriptors. They are high so that dead devices
// wait out their timeouts together.
const (
	// MaxProbes is how many nodes' devices are used at one time.
	MaxProbes = 8192
	// MaxChecks is the same for work that may start a process.
	MaxChecks = 512
)

// Devices is the devices of one fleet. It is safe for concurrent use.
type Devices struct {
	fleet *fleet.Fleet
	kinds []providers.Kind
	env   providers.Env
	// looking has a place for each node whose checks may run at one time.
	looking chan struct{}

	mu   sync.Mutex
	open map[string]providers.Provider
}

// New touches no device. Each provider is opened when it is first used.
func New(f *fleet.Fleet, kinds []providers.Kind, env providers.Env) *Devices {
	return &Devices{fleet: f, kinds: kinds, env: env, looking: make(chan struct{}, MaxChecks), open: map[string]providers.Provider{}}
}

func (p *Devices) provider(name string) providers.Provider {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, kind := range p.kinds {
		if kind.Name == name && p.open[name] == nil {
			p.open[name] = kind.Open(p.env)
		}
	}
	return p.open[name]
}

// Close ends every device session. A later call opens new ones.
func (p *Devices) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, provider := range p.open {
		errs = append(errs, provider.Close())
	}
	clear(p.open)
	return errors.Join(errs...)
}

// Polls returns the shortest time between two reads of a device, by provider kind.
func (p *Devices) Polls() map[string]time.Duration {
	polls := map[string]time.Duration{}
	for _, kind := range p.kinds {
		polls[kind.Name] = kind.Poll
	}
	return polls
}

// Report passes a reported power to the node's blocks that take reports, and says whether the node has any.
func (p *Devices) Report(ctx context.Context, node *fleet.Node, power fleet.Power) (taken bool, err error) {
	for _, device := range node.Devices {
		recipient, isRecipient := p.provider(device.Kind).(providers.Recipient)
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

// Discover lists the machines behind a device that have some tags.
func (p *Devices) Discover(ctx context.Context, device fleet.Device, tags map[string]string) ([]fleet.FoundDevice, error) {
	discoverer, canList := p.provider(device.Kind).(providers.Discoverer)
	if !canList {
		return nil, errors.ErrUnsupported
	}
	return discoverer.Discover(ctx, device, tags)
}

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
