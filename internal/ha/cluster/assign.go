package cluster

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ha/groups"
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
	members := slices.DeleteFunc(slices.Clone(v.Members), func(p Peer) bool { return p.Refused })
	slices.SortFunc(members, func(a, b Peer) int { return fleet.CompareNames(a.Name, b.Name) })
	given, loads, turn := make([][]int, len(members)), make([]int, len(members)), 0
	// Groups that only some members can reach go first, so that the other groups can even out the load.
	var order, anywhere []int
	for g := range all {
		if all[g].Site != "" {
			order = append(order, g)
		} else {
			anywhere = append(anywhere, g)
		}
	}
	order = append(order, anywhere...)
	give := func(g, member int) {
		given[member], loads[member] = append(given[member], g), loads[member]+len(all[g].Nodes)
	}
	if !roundRobin {
		order = slices.DeleteFunc(order, func(g int) bool {
			owner := v.OwnerOf(f.Nodes[all[g].Nodes[0]].Name)
			member := slices.IndexFunc(members, func(p Peer) bool { return p.Name == owner && p.reaches(all[g].Site) })
			// A group stays with its owner, unless more than half of it would be beyond that member's fair share.
			stays := member >= 0 && (2*loads[member]+len(all[g].Nodes))*len(members) <= 2*len(f.Nodes)
			if stays {
				give(g, member)
			}
			return stays
		})
	}
	for _, g := range order {
		best := -1
		for i := range members {
			if member := (turn + i) % len(members); members[member].reaches(all[g].Site) && (best < 0 || !roundRobin && loads[member] < loads[best]) {
				best = member
			}
		}
		if best < 0 {
			continue
		}
		give(g, best)
		if roundRobin {
			turn = best + 1
		}
	}
	shares := map[string]Share{}
	for member, list := range given {
		var (
			names []string
			nodes []fleet.NodeID
		)
		for _, g := range slices.Sorted(slices.Values(list)) {
			names, nodes = append(names, all[g].Name), append(nodes, all[g].Nodes...)
		}
		shares[members[member].Name] = Share{names, nodeset.Fold(f, nodes), len(nodes)}
	}
	return shares
}
