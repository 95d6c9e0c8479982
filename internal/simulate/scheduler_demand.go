package simulate

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/providers"
)

// nodeKinds groups a system's nodes by their size. The nodes of one kind are alike to the jobs.
type nodeKinds struct {
	pools [][]fleet.NodeID
	// poolOf is by node, over the whole fleet.
	poolOf []int
	// cheapestFirst has all of the system's nodes, in the order of their idle watts.
	cheapestFirst []fleet.NodeID
}

func (s *scheduler) updateKinds() {
	if slices.Equal(s.kindsOf, s.Nodes) {
		return
	}
	k, positions := nodeKinds{poolOf: make([]int, len(s.sizes)), cheapestFirst: slices.Clone(s.Nodes)}, map[resources]int{}
	for _, id := range s.Nodes {
		position, isKnown := positions[s.sizes[id]]
		if !isKnown {
			position, k.pools = len(k.pools), append(k.pools, nil)
			positions[s.sizes[id]] = position
		}
		k.pools[position], k.poolOf[id] = append(k.pools[position], id), position
	}
	nodes := s.run.fleet.Nodes
	slices.SortStableFunc(k.cheapestFirst, func(a, b fleet.NodeID) int { return cmp.Compare(nodes[a].Watts, nodes[b].Watts) })
	s.kinds, s.kindsOf = k, s.Nodes
}

// readiestFirst returns the nodes in the order in which waiting jobs count on them.
func (s *scheduler) readiestFirst() []fleet.NodeID {
	var shared, idle, starting, off, faulty []fleet.NodeID
	for _, id := range s.kinds.cheapestFirst {
		switch m := &s.run.machines[id]; {
		case m.load > 0 && s.freeOn(id)[cores] == 0:
		case m.load > 0:
			shared = append(shared, id)
		case m.state == providers.On:
			idle = append(idle, id)
		case m.hasFailedToStart || m.readFailures > 0:
			faulty = append(faulty, id)
		case m.state == providers.Starting:
			starting = append(starting, id)
		default:
			off = append(off, id)
		}
	}
	return slices.Concat(shared, idle, starting, off, faulty)
}

// demand packs the waiting jobs into the room that the system would have with every node on. It asks for as many nodes of each
// kind as then have jobs, and leaves the choice among them to the planner. A job that does not fit yet holds the room that it can use.
func (s *scheduler) demand() (quotas []sources.Quota, nodes int) {
	s.updateKinds()
	all, counts, unused := s.spaceOn(s.readiestFirst(), s.free), make([]int, len(s.kinds.pools)), 0
	for _, id := range s.Nodes {
		if s.hasJobs(id) {
			counts[s.kinds.poolOf[id]]++
		} else if s.run.machines[id].load == 0 {
			unused++
		}
	}
	// passed counts the first nodes that have no room left for a shape, so that a long queue does not search them again.
	passed := map[shape]int{}
	for _, j := range s.queue {
		if nodes == unused {
			break
		}
		first := passed[j.request.shape]
		for first < len(all.nodes) && all.tasksOn(all.nodes[first], j.request.shape) == 0 {
			first++
		}
		passed[j.request.shape] = first
		grants, _ := space{all.nodes[first:], all.free, all.sizes}.find(j.request)
		for _, g := range grants {
			if all.free[g.node] == all.sizes[g.node] {
				counts[s.kinds.poolOf[g.node]]++
				nodes++
			}
		}
		all.take(grants)
	}
	for i, pool := range s.kinds.pools {
		if counts[i] > 0 {
			name := s.Name + ": waiting jobs" + phrase.If(i > 0, " "+strconv.Itoa(i+1))
			quotas = append(quotas, sources.Quota{Name: name, Pool: pool, Count: counts[i], Priority: s.run.config.Management.PriorityOf(s.Name, "")})
		}
	}
	return quotas, nodes
}
