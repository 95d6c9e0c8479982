package observe

import (
	"cmp"
	"context"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/devices"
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
func (s scope) recallOthers(f *fleet.Fleet, records []state.Record, known map[fleet.NodeID]devices.Probe) {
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

// ObserveNodes is Observe for showing some nodes, and reads no more than that takes. It is no basis for a plan.
func (ob *Observer) ObserveNodes(ctx context.Context, ids []fleet.NodeID) (*Observation, error) {
	o, err := ob.observeWithin(ctx, ctx, scopeOf(ob.workspace.Config.Fleet, ids))
	if err == nil {
		o.shown = ids
	}
	return o, err
}
