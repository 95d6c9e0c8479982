package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/reconcile/internal/crew"
	"github.com/napctl/napctl/internal/reconcile/internal/panel"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/state"
)

// Observation is a fleet as it was found.
type Observation struct {
	// Statuses is what the planner is told, and Nodes what a person is. Both are by NodeID.
	Statuses []planner.Status
	Nodes    []Node
	// Guests has every VM that is wanted, or that takes room on a host.
	Guests []planner.Guest
	Ledger *state.Ledger
	// Vanished lists the nodes that left the configuration while they were in use.
	Vanished []Vanished
	Troubles []Trouble
	// Waiting has, for each queue that could be read, since when each job has waited for nodes. It is nil if none was asked.
	Waiting map[string][]time.Time
	At      time.Time
	Took    time.Duration

	claims *claims
	// unlisted says of each host that may have other guests why that is not known.
	unlisted map[fleet.NodeID]string
	// unlocated marks the VMs that no host is known to run, and that one may.
	unlocated map[string]bool
	// strays has, by the name of a VM, the node that it was last seen on, if that is no host any more.
	strays map[string]string
	// moves has the steps of VMs that a run under way has yet to end.
	moves []planner.Step
	// drained lists the nodes that napctl has taken out of their scheduler's service.
	drained []fleet.NodeID
	barred  map[fleet.NodeID]panel.Lockout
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
	// Measured is empty until Site.Measure.
	Measured providers.Measurement
}

func newObservation(site *config.Site, snapshot state.Snapshot, at time.Time) *Observation {
	n := len(site.Fleet.Nodes)
	o := &Observation{
		Statuses: make([]planner.Status, n), Nodes: make([]Node, n), Ledger: snapshot.Ledger, At: at,
		Vanished: findVanished(site, snapshot, at), claims: newClaims(site, snapshot.Ledger, at),
		records: make([]state.Record, n), keys: recordKeys(site, snapshot.Nodes), barred: map[fleet.NodeID]panel.Lockout{},
	}
	for i, key := range o.keys {
		if o.records[i] = snapshot.Nodes[key]; isAdoptedByDiscovery(site, &site.Fleet.Nodes[i]) {
			setAdopted(&o.records[i], &site.Fleet.Nodes[i], true)
		}
	}
	o.findStrays(site, snapshot)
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
	s.bar(o)
	var (
		b       *backlog
		reading sync.WaitGroup
	)
	known := o.absentProbes()
	o.unlistedProbes(s.Site, known)
	reading.Go(func() { b = s.readBacklog(probing, o.Ledger) })
	probes := s.crew.ProbeAll(probing, known, o.barred)
	reading.Wait()
	for id, busy := range b.busy {
		if probes[id].State == providers.On {
			probes[id].Busy = busy
		}
	}
	b.enter(s, o.Ledger)
	o.Waiting = b.waiting
	o.claims, o.drained, o.Troubles = newClaims(s.Site, o.Ledger, began), b.drained, append(o.Troubles, b.troubles...)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	changes := s.remember(o, probes)
	if err := s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		// A later reading may have been stored first. One from the future means that the clock was set back.
		if !began.After(ledger.Observed) && !ledger.Observed.After(s.Now()) {
			return changes, nil
		}
		ledger.Observed = began
		return slices.Concat(changes, b.enter(s, ledger)), nil
	}); err != nil {
		return nil, err
	}
	judge{
		fleet: s.Fleet, now: began, isInForce: s.isInForce,
		check: func(id fleet.NodeID, p *panel.Probe) {
			if node := &s.Fleet.Nodes[id]; len(node.Ready)+len(node.Idle) > 0 {
				p.Unready, p.Busy = s.crew.Check(probing, id)
			}
			p.Busy = cmp.Or(b.busy[id], p.Busy)
		},
	}.judgeAll(o, probes)
	o.Troubles = append(o.Troubles, o.judgeGuests(s.Site, s.isInForce)...)
	o.Took = s.Now().Sub(began)
	return o, nil
}

// bar keeps napctl from the devices that have refused its login.
func (s *Site) bar(o *Observation) {
	for i, record := range o.records {
		if s.isInForce(record.RefusedLogin, &s.Fleet.Nodes[i]) {
			o.barred[fleet.NodeID(i)] = panel.Lockout{Blocks: panel.Blocks(record.RefusedBlocks), Cause: errors.New(describeBackoff(record.RefusedLogin))}
		}
	}
}

// Draw is the fleet's, by the declared watts.
func (o *Observation) Draw(f *fleet.Fleet) (draw fleet.Milliwatts) {
	for id, status := range o.Statuses {
		draw += f.Nodes[id].Draw(status.Power)
	}
	return draw
}

func (o *Observation) absentProbes() map[fleet.NodeID]panel.Probe {
	probes := map[fleet.NodeID]panel.Probe{}
	for id, hold := range o.claims.holds {
		if hold.Absent {
			probes[id] = panel.Finding(providers.Off)
		}
	}
	return probes
}

// measureTimeout keeps a slow sensor from holding up a status.
const measureTimeout = 10 * time.Second

// Measure reads the sensors of those nodes that are on. One that fails is left out.
func (s *Site) Measure(ctx context.Context, o *Observation) {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	ids := filter(AllNodes(s.Fleet), func(id fleet.NodeID) bool { return o.Nodes[id].Power == fleet.On && !o.Nodes[id].Assumed })
	s.crew.Measure(ctx, ids, o.barred, func(id fleet.NodeID, m providers.Measurement) { o.Nodes[id].Measured = m })
}

// MayBeWorking reports whether the node cannot be read, and was last seen on.
func (o *Observation) MayBeWorking(id fleet.NodeID) bool {
	return o.Nodes[id].Power == fleet.Unknown && o.records != nil && o.records[id].LastSeen == fleet.On
}

// LacksMember reports whether the node is unknown only because no member had it.
func (o *Observation) LacksMember(id fleet.NodeID) bool {
	return o.Nodes[id].Power == fleet.Unknown && strings.Contains(o.Nodes[id].Note, crew.ErrNoMember.Error())
}

// IsStarting reports whether a start of the node was journalled, and has not been seen to end.
func (o *Observation) IsStarting(id fleet.NodeID) bool {
	return o.records != nil && o.records[id].Starting
}

// Trouble is a source of demand or of nodes that could not be read.
type Trouble struct {
	// Source is such as `queue "slurm"`.
	Source, Detail string
}
