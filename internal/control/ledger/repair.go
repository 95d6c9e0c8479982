package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

// ForgetNodes drops all that the state has of nodes that have left the configuration, but their history.
func ForgetNodes(ctx context.Context, w *workspace.Workspace, lists []string) ([]string, error) {
	names, err := nodeset.Expand(lists)
	if err != nil {
		return nil, err
	}
	snapshot, err := w.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return names, w.Store.Amend(ctx, func(ledger *state.Ledger) (changes []state.Change, _ error) {
		claimed := collect.Set(append(dropFromHolds(ledger, collect.Set(names)), dropFromLeases(ledger, func(_ *state.Lease, name string) bool {
			_, found := slices.BinarySearchFunc(names, name, fleet.CompareNames)
			return found
		})...))
		for _, name := range names {
			if _, found := w.Config.Resolve(name); found {
				return nil, fmt.Errorf("%s is still in the configuration, as a node or in a moved block; only a node that has left it can be forgotten", name)
			}
			if _, found := snapshot.Nodes[name]; !found && !claimed[name] {
				return nil, fmt.Errorf("the state has no node named %s", name)
			}
			change := w.Entry(name, state.ActionForget, "")
			change.Edit = ClearRecord
			changes = append(changes, change)
		}
		return changes, nil
	})
}

// Unfence drops the fences of a member or of another process, on a person's word that it will send nothing. It returns their nodes.
func Unfence(ctx context.Context, w *workspace.Workspace, by string) ([]string, error) {
	nodes, err := DropClaims(ctx, w, func(c state.Claim) bool { return c.By == by }, "cleared by hand")
	if err == nil && len(nodes) == 0 {
		err = fmt.Errorf("%.80q has no claim; `napctl status --members` lists the fences", by)
	}
	return nodes, err
}

func DropClaims(ctx context.Context, w *workspace.Workspace, isOver func(state.Claim) bool, why string) (nodes []string, err error) {
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) (changes []state.Change, _ error) {
		nodes = nil
		for _, c := range collect.Filter(ledger.Claims, isOver) {
			nodes, changes = append(nodes, c.Nodes...), append(changes, w.Entries(c.Nodes, state.ActionUnfence, phrase.WithReason(c.By+"'s "+c.Action, why))...)
		}
		ledger.Claims = slices.DeleteFunc(ledger.Claims, isOver)
		return changes, nil
	})
	slices.SortFunc(nodes, fleet.CompareNames)
	return slices.Compact(nodes), err
}

func ClearRecord(r *state.Record) { *r = state.Record{} }
