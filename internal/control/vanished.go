package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Vanished is a node that left the configuration while it was on, unreadable, held or leased.
type Vanished struct {
	Name string
	// While is "on", "unreadable", "held" or "leased".
	While string
	// needs is the host list of the nodes that it needed or wanted, and discovery the block that found it, if one did.
	needs, discovery string
}

func findVanished(site *config.Site, snapshot state.Snapshot, at time.Time) []Vanished {
	while := map[string]string{}
	note := func(use string, names ...string) {
		for _, name := range names {
			// A node that no run has had is yet to come: it is held, say, and only in the files.
			if _, found := resolve(site, name); !found && snapshot.Nodes[name].Declared {
				while[name] = use
			}
		}
	}
	for _, lease := range snapshot.Ledger.Leases {
		if at.Before(lease.Until) {
			note("leased", lease.Nodes...)
		}
	}
	for _, hold := range snapshot.Ledger.Holds {
		note("held", hold.Nodes...)
	}
	for name, record := range snapshot.Nodes {
		switch {
		case record.Discovery != "" && record.Needs == "":
			// Instances come and go, and this one leaves nothing behind.
		case record.LastSeen == fleet.On || record.Starting:
			note("on", name)
		case record.LastSeen == fleet.Unknown || record.Unreadable != "":
			note("unreadable", name)
		}
	}
	var vanished []Vanished
	for _, name := range slices.SortedFunc(maps.Keys(while), fleet.CompareNames) {
		vanished = append(vanished, Vanished{name, while[name], snapshot.Nodes[name].Needs, snapshot.Nodes[name].Discovery})
	}
	return vanished
}

// neededByVanished returns the nodes that those which vanished had in their needs.
func neededByVanished(site *config.Site, vanished []Vanished) map[fleet.NodeID]bool {
	needed, seen := map[fleet.NodeID]bool{}, map[string]bool{"": true}
	for _, v := range vanished {
		if seen[v.needs] {
			continue
		}
		seen[v.needs] = true
		hosts, err := fleet.ExpandHosts(v.needs)
		if err != nil {
			return setOf(AllNodes(site.Fleet))
		}
		for _, host := range hosts {
			if id, found := resolve(site, host.Name); found {
				needed[id] = true
			}
		}
	}
	return needed
}

// declareNodes records what each node needs and wants, which is all that would be left to go by if it were dropped from the configuration.
func (s *Site) declareNodes(o *Observation) (changes []state.Change) {
	type key struct {
		run, on, off *fleet.Need
		// Nodes of one block share the list of what they want.
		wants  *fleet.NodeID
		wanted int
	}
	folded := map[key]string{}
	for i := range s.Fleet.Nodes {
		node, record := &s.Fleet.Nodes[i], o.records[i]
		k, discovery := key{node.RunNeeds, node.OnNeeds, node.OffNeeds, nil, len(node.Wants)}, ""
		if len(node.Wants) > 0 {
			k.wants = &node.Wants[0]
		}
		needs, known := folded[k]
		if !known {
			ids := slices.Clone(node.Wants)
			for _, need := range []*fleet.Need{k.run, k.on, k.off} {
				ids = slices.AppendSeq(ids, need.Names())
			}
			needs = nodeset.Fold(s.Fleet, ids)
			folded[k] = needs
		}
		if len(node.Discoveries) > 0 {
			discovery = node.Discoveries[0]
		}
		if node.Doubts.Fault == "" && (!record.Declared || record.Needs != needs || record.Discovery != discovery) {
			changes = append(changes, state.Change{Node: node.Name, Edit: func(r *state.Record) { r.Declared, r.Needs, r.Discovery = true, needs, discovery }})
		}
	}
	return changes
}

// Forget drops all that the state has of nodes that have left the configuration, but their history.
func (s *Site) Forget(ctx context.Context, lists []string) ([]string, error) {
	names, err := ExpandLists(lists)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return names, s.store.Amend(ctx, func(ledger *state.Ledger) (changes []state.Change, _ error) {
		claimed := setOf(append(dropFromHolds(ledger, setOf(names)), dropFromLeases(ledger, func(_ *state.Lease, name string) bool {
			_, found := slices.BinarySearchFunc(names, name, fleet.CompareNames)
			return found
		})...))
		for _, name := range names {
			if _, found := resolve(s.Site, name); found {
				return nil, fmt.Errorf("%s is still in the configuration, as a node or in a moved block; only a node that has left it can be forgotten", name)
			}
			if _, found := snapshot.Nodes[name]; !found && !claimed[name] {
				return nil, fmt.Errorf("the state has no node named %s", name)
			}
			change := s.note(name, "forget", "")
			change.Edit = forget
			changes = append(changes, change)
		}
		return changes, nil
	})
}
