package engine

import (
	"reflect"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// shadow marks a manager that another member runs. It has the stored state, for its neighbours to read.
type shadow struct {
	// record is nil until it has been read.
	record *state.Manager
	// given is the profile that was last sent to it, which the record may not show yet.
	given string
}

func (m *manager) isHere() bool { return m.shadow == nil }

func (s *shadow) holder() string {
	if s == nil || s.record == nil {
		return ""
	}
	return s.record.Member
}

// Follow updates the shadows, and the objects that arrive and leave, from saved. It skips changes that have yet to be
// stored.
func (e *Engine) Follow(now time.Time, saved map[string]state.Manager, unsaved map[string]*state.Manager) {
	e.now = now
	isStored := func(name string) bool {
		_, isOnItsWay := unsaved[name]
		return !isOnItsWay && !e.changed[name]
	}
	for name, o := range e.arrived {
		// One of the same name may have arrived since.
		record := saved[name]
		isSame := record.Arrived && record.Class == o.Class && record.Parent == o.Parent && slices.Equal(e.lookUp(record.Declared), o.Nodes)
		if !isSame && isStored(name) {
			e.remove(name)
		}
	}
	for name, record := range saved {
		if record.Arrived && !e.hasObject(name) && isStored(name) {
			object := e.addArrival(name, record)
			if e.Model.Classes[record.Class] != nil {
				e.addManager(object)
			}
		}
	}
	var outdated []*manager
	for name, m := range e.managers {
		if record := saved[name]; !m.isHere() && isStored(name) && !reflect.DeepEqual(m.shadow.record, &record) {
			outdated = append(outdated, m)
		}
	}
	e.loadShadows(outdated, saved)
}

func (e *Engine) addArrival(name string, record state.Manager) *policy.Object {
	e.arrived[name] = &policy.Object{Name: name, Class: record.Class, Parent: record.Parent, Nodes: e.lookUp(record.Declared)}
	return e.arrived[name]
}

// loadShadows loads the saved states. It makes two passes, since a node may have moved from one of the managers to another.
func (e *Engine) loadShadows(managers []*manager, saved map[string]state.Manager) {
	for _, m := range managers {
		for _, id := range m.pool() {
			e.levels[id] = 0
		}
	}
	for _, m := range managers {
		m.chosen, m.demand, m.shadow.record = "", demandTracker{}, new(saved[m.Name])
		clear(m.timers)
		m.restore(saved[m.Name])
	}
}

// Take starts running the named shadows from their records, as after a restart. They get the messages that waited for them.
func (e *Engine) Take(now time.Time, records map[string]state.Manager) {
	e.now = now
	taken := collect.Filter(e.inOrder(), func(m *manager) bool {
		_, isNamed := records[m.Name]
		return isNamed && !m.isHere()
	})
	e.loadShadows(taken, records)
	for _, m := range taken {
		m.shadow = nil
		m.markChanged()
		m.setTimers(m.timers)
		m.begin(records[m.Name])
	}
	isForHere := func(msg message) bool { return msg.to.isHere() }
	e.queue = append(e.queue, collect.Filter(e.outgoing, isForHere)...)
	e.outgoing = slices.DeleteFunc(e.outgoing, isForHere)
	e.deliver()
}

// Yield turns a manager into a shadow, and returns false if it did not run here. Changes then has its last state.
func (e *Engine) Yield(name string) bool {
	if !e.Runs(name) {
		return false
	}
	m := e.managers[name]
	m.markChanged()
	m.shadow = &shadow{}
	m.forgetRun()
	return true
}

// Has reports whether an object has a manager, here or as a shadow.
func (e *Engine) Has(name string) bool { return e.managers[name] != nil }

// Runs reports whether an object has a manager that is no shadow.
func (e *Engine) Runs(name string) bool { return e.Has(name) && e.managers[name].isHere() }

// HasArrived reports whether there is such an object that is in no mo block, with a manager or without.
func (e *Engine) HasArrived(name string) bool { return e.arrived[name] != nil }

// Holder is the member that runs a shadow's manager, as far as is known.
func (e *Engine) Holder(name string) string { return e.managers[name].shadow.holder() }

// Newcomers returns the nodes of a manager's pool that are not in the record's pool. Take asks for those that may be
// running.
func (e *Engine) Newcomers(name string, record state.Manager) []fleet.NodeID {
	known := e.lookUp(record.Pool)
	if record.OnlyWatches {
		known = nil
	}
	return collect.Filter(e.managers[name].pool(), func(id fleet.NodeID) bool { return !nodeset.Has(known, id) })
}
