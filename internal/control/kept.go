package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/wait"
)

// A kept lease is one that a program takes and ends, and not a person.

// forever is the date of a lease that only its keeper ends.
var forever = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)

// KeptTerm is how long the lease of a wrapper that was killed goes on.
const KeptTerm = 5 * time.Minute

func (s *Site) addKept(ledger *state.Ledger, lease state.Lease) (state.Lease, []state.Change) {
	ledger.LastLease++
	lease.ID, lease.Shared, lease.Since = ledger.LastLease, true, cmp.Or(lease.Since, s.Now())
	ledger.Leases = append(ledger.Leases, lease)
	return lease, s.noteRequest(lease)
}

// Keep takes a shared lease for as long as a command runs. It is renewed until ctx ends, and
// then runs out by itself.
func (s *Site) Keep(ctx context.Context, ids []fleet.NodeID) (state.Lease, error) {
	lease, err := s.TakeKept(ctx, ids)
	if err == nil {
		go s.renew(ctx, lease)
	}
	return lease, err
}

// TakeKept is Keep for a caller that calls RenewKept. A held node that is on may be used, so a hold is no obstacle.
func (s *Site) TakeKept(ctx context.Context, ids []fleet.NodeID) (lease state.Lease, err error) {
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !ledger.Applied {
			return nil, errNeverApplied
		}
		changes := s.expire(ledger)
		if err := s.checkFree(newClaims(s.Site, ledger, s.Now()), ids, LeaseRequest{Owner: s.User, Shared: true}, true); err != nil {
			return nil, err
		}
		var noted []state.Change
		lease, noted = s.addKept(ledger, state.Lease{
			Owner: s.User, Keeper: s.Command, Nodes: s.Fleet.Names(ids), Reason: "napctl " + s.Command, Until: s.clock.wall().Add(KeptTerm),
		})
		return append(changes, noted...), nil
	})
	return lease, err
}

func (s *Site) renew(ctx context.Context, lease state.Lease) {
	for wait.For(ctx, KeptTerm/5) {
		s.renewOnce(ctx, &lease)
	}
}

// renewOnce brings back a lease that ran out meanwhile, as when the wrapper was suspended, but not one that was released.
func (s *Site) renewOnce(ctx context.Context, lease *state.Lease) {
	until := s.clock.wall().Add(KeptTerm)
	err := s.store.Amend(ctx, func(ledger *state.Ledger) (changes []state.Change, _ error) {
		i := slices.IndexFunc(ledger.Leases, func(l state.Lease) bool { return l.ID == lease.ID })
		if i < 0 && s.clock.wall().Round(0).After(lease.Until) {
			i, ledger.Leases, changes = len(ledger.Leases), append(ledger.Leases, *lease), s.noteRequest(*lease)
		} else if i < 0 {
			until = forever
			return nil, nil
		}
		if !s.Now().Before(ledger.Leases[i].Until) {
			// It has no new ID, by which a daemon or a run under way would notice it.
			ledger.Turn++
		}
		if ledger.Leases[i].Until.Before(until) {
			ledger.Leases[i].Until = until
		}
		return changes, nil
	})
	// A failure leaves four more tries before the lease ends.
	if err == nil {
		lease.Until = until
	}
}

// EndKept ends a lease from Keep.
func (s *Site) EndKept(ctx context.Context, lease state.Lease) error {
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		released := dropFromLeases(ledger, func(l *state.Lease, _ string) bool { return l.ID == lease.ID })
		return s.noteEach(released, "release", fmt.Sprintf("lease %d of %s", lease.ID, lease.Owner)), nil
	})
}

// KeepForJob makes a lease from Keep last until a job of a kind of scheduler ends. With no
// job's ID to watch, it lasts for the default term.
func (s *Site) KeepForJob(ctx context.Context, lease state.Lease, kind, job string) error {
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		i := slices.IndexFunc(ledger.Leases, func(l state.Lease) bool { return l.ID == lease.ID })
		if i < 0 {
			return nil, nil
		}
		kept := &ledger.Leases[i]
		kept.Until = s.clock.wall().Add(s.Settings.DefaultLease)
		if job != "" {
			kept.Keeper, kept.Job, kept.Until, kept.Reason = kind, job, forever, "job "+job
			// Anybody can make up an ID, so the limit holds until the scheduler has listed the job.
			if s.Settings.MaxLease > 0 {
				kept.Until = s.clock.wall().Add(s.Settings.MaxLease)
			}
		}
		return s.noteRequest(*kept), nil
	})
}

// RenewKept gives a lease from TakeKept a new term.
func (s *Site) RenewKept(ctx context.Context, id int) (renewed state.Lease, err error) {
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		lease, err := s.findLease(ledger, id)
		if err != nil {
			return nil, err
		}
		if until := s.clock.wall().Add(KeptTerm); lease.Until.Before(until) {
			lease.Until = until
		}
		renewed = *lease
		return nil, nil
	})
	return renewed, err
}
