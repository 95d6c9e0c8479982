package control

import (
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// recordKeys returns the name under which each node's record is stored. A moved
// node's stays under its old name until a run acts on the configuration, so that
// planning a draft takes nothing from the one that cron still runs.
func recordKeys(site *config.Site, stored map[string]state.Record) []string {
	keys := make([]string, len(site.Fleet.Nodes))
	for i := range keys {
		keys[i] = site.Fleet.Nodes[i].Name
	}
	for _, old := range slices.Sorted(maps.Keys(site.Moves)) {
		id := site.Moves[old]
		record, found := stored[old]
		if found && (keys[id] == site.Fleet.Nodes[id].Name || record.Updated.After(stored[keys[id]].Updated)) {
			keys[id] = old
		}
	}
	return keys
}

// makeMoves puts the moved nodes under their new names in the state, so that the moved blocks can be taken out.
func (s *Site) makeMoves(ledger *state.Ledger, o *Observation) []state.Change {
	for i := range ledger.Leases {
		ledger.Leases[i].Nodes = renamed(s.Site, ledger.Leases[i].Nodes)
	}
	for i := range ledger.Holds {
		ledger.Holds[i].Nodes = renamed(s.Site, ledger.Holds[i].Nodes)
	}
	for i := range ledger.VMs {
		vm := &ledger.VMs[i]
		vm.Hosts, vm.StartsOn = renamedList(s.Site, vm.Hosts), renamedList(s.Site, vm.StartsOn)
	}
	ledger.Overlays = renamedOverlays(s.Site, ledger.Overlays)

	var changes []state.Change
	for _, old := range slices.Sorted(maps.Keys(s.Moves)) {
		id := s.Moves[old]
		if o.keys[id] == s.Fleet.Nodes[id].Name {
			continue
		}
		changes = append(changes, state.Change{Node: old, Edit: forget})
		if record := o.records[id]; o.keys[id] == old {
			change := s.note(s.Fleet.Nodes[id].Name, "move", "it was named "+old)
			change.Entry.Power, change.Edit = record.LastSeen, func(r *state.Record) { *r = record }
			changes = append(changes, change)
		}
	}
	return changes
}

// presentName leaves a name that has left the configuration as it is.
func presentName(site *config.Site, name string) string {
	if id, found := resolve(site, name); found {
		return site.Fleet.Nodes[id].Name
	}
	return name
}

func renamed(site *config.Site, names []string) []string {
	present := make([]string, len(names))
	for i, name := range names {
		present[i] = presentName(site, name)
	}
	slices.SortFunc(present, fleet.CompareNames)
	return slices.Compact(present)
}

// renamedList leaves the spelling of a host list alone unless it has a node that has moved.
func renamedList(site *config.Site, list string) string {
	if len(site.Moves) == 0 {
		return list
	}
	names, _ := ExpandLists([]string{list}) // It was checked before it was stored, or is empty.
	if present := renamed(site, names); !slices.Equal(present, names) {
		return fleet.FoldHosts(present)
	}
	return list
}

// renamedOverlays leaves overlays as they are.
func renamedOverlays(site *config.Site, overlays []state.Overlay) []state.Overlay {
	overlays = slices.Clone(overlays)
	for i := range overlays {
		o := &overlays[i]
		o.Node, o.AnyOf = presentName(site, o.Node), slices.Clone(o.AnyOf)
		for j, list := range o.AnyOf {
			o.AnyOf[j] = renamedList(site, list)
		}
	}
	return overlays
}

func forget(r *state.Record) { *r = state.Record{} }

func resolver(site *config.Site) nodeset.Resolver {
	return nodeset.Resolver{Fleet: site.Fleet, Moves: site.Moves}
}

// resolve finds the node that a stored name stands for.
func resolve(site *config.Site, name string) (fleet.NodeID, bool) { return resolver(site).Name(name) }

// resolveAll and resolveList pass over the names that have left the configuration.
func resolveAll(site *config.Site, names []string) []fleet.NodeID { return resolver(site).Names(names) }

func resolveList(site *config.Site, list string) []fleet.NodeID { return resolver(site).List(list) }
