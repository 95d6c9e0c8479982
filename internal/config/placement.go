package config

import (
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/config/placement"
	"github.com/napctl/napctl/internal/managers/policy"
)

var placementBlock = blockType{
	names:  []string{"vm", "vms", "placement"},
	decode: decodePlacement,
	digest: func(d *digester, s *Site) {
		if s.Placement != nil {
			d.add("placement", placementRecord(s.Placement))
		}
		if len(s.VMs) > 0 {
			r := vmsRecord(s.Fleet, s.VMs)
			for _, vm := range s.VMs {
				if response := s.Responses[vm.Name]; response != nil {
					r = r.always("response_seconds", vm.Name).always("expression", response.Hash())
				}
			}
			d.add("a vm block", r)
		}
	},
}

// The defaults for a resource that is monitored, whose use can rise at any time.
const (
	monitoredFill, monitoredOverload = 0.8, 0.9
	monitoredUnderload               = 0.2
)

var placementSchema = decode.Schema{Attributes: []string{
	"algorithm", "new_vms", "lambda", "monitor", "window", "fill", "overload", "underload", "consolidate_every",
	"objective", "migration_penalty", "migration_watts", "migration_takes", "timeout", "max_migrations", "adopt", "template",
}}

var migrationsType = decode.IntBetween(1, math.MaxInt, "a whole number, 1 or more. To keep a VM where it is, set pinned")

var monitorType = decode.NewType(func(v cty.Value, at *decode.Evaluation) []string {
	resources := decode.TextList.Decode(v, at)
	if slices.ContainsFunc(resources, func(r string) bool { return r != fleet.Cores && r != fleet.MemoryGB && r != fleet.NetworkMbit }) {
		at.Must("list some of %q, %q and %q", fleet.Cores, fleet.MemoryGB, fleet.NetworkMbit)
	}
	slices.Sort(resources)
	return slices.Compact(resources)
})

var patternsType = decode.NewType(func(v cty.Value, at *decode.Evaluation) []string {
	patterns := decode.TextList.Decode(v, at)
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			at.Must(`be patterns such as "web*", and %.60q is not one`, pattern)
		}
	}
	return patterns
})

var sharesType = decode.NewType(func(v cty.Value, at *decode.Evaluation) map[string]float64 {
	shares := map[string]float64{}
	for resource, thousandths := range decode.Resources.Decode(v, at) {
		shares[resource] = float64(thousandths) / fleet.Unit
		if !at.Failed && (thousandths == 0 || thousandths > fleet.Unit) {
			at.Must("give each resource a share above 0 and at most 1, such as { cores = 0.8 }")
		}
	}
	return shares
})

// decodePlacement sets no placement for a site with no hosts.
func decodePlacement(l *loader, blocks []*syntax.Block) {
	l.site.Responses = map[string]*policy.Expr{}
	declared := decodeVMs(l, syntax.BlocksOf(blocks, "vm", "vms"))
	hosts, vms := gatherHosts(l, declared), make([]fleet.VM, len(declared))
	placements := syntax.BlocksOf(blocks, "placement")
	block := l.OnlyBlock(placements)
	if len(placements) > 0 && len(hosts)+len(vms) == 0 && !l.inventory.Incomplete {
		l.Report.Warnf(block.Pos, "No hosts", "No node has a hypervisor block, so placement does nothing. Add one to each host.")
	}
	body := l.Check(block, placementSchema, "A placement block")
	p := &placement.Settings{
		Placement: fleet.Placement{
			Hosts:          hosts,
			Algorithm:      decode.Choice(placement.Algorithms()...).Or(body, "algorithm", placement.Algorithms()[0]),
			NewVMs:         decode.Choice(placement.Rules()...).Or(body, "new_vms", placement.Rules()[0]),
			Lambda:         decode.Share.Or(body, "lambda", 0.3),
			Monitor:        monitorType.Or(body, "monitor", nil),
			MigrationTakes: decode.Duration.Or(body, "migration_takes", time.Minute),
		},
		Window:           decode.Duration.Or(body, "window", time.Hour),
		ConsolidateEvery: decode.Duration.Or(body, "consolidate_every", 15*time.Minute),
		Timeout:          decode.PositiveDuration.Or(body, "timeout", 30*time.Minute),
		MaxMigrations:    migrationsType.Or(body, "max_migrations", 2),
		Adopt:            patternsType.Or(body, "adopt", nil),
	}
	var status decode.Status
	p.Template, status = decode.Secret.Get(body, "template")
	p.HasTemplate = status == decode.Set
	decodeThresholds(l, body, p)
	decodePlacementObjective(l, body, p, l.site.Settings)
	for i := range declared {
		checkVMFits(l, &declared[i], p)
		checkMonitored(l, &declared[i], p)
		vms[i] = declared[i].VM
	}
	if len(hosts) > 0 {
		l.site.Placement, l.site.VMs = p, vms
	}
}

// gatherHosts returns the nodes that have a hypervisor block, or that a VM names.
func gatherHosts(l *loader, vms []declaredVM) (hosts []fleet.NodeID) {
	named, seen := map[fleet.NodeID]bool{}, map[*fleet.NodeID]bool{}
	for i := range vms {
		if list := vms[i].Hosts; len(list) > 0 && !seen[&list[0]] {
			seen[&list[0]] = true
			for _, id := range list {
				named[id] = true
			}
		}
	}
	for i := range l.inventory.Nodes {
		node, id := &l.inventory.Nodes[i], fleet.NodeID(i)
		if named[id] && node.Hypervisor == nil {
			node.Hypervisor = l.nodes.ImpliedHypervisor(node)
		}
		if named[id] || node.Hypervisor != nil {
			hosts = append(hosts, id)
		}
	}
	return hosts
}

func decodeThresholds(l *loader, body decode.Body, p *placement.Settings) {
	p.Fill, p.Overload = map[string]float64{}, map[string]float64{}
	fill, overload := sharesType.Or(body, "fill", nil), sharesType.Or(body, "overload", nil)
	for _, resource := range p.Monitor {
		p.Overload[resource] = max(monitoredOverload, fill[resource])
	}
	maps.Copy(p.Overload, overload)
	for resource, share := range p.Overload {
		p.Fill[resource] = share
		if slices.Contains(p.Monitor, resource) {
			p.Fill[resource] = min(share, monitoredFill)
		}
	}
	maps.Copy(p.Fill, fill)
	for _, resource := range slices.Sorted(maps.Keys(p.Fill)) {
		isOffered := func(id fleet.NodeID) bool {
			return l.inventory.CapacityUnknown[id] || l.inventory.Nodes[id].Capacity[resource] > 0
		}
		if len(p.Hosts) > 0 && !l.inventory.Incomplete && !slices.ContainsFunc(p.Hosts, isOffered) {
			body.Report.Errorf(body.Pos, "Unknown resource", "No host has %q in its capacity. Correct monitor, fill or overload, or add it there.", resource)
		} else if most, isSet := p.Overload[resource]; isSet && p.Fill[resource] > most {
			body.Report.Errorf(body.PosOf("fill"), "Invalid fill", "The fill of %q is above its overload, so a move could overload a host. Lower it.", resource)
		}
	}
	if slices.Contains(p.Monitor, fleet.Cores) {
		p.Underload = monitoredUnderload
	}
	p.Underload = decode.Share.Or(body, "underload", p.Underload)
}

func decodePlacementObjective(l *loader, body decode.Body, p *placement.Settings, settings Settings) {
	objective, status := decode.Choice("power", "profit").Get(body, "objective")
	p.Profit, p.MigrationWatts = objective == "profit", decode.Watts.Or(body, "migration_watts", 0)
	if penalty, status := decode.Money.Get(body, "migration_penalty"); status == decode.Set {
		p.MigrationPenalty = &penalty
	}
	switch {
	case status == decode.Invalid:
	case !p.Profit && p.MigrationPenalty != nil:
		body.Report.Errorf(body.Attribute("migration_penalty").Pos, "Invalid migration_penalty", `It is money, and counts only with objective = "profit". Set that, or use migration_watts.`)
	case p.Profit && p.MigrationWatts > 0:
		body.Report.Errorf(body.Attribute("migration_watts").Pos, "Invalid migration_watts", `With objective = "profit" a migration costs money. Use migration_penalty.`)
	case p.Profit && settings.PricePerKWh == 0 && !l.Scope.Incomplete:
		body.Report.Errorf(body.PosOf("objective"), "Missing price_per_kwh", "Profit weighs revenue against the cost of power. Set price_per_kwh in settings.")
	}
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
