package planfile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

const maxNodes = 1_000_000

// decoder turns names into IDs, and keeps the first fault.
type decoder struct {
	fleet *fleet.Fleet
	err   error
}

func (d *decoder) fail(format string, args ...any) {
	d.err = cmp.Or(d.err, fmt.Errorf(format, args...))
}

func (d *decoder) node(name string) fleet.NodeID {
	id, found := d.fleet.Lookup(name)
	if !found {
		d.fail("%q is not among its nodes", name)
	}
	return id
}

func (d *decoder) nodes(list string) []fleet.NodeID {
	if list == "" {
		return nil
	}
	ids, err := nodeset.Find(d.fleet, list)
	d.err = cmp.Or(d.err, err)
	return ids
}

func (d *decoder) reason(saved savedReason) planner.Reason {
	reason := planner.Reason{Cause: saved.Cause, Demand: saved.Demand, Detail: saved.Detail, Avoided: saved.Avoided}
	if saved.Cause.NamesNode() {
		reason.Node = d.node(saved.Node)
	}
	return reason
}

func (d *decoder) step(id int, saved savedStep) planner.Step {
	if saved.ID != id || slices.ContainsFunc(saved.After, func(earlier int) bool { return earlier < 1 || earlier >= id }) {
		d.fail("step %d is out of order", id)
	}
	step := planner.Step{ID: id, Action: saved.Action, Cut: saved.Cut, After: saved.After}
	switch saved.Action {
	case planner.Start, planner.Stop:
		step.Node, step.Reason = d.node(saved.Node), d.reason(saved.Reason)
	case planner.StartVM, planner.StopVM, planner.Migrate, planner.SetQuota:
		step.Node, step.VM, step.Quota, step.Reason = d.node(saved.Node), saved.VM, saved.Quota, d.reason(saved.Reason)
		if saved.Action == planner.Migrate {
			step.From = d.node(saved.From)
		}
	case planner.Wait:
	default:
		d.fail("step %d has the action %q, which this napctl does not know", id, saved.Action)
	}
	return step
}

func (plan *savedPlan) decode() (*propose.Proposal, error) {
	f, nodes, err := plan.decodeFleet()
	if err != nil {
		return nil, err
	}
	d := &decoder{fleet: f}
	p := &propose.Proposal{
		Plan: &planner.Plan{
			CurrentDraw: plan.CurrentDraw, TargetDraw: plan.TargetDraw, LowerBound: plan.LowerBound,
			Cost: (*planner.Cost)(plan.Cost), Cooling: plan.Cooling.decode(), Abandoned: d.nodes(plan.Abandoned),
			Profit: (*planner.Profit)(plan.Profit), Placement: make(map[string]fleet.NodeID, len(plan.Placement)), MayServeMore: plan.MayServeMore,
		},
		Request: propose.Request{
			At: plan.At, Targets: d.nodes(plan.Targets), Parallelism: plan.Parallelism, Effort: plan.Effort,
		},
		Input:       planner.Input{Fleet: f, Objective: planner.Objective{MinSaving: plan.MinSaving}},
		Observation: &observe.Observation{At: plan.Created, Ledger: &state.Ledger{Applied: plan.Applied}},
		Saved: &propose.Saved{
			ID: plan.ID, Site: plan.Site, Config: plan.Config, By: plan.By, Created: plan.Created, Expires: plan.Expires, Leases: plan.Leases,
		},
		Estimate: plan.Estimate, IfAdopted: propose.Saving{Nodes: d.nodes(plan.IfAdopted), Draw: plan.IfAdoptedSaving},
		Narrowed: plan.Narrowed, Serves: plan.Serves, Breaks: plan.Breaks, LastLease: plan.LastLease, Signals: plan.Signals, Caps: plan.Caps, Choices: plan.Choices,
	}
	if plan.AllOn {
		p.Request.Mode = propose.AllOn
	} else if plan.AllOff {
		p.Request.Mode = propose.AllOff
	}
	for id, node := range nodes {
		p.Plan.Why, p.Input.Nodes = append(p.Plan.Why, d.reason(node.Why)), append(p.Input.Nodes, planner.Status{Power: node.Power, Busy: node.Busy, WasRunning: node.WasRunning})
		p.Observation.Nodes = append(p.Observation.Nodes, observe.Node{
			Power: node.Power, Assumed: node.Assumed, Degraded: node.Degraded, Drift: node.Drift, Note: node.Note,
		})
		p.Observation.Records = append(p.Observation.Records, state.Record{Quarantine: node.Quarantine})
		if node.InTarget {
			p.Plan.Target = append(p.Plan.Target, fleet.NodeID(id))
		}
	}
	if plan.Pending != "" {
		p.Observation.Problems = []problem.Problem{problem.New(problem.PendingChange, "configuration", plan.Pending)}
	}
	for vm, host := range plan.Placement {
		p.Plan.Placement[vm] = d.node(host)
	}
	for i, step := range plan.Steps {
		p.Plan.Steps = append(p.Plan.Steps, d.step(i+1, step))
	}
	for _, hooks := range plan.Hooks {
		if id := d.node(hooks.Node); d.err == nil {
			f.Nodes[id].BeforeStop, f.Nodes[id].AfterStart = collect.Map(hooks.BeforeStop, savedHook.decode), collect.Map(hooks.AfterStart, savedHook.decode)
		}
	}
	for _, unmet := range plan.Unmet {
		p.Plan.Unmet = append(p.Plan.Unmet, planner.Unmet(unmet))
	}
	for _, shortfall := range plan.Shortfalls {
		p.Plan.Shortfalls = append(p.Plan.Shortfalls, planner.Shortfall(shortfall))
	}
	for _, hazard := range plan.Hazards {
		if !slices.Contains(propose.HazardNames(), hazard.Name) {
			d.fail("it has the hazard %q, which this napctl does not know", hazard.Name)
		}
		p.Hazards = append(p.Hazards, propose.Hazard{Name: hazard.Name, Detail: hazard.Detail, Stops: d.nodes(hazard.Stops)})
	}
	return p, d.err
}

// decodeFleet puts the nodes in the order that a configuration has them in.
func (plan *savedPlan) decodeFleet() (*fleet.Fleet, []*savedNode, error) {
	var nodes []fleet.Node
	byName := map[string]*savedNode{}
	for i, group := range plan.Nodes {
		hosts, err := fleet.ExpandHosts(group.Names)
		if err != nil {
			return nil, nil, err
		}
		if len(nodes)+len(hosts) > maxNodes {
			return nil, nil, fmt.Errorf("it has more than %d nodes", maxNodes)
		}
		for _, host := range hosts {
			nodes, byName[host.Name] = append(nodes, fleet.Node{Name: host.Name, Watts: group.Watts, CostPerHour: group.CostPerHour}), &plan.Nodes[i].savedNode
		}
	}
	slices.SortFunc(nodes, func(a, b fleet.Node) int { return fleet.CompareNames(a.Name, b.Name) })
	saved := make([]*savedNode, len(nodes))
	for i := range nodes {
		saved[i] = byName[nodes[i].Name]
	}
	f, err := fleet.New(nodes)
	return f, saved, err
}
