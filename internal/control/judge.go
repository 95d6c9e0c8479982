package control

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/infer"
	"github.com/napctl/napctl/internal/control/internal/panel"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// judge says how the planner is to treat each node, and how to show it.
type judge struct {
	fleet     *fleet.Fleet
	now       time.Time
	isInForce func(state.Backoff, *fleet.Node) bool
	// check runs the checks of a node that is taken to be on without a reading.
	check func(fleet.NodeID, *panel.Probe)
}

func (j judge) judgeAll(o *Observation, probes []panel.Probe) {
	var marked []fleet.NodeID
	unreadable := map[fleet.NodeID]fleet.Power{}
	for i, p := range probes {
		id, record := fleet.NodeID(i), o.records[i]
		o.Statuses[i], o.Nodes[i] = j.judge(&j.fleet.Nodes[i], record, p)
		if p.Unreadable != nil && record.Mark.Power != fleet.Unknown {
			marked = append(marked, id)
		} else if p.Unreadable != nil {
			unreadable[id] = record.LastSeen
		}
	}
	inParallel(len(marked), func(i int) {
		id, mark := marked[i], o.records[marked[i]].Mark
		j.assume(o, id, mark.Power, probes[id])
		// Nothing could confirm a step, so none is tried.
		clause := fmt.Sprintf("it cannot be read, and %s marked it %s", mark.By, mark.Power)
		o.Statuses[id].Spared, o.Statuses[id].KeptOff = clause, clause
		o.Nodes[id].Note = joinNotes(fmt.Sprintf("marked by %s on %s", mark.By, FormatTime(mark.Since)), o.Nodes[id].Note)
	})

	// Rule 12.
	found := infer.Power(infer.Observation{Fleet: j.fleet, Nodes: o.Statuses, Unreadable: unreadable})
	inParallel(len(found), func(i int) {
		if id := found[i].Node; found[i].Assumed {
			j.assume(o, id, found[i].Power, probes[id])
			o.Statuses[id].MayBeRunning = o.records[id].LastSeen == fleet.Unknown || o.records[id].RanWhileHeld
		}
	})
	o.markUnpowered(j.fleet, found)
	o.markClaims()
	o.markFences()
	j.noteBegunStarts(o)
	j.giveUpStops(o)
	o.markBroken(j.fleet)
}

// mostHelpedStops is how often a stop may fail before napctl starts no more helpers for it.
const mostHelpedStops = 2

// giveUpStops leaves on a node whose stop keeps failing, if the next try would start a helper once more, or if the node powers
// another that has still not been read. A failure that is built into the site would otherwise have helpers started and stopped
// after every back-off, for good.
func (j judge) giveUpStops(o *Observation) {
	var holds func(*fleet.Need) bool
	for id, record := range o.records {
		status, node, failed := &o.Statuses[id], &j.fleet.Nodes[id], record.FailedStop
		// --retry, or a change of the power blocks, ends this as it ends a back-off.
		failed.Until = j.now.Add(longestBackoff)
		if failed.Count < mostHelpedStops || status.Power != fleet.On || !j.isInForce(failed, node) {
			continue
		}
		if holds == nil {
			holds = infer.Evaluator(j.fleet, o.Statuses)
		}
		if !holds(node.OffNeeds) || o.powersUnreadNode(j.fleet, fleet.NodeID(id)) {
			status.Spared = fmt.Sprintf("its stop has failed %d times (%s), so it is left on until `napctl apply --retry`", failed.Count, failed.Cause)
			o.Nodes[id].Degraded, o.Nodes[id].Note = true, joinNotes(status.Spared, o.Nodes[id].Note)
		}
	}
}

func (o *Observation) powersUnreadNode(f *fleet.Fleet, supply fleet.NodeID) bool {
	return slices.ContainsFunc(AllNodes(f), func(id fleet.NodeID) bool {
		isUnread := o.records[id].Unpowered || o.records[id].Unreadable != "" && o.records[id].Mark.Power == fleet.Unknown
		return isUnread && slices.Contains(slices.Collect(f.Nodes[id].PoweredBy.Names()), supply)
	})
}

const startBegun = "its start was begun, and has not been seen to end"

// noteBegunStarts tells why a node that reads as off keeps its needs on, unless a fence says more.
func (j judge) noteBegunStarts(o *Observation) {
	for id, record := range o.records {
		if shown := &o.Nodes[id]; shown.Note == "" && o.Statuses[id].MayBeRunning && isStarting(record, &j.fleet.Nodes[id], j.now) {
			shown.Note = startBegun
		}
	}
}

func (j judge) judge(node *fleet.Node, r state.Record, p panel.Probe) (planner.Status, Node) {
	status := planner.Status{Power: executor.PowerOf(p.State), Adopted: isAdopted(r, node), Busy: p.Busy != nil}
	shown := Node{Power: status.Power, Since: r.Since, Drift: r.Drift && status.Adopted && status.Power == fleet.On}
	status.BackedOff = j.isInForce(r.FailedStart, node)
	if status.BackedOff {
		status.Note = "its start failed: " + describeBackoff(r.FailedStart)
	}
	shown.isRunning = status.Power == fleet.On
	switch unready, doubt := unreadiness(p), cmp.Or(p.Doubt, textError(node.Doubts.Fault)); {
	case p.State == providers.Unknown:
		status.Note = p.Unreadable.Error()
	case doubt != nil:
		status.Power, shown.Power, status.Note = fleet.Unknown, fleet.Unknown, doubt.Error()
	case p.State == providers.Off:
		status.MayBeRunning = isStarting(r, node, j.now) || r.RanWhileHeld
		if r.RanWhileHeld {
			shown.Note = "it was running under its hold and may be rebooting, so what it needs stays on"
		}
		if node.Settle > 0 && j.now.Before(r.Since.Add(node.Settle)) {
			status.MayBeRunning, status.KeptOff, status.Note = true, "it may still be shutting down", "it reads as off, and has not settled yet"
		}
	case j.isInForce(r.FailedStop, node):
		status.Power, shown.Degraded = fleet.Unknown, true
		status.Note = "its stop failed: " + describeBackoff(r.FailedStop)
	case r.Stopping:
		status.Phase, status.Note = planner.Stopping, "its stop was begun, and has not been seen to end"
	case p.State == providers.Stopping:
		// A start waits until it is off. Until then it still has its needs.
		status.Power, status.MayBeRunning, status.Note = fleet.Off, true, "it is shutting down"
	case unready != nil && status.Adopted && isStarting(r, node, j.now):
		status.Phase, status.Note = planner.Starting, startBegun
	case unready != nil && (r.UnreadySince.IsZero() || j.now.Sub(r.UnreadySince) < node.Timeout):
		status.Power, shown.Degraded, status.Note = fleet.Unknown, true, "on but not ready: "+unready.Error()
	case unready != nil:
		status.Phase, shown.Degraded = planner.Unready, true
		status.Note = fmt.Sprintf("not ready since %s: %v", FormatTime(r.UnreadySince), unready)
	case p.Busy != nil:
		shown.Ready, status.Note = true, p.Busy.Error()
	default:
		shown.Ready = true
	}
	if p.LacksFeed {
		status.Spared = "not all of its feeds can be read"
	}
	status.KeptOff, status.Spared = cmp.Or(status.KeptOff, node.Doubts.Start), cmp.Or(status.Spared, node.Doubts.Stop)
	shown.Note = cmp.Or(status.Note, shown.Note, node.Doubts.Start, node.Doubts.Stop)
	if p.Fallback != "" {
		shown.Note = joinNotes("its status "+p.Fallback, shown.Note)
	}
	if p.Disagreement != "" {
		shown.Degraded, shown.Note = true, joinNotes(p.Disagreement, shown.Note)
	}
	return status, shown
}

// unreadiness is why a node that has power is not ready.
func unreadiness(p panel.Probe) error {
	switch p.State {
	case providers.Starting:
		return errors.New("it is starting")
	case providers.Stopping:
		return errors.New("it is shutting down")
	default:
		return p.Unready
	}
}

func (j judge) assume(o *Observation, id fleet.NodeID, power fleet.Power, failed panel.Probe) {
	record, p := o.records[id], panel.Finding(providers.Off)
	p.Doubt = failed.Doubt
	record.Starting = false
	if power == fleet.On {
		p.State, record.UnreadySince = providers.On, time.Time{}
		j.check(id, &p)
	}
	o.Statuses[id], o.Nodes[id] = j.judge(&j.fleet.Nodes[id], record, p)
	o.Nodes[id].Assumed = true
	o.Nodes[id].Note = joinNotes("cannot be read: "+failed.Unreadable.Error(), o.Nodes[id].Note)
}

func (o *Observation) markUnpowered(f *fleet.Fleet, found []infer.Inference) {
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
		o.Nodes[inference.Node] = Node{Power: fleet.Off, Note: notes[need], Since: o.Nodes[inference.Node].Since}
	}
}

func (o *Observation) markClaims() {
	for id, hold := range o.claims.holds {
		o.Nodes[id].Hold = hold
		applyHold(&o.Statuses[id], hold)
		if status := &o.Statuses[id]; status.Phase == planner.Starting || status.Phase == planner.Stopping {
			// Not even a step that an earlier run began is carried on.
			status.Power, status.Phase = fleet.Unknown, planner.Steady
		}
	}
	for id, leases := range o.claims.leases {
		o.Nodes[id].Leases = leases
	}
}

func applyHold(status *planner.Status, hold *state.Hold) {
	status.Held = true
	if hold.Absent {
		*status = planner.Status{Power: fleet.Off, Adopted: status.Adopted, Held: true}
	}
	if status.Power != fleet.Unknown {
		status.Note = DescribeHold(hold)
	}
}

func (o *Observation) markBroken(f *fleet.Fleet) {
	for _, id := range infer.BrokenNodes(f, o.Statuses) {
		o.Nodes[id].Degraded = true
		o.Nodes[id].Note = joinNotes("its run_needs do not hold", o.Nodes[id].Note)
	}
}
