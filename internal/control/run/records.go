package run

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/internal/nodestate"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// changeFor returns the journal entry for a report, and what it does to the
// node's record. A start adopts the node only with mayAdopt.
func changeFor(w *workspace.Workspace, report executor.Report, mayAdopt bool) state.Change {
	node, now := &w.Config.Fleet.Nodes[report.Step.Node], w.Now()
	entry := w.Entry(node.Name, state.Action(report.Step.Action), report.Step.Reason.Describe(w.Config.Fleet)).Entry
	if report.Outcome.Ends() {
		entry.Power = report.Seen
	} else if report.Adopts {
		entry.Power = fleet.On
	}
	if report.Cut {
		entry.Action = state.ActionCut
	}
	entry.Event = eventOf(report.Outcome)
	if report.Outcome == executor.Cutting {
		entry.Action, entry.Detail = state.ActionCut, phrase.Join("force_after has passed", report.Notes)
	} else if report.Cause != nil {
		entry.Detail = report.Cause.Error()
	}
	return state.Change{Node: node.Name, Entry: entry, Edit: nodestate.EditFor(w, report, mayAdopt, now)}
}

func eventOf(outcome executor.Outcome) state.Event {
	return [...]state.Event{
		executor.Begun: state.Begun, executor.Cutting: state.Begun, executor.Done: state.Done, executor.Failed: state.Failed, executor.Skipped: state.Skipped,
	}[outcome]
}

// abandonedStops turns each interrupted stop that cannot be finished into a failed one.
func abandonedStops(w *workspace.Workspace, p *propose.Proposal) []state.Change {
	var changes []state.Change
	for _, id := range p.FirstStage().Abandoned {
		if p.Input.Nodes[id].Phase != planner.Stopping {
			continue
		}
		changes = append(changes, changeFor(w, executor.Report{
			Step: planner.Step{Action: planner.Stop, Node: id}, Outcome: executor.Failed,
			Cause: errors.New("it was interrupted, and the node is wanted again"),
		}, false))
	}
	return changes
}

// changesForMove returns the journal entry for a report, and what it does to the guests of the step's hosts.
func changesForMove(w *workspace.Workspace, report executor.Report) []state.Change {
	step, now := report.Step, w.Now()
	entry := w.Entry(step.VM, state.Action(step.Action), propose.DescribeStep(w.Config.Fleet, step)).Entry
	entry.Event = eventOf(report.Outcome)
	if report.Cause != nil {
		entry.Detail = report.Cause.Error()
	}
	changes := []state.Change{{Entry: entry}}
	nodestate.EditsForMove(w, report, now, func(host fleet.NodeID, edit func(*state.Record)) {
		changes = append(changes, state.Change{Node: w.Config.Fleet.Nodes[host].Name, Edit: edit})
	})
	return changes
}

// setLingerClocks starts and stops the clocks as a proposal found.
func setLingerClocks(w *workspace.Workspace, p *propose.Proposal) (changes []state.Change) {
	for i := range w.Config.Fleet.Nodes {
		if since, differs := p.LingerClock(fleet.NodeID(i)); differs {
			changes = append(changes, state.Change{Node: w.Config.Fleet.Nodes[i].Name, Edit: func(r *state.Record) { r.UnneededSince = since }})
		}
	}
	return changes
}

// renameMovedNodes puts the moved nodes under their new names in the state, so that the moved blocks can be taken out.
func renameMovedNodes(w *workspace.Workspace, stored *state.Ledger, o *observe.Observation) []state.Change {
	for i := range stored.Leases {
		stored.Leases[i].Nodes = w.Config.PresentNames(stored.Leases[i].Nodes)
	}
	for i := range stored.Holds {
		stored.Holds[i].Nodes = w.Config.PresentNames(stored.Holds[i].Nodes)
	}
	for i := range stored.VMs {
		vm := &stored.VMs[i]
		vm.Hosts, vm.StartsOn = w.Config.PresentList(vm.Hosts), w.Config.PresentList(vm.StartsOn)
	}
	for i := range stored.Caps {
		stored.Caps[i].Nodes = w.Config.PresentList(stored.Caps[i].Nodes)
	}
	stored.Overlays = ledger.RenamedOverlays(w.Config, stored.Overlays)

	var changes []state.Change
	for _, old := range slices.Sorted(maps.Keys(w.Config.Moves)) {
		id := w.Config.Moves[old]
		if o.RecordNames[id] == w.Config.Fleet.Nodes[id].Name {
			continue
		}
		changes = append(changes, state.Change{Node: old, Edit: ledger.ClearRecord})
		if record := o.Records[id]; o.RecordNames[id] == old {
			change := w.Entry(w.Config.Fleet.Nodes[id].Name, state.ActionMove, "it was named "+old)
			change.Entry.Power, change.Edit = record.LastSeen, func(r *state.Record) { *r = record }
			changes = append(changes, change)
		}
	}
	return changes
}

// declareNodes stores what each node needs and wants. If the node is later dropped from the configuration while it is on, that is all
// there is to go by.
func declareNodes(w *workspace.Workspace, o *observe.Observation) (changes []state.Change) {
	type key struct {
		run, on, off *fleet.Need
		// Nodes of one block share the list of what they want.
		wants  *fleet.NodeID
		wanted int
	}
	folded := map[key]string{}
	for i := range w.Config.Fleet.Nodes {
		node, record := &w.Config.Fleet.Nodes[i], o.Records[i]
		k, discovery := key{node.RunNeeds, node.OnNeeds, node.OffNeeds, nil, len(node.Wants)}, ""
		if len(node.Wants) > 0 {
			k.wants = &node.Wants[0]
		}
		needs, known := folded[k]
		if !known {
			ids := slices.Clone(node.Wants)
			for _, need := range []*fleet.Need{k.run, k.on, k.off} {
				ids = slices.AppendSeq(ids, need.Names())
			}
			needs = nodeset.Fold(w.Config.Fleet, ids)
			folded[k] = needs
		}
		if len(node.Discoveries) > 0 {
			discovery = node.Discoveries[0]
		}
		if node.Doubts.Fault == "" && (!record.Declared || record.Needs != needs || record.Discovery != discovery) {
			changes = append(changes, state.Change{Node: node.Name, Edit: func(r *state.Record) { r.Declared, r.Needs, r.Discovery = true, needs, discovery }})
		}
	}
	return changes
}

// settleHolds takes back the hold of a named node whose stop was never sent, since that hold would keep it on.
func (l *Lock) settleHolds(ctx context.Context, p *propose.Proposal, result *Result) error {
	isUntouched := func(id fleet.NodeID) bool {
		return result.Statuses[id].Power == fleet.On && result.Statuses[id].Phase != planner.Stopping
	}
	untouched := collect.Filter(p.ToHoldOff(), isUntouched)
	result.Held = slices.DeleteFunc(p.ToHoldOff(), isUntouched)
	if len(untouched) == 0 {
		return nil
	}
	_, err := ledger.UnholdNames(context.WithoutCancel(ctx), l.workspace, l.workspace.Config.Fleet.Names(untouched))
	return err
}
