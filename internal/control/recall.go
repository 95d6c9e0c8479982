package control

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/providers"
)

// Recall makes an observation of the site's last readings.
func (s *Site) Recall(ctx context.Context) (*Observation, error) {
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	s.clock.follow(snapshot.Ledger)
	o := Recall(s.Site, snapshot, s.Now(), s.Retry)
	s.noteDoubts(o)
	for id, record := range o.records {
		if record.LastSeen == fleet.Unknown && o.Nodes[id].Note == neverRead {
			o.Nodes[id].Power, o.Nodes[id].Assumed = fleet.Unknown, false
		}
	}
	return o, nil
}

const neverRead = "it has never been read"

// Recall makes an observation of the last readings in a snapshot. It touches no
// device. retry ignores every back-off.
func Recall(site *config.Site, snapshot state.Snapshot, now time.Time, retry bool) *Observation {
	o := newObservation(site, snapshot, now)
	probes, absent := make([]panel.Probe, len(o.records)), o.absentProbes()
	var unseen []fleet.NodeID
	for i, record := range o.records {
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
	judge{fleet: site.Fleet, now: snapshot.Ledger.Observed, check: func(fleet.NodeID, *panel.Probe) {}, isInForce: isInForce}.judgeAll(o, probes)
	// A node that a change adds could never be planned for otherwise. If it is on after all, apply refuses the plan.
	for _, id := range unseen {
		o.Statuses[id].MayBeRunning, o.Nodes[id].Assumed, o.Nodes[id].Note = true, true, neverRead
	}
	o.judgeGuests(site, isInForce)
	return o
}

// recalledProbe is a node's last reading. One that has never been read is taken as off.
func recalledProbe(node *fleet.Node, record state.Record) (p panel.Probe) {
	p.Doubt = textError(record.Unchecked)
	switch {
	case record.Unreadable != "":
		p.Unreadable = errors.New(record.Unreadable)
	case record.LastSeen == fleet.On || len(node.Devices) == 0:
		p.State, p.Unready, p.Busy = providers.On, textError(record.Unready), textError(record.Busy)
	default:
		p.State = providers.Off
	}
	return p
}
