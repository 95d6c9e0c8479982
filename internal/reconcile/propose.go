package reconcile

import (
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/executor"
	"github.com/napctl/napctl/planner"
)

// Request is what a plan is asked for.
type Request struct {
	// AllOff and AllOn replace the demand.
	AllOff, AllOn bool
	// Parallelism is the most steps under way at one time, or 0 for no bound.
	Parallelism int
	// Effort multiplies the solver's budget.
	Effort int
}

// Proposal is a plan with all that it was made from.
type Proposal struct {
	*planner.Plan
	Request
	Input       planner.Input
	Observation *Observation
	Estimate    time.Duration
	SolveTook   time.Duration
	// IfAdopted is what adopting every node would add to the plan.
	IfAdopted Saving
}

// Saving is some stops, and what they would save.
type Saving struct {
	Nodes []fleet.NodeID
	Draw  fleet.Milliwatts
}

// Propose plans from an observation.
func Propose(site *config.Site, o *Observation, request Request) (*Proposal, error) {
	began := time.Now()
	p := &Proposal{Request: request, Input: request.input(site, o), Observation: o}
	var err error
	if p.Plan, err = planner.Make(p.Input); err != nil {
		return nil, err
	}
	p.SolveTook = time.Since(began)
	p.Estimate = executor.Estimate(site.Fleet, p.Steps, request.pace(site))
	p.IfAdopted, err = p.savingIfAdopted()
	return p, err
}

func (r Request) pace(site *config.Site) executor.Pace {
	return executor.Pace{Limits: site.Limits, Parallelism: r.Parallelism}
}

// input gathers the demand.
func (r Request) input(site *config.Site, o *Observation) planner.Input {
	in := planner.Input{Fleet: site.Fleet, Demands: site.Demands, Nodes: o.Statuses, Effort: r.Effort}
	in.Objective = planner.Objective{
		MinimiseCost: site.Settings.MinimiseCost, PricePerKWh: site.Settings.PricePerKWh, MinSaving: site.Settings.MinSaving,
	}
	switch {
	case r.AllOn:
		in.Demands = []fleet.Demand{{Name: "--all-on", Needs: fleet.AllOf(fleet.Of(AllNodes(site.Fleet)...)...)}}
	case r.AllOff:
		in.Demands = nil
	}
	if r.stopsUnadopted(o) {
		in.Nodes = allAdopted(in.Nodes)
	}
	return in
}

// stopsUnadopted is false on a state that has never seen an apply, which may be the wrong directory's.
func (r Request) stopsUnadopted(o *Observation) bool { return r.AllOff && o.Applied }

func allAdopted(statuses []planner.Status) []planner.Status {
	statuses = slices.Clone(statuses)
	for id := range statuses {
		statuses[id].Adopted = true
	}
	return statuses
}

func (p *Proposal) savingIfAdopted() (Saving, error) {
	in := p.Input
	if !slices.ContainsFunc(p.Target, func(id fleet.NodeID) bool {
		return p.Why[id].Cause == planner.Protected && !in.Nodes[id].Adopted && !in.Fleet.Nodes[id].AlwaysOn
	}) {
		return Saving{}, nil
	}
	in.Nodes = allAdopted(in.Nodes)
	adopted, err := planner.Make(in)
	if err != nil {
		return Saving{}, err
	}
	saving := Saving{Draw: p.TargetDraw - adopted.TargetDraw}
	for _, step := range adopted.Steps {
		if step.Action == planner.Stop && in.Nodes[step.Node].Power == fleet.On && p.Keeps(step.Node) {
			saving.Nodes = append(saving.Nodes, step.Node)
		}
	}
	return saving, nil
}

// Keeps reports whether the node is in the target.
func (p *Proposal) Keeps(id fleet.NodeID) bool {
	_, found := slices.BinarySearch(p.Target, id)
	return found
}

// Refresh returns the same steps, checked against a newer observation.
func (p *Proposal) Refresh(site *config.Site, o *Observation) (*Proposal, error) {
	fresh := *p
	fresh.Input, fresh.Observation = p.input(site, o), o
	fresh.Abandoned = slices.DeleteFunc(slices.Clone(p.Abandoned), func(id fleet.NodeID) bool {
		return o.Statuses[id].Phase != planner.Stopping
	})
	// Steps can be safe and still no longer meet the demand.
	for _, id := range p.Target {
		if was, is := p.Input.Nodes[id], o.Statuses[id]; was.Power == fleet.On && (is.Power != fleet.On || is.Phase != was.Phase) {
			return nil, fmt.Errorf("the plan counts on %s, which is no longer on and ready", site.Fleet.Nodes[id].Name)
		}
	}
	return &fresh, planner.Verify(fresh.Input, p.Steps)
}
