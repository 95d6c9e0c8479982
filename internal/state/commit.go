package state

import (
	"context"
	"slices"

	"github.com/napctl/napctl/internal/util/batch"
)

// Change is an edit to a node's record, a journal entry, or both.
type Change struct {
	Node string
	// Edit is given the stored record. It may be called more than once. A record
	// that it leaves zero is removed.
	Edit func(*Record)
	// Entry is read once every Edit has run, so that one may fill it in. Without
	// an Action it is left out.
	Entry *Entry
}

// Commit makes all of the changes, in order, or none. They are on disk when it returns.
func (s *Store) Commit(ctx context.Context, changes ...Change) error {
	if len(changes) == 0 {
		return nil
	}
	_, err := inBatch(ctx, &s.commits, changes)
	return s.failure(err)
}

func (s *Store) commitTogether(ctx context.Context, commits [][]Change) []batch.Result[struct{}] {
	return batch.All[struct{}](len(commits), s.backend.commit(ctx, slices.Concat(commits...)))
}

func editsByNode(changes []Change) map[string][]func(*Record) {
	edits := map[string][]func(*Record){}
	for _, change := range changes {
		if change.Edit != nil {
			edits[change.Node] = append(edits[change.Node], change.Edit)
		}
	}
	return edits
}

func entriesOf(changes []Change) (entries []Entry) {
	for _, change := range changes {
		if change.Entry != nil && change.Entry.Action != "" {
			entries = append(entries, *change.Entry)
		}
	}
	return entries
}
