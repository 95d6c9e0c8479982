package propose

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/infer"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

func (p *Proposal) describeStuckGuest(host fleet.NodeID) string {
	staying := collect.Filter(guestsAfter(p.Input.Guests, p.Plan.Steps), func(g planner.Guest) bool {
		return g.Host == host || g.Host != fleet.Nowhere && p.Input.Nodes[g.Host].Evacuated
	})
	if len(staying) == 0 {
		return ""
	}
	g, why := staying[0], "no other host can take it"
	if g.Foreign {
		why = "napctl does not manage it"
	} else if g.Pinned {
		why = "it is pinned"
	}
	text := fmt.Sprintf("%s cannot leave %s, since %s", g.Name, p.Input.Fleet.Nodes[g.Host].Name, cmp.Or(g.Fixed, why))
	if g.Host == host {
		text += ". Empty the host first, or use --force to cut the power under its guests"
	}
	return text
}

// describeObstacle says why a named node stays on. If a dependent keeps it on, it also says why that dependent stays on.
func (p *Proposal) describeObstacle(why planner.Reason) string {
	f := p.Input.Fleet
	if why.Cause != planner.NeededToRun {
		return why.Describe(f)
	}
	dependent := why.Node
	for p.Plan.Why[dependent].Cause == planner.NeededToRun {
		dependent = p.Plan.Why[dependent].Node
	}
	return fmt.Sprintf("%s, and %s stays on: %s", why.Describe(f), f.Nodes[dependent].Name, p.Plan.Why[dependent].Describe(f))
}

func (p *Proposal) checkNamed() error {
	if !p.Observation.Ledger.Applied {
		return workspace.ErrNeverApplied
	}
	for _, id := range p.Request.Named {
		switch node := &p.Input.Fleet.Nodes[id]; {
		case node.AlwaysOn:
			return fmt.Errorf("%s is always_on, and is never switched", node.Name)
		case p.Observation.Index.IsAbsent(id):
			return fmt.Errorf("%s is %s; `napctl unhold` brings it back", node.Name, p.Observation.Nodes[id].Hold.Describe())
		case p.Request.Force && !node.Offers(fleet.Cut):
			return fmt.Errorf("--force cuts the power, and no power block of %s can do that", node.Name)
		case !node.Offers(node.StopOperation()):
			return fmt.Errorf("no power block of %s can stop it", node.Name)
		}
	}
	if p.Request.WhenIdle {
		return p.checkIdle()
	}
	return nil
}

func (p *Proposal) planStop(whole planner.Input) (err error) {
	p.Input, p.Dependents, _ = p.toStop(whole)
	if p.Input, err = planner.Place(p.Input); err != nil {
		return err
	}
	if p.Plan, err = planner.Make(p.Input); err != nil {
		return err
	}
	named, dependent := collect.Set(p.Request.Named), collect.Set(p.Dependents)
	for i := range p.Plan.Steps {
		switch step := &p.Plan.Steps[i]; {
		case step.Action != planner.Stop || step.Reason.Cause != planner.Unneeded:
		case named[step.Node]:
			step.Reason = planner.Reason{Cause: planner.Asked, Detail: phrase.WithReason("asked for", p.Request.Reason)}
		case dependent[step.Node]:
			step.Reason = planner.Reason{Cause: planner.Asked, Detail: "it cannot run without " + nodeset.Fold(whole.Fleet, p.Request.Named)}
		}
	}
	p.Dependents = collect.Filter(p.Dependents, func(id fleet.NodeID) bool { return !p.Keeps(id) })
	// What else is amiss at the site is not this plan's concern.
	p.Plan.Unmet = nil
	return nil
}

// stopNothing leaves a plan with no steps. The request keeps its named nodes, and holds only those that are off already.
func (p *Proposal) stopNothing(whole planner.Input, withheld map[fleet.NodeID]string) error {
	if err := p.planStop(whole); err != nil {
		return err
	}
	plan, err := planner.Without(p.Input, p.Plan, func(step planner.Step) string {
		return cmp.Or(withheld[step.Node], "it goes with a stop that is withheld")
	})
	p.Plan, p.Dependents, p.Request.Mode = plan, nil, Stop
	return err
}

// planRestart adds the steps that start the nodes again, as they will be if every stop goes well.
func (p *Proposal) planRestart(whole planner.Input) error {
	in := p.SecondStage(whole.Demands, StatusesAfter(p.Input.Nodes, p.Plan.Steps))
	for id, status := range p.Input.Nodes {
		// The next batch of a maintenance would only start a spare again.
		if status.Power == fleet.On || p.Request.WhenIdle && in.Nodes[id].Power == fleet.On {
			in.Nodes[id].Spared = "it was not named"
		}
	}
	second, err := planner.Make(in)
	if err != nil {
		return err
	}
	if len(second.Unmet) > 0 {
		return fmt.Errorf("nothing was stopped, since the nodes could not be started again: %s", second.Unmet[0].Reason)
	}
	in.Guests = guestsAfter(p.Input.Guests, p.Plan.Steps)
	if len(in.Guests) > 0 {
		if second, err = planner.Make(in); err != nil {
			return err
		}
		second.Unmet = nil
	}
	p.firstStage, p.Plan = p.Plan, inSequence(p.Plan, second)
	return nil
}

// SecondStage is the input for starting again what a restart stopped.
func (p *Proposal) SecondStage(demands []fleet.Demand, statuses []planner.Status) planner.Input {
	back, met := slices.Concat(p.Request.Named, p.Dependents), infer.Evaluator(p.Input.Fleet, p.Observation.Statuses)
	for _, id := range back {
		statuses[id].KeptOff, statuses[id].Held, statuses[id].BackedOff = "", false, false
		LimitToBlocks(&statuses[id], &p.Input.Fleet.Nodes[id])
	}
	return planner.Input{
		Fleet: p.Input.Fleet, Nodes: statuses, Objective: p.Input.Objective, Effort: p.Request.Effort, Placement: p.Input.Placement,
		Caps: p.Input.Caps, Ratings: p.Input.Ratings,
		Demands: append([]fleet.Demand{{Name: "restart", Needs: nodeset.NeedAll(back), Priority: math.MaxInt32, IsPool: true}}, collect.Filter(demands, func(d fleet.Demand) bool { return met(d.Needs) })...),
	}
}

// inSequence joins two plans with a wait.
func inSequence(first, second *planner.Plan) *planner.Plan {
	joined := *second
	joined.CurrentDraw, joined.Steps = first.CurrentDraw, slices.Clone(first.Steps)
	if first.Cooling != nil && second.Cooling != nil {
		joined.Cooling = new(*second.Cooling)
		joined.Cooling.Current = first.Cooling.Current
	}
	join := planner.Step{ID: len(first.Steps) + 1, Action: planner.Wait}
	for _, step := range first.Steps {
		join.After = append(join.After, step.ID)
	}
	joined.Steps = append(joined.Steps, join)
	for _, step := range second.Steps {
		after := []int{join.ID}
		for _, id := range step.After {
			after = append(after, id+join.ID)
		}
		step.ID, step.After = step.ID+join.ID, after
		joined.Steps = append(joined.Steps, step)
	}
	return &joined
}

// solveNamedStop plans a stop or a restart. It stops all of the named nodes or
// none, but for those that a hazard keeps on.
func (p *Proposal) solveNamedStop(gatherer *Gatherer) error {
	if err := p.checkNamed(); err != nil {
		return err
	}
	whole := p.Input
	if err := p.planStop(whole); err != nil {
		return err
	}
	for _, id := range p.Request.Named {
		if why := p.Plan.Why[id]; why.Cause == planner.InDoubt || p.Keeps(id) {
			return fmt.Errorf("%s cannot be stopped: %s", whole.Fleet.Nodes[id].Name, cmp.Or(p.describeStuckGuest(id), p.describeObstacle(why)))
		}
	}

	p.Hazards = slices.DeleteFunc(p.Request.FindHazards(gatherer.site, p.Observation, p.Input, p.Plan.Steps), func(h Hazard) bool { return len(h.Stops) == 0 })
	// A maintenance runs no batch that has a hazard withheld, so such a plan is left whole.
	for withheld := p.Request.Withhold(p.Hazards); len(withheld) > 0 && !p.Request.WhenIdle; {
		if err := p.narrow(nil, withheld); err != nil {
			return err
		}
		// Nothing is taken down for the sake of a node that stays on.
		stoppable := collect.Filter(p.Request.Named, func(id fleet.NodeID) bool { return !p.Keeps(id) })
		if len(stoppable) == len(p.Request.Named) {
			break
		}
		if len(stoppable) == 0 {
			return p.stopNothing(whole, withheld)
		}
		p.Request.Named = stoppable
		if err := p.planStop(whole); err != nil {
			return err
		}
	}

	p.Breaks = broken(whole, p.Plan.Steps)
	if p.Request.WhenIdle {
		p.Breaks = withoutQueues(p.Breaks, gatherer, p.Observation)
	}
	if _, _, lost := p.toStop(whole); len(lost) > 0 {
		p.Breaks = append(p.Breaks, "VM "+fleet.FoldHosts(lost))
	}
	if p.Request.Mode == Restart {
		return p.planRestart(whole)
	}
	return nil
}
