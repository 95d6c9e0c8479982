package control

import (
	"cmp"
	"context"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
)

// Mark reports the nodes' power to their reported blocks, or else vouches for it until they can next be read. Unknown takes a
// mark back. It returns those of the nodes whose last read worked, where a mark is unlikely to last.
func (s *Site) Mark(ctx context.Context, ids []fleet.NodeID, power fleet.Power) (readable []fleet.NodeID, err error) {
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var (
		changes []state.Change
		mark    state.Mark
		keys    = recordKeys(s.Site, snapshot.Nodes)
	)
	if power != fleet.Unknown {
		mark = state.Mark{Power: power, By: s.User, Since: s.Now()}
	}
	isReported, errs := make([]bool, len(ids)), make([]error, len(ids))
	inParallel(len(ids), func(i int) { isReported[i], errs[i] = s.panel.Report(ctx, &s.Fleet.Nodes[ids[i]], power) })
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	for i, id := range ids {
		change := s.note(keys[id], "mark", power.String())
		if isReported[i] {
			// A monitor repeats itself every minute, and the next reading records any change.
			continue
		} else if record := snapshot.Nodes[keys[id]]; record.Unreadable == "" && record.LastSeen != fleet.Unknown {
			readable = append(readable, id)
		} else {
			change.Entry.Power = power
		}
		change.Edit = func(r *state.Record) { r.Mark, r.Updated = mark, s.Now() }
		changes = append(changes, change)
	}
	return readable, s.store.Commit(ctx, changes...)
}
