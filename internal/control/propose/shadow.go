package propose

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// Shadow is how the running nodes would be, had every node been adopted and every dry run been real. It is by the name of the
// node, and leaves out those that would be as they are. Its JSON form is stored.
type Shadow map[string]ShadowNode

// ShadowNode has the fields of a state.Record that the timers go by.
type ShadowNode struct {
	IsOff         bool      `json:"off,omitzero"`
	Since         time.Time `json:"since,omitzero"`
	UnneededSince time.Time `json:"unneeded_since,omitzero"`
}

// Next plans as an unattended run would if the shadow were real, and returns the shadow after that plan. Its steps take no time.
// A pause does not hold it up, since a site may well be paused while it tries napctl out. A freeze does.
func (s Shadow) Next(site *config.Site, observed *observe.Observation, request Request) (Shadow, error) {
	o := s.overlay(site.Fleet, observed)
	p := &Proposal{Plan: &planner.Plan{}}
	if workspace.PauseReason(site, &state.Ledger{}, o.At) == "" {
		if s == nil {
			// A person would approve the first stops, however many they are.
			request.Allow = append(slices.Clip(request.Allow), maxStops)
		}
		var err error
		if p, err = planInShadow(site, o, observed, request); err != nil {
			return nil, err
		}
	}
	after, next := StatusesAfter(o.Statuses, p.Plan.Steps), Shadow{}
	for id, status := range after {
		name, record := site.Fleet.Nodes[id].Name, &o.Records[id]
		node := ShadowNode{IsOff: status.Power == fleet.Off, Since: s[name].Since, UnneededSince: record.UnneededSince}
		if status.Power == fleet.Unknown {
			node.IsOff = s[name].IsOff
		}
		if p.Lingering != nil {
			if since, differs := p.LingerClock(fleet.NodeID(id)); differs {
				node.UnneededSince = since
			}
		}
		if node.IsOff != s[name].IsOff {
			node.Since = o.At
		}
		if node.IsOff && o.Statuses[id].Power == fleet.Off {
			node.UnneededSince = time.Time{}
		}
		if observed.Statuses[id].DrawsAs() == fleet.On && node != (ShadowNode{}) {
			next[name] = node
		}
	}
	return next, nil
}

// overlay returns the observation as it would be. A node that has work or is held would have been woken for that. A host
// of VMs stays on, because its VMs have not really left it, so that each plan has to empty it again.
func (s Shadow) overlay(f *fleet.Fleet, observed *observe.Observation) *observe.Observation {
	o := *observed
	o.Statuses, o.Records, o.NoStopsReason = slices.Clone(o.Statuses), slices.Clone(o.Records), ""
	for id := range o.Statuses {
		status, record, node := &o.Statuses[id], &o.Records[id], s[f.Nodes[id].Name]
		status.Adopted, record.UnneededSince = true, node.UnneededSince
		switch {
		case node.IsOff && f.Nodes[id].Hypervisor != nil:
			continue
		case node.IsOff && status.Power == fleet.On && !status.Busy && !status.Held:
			*status = planner.Status{Power: fleet.Off, Adopted: true, Avoided: status.Avoided}
		case node.IsOff:
			node.Since = o.At
		}
		if node.Since.After(record.Since) {
			record.Since, record.Drift = node.Since, false
		}
	}
	return &o
}

// planInShadow starts a node that is really off only if the demand cannot be met without that, since the node may be dead.
func planInShadow(site *config.Site, o, observed *observe.Observation, request Request) (*Proposal, error) {
	cautious := *o
	cautious.Statuses = slices.Clone(o.Statuses)
	for id, status := range observed.Statuses {
		if status.Power == fleet.Off {
			cautious.Statuses[id].KeptOff = "a dry run cannot tell whether it would start"
		}
	}
	p, err := Make(site, &cautious, request)
	if err != nil || len(p.Plan.Unmet) == 0 {
		return p, err
	}
	return Make(site, o, request)
}
