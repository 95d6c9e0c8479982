package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/infer"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
)

// LeaseRequest asks for nodes.
type LeaseRequest struct {
	// Nodes are all wanted, unless Count is set. Then they are what to pick from, and From is how they were named.
	Nodes []fleet.NodeID
	Count int
	From  string
	// Kind, with Count, takes the place of Nodes and From. The steering tree then finds the nodes.
	Kind string
	// Term is the default one if it is zero.
	Term   time.Duration
	Shared bool
	Reason string
	// Owner is the user unless it is set.
	Owner string
}

// RequestLease grants a lease on all of the nodes or on none. If the owner has the same one already it is extended.
func RequestLease(ctx context.Context, w *workspace.Workspace, request LeaseRequest) (lease state.Lease, extended bool, err error) {
	request.Term, request.Owner = cmp.Or(request.Term, w.Config.Settings.DefaultLease), cmp.Or(request.Owner, w.User)
	if longest := w.Config.Settings.MaxLease; longest > 0 && request.Term > longest {
		return lease, false, fmt.Errorf("a lease lasts %s at most at this site; ask again before it ends to extend it", longest)
	}
	if request.Owner != w.User && !w.Admin {
		return lease, false, ForbiddenError("only an administrator can request nodes for somebody else")
	}
	if request.Kind != "" {
		if err := checkKind(w.Config.Fleet, request.Kind); err != nil {
			return lease, false, err
		}
	}
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return lease, false, err
	}
	var unserved error
	defer func() {
		if unserved != nil {
			w.Warn(unserved.Error())
		}
	}()
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !ledger.Applied {
			return nil, workspace.ErrNeverApplied
		}
		unserved = w.CheckState(ledger)
		changes, now := Expire(w, ledger), w.Now()
		snapshot.Ledger = ledger
		granted, err := grantLease(w, snapshot, request, now)
		if err != nil {
			return nil, err
		}
		extended = !granted.Until.IsZero()
		if until := w.Clock.Wall().Add(request.Term).Truncate(time.Second); until.After(granted.Until) {
			granted.Until = until
		}
		granted.Shared, granted.Reason = request.Shared, cmp.Or(request.Reason, granted.Reason)
		lease = *granted
		return append(changes, noteRequest(w, lease)...), nil
	})
	return lease, extended, err
}

func noteRequest(w *workspace.Workspace, lease state.Lease) []state.Change {
	detail := lease.Name()
	if lease.Until.Before(timetext.Forever) {
		detail += " until " + lease.Until.Format(time.RFC3339)
	}
	changes := w.Entries(lease.Nodes, state.ActionRequest, phrase.WithReason(detail, lease.Reason))
	for i := range changes {
		// The lease may come and go between two runs, and is a use all the same.
		changes[i].Edit = func(r *state.Record) { r.UnneededSince = time.Time{} }
	}
	return changes
}

// grantLease returns the lease in the ledger that serves the request, and adds it if there is none.
func grantLease(w *workspace.Workspace, snapshot state.Snapshot, request LeaseRequest, now time.Time) (*state.Lease, error) {
	ledger, c := snapshot.Ledger, workspace.NewLedgerIndex(w.Config, snapshot.Ledger, now)
	same := slices.IndexFunc(ledger.Leases, func(lease state.Lease) bool {
		if lease.Keeper != "" {
			return false
		}
		if request.Count > 0 {
			return lease.Owner == request.Owner && lease.From == request.From && lease.Kind == request.Kind && len(lease.Nodes) == request.Count
		}
		return lease.Owner == request.Owner && slices.Equal(w.Config.ResolveAll(lease.Nodes), request.Nodes)
	})
	ids, room := request.Nodes, newLeaseRoom(w, snapshot, request.Term)
	var route *state.Route
	var err error
	switch {
	case same >= 0:
		ids = w.Config.ResolveAll(ledger.Leases[same].Nodes)
	case request.Kind != "":
		ids, route, err = steerLease(w, snapshot, c, request)
	case request.Count > 0:
		ids, err = pickNodes(w, snapshot, c, request, room)
	}
	if err != nil {
		return nil, err
	}
	if err := checkFree(w, c, ids, request, same >= 0); err != nil {
		return nil, err
	}
	if err := room.check(ids); err != nil {
		return nil, err
	}
	if same >= 0 {
		return &ledger.Leases[same], nil
	}
	ledger.LastLease++
	ledger.Leases = append(ledger.Leases, state.Lease{
		ID: ledger.LastLease, Owner: request.Owner, Nodes: w.Config.Fleet.Names(ids), From: request.From, Kind: request.Kind, Route: route, Since: now,
	})
	return &ledger.Leases[len(ledger.Leases)-1], nil
}

// whyNotLeasable says why a node cannot be leased. A hold does not end a lease, so it bars only a new one.
func whyNotLeasable(c *workspace.LedgerIndex, id fleet.NodeID, request LeaseRequest, extending bool) string {
	if hold := c.HoldOf[id]; hold != nil && !extending {
		return hold.Describe()
	}
	for _, lease := range c.LeasesOf[id] {
		if lease.Owner != request.Owner && (!lease.Shared || !request.Shared) {
			return lease.Describe()
		}
	}
	return ""
}

func checkFree(w *workspace.Workspace, c *workspace.LedgerIndex, ids []fleet.NodeID, request LeaseRequest, extending bool) error {
	taken := collect.Filter(ids, func(id fleet.NodeID) bool { return whyNotLeasable(c, id, request, extending) != "" })
	if len(taken) == 0 {
		return nil
	}
	first := whyNotLeasable(c, taken[0], request, extending)
	alike := collect.Filter(taken, func(id fleet.NodeID) bool { return whyNotLeasable(c, id, request, extending) == first })
	problem := nodeset.Fold(w.Config.Fleet, alike) + " is " + first
	if others := collect.Filter(taken, func(id fleet.NodeID) bool { return whyNotLeasable(c, id, request, extending) != first }); len(others) > 0 {
		problem += ", and " + nodeset.Fold(w.Config.Fleet, others) + " is not free either"
	}
	return errors.New(problem + ". Nothing was requested")
}

// pickNodes prefers nodes that are healthy, that no manager avoids, that nobody has leased, that are on, and that draw little, in that order.
// It passes over nodes that a cap has no room for.
func pickNodes(w *workspace.Workspace, snapshot state.Snapshot, c *workspace.LedgerIndex, request LeaseRequest, room *leaseRoom) ([]fleet.NodeID, error) {
	free := collect.Filter(request.Nodes, func(id fleet.NodeID) bool { return canPick(c, id, request) })
	if len(free) < request.Count {
		return nil, fmt.Errorf("%s has %d free nodes, not %d. Nothing was requested", request.From, len(free), request.Count)
	}
	o := observe.Recall(w.Config, snapshot, w.Now(), w.Retry)
	rank := make([]int, len(w.Config.Fleet.Nodes))
	for _, id := range free {
		rank[id] = drawbacks(o, id)
	}
	slices.SortStableFunc(free, func(a, b fleet.NodeID) int {
		return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(w.Config.Fleet.Nodes[a].Watts, w.Config.Fleet.Nodes[b].Watts))
	})
	return room.pick(free, request.Count), nil
}

// canPick reports whether a request for a count of nodes may be given this one. It is false of a node that the owner has leased already.
func canPick(c *workspace.LedgerIndex, id fleet.NodeID, request LeaseRequest) bool {
	return c.HoldOf[id] == nil && !slices.ContainsFunc(c.LeasesOf[id], func(lease *state.Lease) bool {
		return lease.Owner == request.Owner || !lease.Shared || !request.Shared
	})
}

// drawbacks ranks a node for a lease, and lower is better. Each drawback outweighs all those after it.
func drawbacks(o *observe.Observation, id fleet.NodeID) (rank int) {
	for _, drawback := range []bool{o.IsUnhealthy(id), o.Statuses[id].Avoided != "", len(o.Index.LeasesOf[id]) > 0, o.Statuses[id].Busy, !o.Nodes[id].Ready} {
		rank *= 2
		if drawback {
			rank++
		}
	}
	return rank
}

// FindLease returns the running lease that has an ID.
func FindLease(ctx context.Context, w *workspace.Workspace, id int) (state.Lease, error) {
	ledger, err := w.Store.Ledger(ctx)
	if err != nil {
		return state.Lease{}, err
	}
	lease, err := runningLease(w, ledger, id)
	if err != nil {
		return state.Lease{}, err
	}
	return *lease, nil
}

// OwnLease is FindLease for a lease that the user may change.
func OwnLease(ctx context.Context, w *workspace.Workspace, id int) (state.Lease, error) {
	lease, err := FindLease(ctx, w, id)
	if err == nil && lease.Owner != w.User && !w.Admin {
		return state.Lease{}, ForbiddenError(fmt.Sprintf("lease %d is %s's, and only its holder or an administrator can change it", id, lease.Owner))
	}
	return lease, err
}

func runningLease(w *workspace.Workspace, ledger *state.Ledger, id int) (*state.Lease, error) {
	i := slices.IndexFunc(ledger.Leases, func(l state.Lease) bool { return l.ID == id && w.Now().Before(l.Until) })
	if i < 0 {
		return nil, NotFoundError(fmt.Sprintf("lease %d has ended, or never began", id))
	}
	return &ledger.Leases[i], nil
}

// IsServed reports whether the last readings have a lease's nodes ready.
func IsServed(ctx context.Context, w *workspace.Workspace, lease state.Lease) bool {
	pending, err := PendingNodes(ctx, w, lease, false)
	return err == nil && len(pending) == 0
}

// PendingNodes lists the lease's nodes that are not known to be ready. It returns an error if waiting is of no use, as it never is once
// isLastChance is set.
func PendingNodes(ctx context.Context, w *workspace.Workspace, lease state.Lease, isLastChance bool) ([]fleet.NodeID, error) {
	// A deadline that ends here must not be reported as a fault of the state.
	snapshot, err := w.Store.Snapshot(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	o := observe.Recall(w.Config, snapshot, w.Now(), w.Retry)
	isFresh, counts := o.At.Sub(o.Ledger.Observed) < freshFor, infer.Evaluator(w.Config.Fleet, o.Statuses)
	pending := collect.Filter(w.Config.ResolveAll(lease.Nodes), func(id fleet.NodeID) bool {
		return !isFresh || !counts(nodeset.NeedAll([]fleet.NodeID{id}))
	})
	if len(pending) == 0 {
		return nil, nil
	}
	notReady := func(why string) error {
		return fmt.Errorf("%s is not ready: %s", nodeset.Fold(w.Config.Fleet, pending), why)
	}
	if !slices.ContainsFunc(o.Ledger.Leases, func(l state.Lease) bool { return l.ID == lease.ID && o.At.Before(l.Until) }) {
		return nil, notReady("the lease has ended")
	}
	if reason := w.PauseReason(o.Ledger); reason != "" {
		return nil, notReady(reason)
	}
	for _, id := range pending {
		if status := o.Statuses[id]; status.BackedOff || status.Held && status.Power == fleet.Off || isLastChance && status.Note != "" {
			return nil, fmt.Errorf("%s is not ready: %s", w.Config.Fleet.Nodes[id].Name, status.Note)
		}
	}
	if isLastChance {
		return nil, notReady("`napctl why NODE` tells what is in the way")
	}
	return pending, nil
}

// freshFor is the age up to which another run's reading shows that a node is up.
const freshFor = 10 * time.Minute
