package state

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"strings"

	"github.com/napctl/napctl/internal/batch"
)

func newLedger() *Ledger { return &Ledger{Site: strings.ToLower(rand.Text()[:16])} }

// Ledger reads the ledger. It is cheap while nothing has changed, so it may be
// polled; the caller must not alter what it gets.
func (s *Store) Ledger(ctx context.Context) (*Ledger, error) {
	ledger, err := inBatch(ctx, &s.ledgerReads, struct{}{})
	return ledger, s.failure(err)
}

// Amend changes the ledger and makes the changes that edit returns, all at once
// or not at all. No other writer comes between edit's reading and the writing.
// An error from edit is returned as it is. edit may be called more than once,
// and must not use the store.
func (s *Store) Amend(ctx context.Context, edit func(*Ledger) ([]Change, error)) error {
	var refusal error
	err := s.backend.amend(ctx, func(ledger *Ledger) (changes []Change, _ error) {
		changes, refusal = edit(ledger)
		return changes, refusal
	})
	if refusal != nil {
		return refusal
	}
	return s.failure(err)
}

func (d *database) amend(ctx context.Context, edit func(*Ledger) ([]Change, error)) error {
	return d.write(ctx, func(tx *sql.Tx) error {
		ledger, err := readLedger(tx)
		if err != nil {
			return err
		}
		changes, err := edit(ledger)
		if err != nil {
			return err
		}
		if err := writeLedger(tx, ledger); err != nil {
			return err
		}
		return makeChanges(tx, changes)
	})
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
	_, err = tx.Exec(`UPDATE site SET checksum = ?1, ledger = ?2 WHERE ledger <> ?2`, checksum("", text), string(text))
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

func (s *Store) readLedgerOnce(ctx context.Context, calls []struct{}) []batch.Result[*Ledger] {
	ledger, err := s.backend.ledger(ctx)
	results := batch.All[*Ledger](len(calls), err)
	for i := 0; err == nil && i < len(results); i++ {
		results[i].Value = ledger
	}
	return results
}
