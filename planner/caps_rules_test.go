package planner_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner"
)

// cappedInput is randomInput with up to three caps that may overlap, and with priorities, pools and leases.
func cappedInput(seed uint64) planner.Input {
	in, rng := randomInput(seed), rand.New(rand.NewPCG(seed, 2))
	for id, node := range in.Fleet.Nodes {
		in.Ratings = append(in.Ratings, planner.Rating{On: node.Watts + fleet.Milliwatts(50*rng.IntN(4)), Off: node.StandbyWatts})
		status := &in.Nodes[id]
		status.WasRunning, status.Yields = rng.IntN(2) == 0, rng.IntN(2) == 0
		status.Busy = status.Busy || status.Power == fleet.On && rng.IntN(15) == 0
		if status.Power == fleet.On && rng.IntN(15) == 0 {
			status.Spared = "it lingers"
		}
	}
	for i := range 1 + rng.IntN(3) {
		c, share := planner.Cap{Name: fmt.Sprint("c", i)}, []float64{1, 0.7, 0.4}[rng.IntN(3)]
		var least, most fleet.Milliwatts
		for id, rating := range in.Ratings {
			if rng.Float64() < share {
				c.Nodes, least, most = append(c.Nodes, fleet.NodeID(id)), least+rating.Off, most+rating.On
			}
		}
		c.Watts = least + fleet.Milliwatts(float64(most-least)*(0.15+0.7*rng.Float64()))
		in.Caps = append(in.Caps, c)
	}
	for i := range 1 + rng.IntN(2) {
		in.Demands = append(in.Demands, fleet.Demand{Name: fmt.Sprint("e", i), Needs: randomNeed(rng, in.Fleet.RunOrder(), 0)})
	}
	for i := range in.Demands {
		d := &in.Demands[i]
		d.Priority, d.IsPool = rng.IntN(3)-1, d.Needs.Resource != "" || d.Needs.Threshold > 1 && rng.IntN(2) == 0
		if rng.IntN(15) == 0 {
			d.Needs, d.IsPool, d.IsFirm = fleet.AllOf(fleet.Of(names(d.Needs)[0])...), false, true
		}
	}
	return in
}

// capRules is the rules for caps, written as plainly as they are stated. Its rules know nothing of the demands.
type capRules struct {
	*rules
	demands []fleet.Demand
	// utmost has the nodes that count with every startable node started.
	utmost mask
}

func newCapRules(in planner.Input) *capRules {
	r := &capRules{demands: slices.Clone(in.Demands)}
	slices.SortStableFunc(r.demands, func(a, b fleet.Demand) int { return cmp.Or(b.Priority-a.Priority, cmp.Compare(a.Name, b.Name)) })
	in.Demands, in.Nodes = nil, slices.Clone(in.Nodes)
	for id := range in.Nodes {
		if in.Nodes[id].Yields && in.Nodes[id].Spared != "" {
			in.Nodes[id].Spared = ""
		} else {
			in.Nodes[id].Yields = false
		}
	}
	for _, d := range r.demands {
		if d.IsFirm {
			in.Nodes[names(d.Needs)[0]].Spared = "it is leased"
		}
	}
	r.rules = newRules(in)
	all := r.outset()
	for range r.ids() {
		for _, id := range r.ids() {
			if r.mayStart(all, id) == nil {
				all.on |= bit(id)
			}
		}
	}
	r.utmost = r.counting(all)
	return r
}

// use counts the unknown nodes as on if inDoubt is set, and otherwise as they were last seen.
func (r *capRules) use(c planner.Cap, powered mask, inDoubt bool) (use fleet.Milliwatts) {
	for _, id := range c.Nodes {
		if powered.has(id) || r.unknown.has(id) && (inDoubt || r.Nodes[id].WasRunning) {
			use += r.Ratings[id].On
		} else {
			use += r.Ratings[id].Off
		}
	}
	return use
}

// capAgainstStart applies the caps rule.
func (r *capRules) capAgainstStart(powered mask, id fleet.NodeID, inDoubt bool, isExempt func(planner.Cap) bool) error {
	for _, c := range r.Caps {
		if slices.Contains(c.Nodes, id) && r.Ratings[id].On > r.Ratings[id].Off && r.use(c, powered|bit(id), inDoubt) > c.Watts &&
			(r.use(c, r.running, false) <= c.Watts || !isExempt(c)) {
			return fmt.Errorf("caps rule: n%d takes %s over its watts", id, c.Name)
		}
	}
	return nil
}

// helpersOf returns all that the stops of some nodes may need. With withStops, that includes the helpers' own stops.
func (r *capRules) helpersOf(stopped mask, withStops bool) (helpers mask) {
	for range len(r.Nodes) + 1 {
		for _, id := range r.ids() {
			node := &r.Fleet.Nodes[id]
			if stopped.has(id) || withStops && helpers.has(id) {
				helpers |= maskOf(names(node.OffNeeds))
			}
			if helpers.has(id) {
				helpers |= maskOf(names(node.RunNeeds)) | maskOf(names(node.OnNeeds))
			}
		}
	}
	return helpers
}

// weight is how much of a need holds, up to its threshold.
func weight(need *fleet.Need, counts mask) (total int64) {
	for _, part := range need.Parts {
		if part.Holds(counts.has) {
			total += part.Weight
		}
	}
	return min(total, need.Threshold)
}

// served is how much a demand has of its need.
func (r *capRules) served(d fleet.Demand, counts mask) int64 {
	if !d.IsPool && r.utmost.meets(d.Needs) && !counts.meets(d.Needs) {
		return 0
	}
	return weight(d.Needs, counts)
}

// aim is one step of the priorities rule. An aim that keeps counts only as far as it holds all the way.
type aim struct {
	keeps bool
	of    func(on, counts mask) int64
}

func ones(m mask) (n int64) {
	for ; m != 0; m &= m - 1 {
		n++
	}
	return n
}

func (r *capRules) keepNamed(d fleet.Demand) aim {
	return aim{true, func(on, _ mask) int64 { return ones(on & r.running & maskOf(names(d.Needs))) }}
}

// nestedParts counts the largest parts that hold and could hold, within the parts of a need that cannot.
func (r *capRules) nestedParts(need *fleet.Need, counts mask, depth int) (n int64) {
	for _, part := range need.Parts {
		if !part.Holds(r.utmost.has) && part.Need != nil {
			n += r.nestedParts(part.Need, counts, depth+1)
		} else if depth > 0 && part.Holds(counts.has) {
			n++
		}
	}
	return n
}

// aims also takes the nodes that count for what a demand gets, although they are unknown.
func (r *capRules) aims(first []aim, lastSeen mask) (aims []aim) {
	for id := range r.Nodes {
		if id := fleet.NodeID(id); r.isProtected(id) {
			aims = append(aims, aim{false, func(_, counts mask) int64 { return ones(counts & bit(id)) }})
		}
	}
	aims = append(aims, first...)
	for priority := 1; priority >= -1; priority-- {
		var gets []aim
		for _, d := range r.demands {
			if d.Priority != priority {
				continue
			}
			aims = append(aims, aim{true, func(_, counts mask) int64 { return r.served(d, counts) }})
			gets = append(gets, aim{false, func(_, counts mask) int64 { return r.served(d, counts|lastSeen) }})
			if !r.utmost.meets(d.Needs) {
				aims = append(aims, r.keepNamed(d))
				gets = append(gets, aim{false, func(_, counts mask) int64 { return r.nestedParts(d.Needs, counts, 0) }})
			}
		}
		aims = append(aims, gets...)
	}
	var lingering mask
	for _, id := range r.ids() {
		if r.Nodes[id].Yields {
			lingering |= bit(id) & r.running
		}
	}
	return append(aims, aim{true, func(on, _ mask) int64 { return ones(on & lingering) }})
}

// moves returns every state that safe moves reach, with the states that follow it. A plan starts no node that it has stopped.
func (r *capRules) moves(inDoubt bool) map[mask][]mask {
	next, doubted := map[mask][]mask{}, mask(0)
	for id, node := range r.Fleet.Nodes {
		if r.unknown.has(fleet.NodeID(id)) {
			doubted |= maskOf(slices.Concat(names(node.RunNeeds), names(node.OnNeeds), names(node.OffNeeds)))
		} else if r.Nodes[id].MayBeRunning {
			doubted |= maskOf(names(node.RunNeeds))
		}
	}
	for open := []mask{r.running}; len(open) > 0; open = open[1:] {
		now := instant{on: open[0]}
		if next[now.on] != nil {
			continue
		}
		next[now.on] = []mask{}
		var waiting mask
		for _, id := range r.ids() {
			isFree := !r.isProtected(id) && r.Nodes[id].Spared == "" && !doubted.has(id)
			if r.running.has(id) && now.on.has(id) && isFree && !r.counting(now).meets(r.Fleet.Nodes[id].OffNeeds) {
				waiting |= bit(id)
			}
		}
		for _, id := range r.ids() {
			isExempt := func(c planner.Cap) bool {
				return r.use(c, now.on, false) > c.Watts && r.helpersOf(waiting, false).has(id)
			}
			if now.on.has(id) && r.mayStop(now, id) == nil ||
				!r.running.has(id) && r.mayStart(now, id) == nil && r.capAgainstStart(now.on, id, inDoubt, isExempt) == nil {
				next[now.on], open = append(next[now.on], now.on^bit(id)), append(open, now.on^bit(id))
			}
		}
	}
	return next
}

// search returns the states that are best by the caps and then by each aim in turn, and the value of each aim.
func (r *capRules) search(aims []aim, inDoubt bool) (best []mask, values []int64) {
	next, counts, barred := r.moves(inDoubt), map[mask]mask{}, map[mask]bool{}
	for on := range next {
		best, counts[on] = append(best, on), r.counting(instant{on: on})
	}
	keepMost := func(value func(mask) int64) int64 {
		most := value(slices.MaxFunc(best, func(a, b mask) int { return cmp.Compare(value(a), value(b)) }))
		best = slices.DeleteFunc(best, func(on mask) bool { return value(on) < most })
		return most
	}
	for _, c := range r.Caps {
		keepMost(func(on mask) int64 { return -int64(max(r.use(c, on, false)-c.Watts, 0)) })
	}
	for _, a := range aims {
		value := func(on mask) int64 { return a.of(on, counts[on]) }
		if !a.keeps {
			values = append(values, keepMost(value))
			continue
		}
		// widest is the most that the aim can keep on any way to a state.
		widest := map[mask]int64{r.running: value(r.running)}
		for open := []mask{r.running}; len(open) > 0; open = open[1:] {
			for _, on := range next[open[0]] {
				if known, isKnown := widest[on]; !barred[on] && (!isKnown || min(widest[open[0]], value(on)) > known) {
					widest[on], open = min(widest[open[0]], value(on)), append(open, on)
				}
			}
		}
		most := keepMost(func(on mask) int64 { return widest[on] })
		for on := range next {
			barred[on] = barred[on] || value(on) < most
		}
		values = append(values, most)
	}
	return best, values
}

// bruteForce returns the best states. They shed no more than would be shed if the unknown nodes were as last seen.
func (r *capRules) bruteForce() []mask {
	var lastSeen mask
	var floors []aim
	for _, id := range r.ids() {
		if r.unknown.has(id) && r.Nodes[id].WasRunning {
			lastSeen |= bit(id)
		}
	}
	aims := r.aims(nil, lastSeen)
	sure, values := r.search(aims, false)
	if r.unknown == 0 {
		return sure
	}
	for i, a := range aims {
		if a.keeps {
			floors = append(floors, aim{true, func(on, counts mask) int64 { return min(a.of(on, counts), values[i]) }})
		}
	}
	meets := func(on, more mask, d fleet.Demand) bool { return (r.counting(instant{on: on}) | more).meets(d.Needs) }
	for denied := map[string]bool{}; ; {
		best, _ := r.search(r.aims(floors, 0), true)
		before := len(floors)
		for _, d := range r.demands {
			if !d.IsPool && !denied[d.Name] && r.utmost.meets(d.Needs) && !meets(r.running, 0, d) && meets(sure[0], lastSeen, d) && !meets(best[0], 0, d) {
				denied[d.Name], floors = true, append(floors, r.keepNamed(d))
			}
		}
		if len(floors) == before {
			return best
		}
	}
}

// service lists what each demand has in a state.
func (r *capRules) service(on mask) (served []int64) {
	for _, d := range r.demands {
		served = append(served, r.served(d, r.counting(instant{on: on})))
	}
	return served
}

// rulesFor returns the rules that each step of a plan must obey, apart from the caps rule.
func rulesFor(in planner.Input, plan *planner.Plan) *rules {
	in.Demands, in.Nodes = slices.Clone(in.Demands), slices.Clone(in.Nodes)
	for _, s := range plan.Shortfalls {
		i := slices.IndexFunc(in.Demands, func(d fleet.Demand) bool { return d.Name == s.Demand })
		if i < 0 {
			continue // It is the demand of a VM for its host.
		}
		d := &in.Demands[i]
		if status := &in.Nodes[names(d.Needs)[0]]; d.IsFirm {
			status.Spared, status.Yields = "it is leased", false
		}
		d.Needs = &fleet.Need{Threshold: s.Keeps, Parts: d.Needs.Parts}
	}
	for _, step := range plan.Steps {
		if status := &in.Nodes[step.Node]; step.Reason.Cause == planner.Shed && status.Yields {
			status.Spared = ""
		}
	}
	return newRules(in)
}

// breach tries every order of the steps, and returns a rule that one of them breaks.
func (r *capRules) breach(earlier *rules, steps []planner.Step) error {
	var stopped mask
	for _, step := range steps {
		if step.Action == planner.Stop {
			stopped |= bit(step.Node) & r.running
		}
	}
	helpers := r.helpersOf(stopped, true)
	type progress struct{ begun, ended uint64 }
	seen := map[progress]bool{}
	var visit func(now instant, p progress) error
	visit = func(now instant, p progress) (err error) {
		if seen[p] {
			return nil
		}
		seen[p] = true
		for _, step := range steps {
			own, node, next, nextP := uint64(1)<<step.ID, bit(step.Node), now, p
			if p.ended&own != 0 || slices.ContainsFunc(step.After, func(id int) bool { return p.ended&(1<<id) == 0 }) {
				continue
			}
			nextP.begun, nextP.ended = p.begun|own, p.ended|p.begun&own
			switch isEnding := p.begun&own != 0; {
			case step.Action == planner.Wait:
				nextP.ended |= own
			case step.Action == planner.Start && isEnding:
				next.starting, next.on = now.starting&^node, now.on|node
			case isEnding:
				next.stopping &^= node
			case step.Action == planner.Start:
				err = cmp.Or(earlier.mayStart(now, step.Node), r.capAgainstStart(now.powered(), step.Node, true, func(planner.Cap) bool { return helpers.has(step.Node) }))
				next.starting |= node
			default:
				err = earlier.mayStop(now, step.Node)
				next.on, next.stopping = now.on&^node, now.stopping|node
			}
			if err != nil {
				return fmt.Errorf("step %d: %w", step.ID, err)
			}
			if err = visit(next, nextP); err != nil {
				return err
			}
		}
		return nil
	}
	return visit(r.outset(), progress{})
}
