package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/management"
	"github.com/napctl/napctl/internal/config/internal/nodes"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/config/placement"
	"github.com/napctl/napctl/internal/managers/policy"
)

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
	var (
		minCores  = minCoresType.RequiredField(body, "min_cores")
		responses *decode.Field[[]float64]
		live      *policy.Expr
	)
	if attribute := body.Attribute("response_seconds"); attribute != nil && management.Varies(attribute.Expr) {
		live = l.plannedExpr(attribute, policy.Number, policy.VMRef)
	} else {
		responses = responsesType.RequiredField(body, "response_seconds")
	}
	return func(vm *declaredVM, each *eval.Each) {
		sla := &fleet.SLA{Agreed: agreed.Value(each), Responses: responses.Value(each), MinQuota: int64(minCores.Value(each)*fleet.Unit + 0.5)}
		var status decode.Status
		sla.Worst, status = worst.Get(each)
		if status != decode.Set {
			sla.Worst = 2 * sla.Agreed
		} else if sla.Worst <= sla.Agreed {
			vm.errorf("Invalid sla", "worst_seconds must be above agreed_seconds. Raise it.")
		}
		if live != nil {
			// Until the expression can be worked out, the VM earns its revenue only with all of its cores.
			sla.Responses, l.site.Responses[vm.Name] = []float64{sla.Worst, sla.Agreed}, live
		}
		vm.SLA = sla
		if sla.MinQuota > 0 && sla.MinQuota >= vm.Size[fleet.Cores] {
			vm.errorf("Invalid sla", "min_cores must be below the cores in size, which are the highest quota. Lower it, or give size more cores.")
		}
	}
}

// checkMonitored refuses a response time that goes by a use which is not measured.
func checkMonitored(l *loader, vm *declaredVM, p *placement.Settings) {
	for e := range l.site.Responses[vm.Name].All() {
		if e.Op == policy.VMRef && e.Name != "quota" && !slices.Contains(p.Monitor, e.Name) {
			vm.errorf("Resource not monitored", "response_seconds uses vm.%s, which is not measured. Add %[1]q to monitor in the placement block.", e.Name)
			return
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
