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
	"github.com/napctl/napctl/internal/util/phrase"
)

// vmStates is the order of the rows. The states that need attention come first, so a shortened table keeps them.
var vmStates = []observe.VMState{observe.VMUnknown, observe.VMOff, observe.VMActive, observe.VMRunning}

type vmRow struct {
	state                  observe.VMState
	host, size, use, notes string
}

// writeVMs gives one row to the VMs that are alike. If that makes too many rows, it groups them by state and notes alone.
func writeVMs(p *page, vms []observe.VM) {
	alike := groupVMs(vms, true)
	if !p.full && len(alike.keys) > maxStepRows {
		alike, p.shortened = groupVMs(vms, false), true
	}
	nameOf := func(vm observe.VM) string { return vm.Name }
	shown, rest := shorten(p, alike.keys, maxStepRows)
	table := [][]string{heading("STATE", "VMS", "HOST", "SIZE", "USE", "NOTES")}
	for _, row := range shown {
		placed := collect.Filter(alike.items[row], func(vm observe.VM) bool { return vm.Host != "" })
		hosts := cmp.Or(p.sortAndFold(collect.Map(placed, func(vm observe.VM) string { return vm.Host })), "-")
		table = append(table, []string{
			vmStateWord(row.state), p.fold(collect.Map(alike.items[row], nameOf)), hosts, printable(row.size), printable(row.use), p.clip(row.notes),
		})
	}
	p.table("", withoutEmpty(table, 3, 4))
	if len(rest) > 0 {
		p.line("Others: %s", p.sortAndFold(collect.Map(alike.under(rest...), nameOf)))
	}
	var totals []string
	for _, state := range slices.Backward(vmStates) {
		n := len(collect.Filter(vms, func(vm observe.VM) bool { return vm.State == state }))
		totals = append(totals, phrase.If(n > 0, fmt.Sprintf("%d %s", n, state)))
	}
	p.line("\n%s: %s.", count(len(vms), "VM"), joinNonEmpty(", ", totals...))
}

func groupVMs(vms []observe.VM, inDetail bool) (alike groups[vmRow, observe.VM]) {
	for _, vm := range vms {
		row := vmRow{state: vm.State, notes: vmNotes(vm, inDetail)}
		if inDetail {
			row.host, row.size, row.use = vm.Host, sizeText(vm.Size), amountsText(vm.Use)
		}
		alike.add(row, vm)
	}
	slices.SortStableFunc(alike.keys, func(a, b vmRow) int {
		return cmp.Or(slices.Index(vmStates, a.state)-slices.Index(vmStates, b.state), fleet.CompareNames(a.host, b.host))
	})
	return alike
}

func vmNotes(vm observe.VM, inDetail bool) string {
	return joinNonEmpty("; ",
		phrase.If(vm.Origin != observe.Declared, string(vm.Origin)),
		phrase.If(vm.Submission != nil && vm.Submission.Removed, "removed"),
		phrase.If(vm.Pinned, "pinned"),
		phrase.If(inDetail && vm.Quota > 0, "quota of "+units(vm.Quota)+" "+fleet.Cores),
		phrase.If(vm.Origin != observe.Foreign, vm.LeftAlone))
}

// sizeText omits the resources whose amount the hypervisor did not report.
func sizeText(size map[string]int64) string {
	size = maps.Clone(size)
	maps.DeleteFunc(size, func(_ string, amount int64) bool { return amount == 0 })
	return amountsText(size)
}

func amountsText(amounts map[string]int64) string {
	return strings.Join(collect.Map(slices.Sorted(maps.Keys(amounts)), func(resource string) string { return units(amounts[resource]) + " " + resource }), ", ")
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

// VMDocuments returns the JSON of each VM. The result is never nil.
func VMDocuments(vms ...observe.VM) []VMDocument {
	return collect.Map(vms, func(vm observe.VM) VMDocument {
		document := VMDocument{
			Name: vm.Name, Origin: vm.Origin, State: vm.State, Host: vm.Host, Size: inUnits(vm.Size), EstimatedUse: inUnits(vm.Use),
			QuotaCores: float64(vm.Quota) / fleet.Unit, Hosts: vm.AllowedHosts, Pinned: vm.Pinned, Apart: collect.OrEmpty(vm.Apart), LeftAlone: vm.LeftAlone,
		}
		if s := vm.Submission; s != nil {
			document.Submission = &submissionJSON{s.By, s.Since, s.Removed}
		}
		return document
	})
}

func (d VMDocument) vm() observe.VM {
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

// InThousandths converts amounts from the units of the JSON to thousandths.
func InThousandths(amounts map[string]float64) map[string]int64 {
	thousandths := make(map[string]int64, len(amounts))
	for resource, amount := range amounts {
		thousandths[resource] = int64(math.Round(amount * fleet.Unit))
	}
	return thousandths
}
