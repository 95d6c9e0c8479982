package control

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/control/internal/fence"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/wait"
)

// Run is a site whose run lock is held. Nothing else can switch a node.
type Run struct {
	*Site
	// Unlock ends the run. It may be called more than once.
	Unlock func()
	// emergency names the run in the ledger, if it has taken over.
	emergency string
	epoch     *fence.Epoch
}

// Lock takes the run lock, and waits at most patience for it. It leaves the lock to an administrator who has asked for it with LockAhead.
func (s *Site) Lock(ctx context.Context, patience time.Duration) (*Run, error) {
	for deadline := time.Now().Add(patience); ; {
		run, err := s.lock(ctx, max(time.Until(deadline), 0))
		if err != nil {
			return nil, err
		}
		ledger, err := s.ReadLedger(ctx)
		if err == nil && !s.mustGiveWay(ledger) {
			return run, nil
		}
		run.Unlock()
		if err != nil {
			return nil, err
		}
		if !time.Now().Before(deadline) || !wait.For(ctx, watchEvery) {
			return nil, ErrGaveWay
		}
	}
}

const (
	// giveWayWithin is how long an unattended run that is asked for the lock waits for its steps. The next run carries on those that are left.
	giveWayWithin = 2 * time.Second
	// giveWayTerm is how long such a request stands, and is ample for a run to heed it.
	giveWayTerm = 10 * time.Second
)

func (s *Site) mustGiveWay(ledger *state.Ledger) bool {
	now := s.clock.wall()
	return now.Before(ledger.GiveWay) && !isAhead(ledger.GiveWay, now)
}

// LockAhead is Lock for a stop or a restart. An unattended run gives the lock up to it, so that one step which hangs
// does not keep an administrator waiting for its whole timeout.
func (s *Site) LockAhead(ctx context.Context, patience time.Duration) (*Run, error) {
	ask := func(ctx context.Context, until time.Time) error {
		return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
			ledger.GiveWay = until
			return nil, nil
		})
	}
	run, err := s.lock(ctx, 0)
	if !isLocked(err) {
		return run, err
	}
	defer ask(context.WithoutCancel(ctx), time.Time{}) //nolint:errcheck // The request runs out by itself.
	for deadline := time.Now().Add(max(patience, giveWayTerm)); isLocked(err) && time.Now().Before(deadline); {
		if err = ask(ctx, s.clock.wall().Add(giveWayTerm)); err == nil {
			run, err = s.lock(ctx, giveWayTerm/2)
		}
	}
	return run, err
}

// ErrGaveWay is the error of an unattended run that has left the lock to an administrator.
var ErrGaveWay error = &state.LockedError{Holder: "an administrator's stop or restart"}

func isLocked(err error) bool { return errors.As(err, new(*state.LockedError)) }

func (s *Site) lock(ctx context.Context, patience time.Duration) (*Run, error) {
	host, _ := os.Hostname() // Only to tell a person where to look.
	holder := fmt.Sprintf("napctl %s by %s, pid %d on %s, since %s", s.Command, s.User, os.Getpid(), host, FormatTime(s.Now()))
	unlock, err := s.store.Lock(ctx, holder, patience)
	if err != nil {
		return nil, err
	}
	run := &Run{Site: s, epoch: s.newEpoch(false), Unlock: sync.OnceFunc(func() { _ = unlock() })} // It is freed on exit in any case.
	if s.sender == nil {
		return run, nil
	}
	if err = run.epoch.End(ctx, 0); err == nil {
		err = s.SettleClaims(ctx)
	}
	if err != nil {
		run.Unlock()
		return nil, err
	}
	return run, nil
}
