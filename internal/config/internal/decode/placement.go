package decode

import (
	"maps"
	"path"
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/placement"
)

// The defaults for a resource that is monitored, whose use can rise at any time.
const (
	monitoredFill, monitoredOverload = 0.8, 0.9
	monitoredUnderload               = 0.2
)

var (
	placementSchema = schema{attributes: []string{
		"algorithm", "new_vms", "lambda", "monitor", "window", "fill", "overload", "underload", "consolidate_every",
		"objective", "migration_penalty", "migration_watts", "migration_takes", "timeout", "max_migrations", "adopt", "template",
	}}
	monitorType    = &valueType[[]string]{decode: decodeMonitor}
	patternsType   = &valueType[[]string]{decode: decodePatterns}
	migrationsType = &valueType[int]{decode: decodeMaxMigrations}
	sharesType     = &valueType[map[string]float64]{decode: decodeShares}
)

func decodeMaxMigrations(v cty.Value, at *site) int {
	most, _ := at.asInt(v)
	if most < 1 {
		at.must("be a whole number, 1 or more. To keep a VM where it is, set pinned")
	}
	return most
}

func decodeMonitor(v cty.Value, at *site) []string {
	resources := decodeTextList(v, at)
	if slices.ContainsFunc(resources, func(r string) bool { return r != fleet.Cores && r != fleet.MemoryGB && r != fleet.NetworkMbit }) {
		at.must("list some of %q, %q and %q", fleet.Cores, fleet.MemoryGB, fleet.NetworkMbit)
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}

func decodePatterns(v cty.Value, at *site) []string {
	patterns := decodeTextList(v, at)
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			at.must(`be patterns such as "web*", and %.60q is not one`, pattern)
		}
	}
	return patterns
}

func decodeShares(v cty.Value, at *site) map[string]float64 {
	shares := map[string]float64{}
	for resource, thousandths := range decodeResources(v, at) {
		shares[resource] = float64(thousandths) / fleet.Unit
		if !at.failed && (thousandths == 0 || thousandths > fleet.Unit) {
			at.must("give each resource a share above 0 and at most 1, such as { cores = 0.8 }")
		}
	}
	return shares
}

// decodePlacement needs the nodes to have been decoded. It returns no placement for a site with no hosts.
func (l *loader) decodePlacement(blocks map[string][]*syntax.Block, settings Settings) (*placement.Settings, []fleet.VM) {
	declared := l.decodeVMs(blocks["vm"])
	hosts, vms := l.gatherHosts(declared), make([]fleet.VM, len(declared))
	block := &syntax.Block{}
	if len(blocks["placement"]) > 0 {
		block = l.onlyBlock(blocks["placement"])
		if len(hosts)+len(vms) == 0 && !l.open {
			l.report.Warnf(block.Pos, "No hosts", "No node has a hypervisor block, so placement does nothing. Add one to each host.")
		}
	}
	c := l.contents(block.Body, placementSchema, "A placement block")
	p := &placement.Settings{
		Placement: fleet.Placement{
			Hosts:          hosts,
			Algorithm:      constantOr(l, c.attribute("algorithm"), choiceType(placement.Algorithms()...), placement.Algorithms()[0]),
			NewVMs:         constantOr(l, c.attribute("new_vms"), choiceType(placement.Rules()...), placement.Rules()[0]),
			Lambda:         constantOr(l, c.attribute("lambda"), shareType, 0.3),
			Monitor:        constantOr(l, c.attribute("monitor"), monitorType, nil),
			MigrationTakes: constantOr(l, c.attribute("migration_takes"), durationType, time.Minute),
		},
		Window:           constantOr(l, c.attribute("window"), durationType, time.Hour),
		ConsolidateEvery: constantOr(l, c.attribute("consolidate_every"), durationType, 15*time.Minute),
		Timeout:          constantOr(l, c.attribute("timeout"), deadlineType, 30*time.Minute),
		MaxMigrations:    constantOr(l, c.attribute("max_migrations"), migrationsType, 2),
		Adopt:            constantOr(l, c.attribute("adopt"), patternsType, nil),
	}
	var state status
	p.Template, state = constant(l, c.attribute("template"), secretType)
	p.HasTemplate = state == set
	l.decodeThresholds(block, c, p)
	l.decodePlacementAim(block, c, p, settings)
	for i := range declared {
		l.checkVMFits(&declared[i], p)
		vms[i] = declared[i].VM
	}
	if len(hosts) == 0 {
		return nil, nil
	}
	return p, vms
}

// gatherHosts returns the nodes that have a hypervisor block, or that a VM names.
func (l *loader) gatherHosts(vms []declaredVM) (hosts []fleet.NodeID) {
	named, seen := map[fleet.NodeID]bool{}, map[*fleet.NodeID]bool{}
	for i := range vms {
		if list := vms[i].Hosts; len(list) > 0 && !seen[&list[0]] {
			seen[&list[0]] = true
			for _, id := range list {
				named[id] = true
			}
		}
	}
	for i := range l.nodes {
		node, id := &l.nodes[i], fleet.NodeID(i)
		if named[id] && node.Hypervisor == nil {
			node.Hypervisor = l.impliedHypervisor(node)
		}
		if named[id] || node.Hypervisor != nil {
			hosts = append(hosts, id)
		}
	}
	return hosts
}

func (l *loader) decodeThresholds(block *syntax.Block, c contents, p *placement.Settings) {
	p.Fill, p.Overload = map[string]float64{}, map[string]float64{}
	fill, overload := constantOr(l, c.attribute("fill"), sharesType, nil), constantOr(l, c.attribute("overload"), sharesType, nil)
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
		isOffered := func(id fleet.NodeID) bool { return l.unsized[id] || l.nodes[id].Capacity[resource] > 0 }
		if len(p.Hosts) > 0 && !l.open && !slices.ContainsFunc(p.Hosts, isOffered) {
			l.report.Errorf(block.Pos, "Unknown resource", "No host has %q in its capacity. Correct monitor, fill or overload, or add it there.", resource)
		} else if most, isSet := p.Overload[resource]; isSet && p.Fill[resource] > most {
			l.report.Errorf(placeOf(c.attribute("fill"), block), "Invalid fill", "The fill of %q is above its overload, so a move could overload a host. Lower it.", resource)
		}
	}
	if slices.Contains(p.Monitor, fleet.Cores) {
		p.Underload = monitoredUnderload
	}
	p.Underload = constantOr(l, c.attribute("underload"), shareType, p.Underload)
}

func (l *loader) decodePlacementAim(block *syntax.Block, c contents, p *placement.Settings, settings Settings) {
	objective, state := constant(l, c.attribute("objective"), choiceType("power", "profit"))
	p.Profit, p.MigrationWatts = objective == "profit", constantOr(l, c.attribute("migration_watts"), wattsType, 0)
	if penalty, state := constant(l, c.attribute("migration_penalty"), moneyType); state == set {
		p.MigrationPenalty = &penalty
	}
	switch {
	case state == invalid:
	case !p.Profit && p.MigrationPenalty != nil:
		l.report.Errorf(c.attribute("migration_penalty").Pos, "Invalid migration_penalty", `It is money, and counts only with objective = "profit". Set that, or use migration_watts.`)
	case p.Profit && p.MigrationWatts > 0:
		l.report.Errorf(c.attribute("migration_watts").Pos, "Invalid migration_watts", `With objective = "profit" a migration costs money. Use migration_penalty.`)
	case p.Profit && settings.PricePerKWh == 0 && !l.scope.Incomplete:
		l.report.Errorf(placeOf(c.attribute("objective"), block), "Missing price_per_kwh", "Profit weighs revenue against the cost of power. Set price_per_kwh in settings.")
	}
}
