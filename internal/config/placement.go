package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/nodes"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/config/placement"
)

var placementBlock = blockType{
	names:  []string{"vm", "vms", "placement"},
	decode: decodePlacement,
	digest: func(d *digester, s *Site) {
		if s.Placement != nil {
			d.add("placement", placementRecord(s.Placement))
		}
		if len(s.VMs) > 0 {
			d.add("a vm block", vmsRecord(s.Fleet, s.VMs))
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

const maxResponses = 1000

var (
	vmSchema  = decode.Schema{Attributes: []string{"size", "hosts", "pinned", "apart", "definition", "revenue_per_hour"}, Blocks: []string{"sla"}}
	slaSchema = decode.Schema{Attributes: []string{"agreed_seconds", "worst_seconds", "min_cores", "response_seconds"}}

	secondsType  = decode.Number(1e-6, 1e6, "a number of seconds from 0.000001 to 1000000, with no unit")
	minCoresType = decode.Number(0.01, 1e6, "a number of cores from 0.01 up")
)

var responsesType = decode.NewType(func(v cty.Value, at *decode.Evaluation) []float64 {
	seconds, _ := decode.AsList(v, at.AsNumber)
	if len(seconds) < 2 || len(seconds) > maxResponses || v.Type().IsSetType() || slices.Min(seconds) < 0 || slices.Max(seconds) > 1e9 {
		at.Must("be a list of 2 to %d response times in seconds, at evenly spaced quotas from min_cores to the cores of size", maxResponses)
	}
	return seconds
})

// declaredVM is a VM, and the block at which its errors are reported.
type declaredVM struct {
	fleet.VM
	body decode.Body
}

func (vm *declaredVM) errorf(summary, format string, args ...any) {
	vm.body.Report.NodeErrorf(vm.body.Pos, vm.Name, summary, format, args...)
}

// decodeVMs takes vm and vms blocks, which are named as node and nodes blocks are.
func decodeVMs(l *loader, blocks []*syntax.Block) (vms []declaredVM) {
	places := map[string]diag.Pos{}
	for _, block := range blocks {
		s := vmSchema
		if block.Type == "vms" {
			s.Attributes = append([]string{"for_each"}, s.Attributes...)
		}
		for _, vm := range decodeVMBlock(l, l.Check(block, s, "A "+block.Type+" block")) {
			if id, isNode := l.inventory.IDs[vm.Name]; isNode {
				vm.errorf("Duplicate name", "A node of this name is declared at %s, and VMs and nodes share their names. Rename one.", l.inventory.BlockOf(id).Pos)
			} else if earlier, taken := places[vm.Name]; taken {
				vm.errorf("Duplicate VM", "A VM of this name is already declared at %s. Rename or remove one.", earlier)
			} else {
				places[vm.Name], vms = block.Pos, append(vms, vm)
			}
		}
	}
	slices.SortFunc(vms, func(a, b declaredVM) int { return fleet.CompareNames(a.Name, b.Name) })
	return vms
}

func decodeVMBlock(l *loader, vmBody decode.Body) []declaredVM {
	var (
		members    = l.nodes.Members(vmBody)
		size       = decode.Resources.RequiredField(vmBody, "size")
		hosts      = l.nodes.NamesType.Field(vmBody, "hosts")
		pinned     = decode.Bool.Field(vmBody, "pinned")
		apart      = decode.Tags.Field(vmBody, "apart")
		definition = decode.Secret.Field(vmBody, "definition")
		revenue    = decode.Money.Field(vmBody, "revenue_per_hour")
		setSLA     = declareSLA(l, vmBody)
		vms        = make([]declaredVM, len(members))
	)
	for i, each := range members {
		vm := &vms[i]
		vm.body, vm.VM = vmBody, fleet.VM{Name: each.Name, Pinned: pinned.Value(each), Apart: apart.Value(each), RevenuePerHour: revenue.Value(each)}
		var status decode.Status
		vm.Hosts, status = hosts.Get(each)
		if status == decode.Set && len(vm.Hosts) == 0 {
			vm.errorf("Invalid hosts", "hosts names no node, so the VM could run nowhere. For any host, leave it out.")
		}
		vm.Definition, status = definition.Get(each)
		vm.HasDefinition = status == decode.Set
		vm.Size, status = size.Get(each)
		if status == decode.Set && len(vm.Size) == 0 {
			vm.errorf("Invalid size", "size is empty, so any number of such VMs would fit on one host. Set it, as in { cores = 2 }.")
		} else if status == decode.Set {
			setSLA(vm, each)
		}
	}
	return vms
}

// declareSLA returns a function that gives a VM of the group its SLA, if there is one.
func declareSLA(l *loader, vmBody decode.Body) func(*declaredVM, *eval.Each) {
	if len(vmBody.Blocks) == 0 {
		return func(*declaredVM, *eval.Each) {}
	}
	body := l.Check(l.OnlyBlock(vmBody.Blocks), slaSchema, "An sla block")
	vmBody.Require("revenue_per_hour")
	agreed, worst := secondsType.RequiredField(body, "agreed_seconds"), secondsType.Field(body, "worst_seconds")
	minCores, responses := minCoresType.RequiredField(body, "min_cores"), responsesType.RequiredField(body, "response_seconds")
	return func(vm *declaredVM, each *eval.Each) {
		sla := &fleet.SLA{Agreed: agreed.Value(each), Responses: responses.Value(each), MinQuota: int64(minCores.Value(each)*fleet.Unit + 0.5)}
		var status decode.Status
		sla.Worst, status = worst.Get(each)
		if status != decode.Set {
			sla.Worst = 2 * sla.Agreed
		} else if sla.Worst <= sla.Agreed {
			vm.errorf("Invalid sla", "worst_seconds must be above agreed_seconds. Raise it.")
		}
		vm.SLA = sla
		if sla.MinQuota > 0 && sla.MinQuota >= vm.Size[fleet.Cores] {
			vm.errorf("Invalid sla", "min_cores must be below the cores in size, which are the highest quota. Lower it, or give size more cores.")
		}
	}
}

// checkVMFits reports a VM that no host could ever run, which is often due to a misspelt resource.
func checkVMFits(l *loader, vm *declaredVM, p *placement.Settings) {
	hosts := vm.Hosts
	if hosts == nil {
		hosts = p.Hosts
	}
	fitsWithin := func(shares map[string]float64) bool {
		return slices.ContainsFunc(hosts, func(id fleet.NodeID) bool {
			for resource, amount := range vm.Size {
				if math.Round(float64(l.inventory.Nodes[id].Capacity[resource])*cmp.Or(shares[resource], 1)) < float64(amount) {
					return l.inventory.CapacityUnknown[id]
				}
			}
			return true
		})
	}
	if l.inventory.Incomplete || fitsWithin(p.Fill) {
		return
	}
	if fitsWithin(nil) {
		l.Report.Warnf(vm.body.Pos, "VM too large to start", "The size of %s is above the fill of each of its hosts, so napctl cannot start it. Raise fill.", vm.Name)
		return
	}
	if len(hosts) == 0 {
		vm.errorf("Missing hosts", "No node has a hypervisor block, so the VM could run nowhere. Add one to each host, or set hosts.")
		return
	}
	for _, resource := range slices.Sorted(maps.Keys(vm.Size)) {
		if !slices.ContainsFunc(hosts, func(id fleet.NodeID) bool { return l.inventory.Nodes[id].Capacity[resource] >= vm.Size[resource] }) {
			vm.errorf("VM too large", "None of its hosts has %s of %q in its capacity. Correct size, or the hosts' capacity.", nodes.FormatThousandths(vm.Size[resource]), resource)
			return
		}
	}
	vm.errorf("VM too large", "None of its hosts has all of its size at once. Correct size, or the hosts' capacity.")
}

// vmsRecord is one record for all the VMs, which keeps a digest small however many there are.
func vmsRecord(f *fleet.Fleet, vms []fleet.VM) record {
	var r record
	hostLists := map[*fleet.NodeID]string{}
	for i := range vms {
		vm := &vms[i]
		one := amountsRecord(nil, "size", vm.Size).flag("pinned", vm.Pinned).list("apart", vm.Apart).number("revenue_per_hour", int64(vm.RevenuePerHour))
		if len(vm.Hosts) > 0 {
			if _, known := hostLists[&vm.Hosts[0]]; !known {
				value := record{}.list("hosts", f.Names(vm.Hosts)).sum()
				hostLists[&vm.Hosts[0]] = string(value[:])
			}
			one = one.text("hosts", hostLists[&vm.Hosts[0]])
		}
		if sla := vm.SLA; sla != nil {
			one = one.text("sla", fmt.Sprint(sla.Agreed, sla.Worst, sla.MinQuota, sla.Responses))
		}
		r = r.always(vm.Name, string(one))
	}
	return r
}
