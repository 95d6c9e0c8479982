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

// ownership tracks which managers this member runs. The cluster's view says which managers the member should run, and the
// terms in the ledger say which it may run.
type ownership struct {
	// terms has the term of each manager whose state this member may store. A term begins each time that a member takes the
	// manager.
	terms map[string]int
	// places has the member that should run each manager. It was calculated from view, when the engine's Turnover was turnover.
	places   map[string]string
	view     *cluster.View
	turnover int
	// followed is the ledger from which the shadows were last loaded.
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
		_ = s.takePlaced(attempt) // The member reports its own problems with etcd, and the next tick tries again.
		cancel()
	}
}

// yieldMisplaced stops the managers that belong on another member. It needs no answer from etcd, so a member that is cut off
// still stops its managers. The caller holds mu.
func (s *Supervisor) yieldMisplaced() {
	view := s.workspace.Member.View()
	if s.engine == nil || view == s.owned.view && s.owned.turnover == s.engine.Turnover() {
		return
	}
	if view != s.owned.view {
		s.peers.shareQueues(view)
	}
	s.owned.places, s.owned.view, s.owned.turnover = s.engine.Place(view.OwnerOf, view.Leader), view, s.engine.Turnover()
	for name := range s.owned.terms {
		if s.owned.places[name] != s.workspace.Member.Name() {
			s.yield(name, "it no longer runs on this member")
		}
	}
}

// yield stops running a manager here, and logs why if the manager was running. The caller holds mu.
func (s *Supervisor) yield(name, why string) {
	wasRunning := s.engine.Yield(name)
	if wasRunning {
		s.logMove(name, why)
	}
}

func (s *Supervisor) logMove(manager, text string) {
	s.decided = append(s.decided, engine.Decision{Time: s.workspace.Now(), Manager: manager, Text: text})
}

// followLedger updates the shadows from the ledger. If another member has taken a manager, its unsaved changes are dropped.
// The caller holds saving.
func (s *Supervisor) followLedger(ctx context.Context) error {
	ledger, err := s.workspace.ReadLedger(ctx)
	if err != nil {
		return err
	}
	s.update(func() {
		if s.engine == nil || ledger == s.owned.followed {
			return
		}
		for _, name := range slices.Concat(slices.Collect(maps.Keys(s.owned.terms)), slices.Collect(maps.Keys(s.unsaved))) {
			if ledger.Managers[name].Term == s.owned.terms[name] {
				continue
			}
			s.yield(name, "another member has taken it over")
			delete(s.owned.terms, name)
			delete(s.unsaved, name)
			s.engine.DropChange(name)
		}
		s.engine.Follow(s.workspace.Now(), ledger.Managers, s.unsaved)
		maps.DeleteFunc(s.world.samples, func(key sampleKey, _ engine.Sample) bool { return !s.engine.Has(key.object) })
		s.owned.followed, s.world.heat, s.world.ledger = ledger, nil, ledger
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
			s.owned.terms[name] = records[name].Term
			s.logMove(name, "it now runs on member "+s.workspace.Member.Name())
		}
		s.world.heat = nil
		s.engine.Take(s.workspace.Now(), records)
	})
	return nil
}

// managersToTake returns the last term of each manager that this member should now take. It waits for an active member to
// give a manager up, so that the manager's last changes are not lost. It also queues two kinds of cleanup: releasing the
// managers that an earlier process of this member held, and removing the records of objects that are gone. The caller holds
// saving and mu.
func (s *Supervisor) managersToTake() map[string]int {
	s.yieldMisplaced()
	self, free := s.workspace.Member.Name(), map[string]int{}
	if s.owned.followed == nil || !isActive(s.owned.view, self) || !s.workspace.IsInForce(s.owned.followed) {
		return nil
	}
	isSettled := func(name string) bool {
		_, isUnsaved := s.unsaved[name]
		return s.owned.terms[name] == 0 && !isUnsaved && !s.engine.HasChanged(name)
	}
	for name, place := range s.owned.places {
		switch record := s.owned.followed.Managers[name]; {
		case !isSettled(name):
		case place == self && s.mustWait(name, record):
		case place == self && (record.Member == self || !isActive(s.owned.view, record.Member)):
			free[name] = record.Term
		case record.Member == self:
			s.owned.terms[name], s.unsaved[name] = record.Term, &record
		}
	}
	for name := range s.owned.followed.Managers {
		if s.owned.view.Leader == self && !s.engine.Has(name) && !s.engine.HasArrived(name) && isSettled(name) {
			s.adoptTerm(name)
			s.unsaved[name] = nil
		}
	}
	return free
}

// mustWait reports whether a node that is new to a manager has no member to read it. A manager taken now would count that
// node as running, and so would start it later.
func (s *Supervisor) mustWait(name string, record state.Manager) bool {
	return slices.ContainsFunc(s.engine.Newcomers(name, record), func(id fleet.NodeID) bool { return nodeset.Has(s.world.memberless, id) })
}

// adoptTerm lets this member remove the record of an object that has no manager, whichever member had it last. The caller
// holds mu.
func (s *Supervisor) adoptTerm(name string) {
	if s.owned.followed != nil && s.owned.terms[name] == 0 {
		s.owned.terms[name] = s.owned.followed.Managers[name].Term
	}
}

// setOwners names this member as the owner in each unsaved record of a manager that it runs. It clears the owner in the
// other records, and returns their names. The caller holds saving and mu.
func (s *Supervisor) setOwners() (givenUp []string) {
	for name, record := range s.unsaved {
		member := ""
		if s.engine.Runs(name) {
			member = s.workspace.Member.Name()
		} else {
			givenUp = append(givenUp, name)
		}
		if record != nil {
			record.Member, record.Term = member, s.owned.terms[name]
		}
	}
	return givenUp
}
