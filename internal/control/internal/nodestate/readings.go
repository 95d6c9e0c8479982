// Package nodestate has the rules by which a node's stored record follows its readings and its steps: its last power,
// its adoption, its back-offs and its guests. The real controller and the simulator share them.
package nodestate

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/providers"
)

// Surroundings is what a record takes from the holds and from other nodes.
type Surroundings struct {
	IsHeld, IsUnpowered bool
	// PoweredByHand says that the node has its power only from a supply that somebody switched on.
	PoweredByHand bool
}

// ApplyReading brings a record up to date with a probe, the machine that answered, and the node's surroundings.
func ApplyReading(w *workspace.Workspace, r *state.Record, node *fleet.Node, p devices.Probe, around Surroundings, now time.Time) {
	before := *r
	NoteProbe(w, r, node, p, now)
	noteMachines(r, node, p.Machines)
	if before.Unpowered && before.LastSeen == fleet.Off && !around.PoweredByHand {
		// It came on with a supply that napctl restored.
		r.Drift, r.Suspended = false, before.Suspended
	}
	if p.State != providers.Unknown {
		r.Unpowered = around.IsUnpowered
	}
	r.RanWhileHeld = around.IsHeld && !r.Stopping && (r.RanWhileHeld || r.LastSeen == fleet.On)
}

// NoteRefusal backs off the blocks that refused napctl's login.
func NoteRefusal(w *workspace.Workspace, r *state.Record, node *fleet.Node, p devices.Probe, now time.Time) {
	backOff(w, &r.RefusedLogin, node, p.Refusal, now)
	r.RefusedBlocks |= uint16(p.Refused)
}

// NoteProbe brings a record's power, checks and guests up to date with a probe.
func NoteProbe(w *workspace.Workspace, r *state.Record, node *fleet.Node, p devices.Probe, now time.Time) {
	if p.Refused != 0 {
		NoteRefusal(w, r, node, p, now)
	} else if p.State != providers.Unknown && !p.Barred {
		r.RefusedLogin, r.RefusedBlocks = state.Backoff{}, 0
	}
	r.Unreadable, r.Unready, r.Busy = phrase.OfError(p.Unreadable), phrase.OfError(Unreadiness(p)), phrase.OfError(p.Busy)
	r.Unchecked = phrase.OfError(p.Doubt)
	noteListing(w, r, node, p, now)
	if p.State == providers.Unknown {
		return
	}
	r.Mark = state.Mark{}
	if p.State == providers.Off && IsStarting(*r, node, now) {
		return
	}
	notePower(r, executor.PowerOf(p.State), now)
	switch {
	case p.State == providers.Off:
		r.Starting, r.Stopping, r.FailedStop, r.UnreadySince = false, false, state.Backoff{}, time.Time{}
		if r.Hooks != (state.Hooks{}) {
			noteOffForHooks(r, node)
		}
	case p.Doubt != nil:
		r.UnreadySince = time.Time{} // The node is owed its whole timeout once it can be checked.
	case p.State == providers.On && p.Unready == nil:
		r.Starting, r.FailedStart, r.UnreadySince = false, state.Backoff{}, time.Time{}
		if r.Quarantine == "" {
			r.FailedBoots = 0
		}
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
	// A start that failed may have been no more than slow. A quarantined node that comes on is more likely being repaired.
	r.Drift = power == fleet.On && r.LastSeen == fleet.Off && !r.Starting && (r.FailedStart.Count == 0 || r.Quarantine != "")
	r.Suspended = r.Suspended && !r.Drift
	r.LastSeen, r.UnneededSince = power, time.Time{}
}

// IsStarting reports whether a start was journalled, and may yet have its effect.
func IsStarting(r state.Record, node *fleet.Node, now time.Time) bool {
	return r.Starting && now.Sub(r.UnreadySince) < node.Timeout
}

// Unreadiness is why a node that has power is not ready.
func Unreadiness(p devices.Probe) error {
	switch p.State {
	case providers.Starting:
		return errors.New("it is starting")
	case providers.Stopping:
		return errors.New("it is shutting down")
	default:
		return p.Unready
	}
}

// PullBack brings a record's times that lie ahead to the present, so that its timers do not wait for the clock to catch up.
func PullBack(r *state.Record, now time.Time) {
	for _, t := range []*time.Time{&r.Since, &r.UnneededSince, &r.UnreadySince, &r.Updated} {
		if workspace.IsAhead(*t, now) {
			*t = now
		}
	}
	for _, b := range []*state.Backoff{&r.FailedStart, &r.FailedStop, &r.RefusedLogin, &r.Hooks.FailedStop, &r.Hooks.FailedResume} {
		if workspace.IsAhead(b.Until, now.Add(LongestBackoff)) {
			b.Until = now.Add(BackoffAfter(b.Count - 1))
		}
	}
}

// RecordKeys returns the name under which each node's record is stored. A moved
// node's stays under its old name until a run acts on the configuration, so that
// planning a draft takes nothing from the one that cron still runs.
func RecordKeys(site *config.Site, stored map[string]state.Record) []string {
	keys := make([]string, len(site.Fleet.Nodes))
	for i := range keys {
		keys[i] = site.Fleet.Nodes[i].Name
	}
	for _, old := range slices.Sorted(maps.Keys(site.Moves)) {
		id := site.Moves[old]
		record, found := stored[old]
		if found && (keys[id] == site.Fleet.Nodes[id].Name || record.Updated.After(stored[keys[id]].Updated)) {
			keys[id] = old
		}
	}
	return keys
}
