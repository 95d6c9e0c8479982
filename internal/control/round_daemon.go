package control

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// A daemon reads the devices outside the run lock, so its rounds are prepared here and not by Run.Prepare.

// ErrStale says that the readings are too old for a round, or that something else has acted since they began.
var ErrStale = errors.New("the readings are out of date")

const (
	onlyStarts = "this round only starts nodes"
	// stopWithin is how soon after an observation has ended a round may rest stops on it.
	stopWithin = 30 * time.Second
)

// PrepareStarts plans from the last readings, if they are no older than maxAge. Neither the plan nor its run stops a node.
func (s *Site) PrepareStarts(ctx context.Context, request Request, maxAge time.Duration) Round {
	o, err := s.Recall(ctx)
	if err != nil {
		return Round{Err: err}
	}
	if age := o.At.Sub(o.Ledger.Observed); age < 0 || age > maxAge {
		return Round{Err: ErrStale}
	}
	s.bar(o)
	// A VM that is started on an old listing may be running twice.
	o.Guests = nil
	for id := range o.Statuses {
		o.spare(fleet.NodeID(id), onlyStarts)
	}
	round := s.prepare(o, request)
	if p := round.Proposal; p != nil {
		// With every node spared none is found unneeded, which must not reset the linger clocks.
		p.startsOnly, p.lingering = true, nil
	}
	return round
}

// PrepareFrom plans in full from an observation that was made outside the lock, and from the demand as it is now.
// The caller must hold the lock by now if it is to apply the plan.
func (s *Site) PrepareFrom(ctx context.Context, seen *Observation, request Request) Round {
	o, err := s.catchUp(ctx, seen)
	if err != nil {
		return Round{Err: err}
	}
	return s.prepare(o, request)
}

// catchUp adds to an observation what has happened since it began. A node with a step in that
// time may have been read before or after it, so the step's word counts, and the node is not stopped.
func (s *Site) catchUp(ctx context.Context, seen *Observation) (*Observation, error) {
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	// Later entries were written before the clock was set back.
	entries, err := s.store.Journal(ctx, state.JournalQuery{Since: seen.At, Until: s.Now().Add(time.Minute)})
	if err != nil {
		return nil, err
	}
	o := Recall(s.Site, snapshot, s.Now(), s.Retry)
	s.noteDoubts(o)
	// Round(0) goes by the wall clock, which also runs while the machine is suspended.
	if o.At.Round(0).Sub(seen.At.Add(seen.Took)).Abs() > stopWithin || !reflect.DeepEqual(o.Ledger.Holds, seen.Ledger.Holds) {
		return nil, ErrStale
	}
	switched := map[string]bool{}
	for _, entry := range entries {
		switch entry.Action {
		case "on", "off", "cut", "drain", "resume":
			switched[entry.Node] = true
		case "seen", "replaced", "fallback", "request", "release", "expire", "pause", "unpause", "manage", "actuate",
			"unfence", "submit", "remove", "start_vm", "stop_vm", "migrate", "set_quota":
		default:
			return nil, ErrStale
		}
	}
	o.Troubles, o.Took, o.drained, o.barred = seen.Troubles, seen.Took, seen.drained, maps.Clone(seen.barred)
	o.jobs, o.twins = seen.jobs, seen.twins
	s.bar(o)
	for id := range o.Nodes {
		if switched[s.Fleet.Nodes[id].Name] || !haveSameFacts(o.records[id], seen.records[id]) {
			o.spare(fleet.NodeID(id), "it changed while the devices were read")
			continue
		}
		leases := o.Nodes[id].Leases
		o.Statuses[id], o.Nodes[id] = seen.Statuses[id], seen.Nodes[id]
		o.Nodes[id].Leases = leases
	}
	o.markFences()
	// The records have the listings, with every step since.
	o.judgeGuests(s.Site, s.isInForce)
	return o, nil
}

// spare is for a node that is known only from its record.
func (o *Observation) spare(id fleet.NodeID, reason string) {
	status := &o.Statuses[id]
	status.Spared = reason
	if status.Phase == planner.Stopping || o.Nodes[id].Note == neverRead {
		status.Power, status.Phase = fleet.Unknown, planner.Steady
	}
}

func haveSameFacts(a, b state.Record) bool {
	return a.LastSeen == b.LastSeen && a.Starting == b.Starting && a.Stopping == b.Stopping && a.Adopted == b.Adopted && a.Mark.Power == b.Mark.Power
}

func (s *Site) prepare(o *Observation, request Request) Round {
	round := Round{Observation: o, Err: s.objectionToUnattended(o.Ledger, o.Ledger)}
	if round.Err == nil {
		round.Proposal, round.Err = propose(s.Site, o, request)
	}
	return round
}

// StartsOnly reports whether the proposal is from PrepareStarts.
func (p *Proposal) StartsOnly() bool { return p.startsOnly }
