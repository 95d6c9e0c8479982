package fence

import (
	"context"
	"errors"
	"sync"

	"github.com/napctl/napctl/internal/state"
)

// ErrOldEpoch refuses a command of a run that has lost the lock, or has taken the command back.
var ErrOldEpoch = errors.New("the run that asked for it has been overtaken")

// Epoch is a run's. It is safe for concurrent use.
type Epoch struct {
	// Store is nil where nothing is claimed. The number is then always zero.
	Store *state.Store
	// IsEmergency makes the number zero too, which no claim and no epoch holds back.
	IsEmergency bool

	mu     sync.Mutex
	number int
	// broken is set once a command that was given up on could not be taken back. Nothing more is sent.
	broken error
}

// Number returns the epoch to claim a command in, or why none may be sent any more.
func (e *Epoch) Number() (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.IsEmergency {
		return 0, e.broken
	}
	return e.number, e.broken
}

// End refuses from now on every command of an epoch that has not been claimed yet, and begins the next. Zero is for a new run.
func (e *Epoch) End(ctx context.Context, number int) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.Store == nil || e.number != number || e.broken != nil {
		return e.broken
	}
	var next int
	e.broken = e.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if number != 0 && ledger.Epoch != number {
			return nil, ErrOldEpoch
		}
		ledger.Epoch++
		next = ledger.Epoch
		return nil, nil
	})
	if e.broken == nil {
		e.number = next
	}
	return e.broken
}
