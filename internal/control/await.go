package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/infer"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/wait"
)

const (
	awaitEvery = 500 * time.Millisecond
	// freshFor is the age up to which another run's reading shows that a node is up.
	freshFor = 10 * time.Minute
)

// Await returns once a lease's nodes are ready. Where it has their secrets
// and the lock is free, it calls serve to start them; otherwise it leaves that to
// whoever runs next, and tells onWait whom it waits for. serve returns a state.LockedError if it has given the lock up.
func (s *Site) Await(ctx context.Context, lease state.Lease, serve func(*Run) error, onWait func(string)) error {
	hasSecrets := s.hasSecretsToStart(resolveAll(s.Site, lease.Nodes))
	for served := false; ; {
		waitsFor := "the next `napctl reconcile`, since the devices' secrets are not at hand (`napctl validate` says which)"
		if hasSecrets {
			run, err := s.Lock(ctx, 0)
			if err == nil {
				err = serve(run)
				run.Unlock()
			}
			if locked, isLocked := errors.AsType[*state.LockedError](err); isLocked {
				waitsFor = locked.Holder
			} else if served = true; err != nil {
				return err
			}
		}
		pending, err := s.pending(ctx, lease, served)
		if err != nil || len(pending) == 0 {
			return err
		}
		onWait(waitsFor)
		if !wait.For(ctx, awaitEvery) {
			return fmt.Errorf("%s is not ready: %w", nodeset.Fold(s.Fleet, pending), context.Cause(ctx))
		}
	}
}

// IsServed reports whether the last readings have a lease's nodes ready.
func (s *Site) IsServed(ctx context.Context, lease state.Lease) bool {
	pending, err := s.pending(ctx, lease, false)
	return err == nil && len(pending) == 0
}

// pending lists the lease's nodes that are not known to be ready, or says why waiting is of no use.
func (s *Site) pending(ctx context.Context, lease state.Lease, isLastChance bool) ([]fleet.NodeID, error) {
	// A deadline that ends here must not be reported as a fault of the state.
	snapshot, err := s.store.Snapshot(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	o := Recall(s.Site, snapshot, s.Now(), s.Retry)
	isFresh, counts := o.At.Sub(o.Ledger.Observed) < freshFor, infer.Evaluator(s.Fleet, o.Statuses)
	pending := filter(resolveAll(s.Site, lease.Nodes), func(id fleet.NodeID) bool {
		return !isFresh || !counts(allOf([]fleet.NodeID{id}))
	})
	if len(pending) == 0 {
		return nil, nil
	}
	notReady := func(why string) error { return fmt.Errorf("%s is not ready: %s", nodeset.Fold(s.Fleet, pending), why) }
	if !slices.ContainsFunc(o.Ledger.Leases, func(l state.Lease) bool { return l.ID == lease.ID && o.At.Before(l.Until) }) {
		return nil, notReady("the lease has ended")
	}
	if reason := s.paused(o.Ledger); reason != "" {
		return nil, notReady(reason)
	}
	for _, id := range pending {
		if status := o.Statuses[id]; status.BackedOff || status.Held && status.Power == fleet.Off || isLastChance && status.Note != "" {
			return nil, fmt.Errorf("%s is not ready: %s", s.Fleet.Nodes[id].Name, status.Note)
		}
	}
	if isLastChance {
		return nil, notReady("`napctl why NODE` tells what is in the way")
	}
	return pending, nil
}

// Pending lists the lease's nodes that the last readings do not have ready, or says why waiting is of no use.
func (s *Site) Pending(ctx context.Context, lease state.Lease) ([]fleet.NodeID, error) {
	return s.pending(ctx, lease, false)
}
