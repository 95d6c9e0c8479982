package state

import (
	"context"
	"database/sql"
	"iter"
	"time"
)

// Pruning goes in rounds, so that a first one on a long history keeps no other writer waiting.
const selectPrunable = `
	SELECT id FROM journal AS old WHERE time < ?1 AND (power = 0 OR id <> (
		SELECT id FROM journal WHERE power <> 0 AND node = old.node AND time < ?1 ORDER BY time DESC, id DESC LIMIT 1
	)) LIMIT 10000`

func appendEntries(tx *sql.Tx, entries []Entry) error { return insertEntries(tx, sequenceOf(entries)) }

func insertEntries(tx *sql.Tx, entries iter.Seq2[Entry, error]) error {
	insert, err := tx.Prepare(`INSERT INTO journal (time, user, command, node, action, event, detail, power) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	for e, err := range entries {
		if err != nil {
			return err
		}
		if _, err := insert.Exec(nanoseconds(e.Time), e.User, e.Command, e.Node, e.Action, string(e.Event), e.Detail, int64(e.Power)); err != nil {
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
