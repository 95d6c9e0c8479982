package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/napctl/napctl/internal/state"
)

// SavedManagers returns what SaveManagers has stored. The caller must not alter it.
func (s *Site) SavedManagers(ctx context.Context) (map[string]state.Manager, error) {
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	return ledger.Managers, nil
}

// SaveManagers stores the managers that have changed, and removes those that are nil. If a user
// has caused that, deed is for the history. A member stores nothing unless each is still in the term that it gives.
func (s *Site) SaveManagers(ctx context.Context, changes map[string]*state.Manager, terms map[string]int, user, deed string) error {
	return s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if ledger.Managers == nil {
			ledger.Managers = map[string]state.Manager{}
		}
		for name := range changes {
			if err := s.checkTerm(ledger, name, terms[name]); err != nil {
				return nil, err
			}
		}
		isNewDemand := false
		for name, m := range changes {
			before := ledger.Managers[name]
			delete(ledger.Managers, name)
			if m != nil {
				ledger.Managers[name] = *m
			}
			after := ledger.Managers[name]
			isNewDemand = isNewDemand || after.Wants != before.Wants || after.Pool != before.Pool || after.Blocked != before.Blocked
		}
		if isNewDemand {
			ledger.Turn++
		}
		if deed == "" {
			return nil, nil
		}
		change := s.note("", "manage", deed)
		change.Entry.User = user
		return []state.Change{change}, nil
	})
}

func (s *Site) checkTerm(ledger *state.Ledger, manager string, term int) error {
	if s.Crew != nil && ledger.Managers[manager].Term != term {
		return fmt.Errorf("another member has taken over the manager of %s", manager)
	}
	return nil
}

// TakeManagers begins a term of this member's for each manager, unless one has had a later term than is given. It returns what they go on from.
func (s *Site) TakeManagers(ctx context.Context, lastTerms map[string]int) (taken map[string]state.Manager, err error) {
	err = s.store.Amend(ctx, func(ledger *state.Ledger) ([]state.Change, error) {
		if !s.IsInForce(ledger) {
			return nil, errors.New("this member's configuration is not the one in force")
		}
		// Turn never falls, so no term comes twice, even for an object that leaves and arrives again.
		taken = map[string]state.Manager{}
		ledger.Turn++
		for name, term := range lastTerms {
			if err := s.checkTerm(ledger, name, term); err != nil {
				return nil, err
			}
			m := ledger.Managers[name]
			m.Member, m.Term = s.Crew.Name(), ledger.Turn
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

// Actuate runs a manager's command, for a node or with no node for its object, and journals it. It
// is held back by whatever would hold back an unattended step, and on a member by the end of the manager's term.
func (s *Site) Actuate(ctx context.Context, manager string, term int, node, detail string, do func() error) error {
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.checkTerm(ledger, manager, term), s.objectionToUnattended(ledger, ledger)); err != nil {
		return err
	}
	// What a command does is not known, so it may be a stop.
	if reason := s.objectionToStops(ledger); reason != "" {
		return &PausedError{reason}
	}
	return s.journalled(ctx, node, "actuate", detail, do)
}
