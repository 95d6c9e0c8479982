package ledger

import (
	"cmp"
	"context"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

// Adopt gives napctl the right to stop the nodes, or takes it away. It returns
// those for which that is a change. always_on nodes are passed over.
func Adopt(ctx context.Context, w *workspace.Workspace, ids []fleet.NodeID, adopted bool) ([]fleet.NodeID, error) {
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var (
		changed []fleet.NodeID
		changes []state.Change
		action  = state.ActionAdopt
	)
	if !adopted {
		action = state.ActionUnadopt
	}
	keys := nodestate.RecordKeys(w.Config, snapshot.Nodes)
	for _, id := range ids {
		node, record := &w.Config.Fleet.Nodes[id], snapshot.Nodes[keys[id]]
		nodestate.AdoptByDiscovery(w.Config, node, &record)
		if record.Replaced == "" && (adopted && (node.AlwaysOn || nodestate.IsAdopted(record, node)) || !adopted && !record.Adopted) {
			continue
		}
		change := w.Entry(keys[id], action, "")
		change.Edit = func(r *state.Record) {
			nodestate.SetAdopted(r, node, adopted && !node.AlwaysOn)
			r.Replaced, r.Disowned = "", !adopted && len(node.Discoveries) > 0
		}
		changed, changes = append(changed, id), append(changes, change)
	}
	return changed, w.Store.Commit(ctx, changes...)
}

// Mark reports the nodes' power to their reported blocks, or else vouches for it until they can next be read. Unknown takes a
// mark back. It returns those of the nodes whose last read worked, where a mark is unlikely to last.
func Mark(ctx context.Context, w *workspace.Workspace, d *devices.Devices, ids []fleet.NodeID, power fleet.Power) (readable []fleet.NodeID, err error) {
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var (
		changes []state.Change
		mark    state.Mark
		keys    = nodestate.RecordKeys(w.Config, snapshot.Nodes)
	)
	if power != fleet.Unknown {
		mark = state.Mark{Power: power, By: w.User, Since: w.Now()}
	}
	isReported, errs := make([]bool, len(ids)), make([]error, len(ids))
	observe.InParallel(len(ids), func(i int) { isReported[i], errs[i] = d.Report(ctx, &w.Config.Fleet.Nodes[ids[i]], power) })
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	for i, id := range ids {
		change := w.Entry(keys[id], state.ActionMark, power.String())
		if isReported[i] {
			// A monitor repeats itself every minute, and the next reading records any change.
			continue
		} else if record := snapshot.Nodes[keys[id]]; record.Unreadable == "" && record.LastSeen != fleet.Unknown {
			readable = append(readable, id)
		} else {
			change.Entry.Power = power
		}
		change.Edit = func(r *state.Record) { r.Mark, r.Updated = mark, w.Now() }
		changes = append(changes, change)
	}
	return readable, w.Store.Commit(ctx, changes...)
}
