package config

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/calibration"
	"github.com/napctl/napctl/internal/config/devicelist"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/pacing"
	"github.com/napctl/napctl/internal/config/placement"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/steering"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Site is a configuration with no errors. Its nodes and its lists of blocks are sorted by fleet.CompareNames, so the
// order of files and blocks never matters.
type Site struct {
	Fleet *fleet.Fleet
	// Declared has, by NodeID, the nodes' figures without the calibration.
	Declared []calibration.Declared
	Demands  []fleet.Demand
	// Conditions has, by the name of a demand, how it follows signals, if it does.
	Conditions map[string]*policy.Condition
	// Flexible has, by the name of a demand, its flexible block, if it has one.
	Flexible map[string]Flexible
	Caps     []Cap
	// OwnNodes are those under a cap on the whole site: all but cloud instances and VMs.
	OwnNodes []fleet.NodeID
	Signals  []Signal
	Limits   []pacing.Limit
	Settings Settings
	Cluster  Cluster
	// Etcd is nil for a site whose state is in Settings.StateDir.
	Etcd *Etcd
	// Thermal is nil without a thermal block.
	Thermal *fleet.Thermal
	// Supply is the thermal block's supply_celsius, if it has one. Thermal lacks a supply that follows signals.
	Supply *policy.Expr
	// Placement is nil for a site with no host of VMs.
	Placement *placement.Settings
	VMs       []fleet.VM
	// Responses has, by the name of a VM, its response time if that follows signals or its monitored use.
	Responses map[string]*policy.Expr
	Freezes   []Freeze
	// Moves maps each former name of a node to that node.
	Moves     map[string]fleet.NodeID
	Notifiers []Notifier
	Meters    []Meter
	Queues    []Queue
	// Discoveries are the discover blocks. Fleet lacks their nodes until WithDiscovered is called.
	Discoveries []Discovery
	// Management, Simulation and Steering are nil where the configuration has no such blocks.
	Management *policy.Model
	Simulation *scenario.Scenario
	Steering   *steering.Settings
	Warnings   Diagnostics
	// WithoutSecrets says that every secret is left out, so the devices, checks and notifiers must not be used.
	WithoutSecrets bool

	Secrets decode.Secrets
	// Listings is what WithDiscovered was given.
	Listings map[string]devicelist.Listing

	// input has everything that was read, so that a later load gives the same result.
	input *decode.Source
	trace *inputs.Trace
	// declared is the site on which WithDiscovered was first called.
	declared *Site
	// loaded is the site on which WithFleet was first called.
	loaded *Site
}

// WithFleet returns a copy of the site with other needs, and the same Digest. f must have the same nodes in order.
func (s *Site) WithFleet(f *fleet.Fleet) *Site {
	site := *s
	site.Fleet, site.declared, site.loaded = f, cmp.Or(s.declared, s), s.withoutOverlays()
	return &site
}

// withoutOverlays returns the site as it was before WithFleet.
func (s *Site) withoutOverlays() *Site { return cmp.Or(s.loaded, s) }

// The state has the names of nodes, and the configuration changes under it. These methods follow the moved blocks.

func (s *Site) resolver() nodeset.Resolver { return nodeset.Resolver{Fleet: s.Fleet, Moves: s.Moves} }

// Resolve finds the node that a stored name stands for.
func (s *Site) Resolve(name string) (fleet.NodeID, bool) { return s.resolver().Name(name) }

// ResolveAll is Resolve for several names. It skips those that have left the configuration.
func (s *Site) ResolveAll(names []string) []fleet.NodeID { return s.resolver().Names(names) }

// ResolveList is ResolveAll for a stored host list.
func (s *Site) ResolveList(list string) []fleet.NodeID { return s.resolver().List(list) }

// PresentName returns a node's name after any renaming. A name that has left the configuration is returned unchanged.
func (s *Site) PresentName(name string) string {
	if id, found := s.Resolve(name); found {
		return s.Fleet.Nodes[id].Name
	}
	return name
}

// PresentNames is PresentName for several names. The result is sorted, and has each name once.
func (s *Site) PresentNames(names []string) []string {
	present := collect.Map(names, s.PresentName)
	slices.SortFunc(present, fleet.CompareNames)
	return slices.Compact(present)
}

// PresentList is PresentNames for a stored host list, whose spelling it keeps unless a node was renamed.
func (s *Site) PresentList(list string) string {
	if len(s.Moves) == 0 {
		return list
	}
	names, _ := nodeset.Expand([]string{list}) // It was checked before it was stored, or is empty.
	if present := s.PresentNames(names); !slices.Equal(present, names) {
		return fleet.FoldHosts(present)
	}
	return list
}

// DeclaredVM returns nil for a VM that the configuration does not declare.
func (s *Site) DeclaredVM(name string) *fleet.VM {
	if i, found := slices.BinarySearchFunc(s.VMs, name, func(vm fleet.VM, name string) int { return fleet.CompareNames(vm.Name, name) }); found {
		return &s.VMs[i]
	}
	return nil
}

// TellsIdle says, by NodeID, whether napctl can tell that a node has no work: by an idle check, or by its scheduler.
func (s *Site) TellsIdle() []bool {
	tells := collect.Map(s.Fleet.Nodes, func(node fleet.Node) bool { return len(node.Idle) > 0 })
	for _, queue := range s.Queues {
		for _, id := range queue.Nodes {
			tells[id] = true
		}
	}
	return tells
}

// DeclaresVM reports whether the configuration declares a VM.
func (s *Site) DeclaresVM(name string) bool { return s.DeclaredVM(name) != nil }
