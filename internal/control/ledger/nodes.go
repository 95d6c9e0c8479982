package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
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

// ForgetNodes drops all that the state has of some nodes that have left the configuration, except for their history.
func ForgetNodes(ctx context.Context, w *workspace.Workspace, lists []string) ([]string, error) {
	names, err := nodeset.Expand(lists)
	if err != nil {
		return nil, err
	}
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return names, w.Store.Amend(ctx, func(ledger *state.Ledger) (changes []state.Change, _ error) {
		claimed := collect.Set(append(dropFromHolds(ledger, collect.Set(names)), dropFromLeases(ledger, func(_ *state.Lease, name string) bool {
			_, found := slices.BinarySearchFunc(names, name, fleet.CompareNames)
			return found
		})...))
		for _, name := range names {
			if _, found := w.Config.Resolve(name); found {
				return nil, fmt.Errorf("%s is still in the configuration, as a node or in a moved block; only a node that has left it can be forgotten", name)
			}
			if _, found := snapshot.Nodes[name]; !found && !claimed[name] {
				if nodeset.IsSelector(name) {
					return nil, fmt.Errorf("%q names nothing to forget: a node that has left the configuration has no tag or rack, so give its name", name)
				}
				return nil, fmt.Errorf("the state has no node named %s", name)
			}
			change := w.Entry(name, state.ActionForget, "")
			change.Edit = ClearRecord
			changes = append(changes, change)
		}
		return changes, nil
	})
}

// Unfence drops the fences of a member or of another process, on a person's word that it will send nothing. It returns their nodes.
func Unfence(ctx context.Context, w *workspace.Workspace, by string) ([]string, error) {
	nodes, err := DropClaims(ctx, w, func(c state.Claim) bool { return c.By == by }, "cleared by hand")
	if err == nil && len(nodes) == 0 {
		err = fmt.Errorf("%.80q has no claim; `napctl status --members` lists the fences", by)
	}
	return nodes, err
}

// DropClaims removes the claims for which isOver is true, and returns their nodes.
func DropClaims(ctx context.Context, w *workspace.Workspace, isOver func(state.Claim) bool, why string) (nodes []string, err error) {
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) (changes []state.Change, _ error) {
		nodes = nil
		for _, c := range collect.Filter(ledger.Claims, isOver) {
			nodes, changes = append(nodes, c.Nodes...), append(changes, w.Entries(c.Nodes, state.ActionUnfence, phrase.WithReason(c.By+"'s "+c.Action, why))...)
		}
		ledger.Claims = slices.DeleteFunc(ledger.Claims, isOver)
		return changes, nil
	})
	slices.SortFunc(nodes, fleet.CompareNames)
	return slices.Compact(nodes), err
}

// ClearRecord is the edit that forgets a node.
func ClearRecord(r *state.Record) { *r = state.Record{} }
