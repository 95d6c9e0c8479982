package state

import (
	"context"
	"database/sql"
	"slices"

	"github.com/napctl/napctl/internal/batch"
)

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

func (d *database) commit(ctx context.Context, changes []Change) error {
	return d.write(ctx, func(tx *sql.Tx) error { return makeChanges(tx, changes) })
}

func makeChanges(tx *sql.Tx, changes []Change) error {
	if err := editRecords(tx, changes); err != nil {
		return err
	}
	return appendEntries(tx, entriesOf(changes))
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
