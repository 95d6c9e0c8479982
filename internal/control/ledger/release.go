package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Release takes nodes out of an owner's leases, and returns their names. With no lists it releases all that the owner has. With no owner
// it means the user's own leases, and for an administrator also other people's leases of the named nodes.
func Release(ctx context.Context, w *workspace.Workspace, lists []string, owner string) (released []string, err error) {
	if owner != "" && owner != w.User && !w.Admin {
		return nil, ForbiddenError("only an administrator can release the nodes of somebody else")
	}
	names, err := w.ExpandLists(lists...)
	if err != nil {
		return nil, err
	}
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		changes := Expire(w, ledger)
		releases, err := mayRelease(w, ledger, names, owner)
		if err != nil {
			return nil, err
		}
		released = dropFromLeases(ledger, func(lease *state.Lease, name string) bool {
			if !releases(lease, w.Config.PresentName(name)) {
				return false
			}
			changes = append(changes, w.Entry(name, state.ActionRelease, lease.Name()))
			return true
		})
		return changes, nil
	})
	slices.SortFunc(released, fleet.CompareNames)
	return slices.Compact(released), observe.ExplainVMs(ctx, w, err)
}

// mayRelease returns a test of whether a node is to be taken out of a lease.
func mayRelease(w *workspace.Workspace, ledger *state.Ledger, names []string, owner string) (func(*state.Lease, string) bool, error) {
	own, others := map[string]bool{}, map[string]*state.Lease{}
	for i, lease := range ledger.Leases {
		for _, name := range lease.Nodes {
			name = w.Config.PresentName(name)
			if lease.Owner == cmp.Or(owner, w.User) {
				own[name] = true
			} else {
				others[name] = &ledger.Leases[i]
			}
		}
	}
	overrides := w.Admin && owner == ""
	for _, name := range names {
		if _, err := nodeset.Find(w.Config.Fleet, name); err != nil && !own[name] && others[name] == nil {
			return nil, err
		}
		if !own[name] && others[name] != nil && !overrides {
			return nil, ForbiddenError(fmt.Sprintf("%s is %s, and only its holder or an administrator can release it. Nothing was released",
				name, others[name].Describe()))
		}
	}
	named := collect.Set(names)
	return func(lease *state.Lease, name string) bool {
		if lease.Owner == cmp.Or(owner, w.User) {
			return len(names) == 0 || named[name]
		}
		return overrides && named[name] && !own[name]
	}, nil
}

func dropFromLeases(ledger *state.Ledger, drops func(*state.Lease, string) bool) (dropped []string) {
	for i := range ledger.Leases {
		lease := &ledger.Leases[i]
		lease.Nodes = collect.Filter(lease.Nodes, func(name string) bool {
			if drops(lease, name) {
				dropped = append(dropped, name)
				return false
			}
			return true
		})
	}
	ledger.Leases = slices.DeleteFunc(ledger.Leases, func(lease state.Lease) bool { return len(lease.Nodes) == 0 })
	return dropped
}

// Expire clears away the leases, the holds, the caps and the pause that have ended. They stopped counting at their date.
func Expire(w *workspace.Workspace, ledger *state.Ledger) (changes []state.Change) {
	now := w.Now()
	ledger.Leases = slices.DeleteFunc(ledger.Leases, func(lease state.Lease) bool {
		if !now.Before(lease.Until) {
			detail := fmt.Sprintf("lease %d of %s ended at %s", lease.ID, lease.Owner, lease.Until.Format(time.RFC3339))
			changes = append(changes, w.Entries(lease.Nodes, state.ActionExpire, detail)...)
		}
		return !now.Before(lease.Until)
	})
	if pause := ledger.Pause; pause != nil && !pause.Until.IsZero() && !now.Before(pause.Until) {
		ledger.Pause, changes = nil, append(changes, w.Entry("", state.ActionUnpause, "the pause ended at "+pause.Until.Format(time.RFC3339)))
	}
	return slices.Concat(changes, expireHolds(w, ledger), expireCaps(w, ledger))
}
