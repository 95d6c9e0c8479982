package state

import (
	"context"
	"database/sql"
	"strings"
)

// Snapshot reads the whole state but the journal and the notes, and checks that
// it is just what was written. Its cost does not grow with the journal.
func (s *Store) Snapshot(ctx context.Context) (Snapshot, error) {
	snapshot, err := s.backend.snapshot(ctx)
	return snapshot, s.failure(err)
}

func (d *database) snapshot(ctx context.Context) (snapshot Snapshot, err error) {
	err = d.read(ctx, func(tx *sql.Tx) error {
		snapshot, err = d.readSnapshot(tx)
		return err
	})
	return snapshot, err
}

func (d *database) readSnapshot(tx *sql.Tx) (Snapshot, error) {
	// Checksums cannot see damage that hides a row only from a search by its name.
	var verdict string
	if err := tx.QueryRow(`PRAGMA integrity_check(nodes)`).Scan(&verdict); err != nil {
		return Snapshot{}, err
	}
	if verdict != "ok" {
		complaint, _, _ := strings.Cut(strings.TrimPrefix(verdict, "*** in database main ***\n"), "\n")
		return Snapshot{}, damage(complaint)
	}
	ledger, err := readLedger(tx)
	if err != nil {
		return Snapshot{}, err
	}
	nodes, err := d.records.readAll(tx)
	if err != nil {
		return Snapshot{}, err
	}
	return Snapshot{Ledger: ledger, Nodes: nodes}, nil
}
