package control

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/infer"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
)

// Proposal is a plan with all that it was made from.
type Proposal struct {
	*planner.Plan
	Request
	Input       planner.Input
	Observation *Observation
	Estimate    time.Duration
	SolveTook   time.Duration
	// IfAdopted is what adopting every node would add to the plan. A daemon's rounds do without it.
	IfAdopted Saving
	Hazards   []Hazard
	// Narrowed says that steps were left out, so that the target is no minimum.
	Narrowed bool
	// Serves names the demands that hold once the plan is done.
	Serves []string
	// LastLease is the newest lease that the plan knew of.
	LastLease int
	// Paused, if set, says why no unattended run would carry the plan out.
	Paused string
	// Accepts is set by a run that has accepted another configuration than before.
	Accepts bool
	// Saved is set for a plan that is in a file.
	Saved *Saved

	// Dependents are the nodes that go down with those in Stop, and Breaks the demands that do, or that AllOff takes down.
	Dependents []fleet.NodeID
	Breaks     []string
	// firstStage is the part of a restart's Plan that stops the nodes.
	firstStage *planner.Plan

	lingering map[fleet.NodeID]bool
	// startsOnly is set for a plan from the last readings, whose run stops nothing.
	startsOnly bool
	// keepsToMoves plans no step of a VM but those that the observation has.
	keepsToMoves bool
}

// Saving is some stops, and what they would save.
type Saving struct {
	Nodes []fleet.NodeID
	Draw  fleet.Milliwatts
}

// Propose plans from an observation, for a plan that may be shown.
func Propose(site *config.Site, o *Observation, request Request) (*Proposal, error) {
	p, err := propose(site, o, request)
	if err == nil && (request.isWhole() || request.AllOff && len(request.Targets) == 0) {
		p.IfAdopted, err = p.savingIfAdopted()
	}
	if err == nil && request.AllOff && !request.IsEmergency() {
		usual := p.Input
		usual.Demands = Request{}.demands(newLeads(site), o.claims, o, request.instant(o))
		p.Breaks = broken(usual, p.Steps)
	}
	return p, err
}

// propose leaves out IfAdopted, which takes a second plan.
func propose(site *config.Site, o *Observation, request Request) (*Proposal, error) {
	if err := request.objectionOfTwins(site, o); err != nil {
		return nil, err
	}
	began, leads := time.Now(), newLeads(site)
	p := &Proposal{Request: request, Input: request.input(leads, o), Observation: o, LastLease: o.Ledger.LastLease}
	p.Paused = Paused(site, o.Ledger, request.instant(o).Add(o.jump))
	solve := p.solve
	if request.isByHand() {
		solve = p.solveByHand
	}
	if err := solve(leads); err != nil {
		return nil, err
	}
	p.stage().Steps = selfLast(site.Fleet, p.Host, p.stage().Steps)
	request.markCuts(site.Fleet, p.Steps)
	p.SolveTook = time.Since(began)
	p.Estimate = executor.Estimate(site.Fleet, p.Steps, request.pace(site))
	p.Serves = served(p.Input, p.stage().Steps)
	p.trace()
	return p, nil
}

func (p *Proposal) solve(leads *leads) (err error) {
	if !p.keepsToMoves {
		if p.Input, err = planner.Place(p.Input); err != nil {
			return err
		}
	}
	if p.Plan, err = planner.Make(p.Input); err != nil || p.IsEmergency() {
		return err
	}
	timers := p.timersFor(leads, p.Observation)
	unneeded, waiting := p.runningStops(), map[fleet.NodeID]string{}
	for _, id := range unneeded {
		if objection := timers.objectionToStop(id, p.Input.Nodes[id]); objection != "" {
			waiting[id] = objection
		}
	}
	if timers != nil && !p.LeasesOnly && p.At.IsZero() && p.objectionToStops(p.Observation) == "" {
		p.lingering = lingering(p.Input.Fleet, unneeded, waiting)
	}
	if err := p.spare(waiting); err != nil {
		return err
	}
	if err := p.narrow(timers, nil); err != nil {
		return err
	}

	p.Hazards = p.findHazards(leads.site, p.Observation, p.Input, p.Steps)
	withheld := p.withhold(p.Hazards)
	if len(withheld) == 0 {
		return nil
	}
	// Sparing a node can call for a helper, whose stop may be a hazard in turn.
	p.Narrowed = true
	if len(p.Targets) == 0 {
		if err := p.spare(withheld); err != nil {
			return err
		}
		maps.Copy(withheld, p.withhold(p.findHazards(leads.site, p.Observation, p.Input, p.Steps)))
	}
	return p.narrow(timers, withheld)
}

// runningStops lists the running nodes that the plan stops, and whose stop is not under way.
func (p *Proposal) runningStops() (ids []fleet.NodeID) {
	for _, step := range p.Steps {
		if status := p.Input.Nodes[step.Node]; step.Action == planner.Stop && status.Power == fleet.On &&
			(status.Phase == planner.Steady || status.Phase == planner.Unready) {
			ids = append(ids, step.Node)
		}
	}
	return ids
}

// spare plans again with some running nodes left on. Those that the plan kept
// stay on as well: a spared node must not stand in for them, only to be stopped
// once its reason has passed.
func (p *Proposal) spare(reasons map[fleet.NodeID]string) (err error) {
	if len(reasons) == 0 {
		return nil
	}
	for id := range p.Input.Nodes {
		status := &p.Input.Nodes[id]
		if status.Power != fleet.On || status.Phase == planner.Starting || status.Phase == planner.Stopping {
			continue
		}
		status.Spared = cmp.Or(status.Spared, reasons[fleet.NodeID(id)])
		if p.Why[id].Cause.IsUse() {
			status.Spared = cmp.Or(status.Spared, "it will be needed once the others are off")
		}
	}
	p.Plan, err = planner.Make(p.Input)
	return err
}

// narrow takes out what planning again cannot: the steps outside the targets,
// and the stops of nodes that the plan itself starts.
func (p *Proposal) narrow(timers *timers, withheld map[fleet.NodeID]string) error {
	scope, started := withNeeds(p.Input.Fleet, allOf(p.Targets)), nodesWith(p.Steps, planner.Start)
	plan, err := planner.Without(p.Input, p.Plan, func(step planner.Step) string {
		switch {
		case len(p.Targets) > 0 && !scope[step.Node]:
			return "it is outside --target"
		case step.Action != planner.Stop:
			return ""
		case started[step.Node]:
			return cmp.Or(p.objectionToStops(p.Observation), withheld[step.Node], timers.objectionToHelperStop(step.Node))
		default:
			return withheld[step.Node]
		}
	})
	if err == nil && plan != p.Plan {
		p.Plan, p.Narrowed = plan, true
	}
	return err
}

// stage is the plan that a run begins with.
func (p *Proposal) stage() *planner.Plan { return cmp.Or(p.firstStage, p.Plan) }

// statusesAfter returns the statuses once every step has gone well.
func statusesAfter(statuses []planner.Status, steps []planner.Step) []planner.Status {
	statuses = slices.Clone(statuses)
	for _, step := range steps {
		if !step.Action.Switches() {
			continue
		}
		status := &statuses[step.Node]
		status.Power, status.Phase, status.MayBeRunning = fleet.Off, planner.Steady, false
		if step.Action == planner.Start {
			status.Power, status.Adopted = fleet.On, true
		}
	}
	return statuses
}

// served names the demands that hold after the steps.
func served(in planner.Input, steps []planner.Step) (names []string) {
	holds := infer.Evaluator(in.Fleet, statusesAfter(in.Nodes, steps))
	for _, demand := range in.Demands {
		if holds(demand.Needs) {
			names = append(names, demand.Name)
		}
	}
	return names
}

// broken names the demands that are served now, and not after the steps.
func broken(in planner.Input, steps []planner.Step) []string {
	kept := setOf(served(in, steps))
	return slices.DeleteFunc(served(in, nil), func(name string) bool { return kept[name] })
}

func (p *Proposal) savingIfAdopted() (Saving, error) {
	in := p.Input
	if !slices.ContainsFunc(p.Target, func(id fleet.NodeID) bool {
		return in.Nodes[id].Power == fleet.On && !in.Nodes[id].Adopted && !in.Fleet.Nodes[id].AlwaysOn
	}) {
		return Saving{}, nil
	}
	in.Nodes = slices.Clone(in.Nodes)
	for id := range in.Nodes {
		in.Nodes[id].Adopted = true
	}
	in.Moves = p.Observation.moves
	in, err := planner.Place(in)
	if err != nil {
		return Saving{}, err
	}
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

// AimsAtMinimum is false where the solver's bound is for another question than the least power for the demand.
func (p *Proposal) AimsAtMinimum() bool {
	return !p.Narrowed && !p.isByHand() && !p.LeasesOnly && p.Profit == nil
}

// Keeps reports whether the node is in the target.
func (p *Proposal) Keeps(id fleet.NodeID) bool { return nodeset.Has(p.Target, id) }
