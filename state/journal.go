package state

import (
	"context"
	"database/sql"
	"math"
	"time"
)

// JournalQuery picks entries. The zero value picks all.
type JournalQuery struct {
	// Since is included and Until is not. A zero time is no bound.
	Since, Until time.Time
	// WithPower picks only entries with Power set, and adds each node's newest
	// one before Since: all that is needed to know its power throughout.
	WithPower bool
}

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

// The journal counts nanoseconds in 64 bits, which reach from 1678 to 2262.
var earliest, latest = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)

func nanoseconds(t time.Time) int64 {
	switch {
	case t.Before(earliest):
		return math.MinInt64
	case t.After(latest):
		return math.MaxInt64
	default:
		return t.UnixNano()
	}
}

// Journal returns entries in the order in which they were written or, with
// WithPower, in order of time.
func (s *Store) Journal(ctx context.Context, query JournalQuery) ([]Entry, error) {
	entries, err := s.backend.journal(ctx, query)
	return entries, s.failure(err)
}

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

// Prune removes the journal's entries from before a time, except for each
// node's newest one with Power set, which gives its power at that time. With
// nothing to remove it only reads, and about one entry for each node.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	return s.failure(s.backend.prune(ctx, before))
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
