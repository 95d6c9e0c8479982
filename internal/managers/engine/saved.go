package engine

import (
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
)

func (m *manager) save() state.Manager {
	record := state.Manager{
		Class: m.Class, Parent: m.Parent, Arrived: m.arrived[m.Name] != nil, Declared: m.hostList(m.Nodes), Has: m.hostList(m.has),
		Profile: m.chosen, Halted: m.halted, Blocked: m.blocked, Pool: m.hostList(m.pool()), Wants: m.wanted(),
		Properties: maps.Clone(m.set), Timers: maps.Clone(m.timers),
		Scheduler: m.scheduler, Allocator: m.allocator, Forecast: m.encodeForecast(),
	}
	byLevel := map[int][]fleet.NodeID{}
	for _, id := range m.pool() {
		if m.levels[id] > 0 {
			byLevel[m.levels[id]] = append(byLevel[m.levels[id]], id)
		}
	}
	for _, level := range slices.Sorted(maps.Keys(byLevel)) {
		record.Levels = append(record.Levels, state.NodesAtLevel{Level: level, Nodes: m.hostList(byLevel[level])})
	}
	return record
}

// restore loads a saved state, and drops what no longer fits the configuration.
func (m *manager) restore(record state.Manager) {
	m.halted, m.blocked, m.wants = record.Halted, record.Blocked, record.Wants
	m.scheduler, m.allocator, m.savedForecast = record.Scheduler, record.Allocator, record.Forecast
	if m.checkProfile(record.Profile) == nil {
		m.chosen = record.Profile
	}
	has := m.Nodes
	if slices.Equal(m.lookUp(record.Declared), m.Nodes) {
		has = m.lookUp(record.Has)
	}
	if !slices.Equal(has, m.has) {
		m.has = has
		m.nodesChanged()
	}
	for name, value := range record.Properties {
		if _, known := m.class.Properties[name]; known {
			m.set[name] = value
		}
	}
	for _, event := range slices.Sorted(maps.Keys(record.Timers)) {
		m.setTimer(event, record.Timers[event])
	}
	for _, level := range record.Levels {
		for _, id := range m.lookUp(level.Nodes) {
			m.levels[id] = max(min(level.Level, len(m.Fleet.Nodes[id].Levels)-1), 0)
		}
	}
}
