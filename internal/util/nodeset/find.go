package nodeset

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/suggest"
)

// Find returns the nodes that host lists name, in order and once each. A
// name that is not in the fleet is an error, and so is a selector with no node.
func Find(f *fleet.Fleet, lists ...string) ([]fleet.NodeID, error) {
	ids, _, err := FindWithVMs(f, nil, lists...)
	return ids, err
}

// FindWithVMs is Find for lists that may also name some VMs. vms has their names, sorted by fleet.CompareNames.
func FindWithVMs(f *fleet.Fleet, vms []string, lists ...string) (ids []fleet.NodeID, named map[string]bool, err error) {
	var missing []string
	named = map[string]bool{}
	isVM := func(name string) bool {
		_, found := slices.BinarySearchFunc(vms, name, fleet.CompareNames)
		return found
	}
	var selectors map[string][]fleet.NodeID
	isSelected := map[string]bool{}
	for _, list := range lists {
		// A guest's name need not be a host list.
		items := []string{list}
		if _, isNode := f.Lookup(list); !isNode && !isVM(list) {
			if items, err = Items(list); err != nil {
				return nil, nil, err
			}
		}
		for _, item := range items {
			if selectors == nil && IsSelector(item) {
				selectors = Selectors(f.Nodes)
			}
			switch id, isNode := f.Lookup(item); {
			case isNode:
				ids = append(ids, id)
			case isVM(item):
				named[item] = true
			case len(selectors[item]) == 0:
				missing = append(missing, item)
			case !isSelected[item]:
				ids, isSelected[item] = append(ids, selectors[item]...), true
			}
		}
	}
	if len(missing) > 0 {
		return nil, nil, &MissingError{f, missing, vms}
	}
	return Of(ids), named, nil
}

// Expand returns the names in host lists, in order and once each, whether or not they are nodes. It leaves selectors as they
// are, for Resolver.Select.
func Expand(lists []string) ([]string, error) {
	var names []string
	for _, list := range lists {
		items, err := Items(list)
		if err != nil {
			return nil, err
		}
		names = append(names, items...)
	}
	slices.SortFunc(names, fleet.CompareNames)
	return slices.Compact(names), nil
}

// FindPool returns the nodes that have a tag, or else those that a host list names.
func FindPool(f *fleet.Fleet, text string) ([]fleet.NodeID, error) {
	tagged := collect.Filter(All(f), func(id fleet.NodeID) bool { return slices.Contains(f.Nodes[id].Tags, text) })
	listed, err := Find(f, text)
	switch _, isNode := f.Lookup(text); {
	case len(tagged) == 0 && HasSelector(text):
		return listed, err
	case len(tagged) == 0 && err != nil:
		return nil, fmt.Errorf("no node has the tag %q, and %w", text, err)
	case len(tagged) == 0:
		return listed, nil
	case IsSelector(text) && !isNode:
		return tagged, nil // The tag itself has the form of a selector.
	case err == nil && !slices.Equal(tagged, listed):
		return nil, fmt.Errorf("%s is both a tag and a node; give a host list in its place", text)
	default:
		return tagged, nil
	}
}

// FindOrNil returns the nodes that host lists name, or nil if there is no list or a name is no node's.
// Such a name may be that of a VM, which any host could have.
func FindOrNil(f *fleet.Fleet, lists []string) []fleet.NodeID {
	if ids, err := Find(f, lists...); err == nil && len(ids) > 0 {
		return ids
	}
	return nil
}

// FindWithHosts returns the nodes of the host lists, and those of the hosts that are nodes.
func FindWithHosts(f *fleet.Fleet, hosts, lists []string) ([]fleet.NodeID, error) {
	ids, err := Find(f, lists...)
	for _, host := range hosts {
		if id, found := FindHost(f, host); found {
			ids = append(ids, id)
		}
	}
	return Of(ids), err
}

// FindHost returns the node that has a name, with or without a domain.
func FindHost(f *fleet.Fleet, name string) (fleet.NodeID, bool) {
	short, _, _ := strings.Cut(name, ".")
	for _, spelling := range []string{name, short} {
		if id, found := f.Lookup(spelling); found {
			return id, true
		}
	}
	if alike := collect.Filter(All(f), func(id fleet.NodeID) bool { return IsHost(f.Nodes[id].Name, name) }); len(alike) == 1 {
		return alike[0], true
	}
	return 0, false
}

// IsHost takes a name with no domain to be the same as that name in any.
func IsHost(node, host string) bool {
	shortNode, _, nodeHasDomain := strings.Cut(node, ".")
	shortHost, _, hostHasDomain := strings.Cut(host, ".")
	if nodeHasDomain && hostHasDomain {
		return strings.EqualFold(node, host)
	}
	return host != "" && strings.EqualFold(shortNode, shortHost)
}

// MissingError has names that no node of the fleet has, and selectors with no node.
type MissingError struct {
	fleet *fleet.Fleet
	Names []string
	// vms, if there are any, make the message speak of VMs too.
	vms []string
}

// Missing returns the error for names that no node has.
func Missing(f *fleet.Fleet, missing []string) error {
	return &MissingError{fleet: f, Names: missing}
}

func (e *MissingError) Error() string {
	if i := slices.IndexFunc(e.Names, IsSelector); i >= 0 {
		return DescribeEmpty(e.Names[i], Selectors(e.fleet.Nodes))
	}
	kind, known := "node", e.fleet.Names(All(e.fleet))
	if len(e.vms) > 0 {
		kind, known = "node or VM", append(known, e.vms...)
	}
	if closest, found := suggest.Closest(e.Names[0], slices.Values(known)); found && len(e.Names) == 1 {
		return fmt.Sprintf("no %s is named %s; did you mean %s?", kind, e.Names[0], closest)
	}
	return fmt.Sprintf("no %s is named %s", kind, fleet.FoldHosts(e.Names))
}

// IsMissing reports whether an error is about names that no node has.
func IsMissing(err error) bool { return errors.As(err, new(*MissingError)) }
