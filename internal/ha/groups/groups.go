// Package groups divides a fleet into the groups that members are given, and that steering begins with.
package groups

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
)

// Group is nodes of one kind at one site.
type Group struct {
	// Name is unique in a fleet.
	Name, Kind, Site string
	// Nodes is in order.
	Nodes []fleet.NodeID
}

// Of returns the groups in order of name. A node is in the group that it names, or else in its rack's group. The other nodes fill
// groups of the given size, in order.
func Of(f *fleet.Fleet, size int) (groups []Group) {
	type key struct{ site, kind, label string }
	places, loose := map[key]int{}, map[key]int{}
	for i := range f.Nodes {
		node := &f.Nodes[i]
		k := key{node.Site, node.Kind, cmp.Or(node.Group, node.Rack)}
		if k.label == "" {
			loose[k]++
			k.label = "#" + strconv.Itoa((loose[k]-1)/size+1)
		}
		if _, known := places[k]; !known {
			name := strings.Join(slices.DeleteFunc([]string{k.site, k.kind, k.label}, func(part string) bool { return part == "" }), "/")
			places[k], groups = len(groups), append(groups, Group{Name: name, Kind: k.kind, Site: k.site})
		}
		groups[places[k]].Nodes = append(groups[places[k]].Nodes, fleet.NodeID(i))
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return fleet.CompareNames(a.Name, b.Name) })
	// Two groups can get the same name, for example if a site has the name of another node's kind.
	seen := map[string]bool{}
	for i := range groups {
		for seen[groups[i].Name] {
			groups[i].Name += "'"
		}
		seen[groups[i].Name] = true
	}
	return groups
}
