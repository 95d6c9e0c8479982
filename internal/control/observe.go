package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/check"
	"github.com/napctl/napctl/internal/control/internal/crew"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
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
	// Warnings are for a person who is looking, and are no problem of the site's.
	Warnings []string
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
	// jobs has, by node, the jobs that run on it, or why they cannot be listed.
	jobs  map[fleet.NodeID][]string
	twins map[fleet.NodeID]error
	// jump is how far a clock that is in doubt is ahead of At, and noStops is why unattended runs only start nodes.
	jump    time.Duration
	noStops string
	barred  map[fleet.NodeID]panel.Lockout
	// shown has the nodes that a person has asked about, or is nil for all.
	shown []fleet.NodeID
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

	// isRunning says that its devices read as on, even if it is unknown for another reason. isTwin says that another node has its device.
	isRunning, isTwin bool
}

func newObservation(site *config.Site, snapshot state.Snapshot, at time.Time) *Observation {
	n := len(site.Fleet.Nodes)
	o := &Observation{
		Statuses: make([]planner.Status, n), Nodes: make([]Node, n), Ledger: snapshot.Ledger, At: at,
		Vanished: findVanished(site, snapshot, at), claims: newClaims(site, snapshot.Ledger, at),
		records: make([]state.Record, n), keys: recordKeys(site, snapshot.Nodes), barred: map[fleet.NodeID]panel.Lockout{},
	}
	for i, key := range o.keys {
		o.records[i] = snapshot.Nodes[key]
		adoptByDiscovery(site, &site.Fleet.Nodes[i], &o.records[i])
	}
	o.findStrays(site, snapshot)
	return o
}

// Observe reads every device, runs the checks, and remembers what it saw.
func (s *Site) Observe(ctx context.Context) (*Observation, error) { return s.observe(ctx, ctx, nil) }

// observe takes a device as unreadable if it has not answered when probing ends.
func (s *Site) observe(ctx, probing context.Context, in scope) (*Observation, error) {
	if _, err := s.ReadLedger(ctx); err != nil {
		return nil, err
	}
	s.replaySlurmCalls(ctx)
	began := s.Now()
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	o := newObservation(s.Site, snapshot, began)
	s.noteDoubts(o)
	s.bar(o)
	var (
		b       = newBacklog()
		changes []state.Change
		reading sync.WaitGroup
	)
	known := o.absentProbes()
	o.unlistedProbes(s.Site, known)
	in.recallOthers(s.Fleet, o.records, known)
	if s.needsQueues(in) {
		reading.Go(func() { b = s.readBacklog(probing, o.Ledger) })
	}
	if in == nil {
		reading.Go(func() { changes = s.forgetEnded(probing, o) })
	}
	reading.Go(func() { o.twins = findTwins(probing, s.Fleet) })
	probes := s.crew.ProbeAll(probing, known, o.barred)
	reading.Wait()
	if s.needsQueues(in) {
		b.readPowerSavers(probing, s, o, probes)
	}
	for i := range probes {
		o.completeProbe(fleet.NodeID(i), &probes[i], b)
	}
	b.enter(s, o.Ledger)
	o.Waiting, o.jobs = b.waiting, b.jobs
	o.claims, o.drained, o.Troubles = newClaims(s.Site, o.Ledger, began), b.drained, append(o.Troubles, b.troubles...)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	changes = append(changes, s.remember(o, probes, in)...)
	switch {
	case !s.IsApply && s.isDraft(o.Ledger):
		// The files may name other devices than the site has.
		err = s.store.Commit(ctx, s.refusedLogins(o, probes)...)
	case in != nil:
		// The site as a whole has not been read, so its time of observation stays.
		err = s.store.Commit(ctx, changes...)
	case !s.MayLackSecrets || len(s.Secrets.Lost) == 0 || s.hasSecretsOfAnyDevice():
		err = s.storeReadings(ctx, began, changes, b)
	}
	if err != nil {
		return nil, err
	}
	judge{
		fleet: s.Fleet, now: began, isInForce: s.isInForce,
		check: func(id fleet.NodeID, p *panel.Probe) {
			if node := &s.Fleet.Nodes[id]; len(node.Ready)+len(node.Idle) > 0 && in.has(id) {
				p.Unready, p.Busy = s.crew.Check(probing, id)
			}
			o.completeProbe(id, p, b)
		},
	}.judgeAll(o, probes)
	o.Troubles = slices.Concat(o.Troubles, o.judgeGuests(s.Site, s.isInForce), o.twinTroubles(s.Fleet))
	o.Warnings = append(equalMachines(s.Fleet, func(id fleet.NodeID) panel.Machines { return probes[id].Machines }), emptyListings(s.Site)...)
	o.Took = s.Now().Sub(began)
	o.trace(ctx, s, in)
	return o, nil
}

// completeProbe adds what the schedulers say of a node, and tells a check that failed from one that could not be run.
func (o *Observation) completeProbe(id fleet.NodeID, p *panel.Probe, b *backlog) {
	for _, result := range []*error{&p.Unready, &p.Busy} {
		if errors.Is(*result, check.ErrCannotRun) {
			p.Doubt, *result = *result, nil
		}
	}
	p.Doubt = cmp.Or(o.twins[id], p.Doubt)
	if p.State != providers.On {
		return
	}
	p.Busy = cmp.Or(b.busy[id], p.Busy)
	if listed, isDrained := b.drainedNodes[id]; isDrained && !listed.HasRegistered(o.records[id].LastSlurmd) {
		p.Unready = cmp.Or(p.Unready, errNotRegistered)
	}
}

func (s *Site) storeReadings(ctx context.Context, began time.Time, changes []state.Change, b *backlog) error {
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		// A later reading may have been stored first. One from the future means that the clock was set back.
		if !began.After(ledger.Observed) && !ledger.Observed.After(s.Now()) {
			return changes, nil
		}
		if s.clock.doubt() == "" {
			ledger.LastRun = began
		} else {
			ledger.LastRun = cmp.Or(ledger.LastRun, ledger.Observed)
		}
		ledger.Observed = began
		return slices.Concat(changes, b.enter(s, ledger)), nil
	})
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
	ids := o.shown
	if ids == nil {
		ids = AllNodes(s.Fleet)
	}
	ids = filter(ids, func(id fleet.NodeID) bool { return o.Nodes[id].Power == fleet.On && !o.Nodes[id].Assumed })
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
