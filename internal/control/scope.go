package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/state"
)

// scope is the nodes whose devices an observation reads. The others are as they were last seen. nil stands for all.
type scope map[fleet.NodeID]bool

// scopeOf adds to some nodes all that their status depends on: their supplies and their run needs.
func scopeOf(f *fleet.Fleet, ids []fleet.NodeID) scope {
	in, seen := scope{}, map[*fleet.Need]bool{}
	for waiting := slices.Clone(ids); len(waiting) > 0; waiting = waiting[1:] {
		if id := waiting[0]; !in[id] {
			in[id] = true
			for _, need := range []*fleet.Need{f.Nodes[id].PoweredBy, f.Nodes[id].RunNeeds} {
				if !seen[need] {
					seen[need], waiting = true, slices.AppendSeq(waiting, need.Names())
				}
			}
		}
	}
	return in
}

func (s scope) has(id fleet.NodeID) bool { return s == nil || s[id] }

// recallOthers adds to known the last reading of each node outside the scope.
func (s scope) recallOthers(f *fleet.Fleet, records []state.Record, known map[fleet.NodeID]panel.Probe) {
	for i, record := range records {
		id := fleet.NodeID(i)
		if _, isKnown := known[id]; isKnown || s.has(id) {
			continue
		}
		if record.LastSeen == fleet.Unknown && len(f.Nodes[id].Devices) > 0 {
			record.Unreadable = cmp.Or(record.Unreadable, neverRead)
		}
		known[id] = recalledProbe(&f.Nodes[id], record)
	}
}

// OnlyNodes returns the nodes that host lists name, or nil if there is no list or a name is no node's.
// Such a name may be that of a VM, which any host could have.
func OnlyNodes(f *fleet.Fleet, lists []string) []fleet.NodeID {
	if ids, err := FindNodes(f, lists...); err == nil && len(ids) > 0 {
		return ids
	}
	return nil
}

// ObserveNodes is Observe for showing some nodes, and reads no more than that takes. It is no basis for a plan.
func (s *Site) ObserveNodes(ctx context.Context, ids []fleet.NodeID) (*Observation, error) {
	o, err := s.observe(ctx, ctx, scopeOf(s.Fleet, ids))
	if err == nil {
		o.shown = ids
	}
	return o, err
}

// needsQueues reports whether a scheduler has a say in the status of any node of a scope.
func (s *Site) needsQueues(in scope) bool {
	for id := range in {
		if s.schedulerOf[id] != nil || s.powerSaverOf[id] != nil {
			return true
		}
	}
	return in == nil
}
