package nodestate

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

// NoteHooks records how some hooks have ended. The next run tries again after a first failure, and later failures have a back-off.
func NoteHooks(w *workspace.Workspace, b *state.Backoff, node *fleet.Node, failure error, now time.Time) {
	if failure == nil {
		*b = state.Backoff{}
		return
	}
	backOff(w, b, node, failure, now)
	b.Until = time.Time{}
	if b.Count > 1 {
		b.Until = now.Add(BackoffAfter(b.Count - 2)).UTC()
	}
}

// noteOffForHooks has the node's hooks put it back into service once it is on again.
func noteOffForHooks(r *state.Record, node *fleet.Node) {
	toUndo := r.Hooks.ToUndo
	r.Hooks = state.Hooks{}
	if node.HasHooks() {
		r.Hooks = state.Hooks{ToUndo: toUndo, WasOff: true}
	}
}
