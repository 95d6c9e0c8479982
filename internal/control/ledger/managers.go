package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

// SavedManagers returns what SaveManagers has stored. The caller must not alter it.
func SavedManagers(ctx context.Context, w *workspace.Workspace) (map[string]state.Manager, error) {
	ledger, err := w.Store.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	return ledger.Managers, nil
}

// SaveManagers stores the managers that have changed, and removes those that are nil. It adds entries to the
// journal. A member stores nothing unless it still has each manager in the term that it gives.
func SaveManagers(ctx context.Context, w *workspace.Workspace, changes map[string]*state.Manager, terms map[string]int, entries []state.Change) error {
	return w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if ledger.Managers == nil {
			ledger.Managers = map[string]state.Manager{}
		}
		for name := range changes {
			if err := CheckTerm(w, ledger, name, terms[name]); err != nil {
				return nil, err
			}
		}
		isNews := false
		for name, m := range changes {
			before := ledger.Managers[name]
			delete(ledger.Managers, name)
			if m != nil {
				ledger.Managers[name] = *m
			}
			after := ledger.Managers[name]
			isNews = isNews || callsForRound(before, after)
		}
		if isNews {
			ledger.Turn++
		}
		return entries, nil
	})
}

// callsForRound reports whether a manager has changed what is to be switched, or what people are to be told.
func callsForRound(before, after state.Manager) bool {
	return after.Wants != before.Wants || after.Pool != before.Pool || after.Blocked != before.Blocked || after.Keeps != before.Keeps ||
		!reflect.DeepEqual(after.Cap, before.Cap) || after.Cap != nil && after.Has != before.Has ||
		after.Avoids != before.Avoids || (after.Problem == "") != (before.Problem == "") || !maps.Equal(after.Alerts, before.Alerts)
}

// CheckTerm refuses a member that no longer runs a manager. A manager's term rises whenever a member takes it over.
func CheckTerm(w *workspace.Workspace, ledger *state.Ledger, manager string, term int) error {
	if w.Member != nil && ledger.Managers[manager].Term != term {
		return fmt.Errorf("another member has taken over the manager of %s", manager)
	}
	return nil
}

// TakeManagers takes some managers over for this member, and returns their stored states. It takes none if any has had a later term than
// lastTerms gives.
func TakeManagers(ctx context.Context, w *workspace.Workspace, lastTerms map[string]int) (taken map[string]state.Manager, err error) {
	err = w.Store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !w.IsInForce(ledger) {
			return nil, errors.New("this member's configuration is not the one in force")
		}
		// Turn never falls, so no term comes twice, even for an object that leaves and arrives again.
		taken = map[string]state.Manager{}
		ledger.Turn++
		for name, term := range lastTerms {
			if err := CheckTerm(w, ledger, name, term); err != nil {
				return nil, err
			}
			m := ledger.Managers[name]
			m.Member, m.Term = w.Member.Name(), ledger.Turn
			taken[name] = m
		}
		if ledger.Managers == nil {
			ledger.Managers = map[string]state.Manager{}
		}
		maps.Copy(ledger.Managers, taken)
		return nil, nil
	})
	return taken, err
}
