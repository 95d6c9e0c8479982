package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/timetext"
	"github.com/napctl/napctl/planner"
)

// MaintenancePreview is what a maintenance would do if the site stayed as it is.
type MaintenancePreview struct {
	Fleet  *fleet.Fleet
	Record state.Maintenance
	// Resumes is the interrupted maintenance that is carried on, if there is one. Done has the nodes that need nothing more.
	Resumes *state.Maintenance
	Done    []fleet.NodeID
	// Nodes are to be switched. Dependents go down with them, and Spares are started to stand in for them or to switch them.
	Nodes, Dependents, Spares []fleet.NodeID
	// Unadopted are the nodes that an --all-off stops although they are not adopted.
	Unadopted []fleet.NodeID
	// Breaks names the demands that are not met meanwhile.
	Breaks        []string
	Hazards       []propose.Hazard
	LeftOut, Busy Reasons
}

// preview refuses a maintenance that could not be finished. One that is resumed is not refused, since it may have left nodes off.
func (m *maintenance) preview(ctx context.Context) (preview *MaintenancePreview, err error) {
	if m.first, err = m.controller.Look(ctx, true, nil); err != nil {
		return nil, err
	}
	if err := m.workspace.CheckState(m.first.Ledger); err != nil {
		return nil, err
	}
	preview = &MaintenancePreview{Fleet: m.result.Fleet, Busy: Reasons{}}
	if preview.Resumes, err = m.takeUpInterrupted(); err != nil {
		return nil, err
	}
	s, err := m.survey(m.first)
	if err != nil {
		return nil, err
	}
	preview.Record, preview.Nodes, preview.Done, preview.LeftOut = m.record, nodeset.Of(s.pending, s.booting), slices.Sorted(maps.Keys(m.done)), m.result.LeftOut
	stops, err := m.previewPlans(s, preview)
	if err != nil && !m.result.Resumed {
		return nil, fmt.Errorf("%w. Nothing was switched", err)
	}
	steps := collect.Map(nodeset.Of(stops, collect.Filter(s.pending, func(id fleet.NodeID) bool { return s.Nodes[id].Power != fleet.Off })),
		func(id fleet.NodeID) planner.Step { return planner.Step{Action: planner.Stop, Node: id} })
	preview.Hazards = collect.Filter(m.Request.FindHazards(m.workspace.Config, m.first, planner.Input{Nodes: s.Statuses}, steps),
		func(h propose.Hazard) bool { return len(h.Stops) > 0 })
	m.Request.Withhold(preview.Hazards)
	for _, id := range nodeset.Of(s.pending, preview.Dependents) {
		if why := s.WhyNotIdle(id); why != "" {
			preview.Busy[id] = why
		}
		if m.Request.Mode == propose.AllOff && !s.Statuses[id].Adopted {
			preview.Unadopted = append(preview.Unadopted, id)
		}
	}
	return preview, nil
}

// takeUpInterrupted returns the maintenance that this command resumes, or nil.
func (m *maintenance) takeUpInterrupted() (*state.Maintenance, error) {
	now := m.workspace.Now()
	switch earlier, err := ledger.FindInterrupted(m.workspace, m.first.Ledger, &m.record); {
	case err != nil:
		return nil, err
	case earlier == nil && m.Resume:
		return nil, fmt.Errorf("no %s was interrupted, so there is nothing to resume", m.record.Title())
	case earlier == nil:
		m.record.Since = now
		return nil, nil
	case earlier.IsStale(now) && !m.Resume:
		return nil, fmt.Errorf("the %s that %s began has been interrupted since %s, and this command would skip the nodes that were done then. %s",
			earlier.Title(), earlier.By, timetext.Short(earlier.Until), earlier.Advice(now))
	default:
		wanted := m.record
		m.Request.Reason = cmp.Or(m.Request.Reason, earlier.Reason)
		m.record, m.result.Resumed = *earlier, true
		m.record.Nodes, m.record.Rolling, m.record.Reason = wanted.Nodes, wanted.Rolling, m.Request.Reason
		return earlier, nil
	}
}

// previewPlans plans the pending nodes as if they were idle, and returns all that those plans stop. Without --rolling they may all go
// together. With it, each node must be able to go by itself, which is proven for a whole group if that group can go.
func (m *maintenance) previewPlans(s *survey, preview *MaintenancePreview) (stops []fleet.NodeID, refusal error) {
	isRolling := m.Request.Rolling > 0
	bisect(s.pending, func(group []fleet.NodeID) (isSettled bool) {
		if refusal != nil && !m.result.Resumed {
			return true
		}
		request := m.requestFor(group)
		request.AsIfIdle, request.Oversight = true, propose.Reviewed
		p, err := propose.MakeWithDetails(m.workspace.Config, s.Observation, request)
		if err != nil {
			if !isRolling || len(group) == 1 {
				refusal = err
			}
			return !isRolling
		}
		breaks, kept := s.sortBreaks(p.Breaks)
		switch objection := m.objectionTo(s, p); {
		case !isRolling:
			preview.Breaks = slices.Concat(breaks, kept)
		case len(group) > 1 && (len(breaks)+len(p.Dependents) > 0 || needEachOther(m.result.Fleet, group)):
			return false
		case len(group) == 1 && objection != nil && !errors.Is(objection, errInUse):
			refusal = fmt.Errorf("%s cannot be part of a rolling restart: %w", m.result.Fleet.Nodes[group[0]].Name, objection)
		}
		isOther := func(id fleet.NodeID) bool { return !nodeset.Has(s.pending, id) }
		stops = slices.AppendSeq(stops, maps.Keys(propose.NodesWith(p.Plan.Steps, planner.Stop)))
		preview.Dependents = nodeset.Of(preview.Dependents, collect.Filter(p.Dependents, isOther))
		preview.Spares = nodeset.Of(preview.Spares, collect.Filter(slices.Collect(maps.Keys(propose.NodesWith(p.FirstStage().Steps, planner.Start))), isOther))
		return true
	})
	return stops, refusal
}

// needEachOther reports whether any of some nodes runs on another of them. A plan for them all does not list such a node as a dependent.
func needEachOther(f *fleet.Fleet, ids []fleet.NodeID) bool {
	seen := map[*fleet.Need]bool{nil: true}
	for _, id := range ids {
		needs := f.Nodes[id].RunNeeds
		if !seen[needs] && slices.ContainsFunc(slices.Collect(needs.Names()), func(needed fleet.NodeID) bool { return nodeset.Has(ids, needed) }) {
			return true
		}
		seen[needs] = true
	}
	return false
}
