package state

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
)

func (d *database) amend(ctx context.Context, edit func(*Ledger) ([]Change, error)) error {
	var (
		writes  int64
		refusal error
	)
	err := d.write(ctx, func(tx *sql.Tx) error {
		ledger, err := readLedger(tx)
		if err != nil {
			return err
		}
		if isBackup, err := d.catchUpWrites(tx); err != nil {
			return err
		} else if isBackup {
			ledger.Home.File = 0
			if err := writeLedger(tx, ledger); err != nil {
				return err
			}
		}
		// A refusal undoes nothing but the edit.
		var changes []Change
		changes, refusal = edit(ledger)
		if refusal != nil {
			return nil //nolint:nilerr // It is returned below.
		}
		if err := writeLedger(tx, ledger); err != nil {
			return err
		}
		if err := tx.QueryRow(`SELECT number FROM ledger_writes`).Scan(&writes); err != nil {
			return err
		}
		return makeChanges(tx, changes)
	})
	if err == nil && writes > 0 {
		d.markWrites(writes)
	}
	return cmp.Or(refusal, err)
}

func readLedger(tx *sql.Tx) (*Ledger, error) {
	var (
		stored row
		ledger Ledger
	)
	if err := tx.QueryRow(`SELECT checksum, ledger FROM site`).Scan(&stored.checksum, &stored.text); err != nil {
		return nil, err
	}
	if err := decodeRow("the ledger", stored, &ledger); err != nil {
		return nil, err
	}
	return &ledger, nil
}

func writeLedger(tx *sql.Tx, ledger *Ledger) error {
	text, err := json.Marshal(ledger)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(`UPDATE site SET checksum = ?1, ledger = ?2 WHERE ledger <> ?2`, checksum("", text), string(text)); err != nil {
		return err
	}
	_, err = tx.Exec(`UPDATE ledger_writes SET number = number + 1 WHERE changes() > 0`)
	return err
}

// ledgerCache is the ledger as it was last read.
type ledgerCache struct {
	checksum int64
	ledger   *Ledger
}

func (d *database) ledger(ctx context.Context) (*Ledger, error) {
	err := d.read(ctx, func(tx *sql.Tx) error {
		var sum int64
		if err := tx.QueryRow(`SELECT checksum FROM site`).Scan(&sum); err != nil {
			return err
		}
		if d.cached.ledger != nil && sum == d.cached.checksum {
			return nil
		}
		ledger, err := readLedger(tx)
		d.cached = ledgerCache{sum, ledger}
		return err
	})
	return d.cached.ledger, err
}
