package ledger

import (
	"context"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
)

// Unquarantine lets nodes be started again. It returns those that were in quarantine.
func Unquarantine(ctx context.Context, w *workspace.Workspace, lists []string) ([]string, error) {
	ids, err := observe.Find(ctx, w, lists...)
	if err != nil {
		return nil, NamesError{Err: err}
	}
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	keys := nodestate.RecordKeys(w.Config, snapshot.Nodes)
	cleared := collect.Filter(ids, func(id fleet.NodeID) bool { return snapshot.Nodes[keys[id]].Quarantine != "" })
	return w.Config.Fleet.Names(cleared), w.Store.Commit(ctx, collect.Map(cleared, func(id fleet.NodeID) state.Change { return EndQuarantine(w, keys[id], "") })...)
}

// EndQuarantine returns the change that clears a node. It journals nothing for a node that is clear already.
func EndQuarantine(w *workspace.Workspace, node, reason string) state.Change {
	change := w.Entry(node, "", reason)
	change.Edit = func(r *state.Record) {
		change.Entry.Action = ""
		if r.Quarantine != "" {
			change.Entry.Action = state.ActionUnquarantine
			nodestate.EndQuarantine(r)
		}
	}
	return change
}
