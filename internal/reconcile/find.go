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

// ExpandLists returns the names in host lists, in order and once each, whether or not they are nodes.
func ExpandLists(lists []string) ([]string, error) {
	var names []string
	for _, list := range lists {
		hosts, err := fleet.ExpandHosts(list)
		if err != nil {
			return nil, err
		}
		for _, host := range hosts {
			names = append(names, host.Name)
		}
	}
	slices.SortFunc(names, fleet.CompareNames)
	return slices.Compact(names), nil
}

// FindPool returns the nodes that have a tag, or else those that a host list names.
func FindPool(f *fleet.Fleet, text string) ([]fleet.NodeID, error) {
	tagged := filter(AllNodes(f), func(id fleet.NodeID) bool { return slices.Contains(f.Nodes[id].Tags, text) })
	listed, err := FindNodes(f, text)
	switch {
	case len(tagged) == 0 && err != nil:
		return nil, fmt.Errorf("no node has the tag %q, and %w", text, err)
	case len(tagged) == 0:
		return listed, nil
	case err == nil && !slices.Equal(tagged, listed):
		return nil, fmt.Errorf("%s is both a tag and a node; give a host list in its place", text)
	default:
		return tagged, nil
	}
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
