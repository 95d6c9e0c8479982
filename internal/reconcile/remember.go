package reconcile

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/internal/reconcile/internal/panel"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/state"
)

// remember brings the observation's records up to date, and returns the same for the store.
func (s *Site) remember(o *Observation, probes []panel.Probe) (changes []state.Change) {
	for i, p := range probes {
		node, before := &s.Fleet.Nodes[i], o.records[i]
		if s.noteProbe(&o.records[i], node, p, o.At); o.records[i] == before {
			continue
		}
		entry := s.note(o.keys[i], "", "").Entry
		changes = append(changes, state.Change{Node: o.keys[i], Entry: entry, Edit: func(r *state.Record) {
			if entry.Action = ""; r.Updated.After(o.At) {
				return
			}
			earlier := *r
			s.noteProbe(r, node, p, o.At)
			if r.Updated = o.At; r.LastSeen != earlier.LastSeen {
				entry.Time, entry.Action, entry.Power, entry.Detail = o.At, "seen", r.LastSeen, describeSighting(earlier, *r, o.claims.isAbsent(fleet.NodeID(i)))
			}
		}})
	}
	return changes
}

func describeSighting(before, after state.Record, absent bool) string {
	switch {
	case absent:
		return "held as absent"
	case after.Drift:
		return "switched on by something other than napctl"
	case before.Starting || before.Stopping:
		return "after a step that was begun earlier"
	case before.LastSeen == fleet.Unknown:
		return "first reading"
	default:
		return "no step under way explains it"
	}
}

// noteProbe brings a record up to date.
func (s *Site) noteProbe(r *state.Record, node *fleet.Node, p panel.Probe, now time.Time) {
	if p.Refused != 0 {
		s.backOff(&r.RefusedLogin, node, p.Refusal, now)
		r.RefusedBlocks |= uint16(p.Refused)
	} else if p.State != providers.Unknown && !p.Barred {
		r.RefusedLogin, r.RefusedBlocks = state.Backoff{}, 0
	}
	r.Unreadable, r.Unready, r.Busy = errorText(p.Unreadable), errorText(unreadiness(p)), errorText(p.Busy)
	if s.noteListing(r, node, p, now); p.State == providers.Unknown {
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
