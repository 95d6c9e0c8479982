package steering

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// maxDeals is how many candidates, under one part and at one site, may try for a deal. Each try looks
// at every sibling, so with no bound a hopeless request would take time in the square of the fleet.
const maxDeals = 8

// Request asks for nodes of one group.
type Request struct {
	// Kind is empty for any one kind.
	Kind string
	// Count is at least 1.
	Count int
	// Readings is by NodeID.
	Readings []Reading
}

// Grant is a request that was served.
type Grant struct {
	// Nodes were given, and Group is all the nodes of their group. Both are in order.
	Nodes, Group []fleet.NodeID
	// Hops are the router, the switch and the group.
	Hops []Hop
	// Changes says in clauses how the tree was rearranged.
	Changes []string
	// Refusals counts the candidates that could not serve it.
	Refusals int
}

// Hop is a part on a route. Index is what ranked the candidate, before any change.
type Hop struct {
	Level, Name string
	Index       float64
}

// routing is the state of one request as it descends the tree.
type routing struct {
	*Tree
	Request
	Grant
	refused map[*part]bool
	// freeAt has the free nodes of each kind at each site.
	freeAt map[partKey]int
}

// Route serves a request. An error means that the request is rejected, and the tree is then unchanged.
func (t *Tree) Route(request Request) (Grant, error) {
	if !slices.ContainsFunc(request.Readings, func(r Reading) bool { return r.Free && r.IsAvoided }) {
		return t.route(request)
	}
	elsewhere := request
	elsewhere.Readings = slices.Clone(request.Readings)
	for i, reading := range request.Readings {
		elsewhere.Readings[i].Free = reading.Free && !reading.IsAvoided
	}
	if grant, err := t.route(elsewhere); err == nil {
		return grant, nil
	}
	return t.route(request)
}

func (t *Tree) route(request Request) (Grant, error) {
	t.updateTallies(request.Readings)
	r := &routing{Tree: t, Request: request, refused: map[*part]bool{}, freeAt: map[partKey]int{}}
	var asked tally
	mostAtASite := 0
	for _, router := range r.candidates(t.cell) {
		asked = asked.plus(router.tally)
		for _, sw := range router.children {
			r.freeAt[siteOf(sw)] += sw.free
			mostAtASite = max(mostAtASite, r.freeAt[siteOf(sw)])
		}
	}
	switch {
	case asked.free < r.Count:
		return Grant{}, fmt.Errorf("it has %s free, not %d", counted(asked.free, "node"), r.Count)
	case mostAtASite < r.Count:
		return Grant{}, fmt.Errorf("it has %s free, but no more than %d at one site", counted(asked.free, "node"), mostAtASite)
	}
	rounds, weights := 1, t.weights
	if t.settings.Rejection == Recycle {
		rounds += t.settings.MaxRecycles
	}
	for ; rounds > 0 && !r.refused[t.cell]; rounds-- {
		t.steer(1 - asked.metrics().FreeCapacity)
		isServed := r.descend(t.cell)
		if isServed {
			return r.Grant, nil
		}
	}
	t.weights = weights
	return Grant{}, fmt.Errorf("it has %s free, but %s could not bring %d into one group (group_strategy %s, switch_strategy %s, rejection %s)",
		counted(asked.free, "node"), counted(r.Refusals, "candidate"), r.Count, t.settings.GroupStrategy, t.settings.SwitchStrategy, t.settings.Rejection)
}

func siteOf(p *part) partKey { return partKey{kind: p.kind, site: p.site} }

// candidates returns the children that have a free node and have not refused, from the highest index down.
func (r *routing) candidates(p *part) []*part {
	list := slices.DeleteFunc(slices.Clone(p.children), func(child *part) bool {
		return child.free == 0 || r.refused[child] || r.Kind != "" && child.kind != r.Kind
	})
	slices.SortStableFunc(list, func(a, b *part) int { return cmp.Compare(r.index(b), r.index(a)) })
	return list
}

// descend offers the request to the children of a part that has enough free nodes.
func (r *routing) descend(p *part) (isServed bool) {
	if p.level == groupLevel {
		r.Nodes = nodesOf(freeChildren(p)[:r.Count])
		return true
	}
	deals, list := map[string]int{}, r.candidates(p)
	for i, candidate := range list {
		// A site with too few free nodes is skipped, or it could hide a site that has enough.
		if candidate.level == switchLevel && r.freeAt[siteOf(candidate)] < r.Count {
			continue
		}
		if candidate.free < r.Count {
			deals[candidate.site]++
		}
		isServed = r.offer(p, candidate, deals[candidate.site] <= maxDeals)
		if isServed {
			return true
		}
		if r.settings.Rejection != HandBack {
			r.refused[p] = i == len(list)-1 && r.refused[candidate]
			return false
		}
	}
	r.refused[p] = true
	return false
}

// offer offers the request to one candidate. It undoes any deal that does not lead to a grant.
func (r *routing) offer(parent, candidate *part, mayDeal bool) (isServed bool) {
	index, server, undo := r.index(candidate), candidate, func() {}
	if candidate.free < r.Count {
		var d deal
		if mayDeal {
			d = r.negotiate(parent, candidate)
		}
		if len(d.loans) == 0 {
			r.refused[candidate], r.Refusals = true, r.Refusals+1
			return false
		}
		undo = r.checkpoint(parent)
		server = r.applyDeal(d, parent, candidate)
	}
	isServed = r.descend(server)
	if !isServed {
		r.refused[candidate] = r.refused[server]
		undo()
		return false
	}
	r.splitIfOvergrown(parent, server)
	if server.level == groupLevel {
		r.Group = nodesOf(server.children)
	}
	r.Hops = slices.Insert(r.Hops, 0, Hop{server.level.String(), server.name, index})
	return true
}

// checkpoint returns a function that restores a part and its children.
func (r *routing) checkpoint(parent *part) (undo func()) {
	before, changes, children := *parent, r.Changes, make([]part, len(parent.children))
	for i, child := range parent.children {
		children[i] = *child
	}
	return func() {
		*parent, r.Changes = before, changes
		for i, child := range parent.children {
			*child = children[i]
		}
	}
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
