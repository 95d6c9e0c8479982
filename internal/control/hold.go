package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// Hold keeps napctl from switching the nodes of some host lists, and returns their names. With absent they are taken as off,
// and are not read; running then has those that were on when last read, which are unlikely to be away.
func (s *Site) Hold(ctx context.Context, lists []string, absent bool, reason string) (held, running []string, err error) {
	if held, err = s.namesToHold(ctx, lists); err != nil {
		return nil, nil, NamesError{err}
	}
	o, err := s.Recall(ctx)
	if err != nil {
		return nil, nil, err
	}
	ids := resolveAll(s.Site, held)
	running = s.Fleet.Names(filter(ids, func(id fleet.NodeID) bool { return absent && o.Nodes[id].Power == fleet.On && !o.Nodes[id].Assumed }))
	return held, running, s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		changes := s.hold(ledger, held, absent, reason)
		for _, id := range ids {
			changes = append(changes, state.Change{Node: o.keys[id], Edit: func(r *state.Record) {
				r.RanWhileHeld = !absent && (r.RanWhileHeld || r.LastSeen == fleet.On)
			}})
		}
		return changes, nil
	})
}

// namesToHold also finds the nodes that are only in the files, so that one can be held before it is applied.
// If the files only rename a node, it is held under the name that it has now.
func (s *Site) namesToHold(ctx context.Context, lists []string) ([]string, error) {
	ids, err := s.FindNodes(ctx, lists...)
	if !IsMissing(err) || s.Source == nil {
		return s.Fleet.Names(ids), err
	}
	files, unread := s.Source.CurrentFiles()
	if unread != nil {
		return nil, err
	}
	oldNames := map[fleet.NodeID]string{}
	for old, id := range files.Moves {
		if _, found := s.Fleet.Lookup(old); found {
			oldNames[id] = old
		}
	}
	names, _ := ExpandLists(lists) // FindNodes has expanded them.
	for i, name := range names {
		if _, found := s.Fleet.Lookup(name); found {
			continue
		}
		id, found := files.Fleet.Lookup(name)
		if !found {
			return nil, noSuchNodes(s.Fleet, []string{name})
		}
		names[i] = cmp.Or(oldNames[id], name)
	}
	slices.SortFunc(names, fleet.CompareNames)
	return slices.Compact(names), nil
}

func (s *Site) hold(ledger *state.Ledger, names []string, absent bool, reason string) []state.Change {
	if len(names) == 0 {
		return nil
	}
	dropFromHolds(ledger, s.storedNames(names))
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
	result.Held = slices.DeleteFunc(p.toHoldOff(), isUntouched)
	if len(untouched) == 0 {
		return nil
	}
	_, err := r.unhold(context.WithoutCancel(ctx), r.Fleet.Names(untouched))
	return err
}

// Unhold ends the holds of the nodes of some host lists, and returns those that had one.
func (s *Site) Unhold(ctx context.Context, lists []string) ([]string, error) {
	names, err := s.namesToHold(ctx, lists)
	if err != nil {
		return nil, NamesError{err}
	}
	return s.unhold(ctx, names)
}

func (s *Site) unhold(ctx context.Context, names []string) (freed []string, err error) {
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		freed = renamed(s.Site, dropFromHolds(ledger, s.storedNames(names)))
		changes := s.noteEach(freed, "unhold", "")
		for i := range changes {
			changes[i].Edit = func(r *state.Record) { r.RanWhileHeld = false }
		}
		return changes, nil
	})
	return freed, err
}

// storedNames returns the names that the ledger may have the nodes under.
func (s *Site) storedNames(present []string) map[string]bool {
	names := setOf(present)
	for old, id := range s.Moves {
		names[old] = names[s.Fleet.Nodes[id].Name]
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
