package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/state"
)

// Observation is a fleet as it was found.
type Observation struct {
	// Statuses is what the planner is told, and Nodes what a person is. Both are by NodeID.
	Statuses []planner.Status
	Nodes    []Node
	Ledger   *state.Ledger
	// Vanished lists the nodes that left the configuration while they were in use.
	Vanished []Vanished
	At       time.Time
	Took     time.Duration

	claims *claims
	barred map[fleet.NodeID]lockout
	// records, and the keys that they are stored under, are nil where there is no state.
	records []state.Record
	keys    []string
}

// Node is one node as it was found. Its Power is the device's word, which
// the planner may still treat as unknown.
type Node struct {
	Power fleet.Power
	// Assumed is set when Power rests on the last reading or on a mark, and not on a new reading.
	Assumed bool
	Ready   bool
	// Degraded nodes are on, and are unready, failed to stop or lack their run needs.
	Degraded bool
	// Note says what is out of the ordinary.
	Note string

	// Since is when the node came to have its power, if that is known.
	Since time.Time
	// Drift marks an adopted node that somebody else switched on.
	Drift  bool
	Hold   *state.Hold
	Leases []*state.Lease
}

func newObservation(site *config.Site, snapshot state.Snapshot, at time.Time) *Observation {
	n := len(site.Fleet.Nodes)
	o := &Observation{
		Statuses: make([]planner.Status, n), Nodes: make([]Node, n), Ledger: snapshot.Ledger, At: at,
		Vanished: findVanished(site, snapshot, at), claims: newClaims(site, snapshot.Ledger, at),
		records: make([]state.Record, n), keys: recordKeys(site, snapshot.Nodes), barred: map[fleet.NodeID]lockout{},
	}
	for i, key := range o.keys {
		o.records[i] = snapshot.Nodes[key]
	}
	return o
}

// Observe reads every device, runs the checks, and remembers what it saw.
func (s *Site) Observe(ctx context.Context) (*Observation, error) { return s.observe(ctx, ctx) }

// observe takes a device as unreadable if it has not answered when probing ends.
func (s *Site) observe(ctx, probing context.Context) (*Observation, error) {
	began := s.Now()
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	o := newObservation(s.Site, snapshot, began)
	for i, record := range o.records {
		if s.isInForce(record.RefusedLogin, &s.Fleet.Nodes[i]) {
			o.barred[fleet.NodeID(i)] = lockout{blockSet(record.RefusedBlocks), errors.New(describeBackoff(record.RefusedLogin))}
		}
	}
	probes := s.observer.probeAll(probing, o.absentProbes(), o.barred)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	changes := s.remember(o, probes)
	if err := s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if began.After(ledger.Observed) {
			ledger.Observed = began
		}
		return changes, nil
	}); err != nil {
		return nil, err
	}
	judge{
		fleet: s.Fleet, now: began, isInForce: s.isInForce,
		check: func(id fleet.NodeID, p *probe) { s.observer.checkRunning(probing, &s.Fleet.Nodes[id], p) },
	}.judgeAll(o, probes)
	o.Took = s.Now().Sub(began)
	return o, nil
}

// Draw is the fleet's, by the declared watts.
func (o *Observation) Draw(f *fleet.Fleet) (draw fleet.Milliwatts) {
	for id, status := range o.Statuses {
		draw += f.Nodes[id].Draw(status.Power)
	}
	return draw
}
