package nodeset

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/suggest"
)

// A selector is an item of a host list that stands for the nodes with a tag or in a rack, such as "tag:gpu" or "rack:r1".
// A name may have a colon too, so an item is a selector only where nothing has it as its name.
const (
	TagPrefix  = "tag:"
	RackPrefix = "rack:"
)

// IsSelector reports whether an item of a host list has the form of a selector.
func IsSelector(item string) bool {
	return strings.HasPrefix(item, TagPrefix) || strings.HasPrefix(item, RackPrefix)
}

// HasSelector reports whether any item of a host list has the form of a selector.
func HasSelector(list string) bool {
	return slices.ContainsFunc(strings.Split(list, ","), func(item string) bool { return IsSelector(strings.TrimSpace(item)) })
}

// Selectors returns the set of nodes for each selector that has any.
func Selectors(nodes []fleet.Node) map[string][]fleet.NodeID {
	selected := map[string][]fleet.NodeID{}
	for i := range nodes {
		for _, tag := range nodes[i].Tags {
			selected[TagPrefix+tag] = append(selected[TagPrefix+tag], fleet.NodeID(i))
		}
		if rack := nodes[i].Rack; rack != "" {
			selected[RackPrefix+rack] = append(selected[RackPrefix+rack], fleet.NodeID(i))
		}
	}
	return selected
}

// Items returns the names and selectors of a host list. It is fleet.ExpandHosts, except that a selector may have spaces, as
// in "rack:Row 3". Such selectors come first.
func Items(list string) ([]string, error) {
	var items, rest []string
	for part := range strings.SplitSeq(list, ",") {
		if item := strings.TrimSpace(part); IsSelector(item) && strings.Contains(item, " ") && !strings.ContainsAny(item, "[]") {
			items = append(items, item)
		} else {
			rest = append(rest, part)
		}
	}
	if len(rest) == 0 {
		return items, nil
	}
	if len(items) > 0 && slices.ContainsFunc(rest, func(part string) bool { return strings.TrimSpace(part) == "" }) {
		return nil, fmt.Errorf("host list %.60q: a name is empty: remove the extra comma", list)
	}
	hosts, err := fleet.ExpandHosts(strings.Join(rest, ","))
	if err != nil {
		return nil, err
	}
	for _, host := range hosts {
		items = append(items, host.Name)
	}
	return items, nil
}

// Select puts the names of its nodes in the place of each selector, and returns all the names in order and once each. A
// selector with no node stays as it is, so that the caller refuses it as it does an unknown name.
func (r Resolver) Select(items []string) []string {
	selectors := sync.OnceValue(func() map[string][]fleet.NodeID { return Selectors(r.Fleet.Nodes) })
	var names []string
	for item := range collect.Set(items) {
		if _, isName := r.Name(item); !isName && IsSelector(item) && len(selectors()[item]) > 0 {
			names = append(names, r.Fleet.Names(selectors()[item])...)
		} else {
			names = append(names, item)
		}
	}
	slices.SortFunc(names, fleet.CompareNames)
	return slices.Compact(names)
}

// DescribeEmpty says that a selector has no node, and suggests one of those that have.
func DescribeEmpty(selector string, selectors map[string][]fleet.NodeID) string {
	prefix, other, fault := TagPrefix, RackPrefix, "no node has the tag"
	if strings.HasPrefix(selector, RackPrefix) {
		prefix, other, fault = RackPrefix, TagPrefix, "no node is in the rack"
	}
	given := strings.TrimPrefix(selector, prefix)
	fault += fmt.Sprintf(" %.60q", given)
	var known []string
	for candidate := range selectors {
		if name, isAlike := strings.CutPrefix(candidate, prefix); isAlike {
			known = append(known, name)
		}
	}
	slices.SortFunc(known, fleet.CompareNames)
	const mostShown = 8
	switch closest, found := suggest.Closest(given, slices.Values(known)); {
	case len(selectors[other+given]) > 0:
		return fault + "; did you mean " + other + given + "?"
	case found:
		return fault + "; did you mean " + prefix + closest + "?"
	case len(known) == 0:
		return fault + "; no node has any"
	case len(known) > mostShown:
		known = append(known[:mostShown], "and others")
	}
	return fault + "; the nodes have " + strings.Join(known, ", ")
}
