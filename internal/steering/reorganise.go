package steering

import (
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
)

// maxGrowth bounds, as a multiple of what the configuration gives, both the size of a part and the number of parts.
// Without it the tree would drift to one group of everything, or to a group for each node.
const maxGrowth = 2

// applyDeal moves the children that a deal lends, and returns the part that now has enough free nodes.
func (r *routing) applyDeal(d deal, parent, borrower *part) (server *part) {
	var gained []*part
	var lenders, merged []string
	borrowed := 0
	for _, l := range d.loans {
		gained = append(gained, l.children...)
		r.remove(l.from, l.children)
		if len(l.from.children) == 0 {
			merged = append(merged, l.from.name)
		} else {
			lenders, borrowed = append(lenders, l.from.name), borrowed+len(l.children)
		}
	}
	if borrowed > 0 {
		r.note(borrower, "borrowed %s from %s", counted(borrowed, (borrower.level+1).String()), shortList(lenders))
	}
	if len(merged) > 0 {
		r.note(borrower, "merged with %s", shortList(merged))
	}
	parent.children = slices.DeleteFunc(slices.Clone(parent.children), func(p *part) bool { return len(p.children) == 0 })
	borrower.children = slices.Concat(borrower.children, gained)
	r.recount(borrower)
	if d.splits {
		return r.split(parent, borrower, freeChildren(borrower))
	}
	return borrower
}

func (r *routing) remove(from *part, children []*part) {
	leaving := collect.Set(children)
	from.children = collect.Filter(from.children, func(child *part) bool { return !leaving[child] })
	r.recount(from)
}

// split makes a new sibling of some of a part's children.
func (r *routing) split(parent, from *part, children []*part) *part {
	taken := map[string]bool{}
	for _, p := range r.peersOf(from) {
		taken[p.name] = true
	}
	number := 1
	for taken[nameOf(from.level, from.kind, from.site, number)] {
		number++
	}
	sibling := &part{level: from.level, name: nameOf(from.level, from.kind, from.site, number), kind: from.kind, site: from.site, children: children}
	r.remove(from, children)
	r.recount(sibling)
	parent.children = slices.Concat(parent.children, []*part{sibling})
	r.note(from, "split off %s with %s", sibling.name, counted(len(children), (from.level+1).String()))
	return sibling
}

// peersOf returns all the switches, or all the groups, of a part's router.
func (r *routing) peersOf(p *part) []*part {
	router := r.cell.children[slices.IndexFunc(r.cell.children, func(router *part) bool { return router.kind == p.kind })]
	if p.level == switchLevel {
		return router.children
	}
	return router.groups()
}

func (r *routing) hasRoomForAnother(p *part) bool {
	configured := r.scales[p.kind].groups
	if p.level == switchLevel {
		configured = (configured-1)/r.settings.SwitchSize + 1
	}
	return len(r.peersOf(p)) < maxGrowth*configured
}

// splitIfOvergrown splits off up to half of a part that has served the request and grown too large. The granted nodes stay.
func (r *routing) splitIfOvergrown(parent, p *part) {
	usual := r.settings.SwitchSize
	if p.level == groupLevel {
		usual = r.scales[p.kind].largestGroup
	}
	if r.strategyOf(p) == None || len(p.children) <= maxGrowth*usual {
		return
	}
	others := slices.DeleteFunc(slices.Clone(p.children), func(child *part) bool {
		if child.level == groupLevel {
			return child.name == r.Hops[0].Name
		}
		_, isGranted := slices.BinarySearch(r.Nodes, child.node)
		return isGranted
	})
	// The order of a group's nodes is not stored, and so must not matter.
	slices.SortStableFunc(others, func(a, b *part) int { return int(a.node - b.node) })
	if shed := min(len(others), len(p.children)/2); shed >= usual {
		r.split(parent, p, others[len(others)-shed:])
	}
}

func (r *routing) note(p *part, format string, args ...any) {
	r.Changes = append(r.Changes, fmt.Sprintf("%s %s %s", p.level, p.name, fmt.Sprintf(format, args...)))
}

// shortList names only the first few, since a route is stored.
func shortList(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
