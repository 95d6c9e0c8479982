package libvirt

import (
	"context"
	"fmt"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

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
