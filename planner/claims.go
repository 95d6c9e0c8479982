package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// claim is one thing that a plan under caps tries to secure. The priorities rule is an order of claims: no claim gives
// up anything for a later one.
//
// The level of a claim is the weight of those of its parts that hold, up to what it wants. A demand that is no pool has
// a single part, and so is served whole or not at all.
type claim struct {
	parts []circuit.Part
	wants int64
	// keeps says that the level counts only as far as it holds throughout the plan, and not just at the end.
	keeps    bool
	priority int
	// demand is an index into rationing.demands, or -1.
	demand int
}

// rationing is an input whose caps leave too little room for the ordinary plan. It is compiled without its demands,
// which are claims instead.
type rationing struct {
	*compiledInput
	budget
	demands []rationedDemand
	claims  []claim
	// feeds has, by signal, the claims that the signal is a part of.
	feeds [][]feed
	// namedBy has, by node, the demands that name it.
	namedBy [][]int
	// shedHelpers are the nodes that the stop of a running node may need, however indirectly.
	shedHelpers nodeSet
}

// sparePriority is that of a demand which gets only the room that is left, and for which nothing is shed.
const sparePriority = math.MinInt + 1

type feed struct {
	claim  int
	weight int64
}

// rationedDemand is a demand with the claims that measure it.
type rationedDemand struct {
	fleet.Demand
	// canHold is false of a demand that would be unmet without the caps too.
	canHold bool
	// isDeniedByDoubt says that the demand would be met if the unknown nodes were as they were last seen.
	isDeniedByDoubt bool
	// lastSeen is the need with the unknown nodes counted that were last seen on.
	lastSeen *fleet.Need
	// keep and get are indexes of claims. So is nested, for a demand that cannot hold, or else it is -1.
	keep, get, nested int
	// nestedParts are the parts of the nested claim.
	nestedParts []fleet.Part
}

// isDivisible is also true of a demand that cannot hold, which asks for each of its parts by the unmet-demand rule.
func (d *rationedDemand) isDivisible() bool { return d.IsPool || !d.canHold }

func newRationing(in Input) *rationing {
	r, demands := &rationing{namedBy: make([][]int, len(in.Nodes))}, slices.Clone(in.Demands)
	slices.SortStableFunc(demands, func(a, b fleet.Demand) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), fleet.CompareNames(a.Name, b.Name))
	})
	in = in.withAvoidance()
	in.Demands, in.Nodes = nil, slices.Clone(in.Nodes)
	for i, demand := range demands {
		demand.Needs = cmp.Or(demand.Needs, fleet.AllOf())
		d := rationedDemand{Demand: demand, lastSeen: in.asLastSeen(demand.Needs), nested: -1}
		r.demands, in.otherNeeds = append(r.demands, d), append(in.otherNeeds, d.Needs, d.lastSeen)
		needWalker{}.visit(demand.Needs, func(id fleet.NodeID) {
			r.namedBy[id] = append(r.namedBy[id], i)
			if status := &in.Nodes[id]; demand.IsFirm && !status.isGivenUp() && (status.Spared == "" || status.Yields) {
				status.Spared, status.Yields = "demand "+demand.Name+" names it, and is never shed", false
			}
		})
	}
	in.sheds = true
	r.compiledInput = compileInput(in)
	r.budget = newBudget(r.compiledInput)
	for i := range r.demands {
		r.demands[i].canHold = r.allStarted.Holds(r.strict(r.demands[i].Needs))
	}
	r.shedHelpers = make(nodeSet, len(in.Nodes))
	walk := needWalker{}
	for _, id := range r.withRole(running).members() {
		if _, pinned := r.pins[id]; !pinned {
			r.addWithNeeds(r.shedHelpers, walk, r.Fleet.Nodes[id].OffNeeds)
		}
	}
	return r
}

// addWithNeeds adds the nodes that a need names, and all that those need in order to start.
func (in *Input) addWithNeeds(set nodeSet, walk needWalker, need *fleet.Need) {
	walk.visit(need, func(id fleet.NodeID) {
		set[id] = true
		in.addWithNeeds(set, walk, in.Fleet.Nodes[id].RunNeeds)
		in.addWithNeeds(set, walk, in.Fleet.Nodes[id].OnNeeds)
	})
}

// asLastSeen returns the need itself if it names no unknown node that was last seen on.
func (in *Input) asLastSeen(need *fleet.Need) *fleet.Need {
	seen := need
	for i, part := range need.Parts {
		if part.Need != nil {
			part.Need = in.asLastSeen(part.Need)
		} else if in.Nodes[part.Node].isUnreadButRunning() {
			part.Need = fleet.AllOf()
		}
		if part == need.Parts[i] {
			continue
		}
		if seen == need {
			seen = &fleet.Need{Threshold: need.Threshold, Parts: slices.Clone(need.Parts)}
		}
		seen.Parts[i] = part
	}
	return seen
}

func (r *rationing) hasDoubt() bool {
	return !slices.Equal(r.watts, r.forStarts) || slices.ContainsFunc(r.demands, func(d rationedDemand) bool { return d.lastSeen != d.Needs })
}

// withoutDoubt returns the problem as it would be if every unknown node were as it was last seen.
func (r *rationing) withoutDoubt() *rationing {
	sure := *r
	sure.forStarts, sure.demands = r.watts, slices.Clone(r.demands)
	sure.setClaims(nil, true)
	return &sure
}

// setClaims lists the claims in order, after some that go first.
func (r *rationing) setClaims(first []claim, asLastSeen bool) {
	r.claims = nil
	for _, g := range r.goals {
		// A protected node is a demand for itself, which may take starts.
		if !r.now.Holds(g.signal) {
			r.claims = append(r.claims, claim{parts: []circuit.Part{{Signal: g.signal, Weight: 1}}, wants: 1, priority: math.MaxInt, demand: -1})
		}
	}
	r.claims = append(r.claims, first...)
	for begin, end := 0, 0; begin < len(r.demands); begin = end {
		for end < len(r.demands) && r.demands[end].Priority == r.demands[begin].Priority {
			end++
		}
		for i := begin; i < end; i++ {
			r.addKeeping(i)
		}
		for i := begin; i < end; i++ {
			r.addGetting(i, asLastSeen)
		}
	}
	r.claims = append(r.claims, r.claimOfSpared())
	r.feeds = make([][]feed, r.gates.Len())
	for i, c := range r.claims {
		for _, part := range c.parts {
			r.feeds[part.Signal] = append(r.feeds[part.Signal], feed{i, part.Weight})
		}
	}
}

func (r *rationing) addKeeping(demand int) {
	d := &r.demands[demand]
	keep := r.claimOn(demand, d.Needs)
	keep.keeps, d.keep = true, len(r.claims)
	r.claims = append(r.claims, keep)
	if !d.canHold {
		r.claims = append(r.claims, r.claimOfNamed(demand))
	}
}

func (r *rationing) addGetting(demand int, asLastSeen bool) {
	d := &r.demands[demand]
	get := r.claimOn(demand, d.Needs)
	if asLastSeen {
		get = r.claimOn(demand, d.lastSeen)
	}
	d.get, r.claims = len(r.claims), append(r.claims, get)
	if d.canHold {
		return
	}
	d.nestedParts = nil
	for _, part := range d.Needs.Parts {
		if part.Weight > 0 && !r.allStarted.Holds(r.signalOf(part)) {
			d.nestedParts = r.appendUsableParts(d.nestedParts, part.Need)
		}
	}
	if len(d.nestedParts) > 0 {
		d.nested, r.claims = len(r.claims), append(r.claims, r.claimOn(demand, fleet.AllOf(d.nestedParts...)))
	}
}

// appendUsableParts appends the largest parts that can hold of a need that cannot, each with the weight 1.
func (r *rationing) appendUsableParts(parts []fleet.Part, need *fleet.Need) []fleet.Part {
	for i := 0; need != nil && i < len(need.Parts); i++ {
		switch part := need.Parts[i]; {
		case part.Weight == 0:
		case r.allStarted.Holds(r.signalOf(part)):
			parts = append(parts, fleet.Part{Node: part.Node, Need: part.Need, Weight: 1})
		default:
			parts = r.appendUsableParts(parts, part.Need)
		}
	}
	return parts
}

func (r *rationing) signalOf(part fleet.Part) circuit.Signal {
	if part.Need != nil {
		return r.strict(part.Need)
	}
	return r.counts[part.Node]
}

// claimOn returns the claim of a demand to one of its needs. It wants no more than could hold without the caps.
func (r *rationing) claimOn(demand int, need *fleet.Need) claim {
	d := &r.demands[demand]
	c := claim{priority: d.Priority, demand: demand}
	if !d.isDivisible() {
		c.parts, c.wants = []circuit.Part{{Signal: r.strict(need), Weight: 1}}, 1
		return c
	}
	for _, part := range need.Parts {
		if signal := r.signalOf(part); part.Weight > 0 && r.allStarted.Holds(signal) {
			c.parts, c.wants = append(c.parts, circuit.Part{Signal: signal, Weight: part.Weight}), c.wants+part.Weight
		}
	}
	c.wants = max(min(c.wants, need.Threshold), 0)
	return c
}

// claimOfNamed returns a claim that keeps on the running nodes which a demand names, whether or not they count.
func (r *rationing) claimOfNamed(demand int) claim {
	c := claim{keeps: true, priority: r.demands[demand].Priority, demand: -1}
	for _, id := range distinct(slices.Collect(r.demands[demand].Needs.Names())) {
		if r.roles[id] == running && !r.Nodes[id].isGivenUp() {
			c.parts, c.wants = append(c.parts, circuit.Part{Signal: circuit.Signal(id), Weight: 1}), c.wants+1
		}
	}
	return c
}

// claimOfSpared returns the last claim, which keeps on the nodes that are spared and yield.
func (r *rationing) claimOfSpared() claim {
	c := claim{keeps: true, priority: math.MinInt, demand: -1}
	for _, id := range r.withRole(running).members() {
		if r.Nodes[id].Spared != "" && r.Nodes[id].Yields {
			c.parts, c.wants = append(c.parts, circuit.Part{Signal: circuit.Signal(id), Weight: 1}), c.wants+1
		}
	}
	return c
}

// rationState is a state of the fleet, with the use of each cap and the weight that holds of each claim.
type rationState struct {
	*rationing
	fleet   *fleetState
	use     []fleet.Milliwatts
	weights []int64
}

func (r *rationing) newState(on nodeSet) *rationState {
	s := &rationState{rationing: r, fleet: r.newFleetState(on), use: r.useWith(on), weights: make([]int64, len(r.claims))}
	for i, c := range r.claims {
		for _, part := range c.parts {
			if s.fleet.tally.Holds(part.Signal) {
				s.weights[i] += part.Weight
			}
		}
	}
	return s
}

func (s *rationState) level(claim int) int64 { return min(s.weights[claim], s.claims[claim].wants) }

func (s *rationState) levels() []int64 {
	levels := make([]int64, len(s.claims))
	for i := range levels {
		levels[i] = s.level(i)
	}
	return levels
}

// count makes a node count, or cease to, and leaves its guards and the use as they are. It returns the signals that
// changed, in a slice that the next call reuses.
func (s *rationState) count(id fleet.NodeID, counts bool) (changed []circuit.Signal) {
	sign := int64(1)
	if counts {
		changed = s.fleet.tally.Raise(circuit.Signal(id))
	} else {
		changed, sign = s.fleet.tally.Lower(circuit.Signal(id)), -1
	}
	for _, signal := range changed {
		for _, f := range s.feeds[signal] {
			s.weights[f.claim] += sign * f.weight
		}
	}
	return changed
}

// power gives a node power, or takes it away, and leaves the signals as they are.
func (s *rationState) power(id fleet.NodeID, on bool) {
	sign := int32(-1)
	if on {
		sign = 1
	}
	s.fleet.on[id] = on
	s.fleet.guard(id, sign)
	s.add(s.use, id, fleet.Milliwatts(sign))
}

// set switches a node at once, safely or not. It reports whether a guarded signal ceased to hold.
func (s *rationState) set(id fleet.NodeID, on bool) (broke bool) {
	s.power(id, on)
	changed := s.count(id, on)
	return !on && s.isAnyGuarded(changed)
}

func (s *rationState) isAnyGuarded(signals []circuit.Signal) bool {
	return slices.ContainsFunc(signals, func(signal circuit.Signal) bool { return s.fleet.guards[signal] > 0 })
}

// hasRoom applies the caps rule to a start. A helper that is needed in order to shed may add to a cap that was exceeded
// to begin with and still is.
func (s *rationState) hasRoom(id fleet.NodeID, helpsToShed bool) bool {
	return !slices.ContainsFunc(s.capsOf[id], func(c int) bool {
		isExempt := helpsToShed && s.initialUse[c] > s.watts[c] && s.use[c] > s.watts[c]
		return s.use[c]+s.extra[id] > s.forStarts[c] && !isExempt
	})
}
