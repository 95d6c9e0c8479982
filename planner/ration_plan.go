package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// planOf turns an outcome into a plan for the original input, or says why the verifier refuses its steps.
func (r *rationing) planOf(in Input, o *outcome) (*Plan, error) {
	s := compileWithRoles(r.admitted(o, false), r.roles, nil)
	s.abandoned = r.abandoned
	end := s.tallyOf(o.target)
	s.goals = slices.DeleteFunc(s.goals, func(g goal) bool { return !end.Holds(g.signal) })
	in.Shortfalls = r.shortfalls(o)

	// If no start has to wait for a stop, each step can wait for just the steps that it needs.
	peak := r.withRole(running, starting)
	for _, stage := range o.stages {
		for _, m := range stage {
			peak[m.node] = peak[m.node] || m.action == Start
		}
	}
	direct, orders := s.tryRoute(o.target, peak), [][]Step{stagedSteps(s, o.stages)}
	if len(direct.loops())+len(direct.brokenAgain()) == 0 {
		if steps := orderedSteps(direct); len(r.startsWithoutRoom(s, steps)) == 0 && !r.isExceeded(r.initialUse) || !slices.ContainsFunc(steps, isStart) {
			orders = slices.Insert(orders, 0, steps)
		}
	}
	var err error
	for _, steps := range orders {
		plan := newPlan(in, direct, steps, 0)
		plan.Shortfalls = in.Shortfalls
		explainer{direct}.explain(plan, end)
		r.explainCaps(plan, o)
		if _, err = verified(in, plan); err == nil {
			return plan, nil
		}
	}
	return nil, err
}

func isStart(step Step) bool { return step.Action == Start }

// shortfalls lists the demands that an outcome does not serve as the met-demand rule has it.
func (r *rationing) shortfalls(o *outcome) (shortfalls []Shortfall) {
	now, isNamedByStop := r.newState(r.withRole(running)), make([]bool, len(r.demands))
	for _, id := range r.withRole(stopping).members() {
		for _, demand := range r.namedBy[id] {
			isNamedByStop[demand] = true
		}
	}
	for i, d := range r.demands {
		if d.canHold && !o.interrupted[i] && o.levels[d.get] == r.claims[d.get].wants && (!isNamedByStop[i] || now.level(d.keep) == r.claims[d.keep].wants) {
			continue
		}
		keeps := min(o.levels[d.keep], now.level(d.keep))
		if !d.isDivisible() {
			keeps *= d.Needs.Threshold
		}
		shortfalls = append(shortfalls, Shortfall{Demand: d.Name, Keeps: keeps})
	}
	return shortfalls
}

// explainCaps adds what the caps have to do with a plan that has been explained by the demand that it serves.
func (r *rationing) explainCaps(plan *Plan, o *outcome) {
	end, found := r.newState(o.target), &blockers{compiledInput: r.compiledInput, behind: map[*fleet.Need]fleet.NodeID{}}
	shed := map[fleet.NodeID]Reason{}
	note := func(name string, needs *fleet.Need, isShort bool) []int {
		wanted := make(nodeSet, len(r.roles))
		r.addWithNeeds(wanted, needWalker{}, needs)
		caps := r.capsAgainst(end.use, wanted.members(), o.target)
		for _, id := range wanted.members() {
			if _, isNoted := shed[id]; isNoted || o.target[id] || plan.Why[id].Cause != Unneeded {
				continue
			}
			own := caps
			if c := r.capWithoutRoom(end.use, id); c >= 0 {
				own = []int{c}
			}
			if r.roles[id] == running {
				shed[id] = Reason{Cause: Shed, Demand: name, Detail: fmt.Sprintf("shed from demand %s, for %s", name, r.describeCaps(own))}
			} else if isShort && r.allStarted.Holds(circuit.Signal(id)) {
				plan.Why[id] = Reason{Cause: Blocked, Demand: name, Detail: "there is no room for it under " + r.describeCaps(own)}
			}
		}
		return caps
	}
	for i, d := range r.demands {
		unmet, isShort := Unmet{Demand: d.Name}, o.levels[d.get] < r.claims[d.get].wants || d.nested >= 0 && o.levels[d.nested] < r.claims[d.nested].wants
		if !d.canHold {
			unmet = found.explain(d.Demand, plan.Why)
		}
		if isShort {
			unmet.Reason, unmet.IsCapped = phrase.Join(r.describeShortage(&d, o, note(d.Name, d.Needs, true)), unmet.Reason), true
		} else if o.interrupted[i] {
			note(d.Name, d.Needs, false)
		}
		if unmet.Reason != "" {
			plan.Unmet = append(plan.Unmet, unmet)
		}
	}
	for _, id := range r.withRole(running).members() {
		if name := r.Fleet.Nodes[id].Name; r.pins[id].isProtection && r.allStarted.Holds(r.counts[id]) && !end.fleet.tally.Holds(r.counts[id]) {
			caps := note(name, r.Fleet.Nodes[id].RunNeeds, true)
			plan.Unmet = append(plan.Unmet, Unmet{Demand: name, Reason: "there is no room under " + r.describeCaps(caps) + " for what it needs", IsCapped: true})
		}
		if plan.Why[id].Cause == Stuck && r.pins[id].reason == "" && !end.fleet.tally.Holds(r.off[id]) && r.allStarted.Holds(r.off[id]) {
			plan.Why[id].Detail = cmp.Or(r.describeLackOfHelpers(id, end), plan.Why[id].Detail)
		}
		if _, isNoted := shed[id]; !isNoted && !o.target[id] && r.Nodes[id].Spared != "" {
			caps := r.capsAgainst(end.use, []fleet.NodeID{id}, o.target)
			shed[id] = Reason{Cause: Shed, Detail: "shed for " + r.describeCaps(caps) + ", although " + r.Nodes[id].Spared}
		}
	}
	for i := range plan.Steps {
		switch step := &plan.Steps[i]; {
		case step.Action == Stop && shed[step.Node].Cause == Shed:
			step.Reason, plan.Why[step.Node] = shed[step.Node], shed[step.Node]
		case step.Action == Start && step.Reason.Cause == Unneeded:
			step.Reason = Reason{Cause: StandsIn, Detail: "it stands in while room is made under the caps"}
		}
	}
}

// describeLackOfHelpers is empty unless a cap has no room for what the stop of a node needs.
func (r *rationing) describeLackOfHelpers(id fleet.NodeID, end *rationState) string {
	helpers := make(nodeSet, len(r.roles))
	r.addWithNeeds(helpers, needWalker{}, r.Fleet.Nodes[id].OffNeeds)
	for _, helper := range helpers.members() {
		if c := r.capWithoutRoom(end.use, helper); c >= 0 && !end.fleet.on[helper] {
			return fmt.Sprintf("stopping it needs %s, and there is no room for that under %s", r.Fleet.Nodes[helper].Name, r.describeCaps([]int{c}))
		}
	}
	return ""
}

// capsAgainst returns the caps that have no room for one of some more nodes, or else for all of them. If there is none,
// the room is short only on the way, and it returns the caps that those nodes are under.
func (r *rationing) capsAgainst(use []fleet.Milliwatts, more []fleet.NodeID, on nodeSet) []int {
	more = collect.Filter(more, func(id fleet.NodeID) bool { return !on[id] && r.roles[id] != unknown })
	added, largest, count := map[int]fleet.Milliwatts{}, map[int]fleet.Milliwatts{}, map[int]int{}
	for _, id := range more {
		for _, c := range r.capsOf[id] {
			added[c], largest[c], count[c] = added[c]+r.extra[id], max(largest[c], r.extra[id]), count[c]+1
		}
	}
	var full, tooSmall, others []int
	for c := range r.Caps {
		switch {
		case added[c] == 0:
		case use[c]+largest[c] > r.forStarts[c]:
			full = append(full, c)
		case use[c]+added[c] > r.forStarts[c]:
			tooSmall = append(tooSmall, c)
		default:
			others = append(others, c)
		}
	}
	if len(full)+len(tooSmall) == 0 {
		return others
	}
	byRoom := func(a, b int) int { return cmp.Compare(r.forStarts[a]-use[a], r.forStarts[b]-use[b]) }
	slices.SortStableFunc(full, byRoom)
	slices.SortStableFunc(tooSmall, byRoom)
	caps := full
	if len(full) == 0 {
		caps = tooSmall
	}
	// A cap that has all of the nodes is reason enough.
	if i := slices.IndexFunc(caps, func(c int) bool { return count[c] == len(more) }); i >= 0 {
		return caps[i : i+1]
	}
	return caps
}

func (r *rationing) describeCaps(caps []int) string {
	if len(caps) == 0 {
		return "the caps"
	}
	var names []string
	for _, c := range caps[:min(len(caps), maxBlockersShown)] {
		names = append(names, fmt.Sprintf("cap %q", r.Caps[c].Name))
	}
	return strings.Join(names, ", ") + phrase.If(len(caps) > len(names), fmt.Sprintf(" and %d more", len(caps)-len(names)))
}

func (r *rationing) describeShortage(d *rationedDemand, o *outcome, caps []int) string {
	text, got := "there is no room for it under "+r.describeCaps(caps), o.levels[d.get]
	if d.isDivisible() && got > 0 && got < d.Needs.Threshold {
		amount := fmt.Sprintf("%d of %d", got, d.Needs.Threshold)
		if d.Needs.Resource != "" {
			amount = fmt.Sprintf("%g of %g %s", float64(got)/fleet.Unit, float64(d.Needs.Threshold)/fleet.Unit, d.Needs.Resource)
		}
		text = fmt.Sprintf("there is room for only %s under %s", amount, r.describeCaps(caps))
	}
	isInDoubt := slices.ContainsFunc(caps, func(c int) bool { return r.forStarts[c] < r.watts[c] })
	return text + phrase.If(isInDoubt, ", where unknown nodes count as on")
}
