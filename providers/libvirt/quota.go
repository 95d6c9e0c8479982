package libvirt

import (
	"cmp"
	"context"
	"fmt"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
)

// In microseconds. The limits are libvirt's, and the period is the kernel's default.
const (
	usualPeriod               = 100_000
	leastQuota, greatestQuota = 1000, 1<<44 - 1
	// noQuota lifts a limit. Zero would leave it as it is.
	noQuota = -1
)

// bandwidth is the CPU time that all of a domain's threads may use in each period.
type bandwidth struct {
	Quota  int64 `xml:"global_quota"`
	Period int64 `xml:"global_period"`
}

func (b bandwidth) period() int64 { return cmp.Or(b.Period, usualPeriod) }

// thousandths rounds up, as quotaFor rounds down, so that what was set is read back.
func (b bandwidth) thousandths() int64 {
	if b.Quota <= 0 || b.Quota >= greatestQuota {
		return 0
	}
	return (b.Quota*1000 + b.period() - 1) / b.period()
}

func (b bandwidth) quotaFor(thousandths int64) (int64, error) {
	least, most := bandwidth{leastQuota, b.Period}.thousandths(), (greatestQuota-1)*1000/b.period()
	switch {
	case thousandths == 0:
		return noQuota, nil
	case thousandths < least || thousandths > most:
		return 0, fmt.Errorf("the quota is %d thousandths of a CPU, and the domain's global_period allows from %d to %d", thousandths, least, most)
	default:
		return thousandths * b.period() / 1000, nil
	}
}

// SetQuota keeps the domain's period. Asked to save a global_period, libvirt has
// been known to save it as the period of each vCPU, which would distort both limits.
func (p provider) SetQuota(ctx context.Context, device fleet.Device, name string, quota int64) error {
	h, err := parseHypervisor(device.Settings)
	if err != nil {
		return err
	}
	return p.withTarget(ctx, target{h.host, name}, func(ctx context.Context, c *connection, domain virt.Domain) error {
		persistent, err := isPersistent(ctx, c, domain)
		if err == nil {
			err = limit(ctx, c, domain, quota, 0, virt.DomainAffectLive)
		}
		if err != nil || !persistent {
			return err
		}
		// Apart from the live one, because the saved period may differ.
		if err := limit(ctx, c, domain, quota, virt.DomainXMLInactive, virt.DomainAffectConfig); err != nil {
			return fmt.Errorf("the quota is in force, but is not saved: %w", err)
		}
		return nil
	})
}

func limit(ctx context.Context, c *connection, domain virt.Domain, thousandths int64, which virt.DomainXMLFlags, affect virt.DomainModificationImpact) error {
	d, err := descriptionOf(ctx, c, domain, which)
	if err != nil {
		return err
	}
	quota, err := d.Limit.quotaFor(thousandths)
	if err != nil {
		return err
	}
	params := []virt.TypedParam{{Field: virt.DomainSchedulerGlobalQuota, Value: *virt.NewTypedParamValueLlong(quota)}}
	return execute(ctx, c, "DomainSetSchedulerParametersFlags", func(l *virt.Libvirt) error {
		return l.DomainSetSchedulerParametersFlags(domain, params, uint32(affect))
	})
}
