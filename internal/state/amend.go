package state

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/napctl/napctl/internal/util/batch"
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

func (s *Store) readLedgerOnce(ctx context.Context, calls []struct{}) []batch.Result[*Ledger] {
	ledger, err := s.backend.ledger(ctx)
	results := batch.All[*Ledger](len(calls), err)
	for i := 0; err == nil && i < len(results); i++ {
		results[i].Value = ledger
	}
	return results
}
