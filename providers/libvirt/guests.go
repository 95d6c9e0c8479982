package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

const wantedStats = virt.DomainStatsState | virt.DomainStatsCPUTotal | virt.DomainStatsBalloon | virt.DomainStatsVCPU | virt.DomainStatsInterface

// listedGuest is a guest and the handle that it is asked about with.
type listedGuest struct {
	providers.Guest
	domain virt.Domain
}

func (p provider) Guests(ctx context.Context, device fleet.Device) (guests []providers.Guest, _ error) {
	h, err := parseHypervisor(device.Settings)
	if err != nil {
		return nil, err
	}
	err = p.withHost(ctx, h.host, func(ctx context.Context, c *connection) error {
		all, err := list(ctx, c)
		if err != nil {
			return err
		}
		// No bulk call gives the quotas. Reading a domain's XML waits for no job.
		var calls errgroup.Group
		calls.SetLimit(slowCalls)
		for _, g := range all {
			if g.Active {
				calls.Go(func() error { return g.describe(ctx, c) })
			}
		}
		if err := calls.Wait(); err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(all)) {
			guests = append(guests, all[name].Guest)
		}
		return nil
	})
	return guests, err
}

// list takes two calls, whatever the number of domains.
func list(ctx context.Context, c *connection) (map[string]*listedGuest, error) {
	records, err := query(ctx, c, "ConnectGetAllDomainStats", func(l *virt.Libvirt) ([]virt.DomainStatsRecord, error) {
		// Nowait gives fewer figures for a domain that is busy with a job, where it would otherwise wait.
		return l.ConnectGetAllDomainStats(nil, uint32(wantedStats), uint32(virt.ConnectGetAllDomainsStatsNowait))
	})
	if err != nil {
		return nil, err
	}
	all := map[string]*listedGuest{}
	for _, record := range records {
		all[record.Dom.Name] = &listedGuest{guestOf(record), record.Dom}
	}
	// Statistics can be slow, and lack a domain that has arrived meanwhile or that the login may not read.
	active, err := query(ctx, c, "ConnectListAllDomains", func(l *virt.Libvirt) ([]virt.Domain, error) {
		domains, _, err := l.ConnectListAllDomains(1, virt.ConnectListDomainsActive)
		return domains, err
	})
	for _, domain := range active {
		if known := all[domain.Name]; known == nil || !known.Active {
			all[domain.Name] = &listedGuest{providers.Guest{Name: domain.Name, Active: true}, domain}
		}
	}
	return all, err
}

func guestOf(record virt.DomainStatsRecord) providers.Guest {
	stats := map[string]int64{}
	var network int64
	for _, param := range record.Params {
		stats[param.Field] = integer(param.Value)
		if strings.HasPrefix(param.Field, virt.DomainStatsNetPrefix) && strings.HasSuffix(param.Field, "x.bytes") {
			network += stats[param.Field]
		}
	}
	s := status{state: virt.DomainState(stats[virt.DomainStatsStateState])}
	g := providers.Guest{
		Name:        record.Dom.Name,
		Active:      s.active() || record.Dom.ID >= 0,
		Running:     s.running(),
		CPUs:        stats[virt.DomainStatsVCPUCurrent] * 1000,
		MemoryBytes: stats[virt.DomainStatsBalloonMaximum] << 10,
	}
	// For a domain that is shut off, libvirt 9 gives the CPU time of the daemon itself.
	if g.Active {
		g.CPUTime, g.NetworkBytes = time.Duration(stats[virt.DomainStatsCPUTime]), network
		// The guest's own figures go stale unless its balloon is polled. The resident size includes QEMU's share.
		g.UsedMemoryBytes = min(stats[virt.DomainStatsBalloonRss]<<10, g.MemoryBytes)
	}
	return g
}

func integer(value virt.TypedParamValue) int64 {
	switch n := value.I.(type) {
	case int32:
		return int64(n)
	case uint32:
		return int64(n)
	case int64:
		return n
	case uint64:
		return int64(n)
	default:
		return 0
	}
}

func (g *listedGuest) describe(ctx context.Context, c *connection) error {
	d, err := descriptionOf(ctx, c, g.domain, 0)
	if virt.IsNotFound(err) || isDenial(err) {
		// It has just left, or is not ours to read. It stays in the list.
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the domain %q: %w", g.Name, err)
	}
	g.Quota = d.Limit.thousandths()
	g.CPUs, g.MemoryBytes = cmp.Or(g.CPUs, d.CPUs*1000), cmp.Or(g.MemoryBytes, d.KiB<<10)
	return nil
}
