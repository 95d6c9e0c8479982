package observe

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// VM is what a person is told of one VM. It has no definition, which is a secret.
type VM struct {
	Name   string
	Origin Origin
	State  VMState
	// Host is where it is, or was last seen running. It is empty for neither.
	Host string
	// Size, Use and Quota are in thousandths.
	Size, Use map[string]int64
	Quota     int64
	// AllowedHosts is a host list, or empty for any host.
	AllowedHosts string
	Pinned       bool
	Apart        []string
	// LeftAlone, if set, says why no plan gives it a step.
	LeftAlone string
	// Submission is nil unless that is its Origin.
	Submission *state.Submission
}

// Route is nil unless the VM was submitted to a site with a steering block.
func (vm *VM) Route() *state.Route {
	if vm.Submission == nil {
		return nil
	}
	return vm.Submission.Route
}

// Origin is how napctl came to know of a VM.
type Origin string

// The origins. Adopted and Foreign guests were found on a host, and only the first may be migrated.
const (
	Declared  Origin = "declared"
	Submitted Origin = "submitted"
	Adopted   Origin = "adopted"
	Foreign   Origin = "foreign"
)

// VMState is what a VM is doing.
type VMState string

// The states.
const (
	VMRunning VMState = "running"
	// VMActive VMs hold room, and are not known to run: they are paused, starting, shutting down or on the move.
	VMActive  VMState = "active"
	VMOff     VMState = "off"
	VMUnknown VMState = "unknown"
)

// VMs lists them all, in order of name. One that is on two hosts is listed once, but for a foreign one.
func (o *Observation) VMs(site *config.Site) []VM {
	vms, position := make([]VM, 0, len(o.Guests)), map[string]int{}
	// Thousands of VMs may share one list of hosts.
	folded := map[*fleet.NodeID]string{}
	hasUnreadHost := site.Placement != nil && slices.ContainsFunc(site.Placement.Hosts, func(id fleet.NodeID) bool {
		return o.Nodes[id].Power == fleet.Unknown && o.Nodes[id].neverRead
	})
	for i := range o.Guests {
		g := &o.Guests[i]
		vm := VM{Name: g.Name, State: o.stateOf(g), Size: g.Size, Use: g.Use, Quota: g.Quota, Pinned: g.Pinned, Apart: g.Apart, LeftAlone: g.Fixed}
		if g.Host != fleet.Nowhere {
			vm.Host = site.Fleet.Nodes[g.Host].Name
		}
		switch declared, submission := site.DeclaredVM(g.Name), o.Ledger.Submission(g.Name); {
		case declared != nil:
			vm.Origin = Declared
			if len(declared.Hosts) > 0 {
				if first := &declared.Hosts[0]; folded[first] == "" {
					folded[first] = nodeset.Fold(site.Fleet, declared.Hosts)
				}
				vm.AllowedHosts = folded[&declared.Hosts[0]]
			}
		case submission != nil:
			vm.Origin, vm.Submission, vm.AllowedHosts = Submitted, submission, submission.Hosts
		case isAdoptedGuest(site, g.Name):
			vm.Origin = Adopted
		default:
			vm.Origin, vm.LeftAlone = Foreign, "napctl does not manage it"
		}
		if hasUnreadHost && vm.State == VMOff {
			vm.State = VMUnknown
		}
		// Guests has a VM's second place as a foreign guest. Two that are truly foreign may only share a name.
		if at, isListed := position[g.Name]; !isListed || vm.Origin == Foreign {
			position[g.Name], vms = len(vms), append(vms, vm)
		} else if !g.Foreign {
			vms[at] = vm
		}
	}
	slices.SortStableFunc(vms, func(a, b VM) int {
		return cmp.Or(fleet.CompareNames(a.Name, b.Name), fleet.CompareNames(a.Host, b.Host))
	})
	return vms
}

func (o *Observation) stateOf(g *planner.Guest) VMState {
	switch {
	case g.Host == fleet.Nowhere && o.unlocated[g.Name]:
		return VMUnknown
	case g.Host == fleet.Nowhere:
		return VMOff
	case o.UnlistedHosts[g.Host] != "" || o.Nodes[g.Host].Power == fleet.Off:
		return VMUnknown
	case o.Records == nil || o.Records[g.Host].Guests == nil:
		return VMRunning // An --observed file says so.
	}
	list := o.Records[g.Host].Guests.List
	if i, found := nodestate.FindGuest(list, g.Name); found && list[i].State == state.GuestRunning {
		return VMRunning
	}
	return VMActive
}

// FindVM looks in what VMs returned.
func FindVM(vms []VM, name string) (VM, bool) {
	if i, found := slices.BinarySearchFunc(vms, name, func(vm VM, name string) int { return fleet.CompareNames(vm.Name, name) }); found {
		return vms[i], true
	}
	return VM{}, false
}

// WithBusyHosts returns a copy to show, in which a host with a foreign guest is busy, as the planner makes it.
func (o *Observation) WithBusyHosts(vms []VM, f *fleet.Fleet) *Observation {
	foreign := map[string][]string{}
	for i := range vms {
		if vm := &vms[i]; vm.Origin == Foreign {
			foreign[vm.Host] = append(foreign[vm.Host], vm.Name)
		}
	}
	if len(foreign) == 0 {
		return o
	}
	shown := *o
	shown.Statuses, shown.Nodes = slices.Clone(o.Statuses), slices.Clone(o.Nodes)
	for host, names := range foreign {
		if id, _ := f.Lookup(host); o.Statuses[id].Power == fleet.On {
			shown.Statuses[id].Busy = true
			shown.Nodes[id].Note = phrase.Join("it runs "+fleet.FoldHosts(names)+", which napctl does not manage", o.Nodes[id].Note)
		}
	}
	return &shown
}

// VMNames returns the names of some VMs, in their order.
func VMNames(vms []VM) (names []string) {
	for i := range vms {
		names = append(names, vms[i].Name)
	}
	return names
}
