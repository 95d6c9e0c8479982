package config

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/nodeset"
)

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
	present := make([]string, len(names))
	for i, name := range names {
		present[i] = s.PresentName(name)
	}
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

// DeclaresVM reports whether the configuration declares a VM.
func (s *Site) DeclaresVM(name string) bool { return s.DeclaredVM(name) != nil }
