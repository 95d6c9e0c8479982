package libvirt

import (
	"context"
	"errors"
	"fmt"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

var _ providers.Hypervisor = provider{}

func (p provider) ShutDownGuest(ctx context.Context, device fleet.Device, name string) error {
	h, err := parseHypervisor(device.Settings)
	if err != nil {
		return err
	}
	return p.command(ctx, target{h.host, name}, fleet.Shutdown)
}

func (p provider) StartGuest(ctx context.Context, device fleet.Device, name string, definition fleet.Secret) error {
	h, err := parseHypervisor(device.Settings)
	if err != nil {
		return err
	}
	text := definition.Reveal()
	if text != "" && !defines(text, name) {
		return fmt.Errorf("the definition must be well-formed XML in UTF-8, of a <domain> whose one <name> is %q", name)
	}
	return p.withCommandSlot(ctx, h.host, func() error { return p.startGuest(ctx, h.host, name, text) })
}

func (p provider) startGuest(ctx context.Context, h host, name, text string) error {
	return p.withHost(ctx, h, func(ctx context.Context, c *connection) error {
		domain, err := lookUp(ctx, c, name)
		switch {
		case virt.IsNotFound(err) && text == "":
			return fmt.Errorf("%w: it has no domain %q, and no definition is given", providers.ErrNoTarget, name)
		case virt.IsNotFound(err):
			domain, err = call(ctx, c, "DomainDefineXML", providers.ErrUnconfirmed, func(l *virt.Libvirt) (virt.Domain, error) { return l.DomainDefineXML(text) })
			err = withoutDetails(err, fmt.Sprintf("the definition of %q is rejected", name), "virsh define")
		case err == nil:
			err = startable(ctx, c, domain)
		}
		if err != nil {
			return err
		}
		// A domain that does not start stays defined: undefining can delete its firmware's and TPM's state.
		err = execute(ctx, c, "DomainCreate", func(l *virt.Libvirt) error { return l.DomainCreate(domain) })
		if text != "" {
			return withoutDetails(err, fmt.Sprintf("the domain %q is defined and does not start", name), "virsh start")
		}
		return err
	})
}

func startable(ctx context.Context, c *connection, domain virt.Domain) error {
	switch s, err := statusOf(ctx, c, domain); {
	case err != nil:
		return err
	case s.active():
		return alreadyActive(domain.Name)
	case s.migrated():
		return fmt.Errorf("the domain %q has migrated from here, and may be running on another host; `virsh undefine` removes what it left", domain.Name)
	default:
		return nil
	}
}

func alreadyActive(name string) error { return fmt.Errorf("a domain %q is already active there", name) }

// withoutDetails keeps only the code of the daemon's answer, whose words may quote the definition.
func withoutDetails(err error, what, command string) error {
	if answer, is := errors.AsType[virt.Error](err); is {
		return fmt.Errorf("%s (%v); the reason may quote the definition, so see the daemon's log or try `%s` there", what, virt.ErrorNumber(answer.Code), command)
	}
	return err
}
