package state

import (
	"context"
	"database/sql"
	"encoding/json"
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
	return batch.All[struct{}](len(commits), s.transact(ctx, false, func(tx *sql.Tx) error {
		return makeChanges(tx, slices.Concat(commits...))
	}))
}

func makeChanges(tx *sql.Tx, changes []Change) error {
	if err := editRecords(tx, changes); err != nil {
		return err
	}
	var entries []Entry
	for _, change := range changes {
		if change.Entry != nil {
			entries = append(entries, *change.Entry)
		}
	}
	return appendEntries(tx, entries)
}

// editRecords passes its lists as JSON, so that any number of nodes takes two statements.
func editRecords(tx *sql.Tx, changes []Change) error {
	var names []string
	for _, change := range changes {
		if change.Edit != nil {
			names = append(names, change.Node)
		}
	}
	if len(names) == 0 {
		return nil
	}
	list, err := json.Marshal(names)
	if err != nil {
		return err
	}
	records := make(map[string]Record, len(names))
	const query = `SELECT name, record FROM nodes WHERE name IN (SELECT value FROM json_each(?))`
	if err := readRecords(tx, records, query, string(list)); err != nil {
		return err
	}
	for _, change := range changes {
		if change.Edit != nil {
			record := records[change.Node]
			change.Edit(&record)
			records[change.Node] = record
		}
	}
	edited, err := json.Marshal(records)
	if err != nil {
		return err
	}
	_, err = tx.Exec(`INSERT OR REPLACE INTO nodes (name, record) SELECT key, value FROM json_each(?)`, string(edited))
	if err != nil {
		return err
	}
	_, err = tx.Exec(`DELETE FROM nodes WHERE name IN (SELECT value FROM json_each(?)) AND record = '{}'`, string(list))
	return err
}
