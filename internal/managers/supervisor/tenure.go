package supervisor

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// ownership is which managers a member runs. The view says which it should, and the ledger which it may.
type ownership struct {
	// terms has the term of each manager whose state is this member's to store.
	terms map[string]int
	// places rests on view, and on the objects that there were after so many comings and goings.
	places   map[string]string
	view     *cluster.View
	turnover int
	// followed is the ledger that the shadows have.
	followed *state.Ledger
}

func isActive(view *cluster.View, member string) bool {
	peer := view.Find(member)
	return peer != nil && !peer.Refused
}

// keepOwnership moves managers to and from this member until ctx ends.
func (s *Supervisor) keepOwnership(ctx context.Context) {
	for tick := time.Tick(saveEvery); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		s.update(s.yieldMisplaced)
		attempt, cancel := context.WithTimeout(ctx, s.workspace.Member.FailoverTime())
		_ = s.takePlaced(attempt) // The member's role tells of trouble with etcd, and this is tried again at once.
		cancel()
	}
}

// yieldMisplaced needs no answer from etcd, so that a member that is cut off stops. The caller holds mu.
func (s *Supervisor) yieldMisplaced() {
	view := s.workspace.Member.View()
	if s.engine == nil || view == s.view && s.turnover == s.engine.Turnover() {
		return
	}
	if view != s.view {
		s.shareQueues(view)
	}
	s.places, s.view, s.turnover = s.engine.Place(view.OwnerOf, view.Leader), view, s.engine.Turnover()
	for name := range s.terms {
		if s.places[name] != s.workspace.Member.Name() && s.engine.Yield(name) {
			s.logMove(name, "it no longer runs on this member")
		}
	}
}

func (s *Supervisor) logMove(manager, text string) {
	s.decided = append(s.decided, engine.Decision{Time: s.workspace.Now(), Manager: manager, Text: text})
}

// followLedger follows the ledger, and forgets what it could not store of the managers that another member has taken. The caller holds saving.
func (s *Supervisor) followLedger(ctx context.Context) error {
	ledger, err := s.workspace.ReadLedger(ctx)
	if err != nil {
		return err
	}
	s.update(func() {
		if s.engine == nil || ledger == s.followed {
			return
		}
		for _, name := range slices.Concat(slices.Collect(maps.Keys(s.terms)), slices.Collect(maps.Keys(s.unsaved))) {
			if ledger.Managers[name].Term == s.terms[name] {
				continue
			}
			if s.engine.Yield(name) {
				s.logMove(name, "another member has taken it over")
			}
			delete(s.terms, name)
			delete(s.unsaved, name)
			s.engine.DropChange(name)
		}
		s.engine.Follow(s.workspace.Now(), ledger.Managers, s.unsaved)
		maps.DeleteFunc(s.world.samples, func(key sampleKey, _ engine.Sample) bool { return !s.engine.Has(key.object) })
		s.followed, s.world.heat = ledger, nil
	})
	return nil
}

// takePlaced begins a term for each manager that belongs here and is free.
func (s *Supervisor) takePlaced(ctx context.Context) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	if err := s.followLedger(ctx); err != nil {
		return err
	}
	var free map[string]int
	s.update(func() { free = s.managersToTake() })
	if err := s.store(ctx, "", ""); err != nil || len(free) == 0 {
		return err
	}
	records, err := ledger.TakeManagers(ctx, s.workspace, free)
	if err != nil {
		return err
	}
	s.update(func() {
		for _, name := range slices.Sorted(maps.Keys(records)) {
			s.terms[name] = records[name].Term
			s.logMove(name, "it now runs on member "+s.workspace.Member.Name())
		}
		s.world.heat = nil
		s.engine.Take(s.workspace.Now(), records)
	})
	return nil
}

// managersToTake returns the last term of each manager that is to be taken. One that a member at work still has is left for that one to
// give up, so that its last changes are not lost. It also clears away what earlier processes have left. The caller holds saving and mu.
func (s *Supervisor) managersToTake() map[string]int {
	s.yieldMisplaced()
	self, free := s.workspace.Member.Name(), map[string]int{}
	if s.followed == nil || !isActive(s.view, self) || !s.workspace.IsInForce(s.followed) {
		return nil
	}
	isSettled := func(name string) bool {
		_, isUnsaved := s.unsaved[name]
		return s.terms[name] == 0 && !isUnsaved && !s.engine.HasChanged(name)
	}
	for name, place := range s.places {
		switch record := s.followed.Managers[name]; {
		case !isSettled(name):
		case place == self && s.mustWait(name, record):
		case place == self && (record.Member == self || !isActive(s.view, record.Member)):
			free[name] = record.Term
		case record.Member == self:
			s.terms[name], s.unsaved[name] = record.Term, &record
		}
	}
	for name := range s.followed.Managers {
		if s.view.Leader == self && !s.engine.Has(name) && !s.engine.HasArrived(name) && isSettled(name) {
			s.adoptTerm(name)
			s.unsaved[name] = nil
		}
	}
	return free
}

// mustWait holds while a node that is new to a manager has no member. Taking stock would count it as running, and so start it later.
func (s *Supervisor) mustWait(name string, record state.Manager) bool {
	return slices.ContainsFunc(s.engine.Newcomers(name, record), func(id fleet.NodeID) bool { return nodeset.Has(s.world.memberless, id) })
}

// adoptTerm lets this member remove the record of an object that has no manager, whichever member had it last. The caller holds mu.
func (s *Supervisor) adoptTerm(name string) {
	if s.followed != nil && s.terms[name] == 0 {
		s.terms[name] = s.followed.Managers[name].Term
	}
}

// setOwners names this member in the unsaved managers that it runs, and so gives up the others. The caller holds saving and mu.
func (s *Supervisor) setOwners() (givenUp []string) {
	for name, record := range s.unsaved {
		member := ""
		if s.engine.Runs(name) {
			member = s.workspace.Member.Name()
		} else {
			givenUp = append(givenUp, name)
		}
		if record != nil {
			record.Member, record.Term = member, s.terms[name]
		}
	}
	return givenUp
}
