package caps

import (
	"cmp"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// usualStop is what the stop of a node with no stop_takes is given.
const usualStop = time.Minute

type leadKey struct {
	name  string
	watts fleet.Milliwatts
}

// lead is how long before its window a cap binds. It is the time that shedding takes with every node on, and the site's
// cap_margin. A lead that shrank as the nodes went off would start them again.
func (s *Source) lead(c planner.Cap) time.Duration {
	key := leadKey{c.Name, c.Watts}
	lead, isKnown := s.leads[key]
	if isKnown {
		return lead
	}
	for _, id := range c.Nodes {
		lead = max(lead, s.stopChains()[id])
	}
	lead += s.queueing(c) + s.site.Settings.CapMargin
	s.leads[key] = lead
	return lead
}

func stopTakes(node *fleet.Node) time.Duration {
	if node.AlwaysOn {
		return 0
	}
	return cmp.Or(node.StopTakes, usualStop) + node.Settle
}

// stopChains returns, by node, how long it takes to stop all that runs on the node, start its helpers, and stop it.
func (s *Source) stopChains() []time.Duration {
	if s.chains != nil {
		return s.chains
	}
	f, starts := s.site.Fleet, schedule.New(s.site)
	s.chains = make([]time.Duration, len(f.Nodes))
	passedOn, helpersTake := map[*fleet.Need]time.Duration{}, map[*fleet.Need]time.Duration{nil: 0}
	for _, id := range slices.Backward(f.RunOrder()) {
		node := &f.Nodes[id]
		if node.AlwaysOn {
			s.chains[id] = 0
			continue
		}
		if _, isKnown := helpersTake[node.OffNeeds]; !isKnown {
			helpersTake[node.OffNeeds] = starts.StartTakes(node.OffNeeds)
			for helper := range node.OffNeeds.Names() {
				helpersTake[node.OffNeeds] = max(helpersTake[node.OffNeeds], f.Nodes[helper].StartTakes+stopTakes(&f.Nodes[helper]))
			}
		}
		s.chains[id] += helpersTake[node.OffNeeds] + stopTakes(node)
		if s.chains[id] > passedOn[node.RunNeeds] {
			passedOn[node.RunNeeds] = s.chains[id]
			for needed := range node.RunNeeds.Names() {
				s.chains[needed] = max(s.chains[needed], s.chains[id])
			}
		}
	}
	return s.chains
}

// queueing is the longest that a stop may wait for its turn under a limit block.
func (s *Source) queueing(c planner.Cap) (longest time.Duration) {
	ratings, excess := s.Ratings(), -c.Watts
	for _, id := range c.Nodes {
		excess += ratings[id].On
	}
	for _, limit := range s.site.Limits {
		if limit.MaxStopping == 0 {
			continue
		}
		// The most stops are needed if the nodes that draw least are shed.
		ids := collect.Filter(limit.Nodes, func(id fleet.NodeID) bool { return nodeset.Has(c.Nodes, id) })
		extra := func(id fleet.NodeID) fleet.Milliwatts { return ratings[id].On - ratings[id].Off }
		slices.SortFunc(ids, func(a, b fleet.NodeID) int { return cmp.Compare(extra(a), extra(b)) })
		stops, slowest := 0, time.Duration(0)
		for left := excess; left > 0 && stops < len(ids); stops++ {
			left -= extra(ids[stops])
		}
		for _, id := range ids {
			slowest = max(slowest, stopTakes(&s.site.Fleet.Nodes[id]))
		}
		longest = max(longest, time.Duration(max(stops-1, 0)/limit.MaxStopping)*slowest)
	}
	return longest
}
