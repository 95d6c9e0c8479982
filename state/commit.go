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
	_, err := s.commits.Do(ctx, changes)
	return s.failure(err)
}

func (s *Store) commitTogether(ctx context.Context, commits [][]Change) []batch.Result[struct{}] {
	return batch.All[struct{}](len(commits), s.write(ctx, func(tx *sql.Tx) error {
		return makeChanges(tx, slices.Concat(commits...))
	}))
}

func makeChanges(tx *sql.Tx, changes []Change) error {
	if err := editRecords(tx, changes); err != nil {
		return err
	}
	var entries []Entry
	for _, change := range changes {
		if change.Entry != nil && change.Entry.Action != "" {
			entries = append(entries, *change.Entry)
		}
	}
	return appendEntries(tx, entries)
}
