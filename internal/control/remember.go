package control

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/providers"
)

// remember brings the observation's records up to date, and returns the same for the store.
func (s *Site) remember(o *Observation, probes []panel.Probe, in scope) (changes []state.Change) {
	now := s.Now()
	// In this order a node's supplies have been seen to before it.
	for _, id := range s.Fleet.RunOrder() {
		node, p, before, hold := &s.Fleet.Nodes[id], probes[id], o.records[id], o.claims.holds[id]
		if !in.has(id) || s.MayLackSecrets && len(s.Secrets.Lost) > 0 && lacksSecret(node) {
			continue
		}
		around := surroundings{
			isHeld:      hold != nil && !hold.Absent,
			isUnpowered: !node.PoweredBy.Holds(func(supply fleet.NodeID) bool { return probes[supply].State != providers.Off }),
			poweredByHand: !node.PoweredBy.Holds(func(supply fleet.NodeID) bool {
				return o.records[supply].LastSeen != fleet.Off && !o.records[supply].Drift
			}),
		}
		pullBack(&o.records[id], now)
		s.noteSighting(&o.records[id], node, p, around, o.At)
		if o.records[id] == before {
			continue
		}
		seen := s.note(o.keys[id], "", "").Entry
		changes = append(changes, state.Change{Node: o.keys[id], Entry: seen, Edit: func(r *state.Record) {
			if isAhead(r.Updated, s.Now()) {
				r.Updated = time.Time{}
			}
			seen.Action = ""
			if r.Updated.After(o.At) {
				return
			}
			earlier := *r
			pullBack(r, now)
			s.noteSighting(r, node, p, around, o.At)
			r.Updated = o.At
			if r.LastSeen != earlier.LastSeen {
				seen.Time, seen.Action, seen.Power, seen.Detail = o.At, "seen", r.LastSeen, describeSighting(earlier, *r, o.claims.isAbsent(id))
			}
		}})
		if replaced := o.records[id].Replaced; replaced != before.Replaced {
			changes = append(changes, s.note(o.keys[id], "replaced", replaced))
		}
	}
	return changes
}

// surroundings is what a record takes from the holds and from other nodes.
type surroundings struct {
	isHeld, isUnpowered bool
	// poweredByHand says that the node has its power only from a supply that somebody switched on.
	poweredByHand bool
}

func (s *Site) noteSighting(r *state.Record, node *fleet.Node, p panel.Probe, around surroundings, now time.Time) {
	before := *r
	s.noteProbe(r, node, p, now)
	noteMachines(r, node, p.Machines)
	if before.Unpowered && before.LastSeen == fleet.Off && !around.poweredByHand {
		// It came on with a supply that napctl restored.
		r.Drift, r.Suspended = false, before.Suspended
	}
	if p.State != providers.Unknown {
		r.Unpowered = around.isUnpowered
	}
	r.RanWhileHeld = around.isHeld && !r.Stopping && (r.RanWhileHeld || r.LastSeen == fleet.On)
}

func describeSighting(before, after state.Record, absent bool) string {
	switch {
	case absent:
		return "held as absent"
	case after.Drift:
		return "switched on by something other than napctl"
	case before.Starting || before.Stopping:
		return "after a step that was begun earlier"
	case after.LastSeen == fleet.Off && before.FailedStop.Count > 0, after.LastSeen == fleet.On && before.FailedStart.Count > 0:
		return "after a step that had been given up on"
	case before.LastSeen == fleet.Unknown:
		return "first reading"
	default:
		return "no step under way explains it"
	}
}

// refusedLogins is the part of remember that keeps repeated commands from locking an account.
func (s *Site) refusedLogins(o *Observation, probes []panel.Probe) (changes []state.Change) {
	for i, p := range probes {
		if p.Refused != 0 {
			changes = append(changes, state.Change{Node: o.keys[i], Edit: func(r *state.Record) { s.noteRefusal(r, &s.Fleet.Nodes[i], p, o.At) }})
		}
	}
	return changes
}

func (s *Site) noteRefusal(r *state.Record, node *fleet.Node, p panel.Probe, now time.Time) {
	s.backOff(&r.RefusedLogin, node, p.Refusal, now)
	r.RefusedBlocks |= uint16(p.Refused)
}

// noteProbe brings a record up to date.
func (s *Site) noteProbe(r *state.Record, node *fleet.Node, p panel.Probe, now time.Time) {
	if p.Refused != 0 {
		s.noteRefusal(r, node, p, now)
	} else if p.State != providers.Unknown && !p.Barred {
		r.RefusedLogin, r.RefusedBlocks = state.Backoff{}, 0
	}
	r.Unreadable, r.Unready, r.Busy = errorText(p.Unreadable), errorText(unreadiness(p)), errorText(p.Busy)
	r.Unchecked = errorText(p.Doubt)
	s.noteListing(r, node, p, now)
	if p.State == providers.Unknown {
		return
	}
	r.Mark = state.Mark{}
	if p.State == providers.Off && isStarting(*r, node, now) {
		return
	}
	notePower(r, executor.PowerOf(p.State), now)
	switch {
	case p.State == providers.Off:
		r.Starting, r.Stopping, r.FailedStop, r.UnreadySince = false, false, state.Backoff{}, time.Time{}
	case p.Doubt != nil:
		r.UnreadySince = time.Time{} // The node is owed its whole timeout once it can be checked.
	case p.State == providers.On && p.Unready == nil:
		r.Starting, r.FailedStart, r.UnreadySince = false, state.Backoff{}, time.Time{}
	case r.UnreadySince.IsZero():
		r.UnreadySince = now
	}
}

func notePower(r *state.Record, power fleet.Power, now time.Time) {
	if power == r.LastSeen {
		return
	}
	if r.LastSeen != fleet.Unknown || r.Starting && power == fleet.On {
		r.Since = now
	}
	// A start that failed may have been no more than slow.
	r.Drift = power == fleet.On && r.LastSeen == fleet.Off && !r.Starting && r.FailedStart.Count == 0
	r.Suspended = r.Suspended && !r.Drift
	r.LastSeen, r.UnneededSince = power, time.Time{}
}

// isStarting reports whether a start was journalled, and may yet have its effect.
func isStarting(r state.Record, node *fleet.Node, now time.Time) bool {
	return r.Starting && now.Sub(r.UnreadySince) < node.Timeout
}
