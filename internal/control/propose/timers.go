package propose

import (
	"cmp"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
)

// Timers applies min_on, min_off and linger at an instant.
type Timers struct {
	gatherer *Gatherer
	ledger   *state.Ledger
	records  []state.Record
	at       time.Time
	// isUnattended adds manual_grace.
	isUnattended bool
	// named holds, for a demand, the nodes that it may call for.
	named map[int]map[fleet.NodeID]bool
}

// TimersFor returns nil where no timer applies.
func (r Request) TimersFor(gatherer *Gatherer, o *observe.Observation) *Timers {
	if o.Records == nil || r.StopsAll() || r.StopsNamedNodes() {
		return nil
	}
	return &Timers{gatherer, o.Ledger, o.Records, r.instant(o), r.IsUnattended(), map[int]map[fleet.NodeID]bool{}}
}

func (t *Timers) node(id fleet.NodeID) *fleet.Node { return &t.gatherer.site.Fleet.Nodes[id] }

func (t *Timers) keepOff(statuses []planner.Status) {
	for i := 0; t != nil && i < len(statuses); i++ {
		if until := t.records[i].Since.Add(t.node(fleet.NodeID(i)).MinOff); statuses[i].Power == fleet.Off && t.runs(t.records[i].Since, until) {
			statuses[i].KeptOff = "its min_off lasts until " + timetext.Short(until)
		}
	}
}

// runs is false for a timer of no length, even when planning for an instant in the past.
func (t *Timers) runs(since, until time.Time) bool { return until.After(since) && t.at.Before(until) }

// objectionToStop says why a running node may not be stopped yet, if it may not.
func (t *Timers) objectionToStop(id fleet.NodeID, status planner.Status) string {
	if t == nil {
		return ""
	}
	node, record := t.node(id), t.records[id]
	if grace := t.describeGrace(id); t.isUnattended && grace != "" {
		return grace
	}
	if status.Phase == planner.Unready {
		return ""
	}
	if until := record.Since.Add(node.MinOn); t.runs(record.Since, until) {
		return "its min_on lasts until " + timetext.Short(until)
	}
	unneeded := record.UnneededSince
	if unneeded.IsZero() {
		unneeded = t.at
	}
	if until := unneeded.Add(node.Linger); t.runs(unneeded, until) {
		return "its linger lasts until " + timetext.Short(until)
	}
	for i := 0; node.MinOff > 0 && i < len(t.gatherer.site.Demands); i++ {
		if !t.gatherer.schedules.OpensWithin(i, t.ledger, t.at, 0) && t.gatherer.schedules.OpensWithin(i, t.ledger, t.at, node.StopTakes+node.MinOff) && t.namedBy(i)[id] {
			return "its min_off would last into the next window of demand " + t.gatherer.site.Demands[i].Name
		}
	}
	return ""
}

// describeGrace returns "" unless the node's manual_grace is running.
func (t *Timers) describeGrace(id fleet.NodeID) string {
	if until := graceEnd(t.gatherer.site, t.node(id), t.records[id]); t.runs(t.records[id].Since, until) {
		return "somebody switched it on, and its manual_grace lasts until " + timetext.Short(until)
	}
	return ""
}

// Grace describes a node's manual_grace, which a person's plan ignores. It returns "" unless that is running.
func (p *Proposal) Grace(id fleet.NodeID) string {
	if p.timers == nil {
		return ""
	}
	return p.timers.describeGrace(id)
}

// graceEnd is until when unattended runs leave on a node that somebody switched on by hand. It is zero for any other node.
func graceEnd(site *config.Site, node *fleet.Node, record state.Record) time.Time {
	if !record.Drift {
		return time.Time{}
	}
	return record.Since.Add(*cmp.Or(node.ManualGrace, &site.Settings.ManualGrace))
}

// ObjectionToHelperStop says why a node that the same run has started may not be stopped again yet, if it may not.
// No timer keeps on a helper that a cap has no room for.
func (t *Timers) ObjectionToHelperStop(in planner.Input, plan *planner.Plan, id fleet.NodeID) string {
	switch {
	case t == nil || t.node(id).MinOn+t.node(id).Linger == 0 || lacksRoom(in, plan, id):
		return ""
	case t.node(id).MinOn > 0:
		return "its min_on has only begun"
	case t.node(id).Linger > 0:
		return "its linger has only begun"
	default:
		return ""
	}
}

func (t *Timers) namedBy(demand int) map[fleet.NodeID]bool {
	if t.named[demand] == nil {
		t.named[demand] = nodeset.WithNeeds(t.gatherer.site.Fleet, t.gatherer.site.Demands[demand].Needs)
	}
	return t.named[demand]
}

// lingering returns the nodes whose linger is running, which are those that only timers keep on. The linger of a node that one of them
// needs begins only once that one is off.
func lingering(f *fleet.Fleet, unneeded []fleet.NodeID, spared map[fleet.NodeID]string) map[fleet.NodeID]bool {
	running, seen := collect.Set(unneeded), map[*fleet.Need]bool{}
	for id := range spared {
		if need := f.Nodes[id].RunNeeds; !seen[need] {
			seen[need] = true
			for needed := range need.Names() {
				delete(running, needed)
			}
		}
	}
	return running
}

// LingerClock returns since when a node's linger has been running, or zero if it is not, and whether the record differs. A proposal that
// did not look at the whole demand starts no clock, and stops only those of the nodes that it uses.
func (p *Proposal) LingerClock(id fleet.NodeID) (since time.Time, differs bool) {
	if p.Lingering == nil && !p.Plan.Why[id].Cause.IsUse() {
		return since, false
	}
	if p.Lingering[id] && p.Input.Fleet.Nodes[id].Linger > 0 {
		since = p.Observation.At
	}
	return since, since.IsZero() != p.Observation.Records[id].UnneededSince.IsZero()
}
