package views

import (
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
)

// groups gathers items under equal keys, in the order in which the keys first come.
type groups[K comparable, V any] struct {
	keys  []K
	items map[K][]V
}

func (g *groups[K, V]) add(key K, item V) {
	if g.items == nil {
		g.items = map[K][]V{}
	}
	if g.items[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.items[key] = append(g.items[key], item)
}

// under returns the items of some keys in one list.
func (g *groups[K, V]) under(keys ...K) (items []V) {
	for _, key := range keys {
		items = append(items, g.items[key]...)
	}
	return items
}

// namesByReason has the names of nodes or VMs under the text that explains them.
type namesByReason = groups[string, string]

// joinNonEmpty joins the parts that are not empty.
func joinNonEmpty(separator string, parts ...string) string {
	return strings.Join(collect.Filter(parts, func(part string) bool { return part != "" }), separator)
}
