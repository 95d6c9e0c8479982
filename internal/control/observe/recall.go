package observe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/providers"
)

// LastReadings makes an observation of the site's last readings.
func LastReadings(ctx context.Context, w *workspace.Workspace) (*Observation, error) {
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	w.Clock.Follow(snapshot.Ledger)
	o := Recall(w.Config, snapshot, w.Now(), w.Retry)
	noteDoubts(w, o)
	for id, record := range o.Records {
		if record.LastSeen == fleet.Unknown && o.Nodes[id].neverRead {
			o.Nodes[id].Power, o.Nodes[id].Assumed = fleet.Unknown, false
		}
	}
	return o, nil
}

const neverRead = "it has never been read"

// Recall makes an observation of the last readings in a snapshot. It touches no
// device. retry ignores every back-off.
func Recall(site *config.Site, snapshot state.Snapshot, now time.Time, retry bool) *Observation {
	o := NewObservation(site, snapshot, now)
	probes, absent := make([]devices.Probe, len(o.Records)), o.absentProbes()
	var unseen []fleet.NodeID
	for i, record := range o.Records {
		id := fleet.NodeID(i)
		if p, isAbsent := absent[id]; isAbsent {
			probes[i] = p
			continue
		}
		probes[i] = recalledProbe(&site.Fleet.Nodes[i], record)
		if probes[i].State == providers.Off && record.LastSeen == fleet.Unknown && !record.Starting {
			unseen = append(unseen, id)
		}
	}
	isInForce := func(b state.Backoff, _ *fleet.Node) bool { return b.Count > 0 && !retry && now.Before(b.Until) }
	judge{fleet: site.Fleet, now: snapshot.Ledger.Observed, check: func(fleet.NodeID, *devices.Probe) {}, isInForce: isInForce}.judgeAll(o, probes)
	// A node that a change adds could never be planned for otherwise. If it is on after all, apply refuses the plan.
	for _, id := range unseen {
		o.Statuses[id].MayBeRunning, o.Nodes[id].Assumed, o.Nodes[id].Note = true, true, neverRead
		o.Nodes[id].neverRead = true
	}
	o.judgeGuests(site, isInForce)
	return o
}

// recalledProbe is a node's last reading. One that has never been read is taken as off.
func recalledProbe(node *fleet.Node, record state.Record) (p devices.Probe) {
	p.Doubt = phrase.AsError(record.Unchecked)
	switch {
	case record.Unreadable != "":
		p.Unreadable = errors.New(record.Unreadable)
	case record.LastSeen == fleet.On || len(node.Devices) == 0:
		p.State, p.Unready, p.Busy = providers.On, phrase.AsError(record.Unready), phrase.AsError(record.Busy)
	default:
		p.State = providers.Off
	}
	return p
}

// scope is the nodes whose devices an observation reads. The others are as they were last seen. nil stands for all.
type scope map[fleet.NodeID]bool

// scopeOf adds to some nodes all that their status depends on: their supplies and their run needs.
func scopeOf(f *fleet.Fleet, ids []fleet.NodeID) scope {
	in, seen := scope{}, map[*fleet.Need]bool{}
	for waiting := slices.Clone(ids); len(waiting) > 0; waiting = waiting[1:] {
		if id := waiting[0]; !in[id] {
			in[id] = true
			for _, need := range []*fleet.Need{f.Nodes[id].PoweredBy, f.Nodes[id].RunNeeds} {
				if !seen[need] {
					seen[need], waiting = true, slices.AppendSeq(waiting, need.Names())
				}
			}
		}
	}
	return in
}

func (s scope) has(id fleet.NodeID) bool { return s == nil || s[id] }

// recallOthers adds to known the last reading of each node outside the scope.
func (s scope) recallOthers(f *fleet.Fleet, records []state.Record, known map[fleet.NodeID]devices.Probe) {
	for i, record := range records {
		id := fleet.NodeID(i)
		if _, isKnown := known[id]; isKnown || s.has(id) {
			continue
		}
		if record.LastSeen == fleet.Unknown && len(f.Nodes[id].Devices) > 0 {
			record.Unreadable = cmp.Or(record.Unreadable, neverRead)
		}
		known[id] = recalledProbe(&f.Nodes[id], record)
	}
}

// ObserveNodes is Observe for showing some nodes, and reads no more than that takes. It is no basis for a plan.
func (ob *Observer) ObserveNodes(ctx context.Context, ids []fleet.NodeID) (*Observation, error) {
	o, err := ob.observeWithin(ctx, ctx, scopeOf(ob.workspace.Config.Fleet, ids))
	if err == nil {
		o.shown = ids
	}
	return o, err
}
