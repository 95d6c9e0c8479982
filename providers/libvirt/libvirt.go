// Package libvirt is the provider for a virtual machine on a libvirt host. It
// speaks the daemon's own protocol, and needs no virsh.
package libvirt

import (
	"context"
	"errors"
	"fmt"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// Kind returns the libvirt provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{Name: "libvirt", Attributes: attributes, Describe: describe},
		New:          func(env providers.Env) providers.Provider { return provider{newPool(env.Dir)} },
		Parallel:     1024,
		Poll:         250 * time.Millisecond,
	}
}

type provider struct{ *pool }

// withDomain runs f on the device's domain, within the device's timeout.
func (p provider) withDomain(ctx context.Context, device fleet.Device, f func(context.Context, *connection, virt.Domain) error) error {
	t, err := parseTarget(device.Settings)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, t.timeout, silence(t.timeout))
	defer cancel()
	c, err := p.connect(ctx, t.host)
	if err == nil {
		var domain virt.Domain
		if domain, err = ask(ctx, c, func(l *virt.Libvirt) (virt.Domain, error) { return l.DomainLookupByName(t.domain) }); err == nil {
			err = f(ctx, c, domain)
		}
	}
	if virt.IsNotFound(err) {
		err = fmt.Errorf("%w: it has no domain %q", providers.ErrNoTarget, t.domain)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", t.host, err)
	}
	return nil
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
	return p.withDomain(ctx, device, func(ctx context.Context, c *connection, domain virt.Domain) error {
		if err := objection(ctx, c, domain, op); err != nil {
			return err
		}
		return tell(ctx, c, func(l *virt.Libvirt) error { return commands[op](l, domain) })
	})
}

// objection keeps a command from doing what cannot be undone.
func objection(ctx context.Context, c *connection, domain virt.Domain, op fleet.Operation) error {
	if op == fleet.PowerOn {
		s, err := statusOf(ctx, c, domain)
		if err == nil {
			_, err = s.power()
		}
		return err
	}
	persistent, err := ask(ctx, c, func(l *virt.Libvirt) (int32, error) { return l.DomainIsPersistent(domain) })
	if err == nil && persistent == 0 {
		return errors.New("the domain is transient, so a stop would delete it; keep it with `virsh define`")
	}
	return err
}
