package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/internal/util/wait"
)

// A kept lease is one that a program takes and ends, and not a person.

// KeptTerm is how long the lease of a wrapper that was killed goes on.
const KeptTerm = 5 * time.Minute

func addKept(w *workspace.Workspace, ledger *state.Ledger, lease state.Lease) (state.Lease, []state.Change) {
	ledger.LastLease++
	lease.ID, lease.Shared, lease.Since = ledger.LastLease, true, cmp.Or(lease.Since, w.Now())
	ledger.Leases = append(ledger.Leases, lease)
	return lease, noteRequest(w, lease)
}

// TakeKept takes a shared lease for as long as a command runs, which the caller must renew.
// A held node that is on may be used, so a hold is no obstacle.
func TakeKept(ctx context.Context, w *workspace.Workspace, ids []fleet.NodeID) (lease state.Lease, err error) {
	if err := checkRoomToKeep(ctx, w, ids); err != nil {
		return lease, err
	}
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !ledger.Applied {
			return nil, workspace.ErrNeverApplied
		}
		changes := Expire(w, ledger)
		if err := checkFree(w, workspace.NewLedgerIndex(w.Config, ledger, w.Now()), ids, LeaseRequest{Owner: w.User, Shared: true}, true); err != nil {
			return nil, err
		}
		var noted []state.Change
		lease, noted = addKept(w, ledger, state.Lease{
			Owner: w.User, Keeper: w.Command, Nodes: w.Config.Fleet.Names(ids), Reason: "napctl " + w.Command, Until: w.Clock.Wall().Add(KeptTerm),
		})
		return append(changes, noted...), nil
	})
	return lease, err
}

// checkRoomToKeep reads no record at a site with no cap, since a wrapper should start at once.
func checkRoomToKeep(ctx context.Context, w *workspace.Workspace, ids []fleet.NodeID) error {
	ledger, err := w.Store.Ledger(ctx)
	if err != nil || !ledger.Applied || len(caps.New(w.Config).InForce(ledger, w.Clock.Wall())) == 0 {
		return err
	}
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return err
	}
	return newLeaseRoom(w, snapshot, 0).check(ids)
}

// RenewUntilDone renews a lease from TakeKept until ctx ends. The lease then runs out by itself.
func RenewUntilDone(ctx context.Context, w *workspace.Workspace, lease state.Lease) {
	for wait.For(ctx, KeptTerm/5) {
		RenewOnce(ctx, w, &lease)
	}
}

// RenewOnce brings back a lease that ran out meanwhile, as when the wrapper was suspended, but not one that was released.
func RenewOnce(ctx context.Context, w *workspace.Workspace, lease *state.Lease) {
	until := w.Clock.Wall().Add(KeptTerm)
	err := w.Store.Amend(ctx, func(ledger *state.Ledger) (changes []state.Change, _ error) {
		i := slices.IndexFunc(ledger.Leases, func(l state.Lease) bool { return l.ID == lease.ID })
		if i < 0 && w.Clock.Wall().Round(0).After(lease.Until) {
			i, ledger.Leases, changes = len(ledger.Leases), append(ledger.Leases, *lease), noteRequest(w, *lease)
		} else if i < 0 {
			until = timetext.Forever
			return nil, nil
		}
		if !w.Now().Before(ledger.Leases[i].Until) {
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

// EndKept ends a lease from TakeKept.
func EndKept(ctx context.Context, w *workspace.Workspace, lease state.Lease) error {
	return w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		released := dropFromLeases(ledger, func(l *state.Lease, _ string) bool { return l.ID == lease.ID })
		return w.Entries(released, state.ActionRelease, lease.Name()), nil
	})
}

// KeepForJob makes a lease from TakeKept last until a job of a kind of scheduler ends. With no
// job's ID to watch, it lasts for the default term.
func KeepForJob(ctx context.Context, w *workspace.Workspace, lease state.Lease, kind, job string) error {
	return w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		i := slices.IndexFunc(ledger.Leases, func(l state.Lease) bool { return l.ID == lease.ID })
		if i < 0 {
			return nil, nil
		}
		kept := &ledger.Leases[i]
		kept.Until = w.Clock.Wall().Add(w.Config.Settings.DefaultLease)
		if job != "" {
			kept.Keeper, kept.Job, kept.Until, kept.Reason = kind, job, timetext.Forever, "job "+job
			// Anybody can make up an ID, so the limit holds until the scheduler has listed the job.
			if w.Config.Settings.MaxLease > 0 {
				kept.Until = w.Clock.Wall().Add(w.Config.Settings.MaxLease)
			}
		}
		return noteRequest(w, *kept), nil
	})
}

// RenewKept gives a lease from TakeKept a new term.
func RenewKept(ctx context.Context, w *workspace.Workspace, id int) (renewed state.Lease, err error) {
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		lease, err := runningLease(w, ledger, id)
		if err != nil {
			return nil, err
		}
		if until := w.Clock.Wall().Add(KeptTerm); lease.Until.Before(until) {
			lease.Until = until
		}
		renewed = *lease
		return nil, nil
	})
	return renewed, err
}
