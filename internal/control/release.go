package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
)

// Release takes nodes out of an owner's leases, and returns their names. With no
// lists it releases all that the owner has. With no owner it means the user's
// own, or for an administrator those of whoever has a node that the user has not.
func (s *Site) Release(ctx context.Context, lists []string, owner string) (released []string, err error) {
	if owner != "" && owner != s.User && !s.Admin {
		return nil, ForbiddenError("only an administrator can release the nodes of somebody else")
	}
	names, err := ExpandLists(lists)
	if err != nil {
		return nil, err
	}
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		changes := s.expire(ledger)
		releases, err := s.mayRelease(ledger, names, owner)
		if err != nil {
			return nil, err
		}
		released = dropFromLeases(ledger, func(lease *state.Lease, name string) bool {
			if !releases(lease, presentName(s.Site, name)) {
				return false
			}
			changes = append(changes, s.note(name, "release", fmt.Sprintf("lease %d of %s", lease.ID, lease.Owner)))
			return true
		})
		return changes, nil
	})
	slices.SortFunc(released, fleet.CompareNames)
	return slices.Compact(released), s.TellOfVMs(ctx, err)
}

// mayRelease returns a test of whether a node is to be taken out of a lease.
func (s *Site) mayRelease(ledger *state.Ledger, names []string, owner string) (func(*state.Lease, string) bool, error) {
	own, others := map[string]bool{}, map[string]*state.Lease{}
	for i, lease := range ledger.Leases {
		for _, name := range lease.Nodes {
			name = presentName(s.Site, name)
			if lease.Owner == cmp.Or(owner, s.User) {
				own[name] = true
			} else {
				others[name] = &ledger.Leases[i]
			}
		}
	}
	overrides := s.Admin && owner == ""
	for _, name := range names {
		if _, err := FindNodes(s.Fleet, name); err != nil && !own[name] && others[name] == nil {
			return nil, err
		}
		if !own[name] && others[name] != nil && !overrides {
			return nil, ForbiddenError(fmt.Sprintf("%s is %s, and only its holder or an administrator can release it. Nothing was released",
				name, DescribeLease(others[name])))
		}
	}
	named := setOf(names)
	return func(lease *state.Lease, name string) bool {
		if lease.Owner == cmp.Or(owner, s.User) {
			return len(names) == 0 || named[name]
		}
		return overrides && named[name] && !own[name]
	}, nil
}

func dropFromLeases(ledger *state.Ledger, drops func(*state.Lease, string) bool) (dropped []string) {
	for i := range ledger.Leases {
		lease := &ledger.Leases[i]
		lease.Nodes = filter(lease.Nodes, func(name string) bool {
			if drops(lease, name) {
				dropped = append(dropped, name)
				return false
			}
			return true
		})
	}
	ledger.Leases = slices.DeleteFunc(ledger.Leases, func(lease state.Lease) bool { return len(lease.Nodes) == 0 })
	return dropped
}

// expire clears away the leases and the pause that have ended. They stopped counting at their date.
func (s *Site) expire(ledger *state.Ledger) (changes []state.Change) {
	now := s.Now()
	ledger.Leases = slices.DeleteFunc(ledger.Leases, func(lease state.Lease) bool {
		if !now.Before(lease.Until) {
			detail := fmt.Sprintf("lease %d of %s ended at %s", lease.ID, lease.Owner, lease.Until.Format(time.RFC3339))
			changes = append(changes, s.noteEach(lease.Nodes, "expire", detail)...)
		}
		return !now.Before(lease.Until)
	})
	if pause := ledger.Pause; pause != nil && !pause.Until.IsZero() && !now.Before(pause.Until) {
		ledger.Pause, changes = nil, append(changes, s.note("", "unpause", "the pause ended at "+pause.Until.Format(time.RFC3339)))
	}
	return changes
}
