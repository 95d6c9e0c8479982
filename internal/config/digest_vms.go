package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/placement"
)

// vms has one sum for all the VMs, which keeps a digest small however many there are.
func (s *summer) vms(vms []fleet.VM) sum {
	var r record
	hostLists := map[*fleet.NodeID]string{}
	for i := range vms {
		vm := &vms[i]
		one := amountsRecord(nil, "size", vm.Size).flag("pinned", vm.Pinned).list("apart", vm.Apart).number("revenue_per_hour", int64(vm.RevenuePerHour))
		if len(vm.Hosts) > 0 {
			if _, known := hostLists[&vm.Hosts[0]]; !known {
				value := record{}.list("hosts", s.fleet.Names(vm.Hosts)).sum()
				hostLists[&vm.Hosts[0]] = string(value[:])
			}
			one = one.text("hosts", hostLists[&vm.Hosts[0]])
		}
		if sla := vm.SLA; sla != nil {
			one = one.text("sla", fmt.Sprint(sla.Agreed, sla.Worst, sla.MinQuota, sla.Responses))
		}
		r = r.always(vm.Name, string(one))
	}
	return r.sum()
}

func placementRecord(p *placement.Settings) record {
	r := record{}.text("algorithm", p.Algorithm).text("new_vms", p.NewVMs).text("lambda", fmt.Sprint(p.Lambda)).
		list("monitor", p.Monitor).number("window", int64(p.Window)).text("underload", fmt.Sprint(p.Underload)).
		number("consolidate_every", int64(p.ConsolidateEvery)).flag("profit", p.Profit).number("migration_watts", int64(p.MigrationWatts)).
		number("migration_takes", int64(p.MigrationTakes)).number("timeout", int64(p.Timeout)).
		number("max_migrations", int64(p.MaxMigrations)).list("adopt", p.Adopt)
	if p.MigrationPenalty != nil {
		r = r.always("migration_penalty", fmt.Sprint(int64(*p.MigrationPenalty)))
	}
	return amountsRecord(amountsRecord(r, "fill", p.Fill), "overload", p.Overload)
}

func amountsRecord[T int64 | float64](r record, name string, amounts map[string]T) record {
	for _, resource := range slices.Sorted(maps.Keys(amounts)) {
		r = r.always(name+" "+resource, fmt.Sprint(amounts[resource]))
	}
	return r
}
