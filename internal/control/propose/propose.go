// Package propose turns an observation and a request into a plan that may be carried out. It gathers the demand,
// tells the planner what may be switched, and then withholds what the timers and the hazards forbid. It does no I/O.
package propose

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/executor"
	"github.com/napctl/napctl/internal/control/infer"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/planner"
)

// Proposal is a plan with all that it was made from.
type Proposal struct {
	Plan        *planner.Plan
	Request     Request
	Input       planner.Input
	Observation *observe.Observation
	Estimate    time.Duration
	SolveTook   time.Duration
	// IfAdopted is what adopting every node would add to the plan. A daemon's rounds do without it.
	IfAdopted Saving
	Hazards   []Hazard
	// Narrowed says that steps were left out, so that the target is no minimum.
	Narrowed bool
	// Serves names the demands that hold once the plan is done.
	Serves []string
	// Signals has the readings of the signals that the plan depends on.
	Signals map[string]state.Signal
	// Caps has each cap that binds the plan, and the next window of each other one.
	Caps []caps.Use
	// Choices has the present or the next stretch of each flexible demand.
	Choices []schedule.Choice
	// Dormant is for `why`, and is not saved.
	Dormant []signal.Dormant
	// LastLease is the newest lease that the plan knew of.
	LastLease int
	// Paused, if set, says why no unattended run would carry the plan out.
	Paused string
	// Accepts is set by a run that has accepted another configuration than before.
	Accepts bool
	// Saved is set for a plan that is in a file.
	Saved *Saved

	// Dependents are the nodes that go down with those in Named, and Breaks the demands that do, or that AllOff takes down.
	Dependents []fleet.NodeID
	Breaks     []string
	// firstStage is the part of a restart's Plan that stops the nodes.
	firstStage *planner.Plan
	timers     *Timers
	gatherer   *Gatherer

	// Lingering marks the nodes whose linger is running. It is nil for a plan that did not look at the whole demand.
	Lingering map[fleet.NodeID]bool
	// Unadopted are the nodes that AllOff stops although they are not adopted.
	Unadopted []fleet.NodeID
	// KeepsToMoves plans no step of a VM but those that the observation has.
	KeepsToMoves bool
}

// Saving is some stops, and what they would save.
type Saving struct {
	Nodes []fleet.NodeID
	Draw  fleet.Milliwatts
}

// MakeWithDetails is Make for a plan that a person may see. It also works out IfAdopted, Breaks and Unadopted.
func MakeWithDetails(site *config.Site, o *observe.Observation, request Request) (*Proposal, error) {
	p, err := Make(site, o, request)
	if err == nil && (request.IsWholeSite() || request.StopsAll() && len(request.Targets) == 0) {
		p.IfAdopted, err = p.savingIfAdopted()
	}
	if err == nil && request.Mode == AllOff {
		usual := p.Input
		usual.Demands = Request{}.Demands(NewGatherer(site), o.Index, o, request.instant(o))
		p.Breaks = broken(usual, p.Plan.Steps)
		p.Unadopted = collect.Filter(p.runningStops(), func(id fleet.NodeID) bool { return !o.Statuses[id].Adopted })
	}
	return p, err
}

// Make plans from an observation. It leaves out IfAdopted, which takes a second plan.
func Make(site *config.Site, o *observe.Observation, request Request) (*Proposal, error) {
	if err := request.checkSharedDevices(site, o); err != nil {
		return nil, err
	}
	o = o.WithoutEndedHolds(request.instant(o))
	began, gatherer := time.Now(), NewGatherer(site)
	p := &Proposal{Request: request, Input: request.PlannerInput(gatherer, o), Observation: o, LastLease: o.Ledger.LastLease}
	p.Paused = workspace.PauseReason(site, o.Ledger, request.instant(o).Add(o.ClockJump))
	if request.Mode == MeetDemand {
		p.Signals, p.Dormant = signal.PlannedBy(site, o.Ledger), signal.DormantDemands(site, o.Ledger, o.At)
		p.Choices = schedule.Choices(site, o.Ledger, request.instant(o), request.instant(o))
	}
	solve := p.Solve
	if request.StopsNamedNodes() {
		solve = p.solveNamedStop
	}
	if err := solve(gatherer); err != nil {
		return nil, err
	}
	p.FirstStage().Steps = selfLast(site.Fleet, p.Request.Host, p.FirstStage().Steps)
	request.MarkCuts(site.Fleet, p.Plan.Steps)
	p.SolveTook = time.Since(began)
	p.Estimate = executor.Estimate(site.Fleet, p.Plan.Steps, request.Pace(site))
	p.Serves = served(p.Input, p.FirstStage().Steps)
	p.noteCaps(gatherer)
	p.traceDecisions()
	return p, nil
}

// Solve places the VMs and plans from p.Input. It then takes out the stops that a timer or a hazard forbids.
func (p *Proposal) Solve(gatherer *Gatherer) (err error) {
	if !p.KeepsToMoves {
		if p.Input, err = planner.Place(p.Input); err != nil {
			return err
		}
	}
	if p.Plan, err = planner.Make(p.Input); err != nil || p.Request.IsEmergency() {
		return err
	}
	timers := p.Request.TimersFor(gatherer, p.Observation)
	p.timers = timers
	unneeded, waiting := p.runningStops(), map[fleet.NodeID]string{}
	for _, id := range unneeded {
		if objection := timers.objectionToStop(id, p.Input.Nodes[id]); objection != "" {
			waiting[id] = objection
		}
	}
	if timers != nil && p.Request.Mode != MeetLeases && !p.Observation.OnlyStarts && p.Request.At.IsZero() && p.Request.ReasonNotToStop(p.Observation) == "" {
		p.Lingering = lingering(p.Input.Fleet, unneeded, waiting)
	}
	if err := p.leaveOn(waiting, true); err != nil {
		return err
	}
	if err := p.narrow(timers, nil); err != nil {
		return err
	}

	p.Hazards = p.Request.FindHazards(gatherer.site, p.Observation, p.Input, p.Plan.Steps)
	withheld := p.Request.Withhold(p.Hazards)
	if len(withheld) == 0 {
		return nil
	}
	// Sparing a node can call for a helper, whose stop may be a hazard in turn.
	p.Narrowed = true
	if len(p.Request.Targets) == 0 {
		if err := p.leaveOn(withheld, false); err != nil {
			return err
		}
		maps.Copy(withheld, p.Request.Withhold(p.Request.FindHazards(gatherer.site, p.Observation, p.Input, p.Plan.Steps)))
	}
	return p.narrow(timers, withheld)
}

// runningStops lists the running nodes that the plan stops, and whose stop is not under way.
func (p *Proposal) runningStops() (ids []fleet.NodeID) {
	for _, step := range p.Plan.Steps {
		if status := p.Input.Nodes[step.Node]; step.Action == planner.Stop && status.Power == fleet.On &&
			(status.Phase == planner.Steady || status.Phase == planner.Unready) {
			ids = append(ids, step.Node)
		}
	}
	return ids
}

const neededLater = "it will be needed once the others are off"

// leaveOn plans again with some running nodes left on. The nodes that the plan was using stay on as well. Otherwise a node that is only
// left on for now could replace one of them, and be stopped when its reason has passed. With yields, a cap may still have them stopped.
func (p *Proposal) leaveOn(reasons map[fleet.NodeID]string, yields bool) (err error) {
	if len(reasons) == 0 {
		return nil
	}
	for id := range p.Input.Nodes {
		status := &p.Input.Nodes[id]
		if status.Power != fleet.On || status.Phase == planner.Starting || status.Phase == planner.Stopping {
			continue
		}
		reason := cmp.Or(reasons[fleet.NodeID(id)], phrase.If(p.Plan.Why[id].Cause.IsUse(), neededLater))
		if reason != "" && (status.Spared == "" || status.Yields && !yields) {
			status.Spared, status.Yields = reason, yields
		}
	}
	p.Plan, err = planner.Make(p.Input)
	return err
}

// narrow takes out what planning again cannot: the steps outside the targets,
// and the stops of nodes that the plan itself starts.
func (p *Proposal) narrow(timers *Timers, withheld map[fleet.NodeID]string) error {
	scope, started := nodeset.WithNeeds(p.Input.Fleet, nodeset.NeedAll(p.Request.Targets)), NodesWith(p.Plan.Steps, planner.Start)
	plan, err := planner.Without(p.Input, p.Plan, func(step planner.Step) string {
		switch {
		case len(p.Request.Targets) > 0 && !scope[step.Node]:
			return "it is outside --target"
		case step.Action != planner.Stop:
			return ""
		case started[step.Node]:
			return cmp.Or(p.Request.ReasonNotToStop(p.Observation), withheld[step.Node], timers.ObjectionToHelperStop(p.Input, p.Plan, step.Node))
		default:
			return withheld[step.Node]
		}
	})
	if err == nil && plan != p.Plan {
		p.Plan, p.Narrowed = plan, true
	}
	return err
}

// FirstStage is the plan that a run begins with.
func (p *Proposal) FirstStage() *planner.Plan { return cmp.Or(p.firstStage, p.Plan) }

// StatusesAfter returns the statuses once every step has gone well.
func StatusesAfter(statuses []planner.Status, steps []planner.Step) []planner.Status {
	statuses = slices.Clone(statuses)
	for _, step := range steps {
		if !step.Action.Switches() {
			continue
		}
		status := &statuses[step.Node]
		status.Power, status.Phase, status.MayBeRunning, status.Unsettled = fleet.Off, planner.Steady, false, false
		if step.Action == planner.Start {
			status.Power, status.Adopted = fleet.On, true
		}
	}
	return statuses
}

// served names the demands that hold after the steps.
func served(in planner.Input, steps []planner.Step) (names []string) {
	holds := infer.Evaluator(in.Fleet, StatusesAfter(in.Nodes, steps))
	for _, demand := range in.Demands {
		if holds(demand.Needs) {
			names = append(names, demand.Name)
		}
	}
	return names
}

// broken names the demands that are served now, and not after the steps.
func broken(in planner.Input, steps []planner.Step) []string {
	kept := collect.Set(served(in, steps))
	return slices.DeleteFunc(served(in, nil), func(name string) bool { return kept[name] })
}

func (p *Proposal) savingIfAdopted() (Saving, error) {
	in := p.Input
	if !slices.ContainsFunc(p.Plan.Target, func(id fleet.NodeID) bool {
		return in.Nodes[id].Power == fleet.On && !in.Nodes[id].Adopted && !in.Fleet.Nodes[id].AlwaysOn
	}) {
		return Saving{}, nil
	}
	in.Nodes = slices.Clone(in.Nodes)
	for id := range in.Nodes {
		in.Nodes[id].Adopted = true
	}
	in.Moves = p.Observation.MovesUnderWay
	in, err := planner.Place(in)
	if err != nil {
		return Saving{}, err
	}
	adopted, err := planner.Make(in)
	if err != nil {
		return Saving{}, err
	}
	saving := Saving{Draw: p.Plan.TargetDraw - adopted.TargetDraw}
	for _, step := range adopted.Steps {
		if step.Action == planner.Stop && in.Nodes[step.Node].Power == fleet.On && p.Keeps(step.Node) {
			saving.Nodes = append(saving.Nodes, step.Node)
		}
	}
	return saving, nil
}

// AimsAtMinimum reports whether the plan aims at the least power for the whole demand, so that the solver's bound means something to a
// reader.
func (p *Proposal) AimsAtMinimum() bool {
	return !p.Narrowed && !p.Request.StopsNamedNodes() && p.Request.Mode != MeetLeases && p.Plan.Profit == nil
}

// Keeps reports whether the node is in the target.
func (p *Proposal) Keeps(id fleet.NodeID) bool { return nodeset.Has(p.Plan.Target, id) }

// Summary is the run's line in the history.
func (p *Proposal) Summary() string {
	text := fmt.Sprintf("%d on, %d off", len(NodesWith(p.Plan.Steps, planner.Start)), len(NodesWith(p.Plan.Steps, planner.Stop)))
	if moves := collect.Filter(p.Plan.Steps, func(step planner.Step) bool { return step.Action.IsOfVM() }); len(moves) > 0 {
		text += fmt.Sprintf(", %d for VMs", len(moves))
	}
	if len(p.Signals) > 0 {
		text += "; " + signal.Describe(p.Signals)
	}
	if p.Saved != nil {
		text += fmt.Sprintf("; saved plan %s by %s", p.Saved.ID, p.Saved.By)
	}
	if p.Request.IsEmergency() {
		text += "; emergency"
	}
	for _, hazard := range p.Hazards {
		if hazard.Withheld {
			text += fmt.Sprintf("; %s withheld", hazard.Name)
		} else if len(hazard.Stops) > 0 {
			text += fmt.Sprintf("; %s approved", hazard.Name)
		}
	}
	return text
}

// ToHoldOff lists the nodes that a stop holds. A node keeps a hold that lasts at least as long.
func (p *Proposal) ToHoldOff() []fleet.NodeID {
	var wanted state.Hold
	if p.Request.HoldFor > 0 {
		wanted.Until = p.Observation.At.Add(p.Request.HoldFor)
	}
	return collect.Filter(p.Request.Named, func(id fleet.NodeID) bool {
		earlier := p.Observation.Index.HoldOf[id]
		return p.Request.Mode != Restart && !p.Keeps(id) && (earlier == nil || wanted.Outlasts(earlier))
	})
}

// UnseenLease returns a lease of the node that the plan did not reckon with: one that is newer, or that had run out and is back.
func (p *Proposal) UnseenLease(now *workspace.LedgerIndex, id fleet.NodeID) *state.Lease {
	for _, lease := range now.LeasesOf[id] {
		wasSeen := slices.ContainsFunc(p.Observation.Index.LeasesOf[id], func(seen *state.Lease) bool { return seen.ID == lease.ID })
		if p.Saved != nil && p.Saved.Leases != nil {
			wasSeen = wasSeen && slices.Contains(p.Saved.Leases, lease.ID)
		}
		if lease.ID > p.LastLease || !wasSeen {
			return lease
		}
	}
	return nil
}

// NodesWith returns the nodes that have a step with the action.
func NodesWith(steps []planner.Step, action planner.Action) map[fleet.NodeID]bool {
	nodes := map[fleet.NodeID]bool{}
	for _, step := range steps {
		if step.Action == action {
			nodes[step.Node] = true
		}
	}
	return nodes
}

// DescribeStep gives a step's reason, and for a VM its hosts too.
func DescribeStep(f *fleet.Fleet, step planner.Step) string {
	if step.Action.IsOfVM() {
		return DescribeMove(f, step) + ", " + step.Reason.Describe(f)
	}
	return step.Reason.Describe(f)
}

// DescribeMove says where a step of a VM takes place.
func DescribeMove(f *fleet.Fleet, step planner.Step) string {
	where := "on " + f.Nodes[step.Node].Name
	if step.Action == planner.Migrate {
		where = f.Nodes[step.From].Name + " -> " + f.Nodes[step.Node].Name
	}
	if step.Quota > 0 {
		where += fmt.Sprintf(" with %g cores", float64(step.Quota)/fleet.Unit)
	}
	return where
}

// traceDecisions reports the plan's decisions.
func (p *Proposal) traceDecisions() {
	if !trace.Enabled() {
		return
	}
	f, ctx := p.Input.Fleet, context.Background()
	for id, reason := range p.Plan.Why {
		if reason != (planner.Reason{}) {
			trace.Printf(trace.WithNode(ctx, f.Nodes[id].Name), "plan", "reason: %s", reason.Describe(f))
		}
	}
	for _, step := range p.Plan.Steps {
		trace.Printf(trace.WithNode(ctx, step.Subject(f)), "plan", "step %d is %s, after the steps %v: %s", step.ID, step.Action, step.After, step.Reason.Describe(f))
	}
	for _, unmet := range p.Plan.Unmet {
		trace.Printf(ctx, "plan", "demand %q is unmet: %s", unmet.Demand, unmet.Reason)
	}
	for _, hazard := range p.Hazards {
		trace.Printf(ctx, "plan", "hazard %s%s: %s", hazard.Name, phrase.If(hazard.Withheld, ", whose stops are withheld"), hazard.Detail)
	}
	trace.Printf(ctx, "plan", "%d steps, planned in %v", len(p.Plan.Steps), p.SolveTook)
}

// IsNews is false of a proposal that has nothing to say but that a change is pending, as one is throughout a review.
func (p *Proposal) IsNews() bool {
	o := p.Observation
	return len(p.Plan.Steps) > 0 || len(p.Plan.Unmet) > 0 || len(ExceededCaps(p.Caps)) > 0 || p.Withholds() || o.NoStopsReason != "" ||
		slices.ContainsFunc(o.Problems, func(t problem.Problem) bool { return !t.IsPendingChange() })
}
