package state

import (
	"context"
	"database/sql"
)

func (d *database) export(ctx context.Context, options ExportOptions) (e Export, err error) {
	err = d.read(ctx, func(tx *sql.Tx) (err error) {
		if e.Snapshot, err = d.readSnapshot(tx); err != nil {
			return err
		}
		if e.Notes, err = readAllNotes(tx); err != nil || options.WithoutJournal {
			return err
		}
		reader, err := d.newJournalReader(ctx, tx)
		e.Journal = sequence(reader.eachEntry)
		return err
	})
	return e, err
}

func (d *database) restore(ctx context.Context, e *Export, replace bool) error {
	return d.write(ctx, func(tx *sql.Tx) error {
		old, err := d.readSnapshot(tx)
		if err != nil {
			return err
		}
		if !replace && old.inUse() {
			return ErrNotEmpty
		}
		if e.replacesJournal(old.Ledger) {
			if _, err := tx.Exec(`DELETE FROM journal; UPDATE journal_edition SET number = number + 1`); err != nil {
				return err
			}
		}
		if _, err := tx.Exec(`DELETE FROM notes; DELETE FROM nodes; UPDATE nodes_total SET checksum = 0`); err != nil {
			return err
		}
		if _, err := d.catchUpWrites(tx); err != nil {
			return err
		}
		if err := writeLedger(tx, restoredLedger(*e.Ledger, old.Ledger)); err != nil {
			return err
		}
		if err := putNotes(tx, e.Notes); err != nil {
			return err
		}
		changes := make([]Change, 0, len(e.Nodes))
		for name, record := range e.Nodes {
			changes = append(changes, Change{Node: name, Edit: func(r *Record) { *r = record }})
		}
		if err := editRecords(tx, changes); err != nil || e.Journal == nil {
			return err
		}
		return insertEntries(tx, e.Journal)
	})
}
