package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/state"
)

// ForbiddenError refuses what only a lease's owner or an administrator may do.
type ForbiddenError string

func (e ForbiddenError) Error() string { return string(e) }

// NotFoundError says that what was named does not exist.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// As returns the same open site for one of a daemon's callers, who must not close it.
func (s *Site) As(user, command string, admin bool) *Site {
	site := *s
	site.User, site.Command, site.Admin = user, command, admin
	return &site
}

// ReadLedger is cheap while nothing has changed. The caller must not alter what it gets.
func (s *Site) ReadLedger(ctx context.Context) (*state.Ledger, error) { return s.store.Ledger(ctx) }

// Lease returns the running lease that has an ID.
func (s *Site) Lease(ctx context.Context, id int) (state.Lease, error) {
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return state.Lease{}, err
	}
	lease, err := s.findLease(ledger, id)
	if err != nil {
		return state.Lease{}, err
	}
	return *lease, nil
}

// OwnLease is Lease for a lease that the user may change.
func (s *Site) OwnLease(ctx context.Context, id int) (state.Lease, error) {
	lease, err := s.Lease(ctx, id)
	if err == nil && lease.Owner != s.User && !s.Admin {
		return state.Lease{}, ForbiddenError(fmt.Sprintf("lease %d is %s's, and only its holder or an administrator can change it", id, lease.Owner))
	}
	return lease, err
}

func (s *Site) findLease(ledger *state.Ledger, id int) (*state.Lease, error) {
	i := slices.IndexFunc(ledger.Leases, func(l state.Lease) bool { return l.ID == id && s.Now().Before(l.Until) })
	if i < 0 {
		return nil, NotFoundError(fmt.Sprintf("lease %d has ended, or never began", id))
	}
	return &ledger.Leases[i], nil
}

// RenewKept gives a lease from TakeKept a new term.
func (s *Site) RenewKept(ctx context.Context, id int) (renewed state.Lease, err error) {
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		lease, err := s.findLease(ledger, id)
		if err != nil {
			return nil, err
		}
		if until := s.Now().Add(KeptTerm); lease.Until.Before(until) {
			lease.Until = until
		}
		renewed = *lease
		return nil, nil
	})
	return renewed, err
}

// Pending lists the lease's nodes that the last readings do not have ready, or says why waiting is of no use.
func (s *Site) Pending(ctx context.Context, lease state.Lease) ([]fleet.NodeID, error) {
	return s.pending(ctx, lease, false)
}
