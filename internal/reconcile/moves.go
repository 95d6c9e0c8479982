package reconcile

import (
	"maps"
	"slices"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/nodeset"
	"github.com/napctl/napctl/state"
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

// makeMoves puts the moved nodes' records, leases and holds under their new names.
func (s *Site) makeMoves(ledger *state.Ledger, o *Observation) []state.Change {
	rename := func(names []string) []string {
		for i, name := range names {
			if id, moved := s.Moves[name]; moved {
				names[i] = s.Fleet.Nodes[id].Name
			}
		}
		slices.SortFunc(names, fleet.CompareNames)
		return slices.Compact(names)
	}
	for i := range ledger.Leases {
		ledger.Leases[i].Nodes = rename(ledger.Leases[i].Nodes)
	}
	for i := range ledger.Holds {
		ledger.Holds[i].Nodes = rename(ledger.Holds[i].Nodes)
	}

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

func forget(r *state.Record) { *r = state.Record{} }

func resolver(site *config.Site) nodeset.Resolver {
	return nodeset.Resolver{Fleet: site.Fleet, Moves: site.Moves}
}

// resolve finds the node that a stored name stands for.
func resolve(site *config.Site, name string) (fleet.NodeID, bool) { return resolver(site).Name(name) }

// resolveAll and resolveList pass over the names that have left the configuration.
func resolveAll(site *config.Site, names []string) []fleet.NodeID { return resolver(site).Names(names) }

func resolveList(site *config.Site, list string) []fleet.NodeID { return resolver(site).List(list) }
