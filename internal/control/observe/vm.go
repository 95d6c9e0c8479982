package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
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

// VMs lists every VM, in order of name. A VM that is on two hosts is listed once. Foreign guests that share a name are each listed.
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

// FindVM finds a VM by name in the result of Observation.VMs.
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
func VMNames(vms []VM) []string { return collect.Map(vms, func(vm VM) string { return vm.Name }) }

// ExplainVMsBy rewords an error about missing nodes if some of them are VMs. It calls observe only for such an error.
func ExplainVMsBy(site *config.Site, err error, observe func() (*Observation, error)) error {
	missing, isMissing := errors.AsType[*nodeset.MissingError](err)
	if !isMissing || site.Placement == nil {
		return err
	}
	o, unread := observe()
	if unread != nil {
		return err
	}
	vms := o.VMs(site)
	switch names := collect.Filter(missing.Names, func(name string) bool { _, found := FindVM(vms, name); return found }); len(names) {
	case 0:
		return err
	case 1:
		return fmt.Errorf("%s is a VM, and this takes nodes; `napctl status %[1]s` shows its host", names[0])
	default:
		return fmt.Errorf("%s are VMs, and this takes nodes; `napctl status` shows their hosts", fleet.FoldHosts(names))
	}
}

// ExplainVMs is ExplainVMsBy with the last readings.
func ExplainVMs(ctx context.Context, w *workspace.Workspace, err error) error {
	return ExplainVMsBy(w.Config, err, func() (*Observation, error) { return LastReadings(ctx, w) })
}

// Find is nodeset.Find, with an error that says so if a name is a VM's.
func Find(ctx context.Context, w *workspace.Workspace, lists ...string) ([]fleet.NodeID, error) {
	ids, err := nodeset.Find(w.Config.Fleet, lists...)
	return ids, ExplainVMs(ctx, w, err)
}

// SubmittedGuest is a submitted VM as the planner sees it.
func SubmittedGuest(site *config.Site, s state.Submission) planner.Guest {
	g := planner.Guest{VM: fleet.VM{Name: s.Name, Size: s.Size, Pinned: s.Pinned, Apart: s.Apart}, Leaving: s.Removed}
	if p := site.Placement; p.HasTemplate {
		g.HasDefinition, g.Definition = true, fleet.NewSecret(strings.NewReplacer(
			"@NAME@", s.Name,
			"@CORES@", strconv.FormatInt(max((s.Size[fleet.Cores]+fleet.Unit-1)/fleet.Unit, 1), 10),
			"@MEMORY_MIB@", strconv.FormatInt(s.Size[fleet.MemoryGB]*1024/fleet.Unit, 10),
		).Replace(p.Template.Reveal()))
	}
	if s.Hosts != "" {
		// Some may have left the configuration since. With none left it has no host, and not any.
		isHost := func(id fleet.NodeID) bool { return slices.Contains(site.Placement.Hosts, id) }
		g.Hosts = append([]fleet.NodeID{}, collect.Filter(site.ResolveList(s.Hosts), isHost)...)
	}
	return g
}

// keepToGroup narrows the hosts of a routed VM until it has run, unless no host of its group can take VMs any more.
func (c *inventory) keepToGroup(g *planner.Guest, submission state.Submission) {
	if submission.StartsOn == "" || submission.Seen {
		return
	}
	hosts := collect.Filter(c.site.ResolveList(submission.StartsOn), func(id fleet.NodeID) bool { return nodeset.Has(HostsOf(c.site, g), id) })
	if slices.ContainsFunc(hosts, c.observation.TakesVMs) {
		g.Hosts = hosts
	}
}

// TakesVMs reports whether a VM may be started on a host.
func (o *Observation) TakesVMs(id fleet.NodeID) bool {
	status := &o.Statuses[id]
	return status.Closed == "" && !o.IsUnhealthy(id) && (o.Index.HoldOf[id] == nil || status.Power == fleet.On)
}

// DefinitionOf returns a VM's definition by this process's own configuration, since a secret is never sent to a member.
func DefinitionOf(ctx context.Context, w *workspace.Workspace, name string) (fleet.Secret, error) {
	if vm := w.Config.DeclaredVM(name); vm != nil {
		return vm.Definition, nil
	}
	ledger, err := w.Store.Ledger(ctx)
	if err != nil || ledger.Submission(name) == nil {
		return fleet.Secret{}, err
	}
	return SubmittedGuest(w.Config, *ledger.Submission(name)).Definition, nil
}
