package planfile

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

func encode(p *propose.Proposal) savedPlan {
	f := p.Input.Fleet
	list := func(ids []fleet.NodeID) string { return fleet.FoldHosts(f.Names(ids)) }
	plan := savedPlan{
		ID: p.Saved.ID, Site: p.Saved.Site, By: p.Saved.By, Created: p.Saved.Created, Expires: p.Saved.Expires, Config: p.Saved.Config,
		AllOff: p.Request.Mode == propose.AllOff, AllOn: p.Request.Mode == propose.AllOn, At: p.Request.At,
		Targets: list(p.Request.Targets), Parallelism: p.Request.Parallelism, Effort: p.Request.Effort,
		Applied: p.Observation.Ledger.Applied, LastLease: p.LastLease, Leases: p.Saved.Leases, Serves: p.Serves, Breaks: p.Breaks,
		CurrentDraw: p.Plan.CurrentDraw, TargetDraw: p.Plan.TargetDraw, LowerBound: p.Plan.LowerBound, MinSaving: p.Input.Objective.MinSaving,
		Cost: (*savedCost)(p.Plan.Cost), Cooling: encodeCooling(p.Plan.Cooling), Narrowed: p.Narrowed, Estimate: p.Estimate,
		IfAdopted: list(p.IfAdopted.Nodes), IfAdoptedSaving: p.IfAdopted.Draw, Abandoned: list(p.Plan.Abandoned), Nodes: encodeNodes(p),
		Signals: p.Signals, Placement: p.HostNames(), Profit: (*savedProfit)(p.Plan.Profit),
		Caps: p.Caps, MayServeMore: p.Plan.MayServeMore, Choices: p.Choices,
	}
	for _, step := range p.Plan.Steps {
		saved := savedStep{ID: step.ID, Action: step.Action, Cut: step.Cut, VM: step.VM, Quota: step.Quota, After: step.After}
		if step.Action != planner.Wait {
			saved.Node, saved.Reason = f.Nodes[step.Node].Name, encodeReason(f, step.Reason)
		}
		if step.Action == planner.Migrate {
			saved.From = f.Nodes[step.From].Name
		}
		plan.Steps = append(plan.Steps, saved)
	}
	starts, stops := propose.NodesWith(p.Plan.Steps, planner.Start), propose.NodesWith(p.Plan.Steps, planner.Stop)
	for _, id := range nodeset.All(f) {
		if node := &f.Nodes[id]; node.HasHooks() && (starts[id] || stops[id]) {
			plan.Hooks = append(plan.Hooks, savedHooks{node.Name, collect.Map(node.BeforeStop, encodeHook), collect.Map(node.AfterStart, encodeHook)})
		}
	}
	if i := slices.IndexFunc(p.Observation.Problems, problem.Problem.IsPendingChange); i >= 0 {
		plan.Pending = p.Observation.Problems[i].Detail
	}
	for _, unmet := range p.Plan.Unmet {
		plan.Unmet = append(plan.Unmet, savedUnmet(unmet))
	}
	for _, shortfall := range p.Plan.Shortfalls {
		plan.Shortfalls = append(plan.Shortfalls, savedShortfall(shortfall))
	}
	for _, hazard := range p.Hazards {
		plan.Hazards = append(plan.Hazards, savedHazard{hazard.Name, hazard.Detail, list(hazard.Stops)})
	}
	return plan
}

func encodeReason(f *fleet.Fleet, reason planner.Reason) savedReason {
	saved := savedReason{Cause: reason.Cause, Demand: reason.Demand, Detail: reason.Detail, Avoided: reason.Avoided}
	if reason.Cause.NamesNode() {
		saved.Node = f.Nodes[reason.Node].Name
	}
	return saved
}

func encodeNodes(p *propose.Proposal) (groups []savedNodes) {
	f, names := p.Input.Fleet, map[savedNode][]string{}
	for i, node := range p.Observation.Nodes {
		saved := savedNode{
			Watts: f.Nodes[i].Watts, CostPerHour: f.Nodes[i].CostPerHour, Power: node.Power,
			WasRunning: p.Input.Nodes[i].WasRunning, Assumed: node.Assumed, Degraded: node.Degraded, Busy: p.Input.Nodes[i].Busy,
			Drift: node.Drift, Note: node.Note, InTarget: p.Keeps(fleet.NodeID(i)), Why: encodeReason(f, p.Plan.Why[i]),
		}
		if p.Observation.Records != nil {
			saved.Quarantine = p.Observation.Records[i].Quarantine
		}
		if names[saved] == nil {
			groups = append(groups, savedNodes{savedNode: saved})
		}
		names[saved] = append(names[saved], f.Nodes[i].Name)
	}
	for i := range groups {
		groups[i].Names = fleet.FoldHosts(names[groups[i].savedNode])
	}
	return groups
}
