package views

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

type planJSON struct {
	FormatVersion    int                   `json:"format_version"`
	CurrentWatts     float64               `json:"current_watts"`
	TargetWatts      float64               `json:"target_watts"`
	LowerBoundWatts  float64               `json:"lower_bound_watts"`
	Optimal          bool                  `json:"optimal"`
	Cost             *costJSON             `json:"cost_per_hour,omitempty"`
	Cooling          *coolingJSON          `json:"cooling,omitempty"`
	EstimatedSeconds float64               `json:"estimated_seconds"`
	Target           []string              `json:"target"`
	Placement        map[string]string     `json:"placement"`
	Profit           *profitJSON           `json:"profit_per_hour,omitempty"`
	Steps            []stepJSON            `json:"steps"`
	Hooks            []hookJSON            `json:"hooks,omitempty"`
	Quarantined      []nodeReasonJSON      `json:"quarantined,omitempty"`
	Unmet            []unmetJSON           `json:"unmet"`
	Caps             []capJSON             `json:"caps,omitempty"`
	Flexible         []choiceJSON          `json:"flexible,omitempty"`
	Stuck            []nodeReasonJSON      `json:"stuck"`
	Unknown          []nodeReasonJSON      `json:"unknown"`
	Hazards          []hazardJSON          `json:"hazards"`
	Drift            []string              `json:"drift"`
	Dependents       []string              `json:"dependents"`
	Breaks           []string              `json:"breaks"`
	Paused           string                `json:"paused"`
	Signals          map[string]signalJSON `json:"signals,omitempty"`
	Saved            *savedJSON            `json:"saved,omitempty"`
	Problems         []problemJSON         `json:"troubles,omitempty"`
	IfAdopted        savingJSON            `json:"if_adopted"`
	Timings          timingsJSON           `json:"timings"`
}

// signalJSON has no value for a signal that has never been read.
type signalJSON struct {
	Value *float64  `json:"value"`
	Time  time.Time `json:"time,omitzero"`
	Fault string    `json:"fault,omitempty"`
}

func newSignalsJSON(signals map[string]state.Signal) map[string]signalJSON {
	shown := map[string]signalJSON{}
	for name, signal := range signals {
		each := signalJSON{Time: signal.At, Fault: signal.Fault}
		if !signal.At.IsZero() {
			each.Value = &signal.Value
		}
		shown[name] = each
	}
	return shown
}

type hazardJSON struct {
	Name     propose.HazardName `json:"name"`
	Reason   string             `json:"reason"`
	Stops    []string           `json:"stops"`
	Withheld bool               `json:"withheld"`
}

// problemJSON is a problem. The released JSON has the list under the key "troubles".
type problemJSON struct {
	Kind    problem.Kind `json:"kind"`
	Subject string       `json:"source"`
	Detail  string       `json:"reason"`
}

func newProblemJSON(p problem.Problem) problemJSON { return problemJSON{p.Kind, p.Subject, p.Detail} }

type savedJSON struct {
	ID      string    `json:"id"`
	By      string    `json:"by"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	WhatIf  bool      `json:"what_if"`
}

type costJSON struct {
	Current    float64 `json:"current"`
	Target     float64 `json:"target"`
	LowerBound float64 `json:"lower_bound"`
}

type stepJSON struct {
	ID     int            `json:"id"`
	Action planner.Action `json:"action"`
	Node   string         `json:"node,omitempty"`
	Cut    bool           `json:"cut,omitempty"`
	moveJSON
	After  []int  `json:"after"`
	Reason string `json:"reason"`
}

// moveJSON has the fields of a VM's step. It is empty for a node's step.
type moveJSON struct {
	VM         string  `json:"vm,omitempty"`
	From       string  `json:"from,omitempty"`
	To         string  `json:"to,omitempty"`
	QuotaCores float64 `json:"quota_cores,omitempty"`
}

func newMoveJSON(f *fleet.Fleet, step planner.Step) (move moveJSON) {
	if !step.Action.IsOfVM() {
		return move
	}
	move.VM, move.QuotaCores = step.VM, float64(step.Quota)/fleet.Unit
	if step.Action != planner.StartVM {
		move.From = f.Nodes[step.Source()].Name
	}
	if step.Action != planner.StopVM {
		move.To = f.Nodes[step.Node].Name
	}
	return move
}

type profitJSON struct {
	Net       float64 `json:"net"`
	Revenue   float64 `json:"revenue"`
	Power     float64 `json:"power"`
	Penalties float64 `json:"migration_penalties"`
}

type unmetJSON struct {
	Demand string `json:"demand"`
	Reason string `json:"reason"`
}

func newUnmetJSON(u planner.Unmet) unmetJSON { return unmetJSON{u.Demand, u.Reason} }

type nodeReasonJSON struct {
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

type savingJSON struct {
	Stops       []string `json:"stops"`
	SavingWatts float64  `json:"saving_watts"`
}

type timingsJSON struct {
	LoadSeconds    float64 `json:"load_seconds"`
	ObserveSeconds float64 `json:"observe_seconds"`
	SolveSeconds   float64 `json:"solve_seconds"`
}

// Plan writes the plan.
func (j JSON) Plan(p *propose.Proposal, loadTook time.Duration) error {
	return j.write(newPlanJSON(p, loadTook))
}

func newPlanJSON(p *propose.Proposal, loadTook time.Duration) planJSON {
	f := p.Input.Fleet
	document := planJSON{
		FormatVersion:    formatVersion,
		CurrentWatts:     p.Plan.CurrentDraw.Watts(),
		TargetWatts:      p.Plan.TargetDraw.Watts(),
		LowerBoundWatts:  p.Plan.LowerBound.Watts(),
		Optimal:          p.AimsAtMinimum() && p.Plan.Optimal(),
		EstimatedSeconds: p.Estimate.Seconds(),
		Target:           f.Names(p.Plan.Target),
		Placement:        p.HostNames(),
		Steps:            newStepsJSON(f, p.Plan.Steps),
		Hooks:            plannedHooks(p),
		Quarantined:      quarantinedNodes(p),
		Unmet:            collect.Map(p.Plan.Unmet, newUnmetJSON),
		Caps:             collect.Map(p.Caps, newCapJSON),
		Flexible:         collect.Map(p.Choices, newChoiceJSON),
		Stuck:            nodesWithCause(f, p.Plan, planner.Stuck),
		Unknown:          nodesWithCause(f, p.Plan, planner.InDoubt),
		Hazards:          newHazardsJSON(f, p.Hazards),
		Drift:            f.Names(collect.Filter(nodeset.All(f), func(id fleet.NodeID) bool { return p.Observation.Nodes[id].Drift })),
		Dependents:       f.Names(p.Dependents),
		Breaks:           collect.OrEmpty(p.Breaks),
		Paused:           p.Paused,
		Signals:          newSignalsJSON(p.Signals),
		Problems:         collect.Map(p.Observation.Problems, newProblemJSON),
		IfAdopted:        savingJSON{f.Names(nodeset.Of(p.IfAdopted.Nodes)), p.IfAdopted.Draw.Watts()},
		Timings:          timingsJSON{loadTook.Seconds(), p.Observation.Took.Seconds(), p.SolveTook.Seconds()},
	}
	if c := p.Plan.Cost; c != nil {
		document.Cost = &costJSON{c.Current.Amount(), c.Target.Amount(), c.LowerBound.Amount()}
	}
	if c := p.Plan.Cooling; c != nil {
		document.Cooling = &coolingJSON{c.Load, newHeatJSON(c.Current), newHeatJSON(c.Target), ifKnown(c.LowerBound.Watts(), c.Minimised)}
	}
	if profit := p.Plan.Profit; profit != nil {
		document.Profit = &profitJSON{profit.Net().Amount(), profit.Revenue.Amount(), profit.Power.Amount(), profit.Penalties.Amount()}
	}
	if s := p.Saved; s != nil {
		document.Saved = &savedJSON{s.ID, s.By, s.Created, s.Expires, s.Site == ""}
	}
	return document
}

func newHazardsJSON(f *fleet.Fleet, hazards []propose.Hazard) []hazardJSON {
	return collect.Map(hazards, func(h propose.Hazard) hazardJSON { return hazardJSON{h.Name, h.Detail, f.Names(h.Stops), h.Withheld} })
}

func newStepsJSON(f *fleet.Fleet, steps []planner.Step) []stepJSON {
	out := make([]stepJSON, len(steps))
	for i, step := range steps {
		out[i] = stepJSON{ID: step.ID, Action: step.Action, Cut: step.Cut, moveJSON: newMoveJSON(f, step), After: collect.OrEmpty(step.After), Reason: "joins other steps"}
		if step.Action != planner.Wait {
			out[i].Node, out[i].Reason = step.Subject(f), step.Reason.Describe(f)
		}
	}
	return out
}

func nodesWithCause(f *fleet.Fleet, plan *planner.Plan, cause planner.Cause) []nodeReasonJSON {
	out := []nodeReasonJSON{}
	for id, why := range plan.Why {
		if why.Cause == cause {
			out = append(out, nodeReasonJSON{f.Nodes[id].Name, why.Detail})
		}
	}
	return out
}
