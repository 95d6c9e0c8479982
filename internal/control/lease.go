package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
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

// Request grants a lease on all of the nodes or on none. If the owner has the same one already it is extended.
func (s *Site) Request(ctx context.Context, request LeaseRequest) (lease state.Lease, extended bool, err error) {
	request.Term, request.Owner = cmp.Or(request.Term, s.Settings.DefaultLease), cmp.Or(request.Owner, s.User)
	if longest := s.Settings.MaxLease; longest > 0 && request.Term > longest {
		return lease, false, fmt.Errorf("a lease lasts %s at most at this site; ask again before it ends to extend it", longest)
	}
	if request.Owner != s.User && !s.Admin {
		return lease, false, ForbiddenError("only an administrator can request nodes for somebody else")
	}
	if request.Kind != "" {
		if err := checkKind(s.Fleet, request.Kind); err != nil {
			return lease, false, err
		}
	}
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return lease, false, err
	}
	var unserved error
	defer func() {
		if unserved != nil {
			s.Warn(unserved.Error())
		}
	}()
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !ledger.Applied {
			return nil, errNeverApplied
		}
		unserved = s.wrongState(ledger)
		changes, now := s.expire(ledger), s.Now()
		snapshot.Ledger = ledger
		granted, err := s.grant(snapshot, request, now)
		if err != nil {
			return nil, err
		}
		extended = !granted.Until.IsZero()
		if until := s.clock.wall().Add(request.Term).Truncate(time.Second); until.After(granted.Until) {
			granted.Until = until
		}
		granted.Shared, granted.Reason = request.Shared, cmp.Or(request.Reason, granted.Reason)
		lease = *granted
		return append(changes, s.noteRequest(lease)...), nil
	})
	return lease, extended, err
}

func (s *Site) noteRequest(lease state.Lease) []state.Change {
	detail := fmt.Sprintf("lease %d of %s", lease.ID, lease.Owner)
	if lease.Until.Before(forever) {
		detail += " until " + lease.Until.Format(time.RFC3339)
	}
	changes := s.noteEach(lease.Nodes, "request", withReason(detail, lease.Reason))
	for i := range changes {
		// The lease may come and go between two runs, and is a use all the same.
		changes[i].Edit = func(r *state.Record) { r.UnneededSince = time.Time{} }
	}
	return changes
}

// grant returns the lease in the ledger that serves the request, and adds it if there is none.
func (s *Site) grant(snapshot state.Snapshot, request LeaseRequest, now time.Time) (*state.Lease, error) {
	ledger, c := snapshot.Ledger, newClaims(s.Site, snapshot.Ledger, now)
	same := slices.IndexFunc(ledger.Leases, func(lease state.Lease) bool {
		if lease.Keeper != "" {
			return false
		}
		if request.Count > 0 {
			return lease.Owner == request.Owner && lease.From == request.From && lease.Kind == request.Kind && len(lease.Nodes) == request.Count
		}
		return lease.Owner == request.Owner && slices.Equal(resolveAll(s.Site, lease.Nodes), request.Nodes)
	})
	ids := request.Nodes
	var route *state.Route
	var err error
	switch {
	case same >= 0:
		ids = resolveAll(s.Site, ledger.Leases[same].Nodes)
	case request.Kind != "":
		ids, route, err = s.steerLease(snapshot, c, request)
	case request.Count > 0:
		ids, err = s.pick(snapshot, c, request)
	}
	if err != nil {
		return nil, err
	}
	if err := s.checkFree(c, ids, request, same >= 0); err != nil {
		return nil, err
	}
	if same >= 0 {
		return &ledger.Leases[same], nil
	}
	ledger.LastLease++
	ledger.Leases = append(ledger.Leases, state.Lease{
		ID: ledger.LastLease, Owner: request.Owner, Nodes: s.Fleet.Names(ids), From: request.From, Kind: request.Kind, Route: route, Since: now,
	})
	return &ledger.Leases[len(ledger.Leases)-1], nil
}

// obstacle says why a node cannot be leased. A hold does not end a lease, so it bars only a new one.
func (c *claims) obstacle(id fleet.NodeID, request LeaseRequest, extending bool) string {
	if hold := c.holds[id]; hold != nil && !extending {
		return DescribeHold(hold)
	}
	for _, lease := range c.leases[id] {
		if lease.Owner != request.Owner && (!lease.Shared || !request.Shared) {
			return DescribeLease(lease)
		}
	}
	return ""
}

func (s *Site) checkFree(c *claims, ids []fleet.NodeID, request LeaseRequest, extending bool) error {
	taken := filter(ids, func(id fleet.NodeID) bool { return c.obstacle(id, request, extending) != "" })
	if len(taken) == 0 {
		return nil
	}
	first := c.obstacle(taken[0], request, extending)
	alike := filter(taken, func(id fleet.NodeID) bool { return c.obstacle(id, request, extending) == first })
	problem := nodeset.Fold(s.Fleet, alike) + " is " + first
	if others := filter(taken, func(id fleet.NodeID) bool { return c.obstacle(id, request, extending) != first }); len(others) > 0 {
		problem += ", and " + nodeset.Fold(s.Fleet, others) + " is not free either"
	}
	return errors.New(problem + ". Nothing was requested")
}

// pick prefers nodes that are sound, that nobody has, that are on, and that draw little, in that order.
func (s *Site) pick(snapshot state.Snapshot, c *claims, request LeaseRequest) ([]fleet.NodeID, error) {
	free := filter(request.Nodes, func(id fleet.NodeID) bool { return c.canPick(id, request) })
	if len(free) < request.Count {
		return nil, fmt.Errorf("%s has %d free nodes, not %d. Nothing was requested", request.From, len(free), request.Count)
	}
	o := Recall(s.Site, snapshot, s.Now(), s.Retry)
	rank := make([]int, len(s.Fleet.Nodes))
	for _, id := range free {
		rank[id] = o.drawbacks(id)
	}
	slices.SortStableFunc(free, func(a, b fleet.NodeID) int {
		return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(s.Fleet.Nodes[a].Watts, s.Fleet.Nodes[b].Watts))
	})
	return slices.Sorted(slices.Values(free[:request.Count])), nil
}

// canPick is false for what the owner has already, which a count must add to.
func (c *claims) canPick(id fleet.NodeID, request LeaseRequest) bool {
	return c.holds[id] == nil && !slices.ContainsFunc(c.leases[id], func(lease *state.Lease) bool {
		return lease.Owner == request.Owner || !lease.Shared || !request.Shared
	})
}

func (o *Observation) isUnsound(id fleet.NodeID) bool {
	return o.Statuses[id].Power == fleet.Unknown || o.Statuses[id].BackedOff || o.Nodes[id].Degraded
}

// drawbacks is lower for a node that is better to lease. Each outweighs all that follow it.
func (o *Observation) drawbacks(id fleet.NodeID) (rank int) {
	for _, drawback := range []bool{o.isUnsound(id), len(o.claims.leases[id]) > 0, o.Statuses[id].Busy, !o.Nodes[id].Ready} {
		rank *= 2
		if drawback {
			rank++
		}
	}
	return rank
}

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
