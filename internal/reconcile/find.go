package reconcile

import (
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/suggest"
)

// FindNodes returns the nodes that host lists name, in order and once each. A
// name that is not in the fleet is an error.
func FindNodes(f *fleet.Fleet, lists ...string) ([]fleet.NodeID, error) {
	var (
		ids     []fleet.NodeID
		missing []string
	)
	for _, list := range lists {
		if id, found := f.Lookup(list); found {
			ids = append(ids, id)
			continue
		}
		hosts, err := fleet.ExpandHosts(list)
		if err != nil {
			return nil, err
		}
		for _, host := range hosts {
			if id, found := f.Lookup(host.Name); found {
				ids = append(ids, id)
			} else {
				missing = append(missing, host.Name)
			}
		}
	}
	if len(missing) > 0 {
		return nil, noSuchNodes(f, missing)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

func noSuchNodes(f *fleet.Fleet, missing []string) error {
	closest, found := suggest.Closest(missing[0], func(yield func(string) bool) {
		for i := 0; i < len(f.Nodes) && yield(f.Nodes[i].Name); {
			i++
		}
	})
	if found && len(missing) == 1 {
		return fmt.Errorf("no node is named %s; did you mean %s?", missing[0], closest)
	}
	return fmt.Errorf("no node is named %s", fleet.FoldHosts(missing))
}

// AllNodes returns the ID of every node.
func AllNodes(f *fleet.Fleet) []fleet.NodeID {
	ids := make([]fleet.NodeID, len(f.Nodes))
	for i := range ids {
		ids[i] = fleet.NodeID(i)
	}
	return ids
}
