package state

import (
	"context"
	"database/sql"
	"time"
)

const (
	entryColumns  = `time, user, command, node, action, event, detail, power`
	selectEntries = `SELECT ` + entryColumns + ` FROM journal WHERE time >= ?1 AND time < ?2 ORDER BY id`
	// The recursion hops through the index from node to node, where GROUP BY would read all of the past.
	selectPowerEntries = `
		WITH RECURSIVE known (name) AS (
			SELECT min(node) FROM journal WHERE power <> 0
			UNION ALL
			SELECT (SELECT min(node) FROM journal WHERE power <> 0 AND node > name) FROM known WHERE name IS NOT NULL
		)
		SELECT ` + entryColumns + ` FROM journal WHERE id IN (
			SELECT (
				SELECT id FROM journal WHERE power <> 0 AND node = name AND time < ?1 ORDER BY time DESC, id DESC LIMIT 1
			) FROM known
			UNION ALL
			SELECT id FROM known CROSS JOIN journal WHERE power <> 0 AND node = name AND time >= ?1 AND time < ?2
		) ORDER BY time, id`
	// Pruning goes in rounds, so that a first one on a long history keeps no other writer waiting.
	selectPrunable = `
		SELECT id FROM journal AS old WHERE time < ?1 AND (power = 0 OR id <> (
			SELECT id FROM journal WHERE power <> 0 AND node = old.node AND time < ?1 ORDER BY time DESC, id DESC LIMIT 1
		)) LIMIT 10000`
)

func (d *database) journal(ctx context.Context, query JournalQuery) (entries []Entry, err error) {
	err = d.read(ctx, func(tx *sql.Tx) error {
		entries, err = readEntries(tx, query)
		return err
	})
	return entries, err
}

func readEntries(tx *sql.Tx, query JournalQuery) ([]Entry, error) {
	statement := selectEntries
	if query.WithPower {
		statement = selectPowerEntries
	}
	if query.Until.IsZero() {
		query.Until = latest
	}
	var entries []Entry
	err := eachRow(tx, func(rows *sql.Rows) error {
		var (
			e     Entry
			nanos int64
		)
		err := rows.Scan(&nanos, &e.User, &e.Command, &e.Node, &e.Action, &e.Event, &e.Detail, &e.Power)
		e.Time = time.Unix(0, nanos).UTC()
		entries = append(entries, e)
		return err
	}, statement, nanoseconds(query.Since), nanoseconds(query.Until))
	return entries, err
}

func appendEntries(tx *sql.Tx, entries []Entry) error {
	insert, err := tx.Prepare(`INSERT INTO journal (` + entryColumns + `) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	for _, e := range entries {
		if _, err := insert.Exec(nanoseconds(e.Time), e.User, e.Command, e.Node, e.Action, string(e.Event), e.Detail, e.Power); err != nil {
			return err
		}
	}
	return nil
}

func (d *database) prune(ctx context.Context, before time.Time) error {
	for {
		var prunable bool
		err := d.read(ctx, func(tx *sql.Tx) error {
			return tx.QueryRow(`SELECT EXISTS (`+selectPrunable+`)`, nanoseconds(before)).Scan(&prunable)
		})
		if err != nil || !prunable {
			return err
		}
		err = d.write(ctx, func(tx *sql.Tx) error {
			_, err := tx.Exec(`DELETE FROM journal WHERE id IN (`+selectPrunable+`)`, nanoseconds(before))
			return err
		})
		if err != nil {
			return err
		}
	}
}
