package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"
)

// ErrNotEmpty is Import's refusal to overwrite a state that is in use.
var ErrNotEmpty = errors.New("it is in use: it has been applied, or has leases, holds, a pause or adopted nodes")

// ImportOptions says what an import may overwrite.
type ImportOptions struct {
	Replace bool
}

// Import puts e in the place of the whole state, or changes nothing. Unless
// Replace is set, it refuses a state that is in use with ErrNotEmpty. The
// caller should hold the run lock. The journal is streamed, and other writers wait
// until all of it is stored.
//
// An emergency ends, and used plans stay used. If e is of the same site, lease
// IDs stay taken, and the journal stays unless e has one.
func (s *Store) Import(ctx context.Context, e *Export, options ImportOptions) error {
	if flaw := e.firstFlaw(); flaw != nil {
		return fmt.Errorf("the export is not valid: %w", flaw)
	}
	// A fault in the export is no failure of the store.
	var refusal error
	checked := *e
	if e.Journal != nil {
		checked.Journal = checkedJournal(e.Journal, &refusal)
	}
	err := s.backend.restore(ctx, &checked, options.Replace)
	return cmp.Or(refusal, s.failure(err))
}

// checkedJournal ends at the first entry that cannot be read or stored, and leaves the cause in refusal.
func checkedJournal(journal iter.Seq2[Entry, error], refusal *error) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		index := 0
		for entry, err := range journal {
			if flaw := checkEntry(index, entry); err == nil && flaw != nil {
				err = fmt.Errorf("the export is not valid: %w", flaw)
			}
			*refusal = err
			if !yield(entry, err) || err != nil {
				return
			}
			index++
		}
	}
}

func (e *Export) replacesJournal(old *Ledger) bool {
	return e.Journal != nil || e.Ledger.Site != old.Site
}

func (s Snapshot) inUse() bool {
	for _, record := range s.Nodes {
		if record.Adopted {
			return true
		}
	}
	return s.Ledger.Applied || len(s.Ledger.Leases) > 0 || len(s.Ledger.Holds) > 0 || s.Ledger.Pause != nil
}

func restoredLedger(ledger Ledger, old *Ledger) *Ledger {
	ledger.Emergency, ledger.GiveWay = nil, time.Time{}
	// A command of an earlier run must stay refused, or reckoned with.
	ledger.Epoch = max(ledger.Epoch, old.Epoch)
	for _, claim := range old.Claims {
		if !slices.ContainsFunc(ledger.Claims, claim.equals) {
			ledger.Claims = append(slices.Clip(ledger.Claims), claim)
		}
	}
	for _, lease := range ledger.Leases {
		ledger.LastLease = max(ledger.LastLease, lease.ID)
	}
	if ledger.Site == old.Site {
		ledger.LastLease = max(ledger.LastLease, old.LastLease)
	}
	// Another site's too, since a backup of that site may be imported next.
	used := map[string]time.Time{}
	maps.Copy(used, ledger.UsedPlans)
	maps.Copy(used, old.UsedPlans)
	ledger.UsedPlans = used
	return &ledger
}
