package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/state"
)

// Observation is a fleet as it was found.
type Observation struct {
	// Statuses is what the planner is told, and Nodes what a person is. Both are by NodeID.
	Statuses []planner.Status
	Nodes    []Node
	// Applied says whether the state has ever seen an apply.
	Applied bool
	Took    time.Duration
}

// Node is one node as it was found. Its Power is the device's word, which
// the planner may still treat as unknown.
type Node struct {
	Power fleet.Power
	// Assumed is set when Power rests on the last reading, and not on a new one.
	Assumed bool
	Ready   bool
	// Degraded nodes are on, and are unready, failed to stop or lack their run needs.
	Degraded bool
	// Note says what is out of the ordinary.
	Note string
}

// Observe reads every device, runs the checks, and remembers what it saw.
func (s *Site) Observe(ctx context.Context) (*Observation, error) {
	began := s.Now()
	snapshot, err := s.store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	records := make([]state.Record, len(s.Fleet.Nodes))
	barred := map[fleet.NodeID]error{}
	for i := range records {
		node := &s.Fleet.Nodes[i]
		records[i] = snapshot.Nodes[node.Name]
		if refusal := records[i].RefusedLogin; s.isInForce(refusal, node) {
			barred[fleet.NodeID(i)] = errors.New(describeBackoff(refusal))
		}
	}
	probes := s.observer.probeAll(ctx, barred)
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	o := &Observation{
		Statuses: make([]planner.Status, len(records)), Nodes: make([]Node, len(records)), Applied: snapshot.Ledger.Applied,
	}
	var changes []state.Change
	for i, p := range probes {
		node := &s.Fleet.Nodes[i]
		before := records[i]
		if s.noteProbe(&records[i], node, p, began); records[i] != before {
			changes = append(changes, state.Change{Node: node.Name, Edit: func(r *state.Record) {
				if !r.Updated.After(began) {
					s.noteProbe(r, node, p, began)
					r.Updated = began
				}
			}})
		}
		o.Statuses[i], o.Nodes[i] = s.judge(node, records[i], p, began)
	}
	s.infer(ctx, o, records, probes)
	if err := s.store.Commit(ctx, changes...); err != nil {
		return nil, err
	}
	o.markBroken(s.Fleet)
	o.Took = s.Now().Sub(began)
	return o, nil
}

// noteProbe brings a record up to date.
func (s *Site) noteProbe(r *state.Record, node *fleet.Node, p probe, now time.Time) {
	if errors.Is(p.unreadable, providers.ErrRefused) {
		s.backOff(&r.RefusedLogin, node, p.unreadable, now)
	}
	if p.state == providers.Unknown || len(node.Devices) == 0 && len(node.Ready) == 0 {
		return
	}
	r.LastSeen, r.RefusedLogin = executor.PowerOf(p.state), state.Backoff{}
	switch {
	case p.state == providers.Off:
		r.Stopping, r.FailedStop, r.UnreadySince = false, state.Backoff{}, time.Time{}
	case p.state == providers.On && p.unready == nil:
		r.FailedStart, r.UnreadySince = state.Backoff{}, time.Time{}
	case r.UnreadySince.IsZero():
		r.UnreadySince = now
	}
}

// judge says how the planner is to treat a node, and how to show it.
func (s *Site) judge(node *fleet.Node, r state.Record, p probe, now time.Time) (planner.Status, Node) {
	status := planner.Status{Power: executor.PowerOf(p.state), Adopted: isAdopted(r, node), Busy: p.busy != nil}
	shown := Node{Power: status.Power}
	if status.BackedOff = s.isInForce(r.FailedStart, node); status.BackedOff {
		status.Note = "its start failed: " + describeBackoff(r.FailedStart)
	}
	if p.state == providers.Starting {
		p.unready = errors.New("it is starting")
	}
	switch {
	case p.state == providers.Unknown:
		status.Note = p.unreadable.Error()
	case p.state == providers.Off:
	case s.isInForce(r.FailedStop, node):
		status.Power, shown.Degraded = fleet.Unknown, true
		status.Note = "its stop failed: " + describeBackoff(r.FailedStop)
	case r.Stopping:
		status.Phase, status.Note = planner.Stopping, "its stop was begun, and has not been seen to end"
	case p.state == providers.Stopping:
		// A start waits until it is off. Until then it still has its needs.
		status.Power, status.MayBeRunning, status.Note = fleet.Off, true, "it is shutting down"
	case p.unready != nil && (r.UnreadySince.IsZero() || now.Sub(r.UnreadySince) < node.Timeout):
		status.Power, shown.Degraded, status.Note = fleet.Unknown, true, "on but not ready: "+p.unready.Error()
	case p.unready != nil:
		status.Phase, shown.Degraded = planner.Unready, true
		status.Note = fmt.Sprintf("not ready since %s: %v", formatTime(r.UnreadySince), p.unready)
	case p.busy != nil:
		shown.Ready, status.Note = true, p.busy.Error()
	default:
		shown.Ready = true
	}
	shown.Note = status.Note
	return status, shown
}

// infer applies rule 12 to the nodes that were not, or could not be, read.
func (s *Site) infer(ctx context.Context, o *Observation, records []state.Record, probes []probe) {
	unreadable := map[fleet.NodeID]fleet.Power{}
	for id, p := range probes {
		if p.unreadable != nil {
			unreadable[fleet.NodeID(id)] = records[id].LastSeen
		}
	}
	found := planner.Infer(planner.Observation{Fleet: s.Fleet, Nodes: o.Statuses, Unreadable: unreadable})
	inParallel(len(found), func(i int) {
		id, p := found[i].Node, probe{state: providers.Off}
		if !found[i].Assumed {
			return
		}
		node, record := &s.Fleet.Nodes[id], records[id]
		if found[i].Power == fleet.On {
			p.state, record.UnreadySince = providers.On, time.Time{}
			s.observer.checkRunning(ctx, node, &p)
		}
		o.Statuses[id], o.Nodes[id] = s.judge(node, record, p, s.Now())
		o.Statuses[id].MayBeRunning = record.LastSeen == fleet.Unknown
		o.Nodes[id].Assumed = true
		o.Nodes[id].Note = joinNotes("cannot be read: "+probes[id].unreadable.Error(), o.Nodes[id].Note)
	})
	o.markUnpowered(s.Fleet, found)
}

func (o *Observation) markUnpowered(f *fleet.Fleet, found []planner.Inference) {
	notes := map[*fleet.Need]string{}
	for _, inference := range found {
		if !inference.Assumed {
			status := &o.Statuses[inference.Node]
			*status = planner.Status{Power: fleet.Off, Adopted: status.Adopted, BackedOff: status.BackedOff, Note: status.Note}
		}
	}
	for _, inference := range found {
		if inference.Assumed {
			continue
		}
		need := f.Nodes[inference.Node].PoweredBy
		if notes[need] == "" {
			var off []fleet.NodeID
			for source := range need.Names() {
				if o.Statuses[source].Power == fleet.Off {
					off = append(off, source)
				}
			}
			notes[need] = "no power from " + fleet.FoldHosts(f.Names(off))
		}
		o.Nodes[inference.Node] = Node{Power: fleet.Off, Note: notes[need]}
	}
}

func (o *Observation) markBroken(f *fleet.Fleet) {
	for _, id := range planner.Broken(f, o.Statuses) {
		o.Nodes[id].Degraded = true
		o.Nodes[id].Note = joinNotes("its run_needs do not hold", o.Nodes[id].Note)
	}
}

func joinNotes(first, second string) string {
	if second == "" {
		return first
	}
	return first + "; " + second
}
