// Package libvirt is the provider for a virtual machine on a libvirt host, and
// for the host as a hypervisor. It speaks the daemon's own protocol, and needs no virsh.
package libvirt

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/providers"
)

// slowCalls bounds the calls to one host that may take long. By default a daemon serves five
// requests of a connection at a time (max_client_requests), and one is left for readings.
const slowCalls = 4

var errTransientDomain = errors.New("the domain is transient, so a stop would delete it; keep it with `virsh define`")

// Kind returns the libvirt provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{Name: "libvirt", Attributes: attributes, Describe: describe, Hypervisor: hypervisorKind(), IsVirtual: true},
		New: func(env providers.Env) providers.Provider {
			return provider{newPool(env.Dir), new(keyedSemaphore), new(keyedSemaphore), new(sync.Map)}
		},
		Parallel: 1024,
		Poll:     250 * time.Millisecond,
	}
}

type provider struct {
	*pool
	migrations, commands *keyedSemaphore
	// started has the Identity of each domain whose last command was a start that the daemon carried out.
	started *sync.Map
}

// withHost runs f on the host's shared connection, within the host's timeout.
func (p provider) withHost(ctx context.Context, h host, f func(context.Context, *connection) error) error {
	err := ulimit.Run(ctx, h.cost(), func() error {
		ctx, cancel := context.WithTimeoutCause(ctx, h.timeout, timeoutError(h.timeout))
		defer cancel()
		return p.use(ctx, h, f)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", h, providers.MarkIfLocal(err))
	}
	return nil
}

// withCommandSlot runs work, which sends a command, when the host's connection has room for one. The wait is no part of the host's timeout.
func (p provider) withCommandSlot(ctx context.Context, h host, work func() error) error {
	release, err := p.commands.acquire(ctx, h.String(), slowCalls)
	if err != nil {
		return fmt.Errorf("%s: %w: it is still busy with the commands of other guests: %w", h, providers.ErrTransient, err)
	}
	defer release()
	return work()
}

// withTarget is withHost for one domain.
func (p provider) withTarget(ctx context.Context, t target, f func(context.Context, *connection, virt.Domain) error) error {
	return p.withHost(ctx, t.host, func(ctx context.Context, c *connection) error {
		domain, err := lookUp(ctx, c, t.domain)
		if err == nil {
			err = f(ctx, c, domain)
		}
		if virt.IsNotFound(err) {
			return fmt.Errorf("%w: it has no domain %q", providers.ErrNoTarget, t.domain)
		}
		return err
	})
}

// withDomain is withTarget for a power block.
func (p provider) withDomain(ctx context.Context, device fleet.Device, f func(context.Context, *connection, virt.Domain) error) error {
	t, err := parseTarget(device.Settings)
	if err != nil {
		return err
	}
	return p.withTarget(ctx, t, f)
}

func lookUp(ctx context.Context, c *connection, name string) (virt.Domain, error) {
	return query(ctx, c, "DomainLookupByName", func(l *virt.Libvirt) (virt.Domain, error) { return l.DomainLookupByName(name) })
}

func (p provider) Read(ctx context.Context, device fleet.Device) (state providers.State, err error) {
	err = p.withDomain(ctx, device, func(ctx context.Context, c *connection, domain virt.Domain) error {
		s, err := statusOf(ctx, c, domain)
		if err == nil {
			state, err = s.power()
		}
		return err
	})
	return state, err
}

var commands = map[fleet.Operation]func(*virt.Libvirt, virt.Domain) error{
	fleet.PowerOn:  (*virt.Libvirt).DomainCreate,
	fleet.Shutdown: (*virt.Libvirt).DomainShutdown,
	fleet.Cut:      (*virt.Libvirt).DomainDestroy,
}

func (p provider) Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	if !device.Offers(op) {
		return fmt.Errorf("the power block has no operation %q", op)
	}
	t, err := parseTarget(device.Settings)
	if err != nil {
		return err
	}
	p.started.Delete(device.Identity)
	err = p.command(ctx, t, op)
	if err == nil && op == fleet.PowerOn {
		p.started.Store(device.Identity, true)
	}
	return err
}

// StartFailure relies on the daemon answering a start only once the domain runs. So a domain that is now off has stopped again.
func (p provider) StartFailure(ctx context.Context, device fleet.Device) (reason string) {
	_, wasStarted := p.started.LoadAndDelete(device.Identity)
	if wasStarted {
		_ = p.withDomain(ctx, device, func(ctx context.Context, c *connection, domain virt.Domain) error { // In doubt there is no reason.
			s, err := statusOf(ctx, c, domain)
			if err == nil && !s.active() {
				reason = "the domain started and " + s.howItEnded() + "; see its log on the host"
			}
			return err
		})
	}
	return reason
}

func (p provider) command(ctx context.Context, t target, op fleet.Operation) error {
	return p.withCommandSlot(ctx, t.host, func() error {
		return p.withTarget(ctx, t, func(ctx context.Context, c *connection, domain virt.Domain) error {
			if err := checkCommand(ctx, c, domain, op); err != nil {
				return err
			}
			return execute(ctx, c, string(op)+" "+t.domain, func(l *virt.Libvirt) error { return commands[op](l, domain) })
		})
	})
}

// checkCommand refuses a command that could do permanent harm, such as stopping a transient domain or starting a migrated one.
func checkCommand(ctx context.Context, c *connection, domain virt.Domain, op fleet.Operation) error {
	if op == fleet.PowerOn {
		s, err := statusOf(ctx, c, domain)
		if err == nil {
			_, err = s.power()
		}
		return err
	}
	persistent, err := isPersistent(ctx, c, domain)
	if err == nil && !persistent {
		return errTransientDomain
	}
	return err
}

func (p provider) Inspect(ctx context.Context, device fleet.Device) (found providers.Inspection, err error) {
	err = p.withDomain(ctx, device, func(ctx context.Context, c *connection, domain virt.Domain) error {
		version, err := query(ctx, c, "ConnectGetLibVersion", (*virt.Libvirt).ConnectGetLibVersion)
		if err != nil {
			return err
		}
		found.Add("libvirt", fmt.Sprintf("%d.%d.%d", version/1e6, version/1e3%1e3, version%1e3))
		found.Add("domain UUID", fmt.Sprintf("%x", domain.UUID))
		if !device.Offers(fleet.Shutdown) && !device.Offers(fleet.Cut) {
			return nil
		}
		persistent, err := isPersistent(ctx, c, domain)
		if err == nil && !persistent {
			found.Warnf("a stop will fail: %v", errTransientDomain)
		}
		return err
	})
	return found, err
}

// keyedSemaphore is a set of semaphores, one for each key. The zero value is ready to use.
type keyedSemaphore struct{ slots sync.Map }

// acquire waits until fewer than limit hold the key. A key always has the same limit.
func (s *keyedSemaphore) acquire(ctx context.Context, key string, limit int) (release func(), _ error) {
	entry, _ := s.slots.LoadOrStore(key, make(chan struct{}, limit))
	slots := entry.(chan struct{})
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
