package views

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
)

// vmStates is the order of the rows, in which what needs attention is the last to be left out.
var vmStates = []observe.VMState{observe.VMUnknown, observe.VMOff, observe.VMActive, observe.VMRunning}

type vmRow struct {
	state                  observe.VMState
	host, size, use, notes string
}

type vmGroup struct {
	vmRow
	names, hosts []string
}

// vms shows those that are alike on one line. Where that takes too many, it goes by the state and the notes alone.
func (p *page) vms(vms []observe.VM) {
	alike := groupVMs(vms, true)
	if !p.full && len(alike) > maxStepRows {
		alike, p.shortened = groupVMs(vms, false), true
	}
	var rest []string
	if !p.full && len(alike) > maxStepRows {
		for _, group := range alike[maxStepRows:] {
			rest = append(rest, group.names...)
		}
		slices.SortFunc(rest, fleet.CompareNames)
		alike = alike[:maxStepRows]
	}
	table := [][]string{heading("STATE", "VMS", "HOST", "SIZE", "USE", "NOTES")}
	for _, g := range alike {
		slices.SortFunc(g.hosts, fleet.CompareNames)
		hosts := cmp.Or(p.fold(slices.Compact(g.hosts)), "-")
		table = append(table, []string{vmStateWord(g.state), p.fold(g.names), hosts, printable(g.size), printable(g.use), p.clip(g.notes)})
	}
	p.table("", withoutEmpty(table, 3, 4))
	if len(rest) > 0 {
		p.line("Others: %s", p.fold(rest))
	}
	counts := map[observe.VMState]int{}
	for i := range vms {
		counts[vms[i].State]++
	}
	var tally []string
	for _, state := range slices.Backward(vmStates) {
		if counts[state] > 0 {
			tally = append(tally, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	p.line("\n%s: %s.", count(len(vms), "VM"), strings.Join(tally, ", "))
}

func groupVMs(vms []observe.VM, inDetail bool) (alike []*vmGroup) {
	byRow := map[vmRow]*vmGroup{}
	for i := range vms {
		vm := &vms[i]
		row := vmRow{state: vm.State, notes: vmNotes(vm, inDetail)}
		if inDetail {
			row.host, row.size, row.use = vm.Host, sizeText(vm.Size), amountsText(vm.Use)
		}
		if byRow[row] == nil {
			byRow[row] = &vmGroup{vmRow: row}
			alike = append(alike, byRow[row])
		}
		group := byRow[row]
		group.names = append(group.names, vm.Name)
		if vm.Host != "" {
			group.hosts = append(group.hosts, vm.Host)
		}
	}
	slices.SortStableFunc(alike, func(a, b *vmGroup) int {
		return cmp.Or(slices.Index(vmStates, a.state)-slices.Index(vmStates, b.state), fleet.CompareNames(a.host, b.host))
	})
	return alike
}

func vmNotes(vm *observe.VM, inDetail bool) string {
	var notes []string
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	note(vm.Origin != observe.Declared, string(vm.Origin))
	note(vm.Submission != nil && vm.Submission.Removed, "removed")
	note(vm.Pinned, "pinned")
	note(inDetail && vm.Quota > 0, "quota of "+amountsText(map[string]int64{fleet.Cores: vm.Quota}))
	note(vm.LeftAlone != "" && vm.Origin != observe.Foreign, vm.LeftAlone)
	return strings.Join(notes, "; ")
}

// sizeText leaves out what a hypervisor did not tell.
func sizeText(size map[string]int64) string {
	size = maps.Clone(size)
	maps.DeleteFunc(size, func(_ string, amount int64) bool { return amount == 0 })
	return amountsText(size)
}

func amountsText(amounts map[string]int64) string {
	var parts []string
	for _, resource := range slices.Sorted(maps.Keys(amounts)) {
		parts = append(parts, units(amounts[resource])+" "+resource)
	}
	return strings.Join(parts, ", ")
}

func vmStateWord(s observe.VMState) string {
	switch s {
	case observe.VMRunning:
		return green.Render(string(s))
	case observe.VMOff:
		return faint.Render(string(s))
	default:
		return yellow.Render(string(s))
	}
}

// VMDocument is the JSON of a VM. Its amounts are in the configuration's units.
type VMDocument struct {
	Name         string             `json:"name"`
	Origin       observe.Origin     `json:"origin"`
	State        observe.VMState    `json:"state"`
	Host         string             `json:"host"`
	Size         map[string]float64 `json:"size"`
	EstimatedUse map[string]float64 `json:"estimated_use"`
	QuotaCores   float64            `json:"quota_cores,omitzero"`
	Hosts        string             `json:"hosts"`
	Pinned       bool               `json:"pinned"`
	Apart        []string           `json:"apart"`
	Submission   *submissionJSON    `json:"submission,omitempty"`
	LeftAlone    string             `json:"left_alone"`
}

type submissionJSON struct {
	By      string    `json:"by"`
	Since   time.Time `json:"since"`
	Removed bool      `json:"removed"`
}

// VMDocuments is never nil.
func VMDocuments(vms ...observe.VM) []VMDocument {
	documents := make([]VMDocument, len(vms))
	for i := range vms {
		vm := &vms[i]
		documents[i] = VMDocument{
			Name: vm.Name, Origin: vm.Origin, State: vm.State, Host: vm.Host, Size: inUnits(vm.Size), EstimatedUse: inUnits(vm.Use),
			QuotaCores: float64(vm.Quota) / fleet.Unit, Hosts: vm.AllowedHosts, Pinned: vm.Pinned, Apart: collect.OrEmpty(vm.Apart), LeftAlone: vm.LeftAlone,
		}
		if s := vm.Submission; s != nil {
			documents[i].Submission = &submissionJSON{s.By, s.Since, s.Removed}
		}
	}
	return documents
}

func (d *VMDocument) vm() observe.VM {
	vm := observe.VM{
		Name: d.Name, Origin: d.Origin, State: d.State, Host: d.Host, Size: InThousandths(d.Size), Use: InThousandths(d.EstimatedUse),
		Quota: int64(math.Round(d.QuotaCores * fleet.Unit)), AllowedHosts: d.Hosts, Pinned: d.Pinned, Apart: d.Apart, LeftAlone: d.LeftAlone,
	}
	if s := d.Submission; s != nil {
		vm.Submission = &state.Submission{By: s.By, Since: s.Since, Removed: s.Removed}
	}
	return vm
}

func inUnits(thousandths map[string]int64) map[string]float64 {
	amounts := make(map[string]float64, len(thousandths))
	for resource, amount := range thousandths {
		amounts[resource] = float64(amount) / fleet.Unit
	}
	return amounts
}

// InThousandths takes amounts as JSON has them.
func InThousandths(amounts map[string]float64) map[string]int64 {
	thousandths := make(map[string]int64, len(amounts))
	for resource, amount := range amounts {
		thousandths[resource] = int64(math.Round(amount * fleet.Unit))
	}
	return thousandths
}
