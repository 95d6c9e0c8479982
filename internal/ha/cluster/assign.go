package cluster

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ha/groups"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Assign divides the groups among the members of a view, and writes the result if it has changed. Only the leader calls it.
func (m *Member) Assign(ctx context.Context, v *View, f *fleet.Fleet, all []groups.Group, roundRobin bool) error {
	shares := assignShares(v, f, all, roundRobin)
	m.mu.Lock()
	s := m.session
	isSame := s != nil && reflect.DeepEqual(s.membership.shares, shares)
	m.mu.Unlock()
	if s == nil {
		return ErrGone
	} else if isSame {
		return nil
	}
	text, _ := json.Marshal(shares) // It has only strings and numbers.
	return s.put(ctx, m.keys.shares(), string(text))
}

func assignShares(v *View, f *fleet.Fleet, all []groups.Group, roundRobin bool) map[string]Share {
	members := collect.Filter(v.Members, func(p Peer) bool { return !p.Refused })
	slices.SortFunc(members, func(a, b Peer) int { return fleet.CompareNames(a.Name, b.Name) })
	// givenTo maps the name of a group to the name of its member.
	givenTo, loads, turn := map[string]string{}, make([]int, len(members)), 0
	give := func(g groups.Group, member int) {
		givenTo[g.Name] = members[member].Name
		loads[member] += len(g.Nodes)
	}

	// Groups that only some members can reach go first, so that the other groups can even out the load.
	order := slices.Concat(
		collect.Filter(all, func(g groups.Group) bool { return g.Site != "" }),
		collect.Filter(all, func(g groups.Group) bool { return g.Site == "" }))
	for _, g := range order {
		owner := v.OwnerOf(f.Nodes[g.Nodes[0]].Name)
		member := slices.IndexFunc(members, func(p Peer) bool { return p.Name == owner && p.reaches(g.Site) })
		// A group stays with its owner, unless more than half of it would be beyond that member's fair share.
		if !roundRobin && member >= 0 && (2*loads[member]+len(g.Nodes))*len(members) <= 2*len(f.Nodes) {
			give(g, member)
		}
	}
	for _, g := range order {
		best := -1
		for i := range members {
			if member := (turn + i) % len(members); members[member].reaches(g.Site) && (best < 0 || !roundRobin && loads[member] < loads[best]) {
				best = member
			}
		}
		if best < 0 || givenTo[g.Name] != "" {
			continue
		}
		give(g, best)
		if roundRobin {
			turn = best + 1
		}
	}

	shares := map[string]Share{}
	for _, member := range members {
		var names []string
		var nodes []fleet.NodeID
		for _, g := range collect.Filter(all, func(g groups.Group) bool { return givenTo[g.Name] == member.Name }) {
			names, nodes = append(names, g.Name), append(nodes, g.Nodes...)
		}
		shares[member.Name] = Share{names, nodeset.Fold(f, nodes), len(nodes)}
	}
	return shares
}
