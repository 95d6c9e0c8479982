package observe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/infer"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/internal/dispatch"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

// judge says how the planner is to treat each node, and how to show it.
type judge struct {
	fleet     *fleet.Fleet
	now       time.Time
	isInForce func(state.Backoff, *fleet.Node) bool
	// check runs the checks of a node that is taken to be on without a reading.
	check func(fleet.NodeID, *devices.Probe)
}

// Judge works out the status of every node and VM from the probes and the records, and returns the VMs' problems.
// check runs the checks of a node that cannot be read, and is assumed to be on.
func (o *Observation) Judge(w *workspace.Workspace, probes []devices.Probe, check func(fleet.NodeID, *devices.Probe)) []problem.Problem {
	judge{w.Config.Fleet, o.At, nodestate.BackoffRule(w), check}.judgeAll(o, probes)
	return o.judgeGuests(w.Config, nodestate.BackoffRule(w))
}

func (j judge) judgeAll(o *Observation, probes []devices.Probe) {
	var marked []fleet.NodeID
	unreadable := map[fleet.NodeID]fleet.Power{}
	for i, p := range probes {
		id, record := fleet.NodeID(i), o.Records[i]
		o.Statuses[i], o.Nodes[i] = j.judgeNode(&j.fleet.Nodes[i], record, p)
		if p.Unreadable != nil && record.Mark.Power != fleet.Unknown {
			marked = append(marked, id)
		} else if p.Unreadable != nil {
			unreadable[id] = record.LastSeen
		}
	}
	InParallel(len(marked), func(i int) {
		id, mark := marked[i], o.Records[marked[i]].Mark
		j.assume(o, id, mark.Power, probes[id])
		// Nothing could confirm a step, so none is tried.
		clause := fmt.Sprintf("it cannot be read, and %s marked it %s", mark.By, mark.Power)
		o.Statuses[id].Spared, o.Statuses[id].KeptOff = clause, clause
		o.Nodes[id].Note = phrase.Join(fmt.Sprintf("marked by %s on %s", mark.By, timetext.Short(mark.Since)), o.Nodes[id].Note)
	})

	// The inferred-power rule.
	found := infer.Power(infer.Observation{Fleet: j.fleet, Nodes: o.Statuses, Unreadable: unreadable})
	InParallel(len(found), func(i int) {
		if id := found[i].Node; found[i].Assumed {
			j.assume(o, id, found[i].Power, probes[id])
			o.Statuses[id].MayBeRunning = o.Records[id].LastSeen == fleet.Unknown || o.Records[id].RanWhileHeld
		}
	})
	o.markUnpowered(j.fleet, found)
	j.markHooks(o)
	o.markQuarantines(j.fleet)
	o.markHoldsAndLeases()
	o.markFences()
	o.noteMaintenance()
	j.noteBegunStarts(o)
	j.giveUpStops(o)
	o.markBroken(j.fleet)
	for id, reason := range o.avoided {
		o.Statuses[id].Avoided, o.Nodes[id].Note = reason, phrase.Join(reason, o.Nodes[id].Note)
	}
}

// markHooks shows the running nodes whose hooks have failed or have work left, and leaves on those whose before_stop keeps failing.
func (j judge) markHooks(o *Observation) {
	for id := range o.Records {
		hooks, status, shown, node := &o.Records[id].Hooks, &o.Statuses[id], &o.Nodes[id], &j.fleet.Nodes[id]
		if !node.HasHooks() || status.Power != fleet.On || status.Phase == planner.Starting || status.Phase == planner.Stopping {
			continue
		}
		stop, resume := hooks.FailedStop.Cause, hooks.FailedResume.Cause
		if j.isInForce(hooks.FailedStop, node) {
			stop = nodestate.DescribeBackoff(hooks.FailedStop)
			status.Spared = cmp.Or(status.Spared, stop)
		}
		if j.isInForce(hooks.FailedResume, node) {
			resume = nodestate.DescribeBackoff(hooks.FailedResume)
		} else if resume == "" && shown.Ready && hooks.ArePending() {
			resume = "its hooks have yet to put it back into service"
		}
		for _, note := range []string{stop, resume} {
			if note != "" {
				shown.Degraded, shown.Note = true, phrase.Join(note, shown.Note)
			}
		}
	}
}

// markQuarantines keeps each quarantined node from being started, and from counting towards any need while it is on.
func (o *Observation) markQuarantines(f *fleet.Fleet) {
	for id := range o.Records {
		record, status, shown := &o.Records[id], &o.Statuses[id], &o.Nodes[id]
		status.FailedBoot = record.FailedBoots > 0
		if record.Quarantine == "" {
			continue
		}
		note := nodestate.DescribeQuarantine(*record)
		shown.Note = phrase.Join(note, cmp.Or(shown.Note, phrase.If(record.FailedStart.Count > 0, "its start failed: "+record.FailedStart.Cause)))
		if status.Power == fleet.Unknown || status.Busy {
			note = phrase.Join(note, status.Note)
		}
		status.BackedOff, status.Note = true, note
		if status.Power != fleet.On || status.Phase == planner.Starting || status.Phase == planner.Stopping {
			continue
		}
		status.Phase, shown.Ready, shown.Degraded = planner.Unready, false, true
		if record.Drift {
			status.Spared = "it is quarantined, and somebody switched it on"
		} else if f.Nodes[id].Quarantine.LeaveOn {
			status.Spared = "it is quarantined, and left on for inspection"
		}
	}
}

// mostHelpedStops is how often a stop may fail before napctl starts no more helpers for it.
const mostHelpedStops = 2

// giveUpStops leaves on a node whose stop keeps failing, if the next try would start a helper once more, or if the node powers
// another that has still not been read. A failure that is built into the site would otherwise have helpers started and stopped
// after every back-off, for good.
func (j judge) giveUpStops(o *Observation) {
	var holds func(*fleet.Need) bool
	for id, record := range o.Records {
		status, node, failed := &o.Statuses[id], &j.fleet.Nodes[id], record.FailedStop
		// --retry, or a change of the power blocks, ends this as it ends a back-off.
		failed.Until = j.now.Add(nodestate.LongestBackoff)
		if failed.Count < mostHelpedStops || status.Power != fleet.On || !j.isInForce(failed, node) {
			continue
		}
		if holds == nil {
			holds = infer.Evaluator(j.fleet, o.Statuses)
		}
		if !holds(node.OffNeeds) || o.powersUnreadNode(j.fleet, fleet.NodeID(id)) {
			status.Spared = fmt.Sprintf("its stop has failed %d times (%s), so it is left on until `napctl apply --retry`", failed.Count, failed.Cause)
			o.Nodes[id].Degraded, o.Nodes[id].Note = true, phrase.Join(status.Spared, o.Nodes[id].Note)
		}
	}
}

func (o *Observation) powersUnreadNode(f *fleet.Fleet, supply fleet.NodeID) bool {
	return slices.ContainsFunc(nodeset.All(f), func(id fleet.NodeID) bool {
		isUnread := o.Records[id].Unpowered || o.Records[id].Unreadable != "" && o.Records[id].Mark.Power == fleet.Unknown
		return isUnread && slices.Contains(slices.Collect(f.Nodes[id].PoweredBy.Names()), supply)
	})
}

const startBegun = "its start was begun, and has not been seen to end"

// noteBegunStarts tells why a node that reads as off keeps its needs on, unless a fence says more.
func (j judge) noteBegunStarts(o *Observation) {
	for id, record := range o.Records {
		if shown := &o.Nodes[id]; shown.Note == "" && o.Statuses[id].MayBeRunning && nodestate.IsStarting(record, &j.fleet.Nodes[id], j.now) {
			shown.Note = startBegun
		}
	}
}

func (j judge) judgeNode(node *fleet.Node, r state.Record, p devices.Probe) (planner.Status, Node) {
	status := planner.Status{Power: executor.PowerOf(p.State), Adopted: nodestate.IsAdopted(r, node), Busy: p.Busy != nil}
	shown := Node{Power: status.Power, Since: r.Since, Drift: r.Drift && status.Adopted && status.Power == fleet.On}
	status.BackedOff = r.Quarantine == "" && j.isInForce(r.FailedStart, node)
	if status.BackedOff {
		status.Note = "its start failed: " + nodestate.DescribeBackoff(r.FailedStart)
	}
	shown.IsRunning = status.Power == fleet.On
	status.WasRunning = shown.IsRunning || p.State == providers.Unknown && (r.LastSeen == fleet.On || r.Starting)
	switch unready, doubt := nodestate.Unreadiness(p), cmp.Or(p.Doubt, phrase.AsError(node.Doubts.Fault)); {
	case p.State == providers.Unknown:
		status.Note = p.Unreadable.Error()
		shown.neverRead = p.Unreadable.Error() == neverRead
	case doubt != nil:
		status.Power, shown.Power, status.Note = fleet.Unknown, fleet.Unknown, doubt.Error()
	case p.State == providers.Off:
		status.MayBeRunning = nodestate.IsStarting(r, node, j.now) || r.RanWhileHeld
		if r.RanWhileHeld {
			shown.Note = "it was running under its hold and may be rebooting, so what it needs stays on"
		}
		if node.Settle > 0 && j.now.Before(r.Since.Add(node.Settle)) {
			status.MayBeRunning, status.KeptOff, status.Note = true, "it may still be shutting down", "it reads as off, and has not settled yet"
		}
		status.Unsettled = status.MayBeRunning
	case j.isInForce(r.FailedStop, node):
		status.Power, shown.Degraded = fleet.Unknown, true
		status.Note = "its stop failed: " + nodestate.DescribeBackoff(r.FailedStop)
	case r.Stopping:
		status.Phase, status.Note = planner.Stopping, "its stop was begun, and has not been seen to end"
	case p.State == providers.Stopping:
		// A start waits until it is off. Until then it still has its needs.
		status.Power, status.MayBeRunning, status.Unsettled, status.Note = fleet.Off, true, true, "it is shutting down"
	case unready != nil && status.Adopted && nodestate.IsStarting(r, node, j.now):
		status.Phase, status.Note = planner.Starting, startBegun
	case unready != nil && (r.UnreadySince.IsZero() || j.now.Sub(r.UnreadySince) < node.Timeout):
		status.Power, shown.Degraded, status.Note = fleet.Unknown, true, "on but not ready: "+unready.Error()
	case unready != nil:
		status.Phase, shown.Degraded = planner.Unready, true
		status.Note = fmt.Sprintf("not ready since %s: %v", timetext.Short(r.UnreadySince), unready)
	case p.Busy != nil:
		shown.Ready, status.Note = true, p.Busy.Error()
	default:
		shown.Ready = true
	}
	// An error that comes from a record has only its text.
	shown.LacksMember = shown.Power == fleet.Unknown && strings.Contains(phrase.OfError(cmp.Or(p.Unreadable, p.Doubt)), dispatch.ErrNoMember.Error())
	if p.LacksFeed {
		status.Spared = "not all of its feeds can be read"
	}
	status.KeptOff, status.Spared = cmp.Or(status.KeptOff, node.Doubts.Start), cmp.Or(status.Spared, node.Doubts.Stop)
	shown.Note = cmp.Or(status.Note, shown.Note, node.Doubts.Start, node.Doubts.Stop)
	if p.Fallback != "" {
		shown.Note = phrase.Join("its status "+p.Fallback, shown.Note)
	}
	if p.Disagreement != "" {
		shown.Degraded, shown.Note = true, phrase.Join(p.Disagreement, shown.Note)
	}
	return status, shown
}

func (j judge) assume(o *Observation, id fleet.NodeID, power fleet.Power, failed devices.Probe) {
	record, p := o.Records[id], devices.ProbeOf(providers.Off)
	p.Doubt = failed.Doubt
	record.Starting = false
	if power == fleet.On {
		p.State, record.UnreadySince = providers.On, time.Time{}
		j.check(id, &p)
	}
	o.Statuses[id], o.Nodes[id] = j.judgeNode(&j.fleet.Nodes[id], record, p)
	o.Nodes[id].Assumed = true
	o.Nodes[id].Note = phrase.Join("cannot be read: "+failed.Unreadable.Error(), o.Nodes[id].Note)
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

func (o *Observation) markHoldsAndLeases() {
	for id, hold := range o.Index.HoldOf {
		o.Nodes[id].Hold = hold
		ApplyHold(&o.Statuses[id], hold)
		if status := &o.Statuses[id]; status.Phase == planner.Starting || status.Phase == planner.Stopping {
			// Not even a step that an earlier run began is carried on.
			status.Power, status.Phase = fleet.Unknown, planner.Steady
		}
	}
	for id, leases := range o.Index.LeasesOf {
		o.Nodes[id].Leases = leases
	}
}

// ApplyHold tells the planner that a node is held.
func ApplyHold(status *planner.Status, hold *state.Hold) {
	status.Held = true
	if hold.Absent {
		*status = planner.Status{Power: fleet.Off, Adopted: status.Adopted, Held: true}
	}
	if status.Power != fleet.Unknown {
		status.Note = hold.Describe()
	}
}

func (o *Observation) markBroken(f *fleet.Fleet) {
	for _, id := range infer.BrokenNodes(f, o.Statuses) {
		o.Nodes[id].Degraded = true
		o.Nodes[id].Note = phrase.Join("its run_needs do not hold", o.Nodes[id].Note)
	}
}

// ApplyFence tells the planner of a claimed command that may still arrive. The planner may then take the same step, and none that would
// be unsafe if the command came late.
func ApplyFence(status *planner.Status, c *state.Claim) {
	reason := c.Describe()
	switch action := planner.Action(c.Action); {
	case status.Power == fleet.Unknown:
	case action.IsOfVM():
		status.Closed, status.Spared = reason, reason
	case action == planner.Stop && status.Power == fleet.Off:
		status.KeptOff = reason
	case action == planner.Start && status.Power == fleet.On && status.Phase != planner.Stopping:
		status.Spared = reason
	case action == planner.Stop && status.Phase == planner.Stopping:
	case action == planner.Start && status.Power == fleet.Off && !status.Held && !status.BackedOff:
		status.Phase = planner.Starting
	default:
		status.Power, status.Phase, status.Note = fleet.Unknown, planner.Steady, reason
	}
}

// markFences applies every fence. Calling it again does no harm.
func (o *Observation) markFences() {
	for id, fences := range o.Index.FencesOf {
		for _, c := range fences {
			ApplyFence(&o.Statuses[id], c)
		}
		o.Nodes[id].Note = cmp.Or(o.Nodes[id].Note, fences[0].Describe())
	}
}
