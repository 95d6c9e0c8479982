package planner

import (
	"cmp"
	"iter"
	"slices"

	"github.com/napctl/napctl/fleet"
)

// planUnderCaps returns the ordinary plan if that fits under the caps, and otherwise rations the power.
func planUnderCaps(in Input, within searchLimits) (*Plan, error) {
	r := newRationing(in)
	var ordinary *Plan
	if in.onlyLimitsStarts || !r.cannotFit() {
		var err error
		if ordinary, err = planWithoutCaps(in, within); err != nil || r.fitsAsItIs(ordinary) {
			return ordinary, err
		}
	}
	isProven := true
	if r.hasDoubt() {
		isProven = r.putDoubtLast(within)
	} else {
		r.setClaims(nil, false)
	}
	var err error
	for c := range r.search(ordinary, within) {
		var plan *Plan
		if plan, err = r.planOf(in, c.outcome); err == nil {
			r.bound(plan, ordinary, c.outcome, c.isBest && isProven)
			return plan, nil
		}
	}
	return nil, err
}

// putDoubtLast sets the claims so that doubt sheds nothing: all that would be kept without the doubt goes first. It
// reports whether that is proven to be the most that would be kept.
func (r *rationing) putDoubtLast(within searchLimits) (isProven bool) {
	sure := r.withoutDoubt()
	without := sure.first(within)
	var floors []claim
	for i, c := range sure.claims {
		if c.keeps && without.levels[i] > 0 {
			c.wants, c.demand = without.levels[i], -1
			floors = append(floors, c)
		}
	}
	// A demand that only doubt keeps from being met whole goes on having the running nodes that it names.
	mayBeDenied := func(d rationedDemand) bool {
		return !d.isDivisible() && !d.isDeniedByDoubt && without.levels[d.get] > 0 && !r.now.Holds(r.strict(d.Needs))
	}
	for r.setClaims(floors, false); slices.ContainsFunc(sure.demands, mayBeDenied); r.setClaims(floors, false) {
		with, before := r.first(within), len(floors)
		for i, d := range sure.demands {
			if mayBeDenied(d) && with.levels[r.demands[i].get] == 0 {
				sure.demands[i].isDeniedByDoubt, r.demands[i].isDeniedByDoubt = true, true
				floors = append(floors, r.claimOfNamed(i))
			}
		}
		if len(floors) == before {
			break
		}
	}
	return without.isBest
}

// first returns the outcome that serves the claims best, whatever its power.
func (r *rationing) first(within searchLimits) candidate {
	if best := r.bestOutcomes(within); len(best) > 0 {
		return candidate{best[0], true}
	}
	return candidate{r.pickAndApproach(), false}
}

// cannotFit reports whether some pool alone needs more than a cap on all of its nodes has. That saves a large fleet the
// search for an ordinary plan.
func (r *rationing) cannotFit() bool {
	for _, d := range r.demands {
		for c := 0; d.canHold && len(d.Needs.Parts) > maxExactNodes && c < len(r.Caps); c++ {
			if len(r.Caps[c].Nodes) >= len(d.Needs.Parts) && r.idleUse[c]+r.leastExtra(d.Needs, c) > r.watts[c] {
				return true
			}
		}
	}
	return false
}

// leastExtra is a lower bound on what a need adds to a cap.
func (r *rationing) leastExtra(need *fleet.Need, c int) (total fleet.Milliwatts) {
	extraOf := func(part fleet.Part) float64 {
		if part.Need != nil || !slices.Contains(r.capsOf[part.Node], c) {
			return 0
		}
		return float64(r.extra[part.Node]) / float64(max(part.Weight, 1))
	}
	parts := slices.SortedFunc(slices.Values(need.Parts), func(a, b fleet.Part) int { return cmp.Compare(extraOf(a), extraOf(b)) })
	for missing := need.Threshold; missing > 0; parts = parts[1:] {
		total, missing = total+fleet.Milliwatts(extraOf(parts[0])*float64(min(parts[0].Weight, missing))), missing-parts[0].Weight
	}
	return total
}

func (r *rationing) fitsAsItIs(plan *Plan) bool {
	// A node whose step is abandoned stays as it is, and so goes on drawing.
	end := setOf(len(r.roles), slices.Concat(plan.Target, slices.DeleteFunc(slices.Clone(plan.Abandoned), func(id fleet.NodeID) bool { return r.roles[id] == unknown })))
	return len(r.startsWithoutRoom(r.compiledInput, plan.Steps)) == 0 && (r.onlyLimitsStarts || !r.isExceeded(r.useWith(end)))
}

// candidate is an outcome that a search has found.
type candidate struct {
	*outcome
	// isBest says that no safe moves serve the claims better, or as well for a lower score.
	isBest bool
}

// search yields outcomes from the best down, in case the verifier refuses one. The last has only the moves under way.
func (r *rationing) search(ordinary *Plan, within searchLimits) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		offer := func(o *outcome, isBest bool) bool {
			if !isBest || !r.minimisesPlainly() {
				if lean := r.leanest(o, ordinary, within); lean != nil && !yield(candidate{lean, isBest}) {
					return false
				}
			}
			return yield(candidate{o, isBest})
		}
		for _, o := range r.bestOutcomes(within) {
			if !offer(o, true) {
				return
			}
		}
		if offer(r.pickAndApproach(), false) {
			yield(candidate{outcome: r.inStages(nil, false)})
		}
	}
}

// bestOutcomes returns ways to make the best sequence of moves, from the quickest down. It has none for a large fleet.
func (r *rationing) bestOutcomes(within searchLimits) []*outcome {
	moves, target := r.bestSequence(within.rationStates * max(r.Effort, 1))
	if target == nil {
		return nil
	}
	exact := r.inStages(moves, true)
	approached, _ := r.approachTarget(target)
	return slices.DeleteFunc([]*outcome{approached, r.inStages(moves, false), exact}, func(o *outcome) bool {
		return o == nil || exact == nil || r.compare(o, exact) < 0
	})
}

// compareService is positive if a does better than b by the caps and the claims.
func compareService(a, b *outcome) int {
	return cmp.Or(slices.Compare(b.excess, a.excess), slices.Compare(a.levels, b.levels))
}

// compare is compareService, and then goes by the objective.
func (r *rationing) compare(a, b *outcome) int {
	return cmp.Or(compareService(a, b), cmp.Compare(r.score(b.target), r.score(a.target)), cmp.Compare(len(b.target.members()), len(a.target.members())))
}

// maxPicks is how many targets are tried. The last starts nothing, so that it is sure to be reached.
const maxPicks = 6

// pickAndApproach picks a target, and picks again without the moves that turn out to be impossible.
func (r *rationing) pickAndApproach() *outcome {
	n := len(r.roles)
	least, _ := r.approachTarget(make(nodeSet, n))
	base, banned := r.withRole(running, starting), make(nodeSet, n)
	for id := range base {
		base[id] = base[id] && least.target[id]
	}
	idle := r.inStages(nil, false)
	for round := 1; ; round++ {
		reached, unmade := r.approachTarget(r.pickTarget(base, banned))
		// A plan that is worse than none could be undone by the next one, and so on for ever.
		if len(unmade) == 0 && compareService(reached, idle) >= 0 || round == maxPicks && r.compare(reached, idle) > 0 {
			return reached
		}
		if round == maxPicks {
			return idle
		}
		hasUnmadeStart := false
		for _, m := range unmade {
			banned[m.node], hasUnmadeStart = banned[m.node] || r.roles[m.node] == startable, hasUnmadeStart || m.action == Start
		}
		for id := range base {
			// Once a few other nodes have been tried, only the starts that did succeed are left.
			isRuledOut := round >= maxPicks/2 && !reached.target[id] || round == maxPicks-1 || len(unmade) == 0
			banned[id] = banned[id] || isRuledOut && r.roles[id] == startable
		}
		for i := 0; (!hasUnmadeStart || round >= maxPicks/2) && i < len(unmade); i++ {
			base[unmade[i].node] = base[unmade[i].node] || unmade[i].action == Stop && r.roles[unmade[i].node] != startable
		}
	}
}

// maxLeanRounds is how often the solver is asked for a target with less power.
const maxLeanRounds = 3

// leanest asks the solver to serve as much as an outcome does on less power, and returns nil if it cannot. The solver
// knows nothing of caps, so where its target does not fit, the nodes that are too many are kept off and it is asked again.
func (r *rationing) leanest(known *outcome, ordinary *Plan, within searchLimits) *outcome {
	in := r.admitted(known, true)
	in.Nodes = slices.Clone(in.Nodes)
	for round := range maxLeanRounds {
		plan := ordinary
		if round > 0 || plan == nil || r.isShort(known) {
			var err error
			if plan, err = planWithoutCaps(in, within); err != nil {
				return nil
			}
		}
		target := setOf(len(r.roles), plan.Target)
		for id, role := range r.roles {
			target[id] = target[id] && role != stopping
		}
		if slices.Equal(target, known.target) {
			return nil
		}
		reached, unmade := r.approachTarget(target)
		if len(unmade) == 0 && compareService(reached, known) >= 0 {
			if r.minimisesTotal() || r.compare(reached, known) > 0 {
				return reached
			}
			return nil
		}
		isNarrowed := r.keepOffSurplus(in.Nodes, target, known.target, round == maxLeanRounds-2)
		if !isNarrowed {
			return nil
		}
	}
	return nil
}

// keepOffSurplus keeps off the nodes that a target starts beyond a known one, in the caps that have no room for all of
// its starts. With everywhere, it does so for all the nodes of those caps. It reports whether it kept any off.
func (r *rationing) keepOffSurplus(statuses []Status, target, known nodeSet, everywhere bool) (found bool) {
	use := slices.Clone(r.initialUse)
	for _, id := range r.withRole(startable).members() {
		if target[id] {
			r.add(use, id, 1)
		}
	}
	for _, id := range r.withRole(startable).members() {
		isCrowded := slices.ContainsFunc(r.capsOf[id], func(c int) bool { return use[c] > r.forStarts[c] })
		if !known[id] && statuses[id].KeptOff == "" && (isCrowded || everywhere && !target[id]) {
			statuses[id].KeptOff, found = noRoom, true
		}
	}
	return found
}

func (r *rationing) isShort(o *outcome) bool {
	for i, c := range r.claims {
		if !c.keeps && o.levels[i] < c.wants {
			return true
		}
	}
	return slices.Max(o.excess) > 0
}

// admitted returns an ordinary input that asks for what an outcome serves. With fixesPools, a pool that is short asks
// for the very nodes that it has, since the caps leave it little choice.
func (r *rationing) admitted(o *outcome, fixesPools bool) Input {
	in, end := r.Input, r.tallyOf(o.target)
	in.Nodes, in.Caps, in.otherNeeds, in.sheds = slices.Clone(in.Nodes), nil, nil, false
	holding := func(parts []fleet.Part) (held []fleet.Part) {
		for _, part := range parts {
			if part.Weight > 0 && end.Holds(r.signalOf(part)) {
				held = append(held, fleet.Part{Node: part.Node, Need: part.Need, Weight: 1})
			}
		}
		return held
	}
	for _, d := range r.demands {
		demand := d.Demand
		switch {
		case end.Holds(r.strict(d.Needs)):
		case !d.isDivisible():
			continue
		case fixesPools || !d.canHold:
			demand.Needs = fleet.AllOf(holding(slices.Concat(d.Needs.Parts, d.nestedParts))...)
		default:
			demand.Needs = &fleet.Need{Threshold: o.levels[d.get], Parts: d.Needs.Parts}
		}
		in.Demands = append(in.Demands, demand)
	}
	for id := range in.Nodes {
		status := &in.Nodes[id]
		if !o.target[id] && status.Yields {
			status.Spared = ""
		}
		for _, demand := range r.namedBy[id] {
			if d := &r.demands[demand]; o.target[id] && r.roles[id] == running && !status.isGivenUp() && (!d.canHold || d.isDeniedByDoubt) {
				status.Spared = cmp.Or(status.Spared, "demand "+d.Name+" is unmet, and names it")
			}
		}
	}
	return in
}

// bound gives a plan the best lower bound that is known for its target.
func (r *rationing) bound(plan, ordinary *Plan, o *outcome, isBest bool) {
	target, bound := plan.objectiveValue()
	switch {
	case isBest && r.minimisesPlainly() && r.avoidance == 0:
		*bound = target
	case ordinary != nil && !r.isShort(o) && len(plan.Shortfalls) == 0:
		_, least := ordinary.objectiveValue()
		*bound = min(*least, target)
	default:
		plan.MayServeMore = !isBest
	}
}
