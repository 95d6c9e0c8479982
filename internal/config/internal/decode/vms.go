package decode

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/placement"
)

const maxResponses = 1000

var (
	vmSchema  = schema{attributes: []string{"size", "hosts", "pinned", "apart", "definition", "revenue_per_hour"}, blocks: []string{"sla"}}
	slaSchema = schema{attributes: []string{"agreed_seconds", "worst_seconds", "min_cores", "response_seconds"}}

	secondsType   = numberType(1e-6, 1e6, "a number of seconds from 0.000001 to 1000000, with no unit")
	minCoresType  = numberType(0.01, 1e6, "a number of cores from 0.01 up")
	responsesType = &valueType[[]float64]{decode: decodeResponses}
)

func decodeResponses(v cty.Value, at *site) []float64 {
	seconds, _ := asList(v, at.asNumber)
	if len(seconds) < 2 || len(seconds) > maxResponses || v.Type().IsSetType() || slices.Min(seconds) < 0 || slices.Max(seconds) > 1e9 {
		at.must("be a list of 2 to %d response times in seconds, at evenly spaced quotas from min_cores to the cores of size", maxResponses)
	}
	return seconds
}

// declaredVM is a VM, and the block that a fault in it is reported at.
type declaredVM struct {
	fleet.VM
	block *syntax.Block
}

func (l *loader) faultOf(vm *declaredVM, summary, format string, args ...any) {
	l.report.AddFor(vm.block.Pos, vm.Name, diag.Errorf(vm.block.Pos, summary, format, args...))
}

// decodeVMs takes vm and vms blocks, which are named as node and nodes blocks are.
func (l *loader) decodeVMs(blocks []*syntax.Block) (vms []declaredVM) {
	places := map[string]diag.Pos{}
	for _, block := range blocks {
		s := vmSchema
		if block.Type == "vms" {
			s.attributes = append([]string{"for_each"}, s.attributes...)
		}
		g := &group{block: block, contents: l.contents(block.Body, s, "A "+block.Type+" block")}
		l.name(g)
		for _, vm := range l.decodeVMGroup(g) {
			if id, isNode := l.ids[vm.Name]; isNode {
				l.faultOf(&vm, "Duplicate name", "A node of this name is declared at %s, and VMs and nodes share their names. Rename one.", l.owners[id].block.Pos)
			} else if earlier, taken := places[vm.Name]; taken {
				l.faultOf(&vm, "Duplicate VM", "A VM of this name is already declared at %s. Rename or remove one.", earlier)
			} else {
				places[vm.Name], vms = block.Pos, append(vms, vm)
			}
		}
	}
	slices.SortFunc(vms, func(a, b declaredVM) int { return fleet.CompareNames(a.Name, b.Name) })
	return vms
}

func (l *loader) decodeVMGroup(g *group) []declaredVM {
	var (
		size       = nodeField(l, l.required(g.block, g.contents, "size"), capacityType)
		hosts      = nodeField(l, g.attribute("hosts"), l.types.names)
		pinned     = nodeField(l, g.attribute("pinned"), boolType)
		apart      = nodeField(l, g.attribute("apart"), tagsType)
		definition = nodeField(l, g.attribute("definition"), secretType)
		revenue    = nodeField(l, g.attribute("revenue_per_hour"), moneyType)
		agree      = l.declareSLA(g)
		vms        = make([]declaredVM, len(g.members))
	)
	for i := range g.members {
		vm, each := &vms[i], &g.members[i].Each
		vm.block, vm.VM = g.block, fleet.VM{Name: each.Name, Pinned: pinned.value(each), Apart: apart.value(each), RevenuePerHour: revenue.value(each)}
		var state status
		vm.Hosts, state = hosts.get(each)
		if state == set && len(vm.Hosts) == 0 {
			l.faultOf(vm, "Invalid hosts", "hosts names no node, so the VM could run nowhere. For any host, leave it out.")
		}
		vm.Definition, state = definition.get(each)
		vm.HasDefinition = state == set
		vm.Size, state = size.get(each)
		if state == set && len(vm.Size) == 0 {
			l.faultOf(vm, "Invalid size", "size is empty, so any number of such VMs would fit on one host. Set it, as in { cores = 2 }.")
		} else if state == set {
			agree(vm, each)
		}
	}
	return vms
}

// declareSLA returns a function that gives a VM of the group its SLA, if there is one.
func (l *loader) declareSLA(g *group) func(*declaredVM, *eval.Each) {
	if len(g.blocks) == 0 {
		return func(*declaredVM, *eval.Each) {}
	}
	block := l.onlyBlock(g.blocks)
	c := l.contents(block.Body, slaSchema, "An sla block")
	l.required(g.block, g.contents, "revenue_per_hour")
	agreed, worst := nodeField(l, l.required(block, c, "agreed_seconds"), secondsType), nodeField(l, c.attribute("worst_seconds"), secondsType)
	minCores, responses := nodeField(l, l.required(block, c, "min_cores"), minCoresType), nodeField(l, l.required(block, c, "response_seconds"), responsesType)
	return func(vm *declaredVM, each *eval.Each) {
		sla := &fleet.SLA{Agreed: agreed.value(each), Responses: responses.value(each), MinQuota: int64(minCores.value(each)*fleet.Unit + 0.5)}
		var state status
		sla.Worst, state = worst.get(each)
		if state != set {
			sla.Worst = 2 * sla.Agreed
		} else if sla.Worst <= sla.Agreed {
			l.faultOf(vm, "Invalid sla", "worst_seconds must be above agreed_seconds. Raise it.")
		}
		vm.SLA = sla
		if sla.MinQuota > 0 && sla.MinQuota >= vm.Size[fleet.Cores] {
			l.faultOf(vm, "Invalid sla", "min_cores must be below the cores in size, which are the highest quota. Lower it, or give size more cores.")
		}
	}
}

// checkVMFits catches a misspelt resource, and a VM that no state of the fleet could run.
func (l *loader) checkVMFits(vm *declaredVM, p *placement.Settings) {
	hosts := vm.Hosts
	if hosts == nil {
		hosts = p.Hosts
	}
	fitsWithin := func(shares map[string]float64) bool {
		return slices.ContainsFunc(hosts, func(id fleet.NodeID) bool {
			for resource, amount := range vm.Size {
				if math.Round(float64(l.nodes[id].Capacity[resource])*cmp.Or(shares[resource], 1)) < float64(amount) {
					return l.unsized[id]
				}
			}
			return true
		})
	}
	if l.open || fitsWithin(p.Fill) {
		return
	}
	if fitsWithin(nil) {
		l.report.Warnf(vm.block.Pos, "VM too large to start", "The size of %s is above the fill of each of its hosts, so napctl cannot start it. Raise fill.", vm.Name)
		return
	}
	if len(hosts) == 0 {
		l.faultOf(vm, "Missing hosts", "No node has a hypervisor block, so the VM could run nowhere. Add one to each host, or set hosts.")
		return
	}
	for _, resource := range slices.Sorted(maps.Keys(vm.Size)) {
		if !slices.ContainsFunc(hosts, func(id fleet.NodeID) bool { return l.nodes[id].Capacity[resource] >= vm.Size[resource] }) {
			l.faultOf(vm, "VM too large", "None of its hosts has %s of %q in its capacity. Correct size, or the hosts' capacity.", units(vm.Size[resource]), resource)
			return
		}
	}
	l.faultOf(vm, "VM too large", "None of its hosts has all of its size at once. Correct size, or the hosts' capacity.")
}
