package reconcile

import (
	"context"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/state"
)

// Hold keeps napctl from switching the nodes. With absent they are taken as off, and are
// not read; it then returns those that were on when last read, which are unlikely to be away.
func (s *Site) Hold(ctx context.Context, ids []fleet.NodeID, absent bool, reason string) (running []fleet.NodeID, err error) {
	o, err := s.Recall(ctx)
	if err != nil {
		return nil, err
	}
	running = filter(ids, func(id fleet.NodeID) bool { return absent && o.Nodes[id].Power == fleet.On && !o.Nodes[id].Assumed })
	return running, s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		return s.hold(ledger, ids, absent, reason), nil
	})
}

func (s *Site) hold(ledger *state.Ledger, ids []fleet.NodeID, absent bool, reason string) []state.Change {
	if len(ids) == 0 {
		return nil
	}
	dropFromHolds(ledger, s.storedNames(ids))
	names := s.Fleet.Names(ids)
	ledger.Holds = append(ledger.Holds, state.Hold{Nodes: names, Absent: absent, By: s.User, Reason: reason, Since: s.Now()})
	if absent {
		reason = withReason("absent", reason)
	}
	return s.noteEach(names, "hold", reason)
}

// toHoldOff lists the nodes that a stop holds.
func (p *Proposal) toHoldOff() []fleet.NodeID {
	return filter(p.Stop, func(id fleet.NodeID) bool { return !p.Restart && !p.Keeps(id) && p.Observation.claims.holds[id] == nil })
}

// settleHolds takes back the holds of a stop that was never sent, which would keep its node on.
func (r *Run) settleHolds(ctx context.Context, p *Proposal, result *Result) error {
	isUntouched := func(id fleet.NodeID) bool {
		return result.Statuses[id].Power == fleet.On && result.Statuses[id].Phase != planner.Stopping
	}
	untouched := filter(p.toHoldOff(), isUntouched)
	if result.Held = slices.DeleteFunc(p.toHoldOff(), isUntouched); len(untouched) == 0 {
		return nil
	}
	_, err := r.Unhold(context.WithoutCancel(ctx), untouched)
	return err
}

// Unhold ends the holds of the nodes, and returns those that had one.
func (s *Site) Unhold(ctx context.Context, ids []fleet.NodeID) (freed []fleet.NodeID, err error) {
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		freed = resolveAll(s.Site, dropFromHolds(ledger, s.storedNames(ids)))
		return s.noteEach(s.Fleet.Names(freed), "unhold", ""), nil
	})
	return freed, err
}

// storedNames returns the names that the ledger may have the nodes under.
func (s *Site) storedNames(ids []fleet.NodeID) map[string]bool {
	names, nodes := setOf(s.Fleet.Names(ids)), setOf(ids)
	for old, id := range s.Moves {
		names[old] = nodes[id]
	}
	return names
}

func dropFromHolds(ledger *state.Ledger, names map[string]bool) (dropped []string) {
	for i := range ledger.Holds {
		hold := &ledger.Holds[i]
		dropped = append(dropped, filter(hold.Nodes, func(name string) bool { return names[name] })...)
		hold.Nodes = filter(hold.Nodes, func(name string) bool { return !names[name] })
	}
	ledger.Holds = slices.DeleteFunc(ledger.Holds, func(hold state.Hold) bool { return len(hold.Nodes) == 0 })
	return dropped
}
