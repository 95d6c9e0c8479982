package workspace

import (
	"context"
	"errors"

	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Entry returns the journal entry for something that was done, to a node or with no node to the site.
func (w *Workspace) Entry(node string, action state.Action, detail string) state.Change {
	return state.Change{Node: node, Entry: &state.Entry{
		Time: w.Now(), User: w.User, Command: w.Command, Node: node, Action: action, Event: state.Done, Detail: detail,
	}}
}

func (w *Workspace) Entries(nodes []string, action state.Action, detail string) []state.Change {
	changes, now := make([]state.Change, len(nodes)), w.Now()
	for i, node := range nodes {
		changes[i] = w.Entry(node, action, detail)
		changes[i].Entry.Time = now
	}
	return changes
}

// Journal is for a change to a device that is no step.
func (w *Workspace) Journal(ctx context.Context, node string, action state.Action, detail string, do func() error) error {
	begun := w.Entry(node, action, detail)
	begun.Entry.Event = state.Begun
	if err := w.Store.Commit(ctx, begun); err != nil {
		return err
	}
	err := do()
	ended := w.Entry(node, action, phrase.OfError(err))
	if err != nil {
		ended.Entry.Event = state.Failed
	}
	return errors.Join(err, w.Store.Commit(context.WithoutCancel(ctx), ended))
}
