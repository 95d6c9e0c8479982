package planner

import (
	"cmp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

// picker chooses a target that fits under the caps. It serves each claim in turn with the cheapest nodes that still fit.
// It looks only at the end state, and leaves the way there to an approach.
type picker struct {
	*rationState
	*pickSettings
	prices *prices
	// started counts, by cap, the picked nodes that have to be started.
	started []int
	// reserved is, by cap, the room of the running nodes that later claims keep. reserves says which nodes those are.
	reserved []fleet.Milliwatts
	reserves nodeSet
	// mayStartNodes is false while only running nodes are looked for.
	mayStartNodes bool
	// trail has the picked nodes in order.
	trail []fleet.NodeID
	// failedIn is, by signal, the last attempt in which the signal could not be made to hold.
	failedIn []int
	attempt  int
}

// pickSettings is what the picks for one target share.
type pickSettings struct {
	// base has the nodes that stay on in any case, and banned those that are not to be picked.
	base, banned nodeSet
	// allowance is, by cap, its watts, or the use of the base if that is more.
	allowance []fleet.Milliwatts
	// keptFor lists running nodes by the priority of the claim that keeps them, from the lowest up.
	keptFor []keptNodes
	// most is, by claim, the level that it would have without the caps.
	most []int64
	work int
}

func (s *pickSettings) hasWorkLeft(effort int) bool { return s.work < maxPickWork*max(effort, 1) }

type keptNodes struct {
	priority int
	nodes    []fleet.NodeID
}

// turn asks for a claim to be served up to a level.
type turn struct {
	claim int
	level int64
}

// pick is a target, with the level that each claim was given.
type pick struct {
	target nodeSet
	levels []int64
}

// maxPickWork bounds the signals that are looked at in trying other orders of the claims.
const maxPickWork = 6_000_000

// pickTarget returns the best target that it finds with the nodes of base on, and with none of the banned.
func (r *rationing) pickTarget(base, banned nodeSet) nodeSet {
	settings := &pickSettings{base: base, banned: banned, allowance: r.useWith(base)}
	for c, watts := range r.watts {
		settings.allowance[c] = max(settings.allowance[c], watts)
	}
	settings.most = r.newState(r.withRole(running, starting)).levels()
	for i, c := range r.claims {
		if !c.keeps {
			settings.most[i] = c.wants
		}
	}
	byRoom := r.newPrices(base, func(id fleet.NodeID) float64 { return float64(r.extra[id]) + 1e-9*float64(r.onCost(id)) })
	settings.keptFor = r.newPicker(settings, byRoom).keepRunning()

	best := r.newPicker(settings, r.newPrices(base, func(id fleet.NodeID) float64 { return float64(r.onCost(id)) })).serve(nil)
	if other := r.newPicker(settings, byRoom).serve(nil); slices.Compare(other.levels, best.levels) > 0 {
		best = other
	}
	prices := byRoom
	for i := 0; i < len(r.claims) && settings.hasWorkLeft(r.Effort); i++ {
		if best.levels[i] == settings.most[i] || !r.isPool(i) {
			continue
		}
		relaxed := r.relaxedPrices(settings, best, i)
		if other := r.newPicker(settings, relaxed).serve(nil); slices.Compare(other.levels, best.levels) > 0 {
			best, prices = other, relaxed
		}
	}
	return r.promoteClaims(settings, prices, best).target
}

// promoteClaims lets each claim that is short pick first, as far as no earlier claim loses by that. An earlier claim
// that has a choice of nodes then takes those that the later one shares or has no use for.
func (r *rationing) promoteClaims(settings *pickSettings, prices *prices, best pick) pick {
	var promoted []turn
	for i, c := range r.claims {
		first, most := promoted, settings.most[i]
		for step := max((most-best.levels[i])/64, 1); best.levels[i] < most && settings.hasWorkLeft(r.Effort); {
			order := slices.Clone(first)
			for earlier := range i {
				// Otherwise the nodes that are started for this claim could pass for the running ones of that claim.
				if r.claims[earlier].keeps && !c.keeps && best.levels[earlier] > 0 {
					order = append(order, turn{earlier, best.levels[earlier]})
				}
			}
			order = append(order, turn{i, min(best.levels[i]+step, most)})
			other := r.newPicker(settings, prices).serve(order)
			if slices.Compare(other.levels[:i+1], best.levels[:i+1]) > 0 {
				best, promoted, step = other, order, 2*step
				continue
			}
			if step <= max(c.wants/1000, 1) {
				break
			}
			most, step = min(most, best.levels[i]+step-1), max(step/4, 1)
		}
	}
	return best
}

func (r *rationing) newPicker(settings *pickSettings, prices *prices) *picker {
	settings.work += r.gates.Len()
	return &picker{
		rationState: r.newState(settings.base), pickSettings: settings, prices: prices, failedIn: make([]int, r.gates.Len()),
		started: make([]int, len(r.Caps)), reserved: make([]fleet.Milliwatts, len(r.Caps)), reserves: make(nodeSet, len(r.roles)),
	}
}

// keepRunning serves only the claims that keep, and returns the nodes that each priority takes for that.
func (p *picker) keepRunning() (kept []keptNodes) {
	for i, c := range p.claims {
		if !c.keeps {
			continue
		}
		mark := len(p.trail)
		p.serveTurn(turn{i, c.wants})
		if len(kept) == 0 || kept[len(kept)-1].priority != c.priority {
			kept = append(kept, keptNodes{priority: c.priority})
		}
		kept[len(kept)-1].nodes = append(kept[len(kept)-1].nodes, p.trail[mark:]...)
	}
	slices.SortStableFunc(kept, func(a, b keptNodes) int { return cmp.Compare(a.priority, b.priority) })
	return kept
}

// serve takes some turns first, and then one for every claim.
func (p *picker) serve(first []turn) pick {
	for _, kept := range p.keptFor {
		p.reserve(kept.nodes, true)
	}
	for _, t := range first {
		p.serveTurn(t)
	}
	levels := make([]int64, len(p.claims))
	for i, c := range p.claims {
		p.serveTurn(turn{i, c.wants})
		levels[i] = min(p.level(i), p.most[i])
	}
	p.serveWants()
	return pick{p.fleet.on, levels}
}

// serveTurn uses running nodes first, then the room that is free, and then the room of lower priorities from the lowest up.
func (p *picker) serveTurn(t turn) {
	c, mark := &p.claims[t.claim], len(p.trail)
	isServed := func() bool { return p.weights[t.claim] >= t.level }
	if isServed() {
		return
	}
	parts := p.prices.cheapestOfClaim(t.claim)
	attempt := func(mayStart bool) {
		p.mayStartNodes = mayStart
		p.attempt++
		for i := 0; i < len(parts) && !isServed(); i++ {
			p.secure(parts[i].Signal)
		}
	}
	attempt(false)
	if !c.keeps {
		attempt(true)
		var released [][]fleet.NodeID
		for i := 0; i < len(p.keptFor) && !isServed(); i++ {
			if nodes := p.reserve(p.keptFor[i].nodes, false); len(nodes) > 0 {
				released = append(released, nodes)
				attempt(true)
			}
		}
		for _, nodes := range released {
			p.reserve(nodes, true)
		}
	}
	p.prune(mark, t.claim, min(p.weights[t.claim], t.level))
}

// reserve changes the reservation of those nodes that are not picked, and returns the nodes that it changed.
func (p *picker) reserve(nodes []fleet.NodeID, reserves bool) (changed []fleet.NodeID) {
	sign := fleet.Milliwatts(-1)
	if reserves {
		sign = 1
	}
	for _, id := range nodes {
		if p.reserves[id] == reserves {
			continue
		}
		p.reserves[id] = reserves
		if !p.fleet.on[id] {
			p.add(p.reserved, id, sign)
			changed = append(changed, id)
		}
	}
	return changed
}

// prune drops the nodes picked since a mark that a claim turns out to reach its level without.
func (p *picker) prune(mark, claim int, level int64) {
	for i := len(p.trail) - 1; i >= mark; i-- {
		id := p.trail[i]
		if broke := p.put(id, false); broke || p.weights[claim] < level {
			p.put(id, true)
		} else {
			p.trail = slices.Delete(p.trail, i, i+1)
		}
	}
}

// serveWants gives the room that is left to the nodes that the picked ones want.
func (p *picker) serveWants() {
	p.mayStartNodes = true
	p.attempt++
	for queue := p.fleet.on.members(); len(queue) > 0; queue = queue[1:] {
		for wanted := range p.wantsOf(queue[0]) {
			mark := len(p.trail)
			p.secure(p.counts[wanted])
			queue = append(queue, p.trail[mark:]...)
		}
	}
}

// secure picks nodes until a signal holds. If that fails, it picks none.
func (p *picker) secure(signal circuit.Signal) bool {
	tally := p.fleet.tally
	p.work++
	if tally.Holds(signal) || !p.allStarted.Holds(signal) || p.failedIn[signal] == p.attempt {
		return tally.Holds(signal)
	}
	mark := len(p.trail)
	if id := fleet.NodeID(signal); p.gates.IsInput(signal) {
		if p.fits(id) && p.secure(p.mayStay[id]) && p.fits(id) {
			p.put(id, true)
			p.trail = append(p.trail, id)
		}
	} else {
		parts, needsAll := p.prices.cheapestOfGate(signal)
		for i := 0; i < len(parts) && !tally.Holds(signal); i++ {
			if !p.secure(parts[i].Signal) && needsAll {
				break
			}
		}
	}
	if tally.Holds(signal) {
		return true
	}
	for _, id := range slices.Backward(p.trail[mark:]) {
		p.put(id, false)
	}
	p.trail = p.trail[:mark]
	if len(p.gates.Parts(signal)) > narrowNeed {
		// Each of thousands of nodes that share the need would try it again.
		p.failedIn[signal] = p.attempt
	}
	return false
}

func (p *picker) fits(id fleet.NodeID) bool {
	isStart := p.roles[id] == startable
	if isStart && !p.mayStartNodes || p.banned[id] {
		return false
	}
	return !slices.ContainsFunc(p.capsOf[id], func(c int) bool {
		switch use := p.use[c] + p.extra[id]; {
		case isStart:
			return use+p.reserved[c] > p.forStarts[c]
		case p.started[c] > 0:
			return use > p.forStarts[c]
		default:
			return use > p.allowance[c]
		}
	})
}

// put picks a node or drops it, and reports whether another picked node then lacks its run needs.
func (p *picker) put(id fleet.NodeID, on bool) (broke bool) {
	sign := -1
	if on {
		sign = 1
	}
	for i := 0; p.roles[id] == startable && i < len(p.capsOf[id]); i++ {
		p.started[p.capsOf[id][i]] += sign
	}
	if p.reserves[id] {
		p.add(p.reserved, id, fleet.Milliwatts(-sign))
	}
	return p.set(id, on)
}
