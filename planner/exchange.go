package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/planner/internal/circuit"
)

const (
	// exchangeWork is how many inlets one search may work out, at an effort of one.
	exchangeWork = 20_000_000
	// shortlist is how many ways into the target, and out of it, are paired in one step.
	shortlist = 32
)

// exchanger improves a target by exchanging a node in it for an interchangeable node outside it.
type exchanger struct {
	*thermalSearch
	on    nodeSet
	it    fleet.Milliwatts
	rises []float64
	// trial is scratch space for the rises after an exchange.
	trial []float64
	work  int
}

// exchange returns the coolest variation of r's target that it can find, which may turn out to be unreachable. With
// sameSteps, the variation takes as many starts and stops as r does.
func (m *thermalSearch) exchange(r *route, sameSteps bool) nodeSet {
	x := &exchanger{thermalSearch: m, on: slices.Clone(r.target), trial: make([]float64, len(m.Slots)), work: exchangeWork * max(r.Effort, 1)}
	groups := interchangeableGroups(r, sameSteps)
	if !sameSteps {
		for _, group := range groups {
			x.spread(group)
		}
	}
	x.it, x.rises = m.state(&r.Input, x.on)
	best, bestScore := slices.Clone(x.on), m.score(x.it, maxRise(x.rises))
	// One exchange seldom cools all of the hottest inlets at once. So the search first lowers
	// the 8-, 32- and 128-norms of the rises, which see the runners-up, and only then the peak.
	for _, squarings := range []int{3, 5, 7, 0} {
		for moved := true; moved; {
			moved = false
			for _, group := range groups {
				exchanged := x.work > 0 && x.step(group, squarings)
				if !exchanged {
					continue
				}
				moved = true
				if score := m.score(x.it, maxRise(x.rises)); score.isBetter(bestScore) {
					best, bestScore = slices.Clone(x.on), score
				}
			}
		}
	}
	for _, group := range groups {
		m.preferRunning(best, group, r.roles)
	}
	return best
}

// spread chooses a group's nodes afresh: the cheapest, and among equals one from each slot in turn. The solver prefers the
// nodes that are running. A search that began from the solver's choice and ran out of work would get further with every
// plan, and the fleet would never settle.
func (x *exchanger) spread(group []fleet.NodeID) {
	count, turn, seen := 0, map[fleet.NodeID]int{}, map[int]int{}
	for _, id := range group {
		if x.on[id] {
			count++
		}
		turn[id] = seen[x.slotOf[id]]
		seen[x.slotOf[id]]++
	}
	for i, id := range slices.SortedFunc(slices.Values(group), func(a, b fleet.NodeID) int {
		return cmp.Or(cmp.Compare(x.withHeat[a], x.withHeat[b]), cmp.Compare(turn[a], turn[b]), cmp.Compare(a, b))
	}) {
		x.on[id] = i < count
	}
}

// twins identifies the nodes with the same slot and the same draw, which have the same effect on heat.
type twins struct {
	slot  int
	added int64
}

func (m *thermalSearch) twinsOf(id fleet.NodeID) twins { return twins{m.slotOf[id], m.added[id]} }

// preferRunning keeps a target from replacing a running node with its twin.
func (m *thermalSearch) preferRunning(target nodeSet, group []fleet.NodeID, roles []role) {
	wanted := map[twins]int{}
	for _, id := range group {
		if target[id] {
			wanted[m.twinsOf(id)]++
		}
	}
	for _, role := range []role{running, startable} {
		for _, id := range group {
			if roles[id] == role {
				target[id] = wanted[m.twinsOf(id)] > 0
				wanted[m.twinsOf(id)]--
			}
		}
	}
}

// interchangeableGroups groups the free nodes that every need names alike, so that an exchange within a group
// changes no need. A group has members both in the target and outside it.
func interchangeableGroups(r *route, byRole bool) [][]fleet.NodeID {
	// Each gate splits the classes that it touches.
	type split struct {
		class  int
		gate   circuit.Signal
		weight int64
	}
	class, splits := make([]int, len(r.roles)), map[split]int{}
	for gate := circuit.Signal(len(class)); int(gate) < r.gates.Len(); gate++ {
		for _, part := range r.gates.Parts(gate) {
			if r.gates.IsInput(part.Signal) {
				key := split{class[part.Signal], gate, part.Weight}
				if splits[key] == 0 {
					splits[key] = len(splits) + 1
				}
				class[part.Signal] = splits[key]
			}
		}
	}
	// A need of a single node has no gate.
	end, fixed := r.tallyOf(r.target), r.wantedBy(r.target)
	fix := func(signal circuit.Signal) {
		if r.gates.IsInput(signal) {
			fixed[signal] = true
		}
	}
	for _, g := range r.goals {
		fix(g.signal)
	}
	for _, id := range r.target.members() {
		fix(r.mayStay[id])
	}
	var groups [][]fleet.NodeID
	positions := map[[2]int]int{}
	for i, role := range r.roles {
		id, key := fleet.NodeID(i), [2]int{class[i]}
		_, pinned := r.pins[id]
		if pinned || fixed[id] || r.Nodes[id].Avoided != "" || class[id] == 0 || role != running && role != startable || r.counts[id] != circuit.Signal(id) ||
			!end.Holds(r.mayStay[id]) || !r.allStarted.Holds(circuit.Signal(id)) {
			continue
		}
		if byRole {
			key[1] = int(role)
		}
		if _, found := positions[key]; !found {
			positions[key], groups = len(groups), append(groups, nil)
		}
		groups[positions[key]] = append(groups[positions[key]], id)
	}
	return slices.DeleteFunc(groups, func(group []fleet.NodeID) bool {
		return !slices.ContainsFunc(group, func(id fleet.NodeID) bool { return r.target[id] != r.target[group[0]] })
	})
}

// step makes the best exchange within a group, and reports whether there was one.
func (x *exchanger) step(group []fleet.NodeID, squarings int) bool {
	leaving, entering := x.shortlists(group, cmp.Or(squarings, 7))
	best, from, to := x.score(x.it, norm(x.rises, squarings)), fleet.NodeID(-1), fleet.NodeID(-1)
	for _, out := range leaving {
		for _, in := range entering {
			it := x.try(out, in)
			if score := x.score(it, norm(x.trial, squarings)); score.isBetter(best) {
				best, from, to = score, out, in
			}
		}
	}
	x.work -= (len(leaving)*len(entering)+len(x.Slots))*len(x.Slots) + len(x.on)
	if from < 0 {
		return false
	}
	x.it = x.try(from, to)
	x.rises, x.trial, x.on[from], x.on[to] = x.trial, x.rises, false, true
	return true
}

// try returns the IT draw after an exchange, and leaves the rises in trial.
func (x *exchanger) try(out, in fleet.NodeID) fleet.Milliwatts {
	copy(x.trial, x.rises)
	x.warm(out, -x.added[out])
	x.warm(in, x.added[in])
	return x.it + fleet.Milliwatts(x.added[in]-x.added[out])
}

func (x *exchanger) warm(id fleet.NodeID, added int64) {
	if j, watts := x.slotOf[id], fleet.Milliwatts(added).Watts(); j >= 0 {
		for i := range x.Slots {
			x.trial[i] += x.Slots[i].Rise[j] * watts
		}
	}
}

// shortlists returns the nodes in the target that warm the hottest inlets most, and the nodes outside it that would warm
// them least. It takes only the first of a set of twins.
func (x *exchanger) shortlists(group []fleet.NodeID, squarings int) (leaving, entering []fleet.NodeID) {
	// harm has one more entry in front, for the nodes in no slot.
	harm, most := make([]float64, len(x.Slots)+1), max(maxRise(x.rises), math.SmallestNonzeroFloat64)
	for i, slot := range x.Slots {
		weight := squared(x.rises[i]/most, squarings)
		for j, rise := range slot.Rise {
			harm[j+1] += weight * rise
		}
	}
	type kind struct {
		on bool
		twins
	}
	seen := map[kind]bool{}
	for _, id := range group {
		if k := (kind{x.on[id], x.twinsOf(id)}); !seen[k] {
			seen[k] = true
			if k.on {
				leaving = append(leaving, id)
			} else {
				entering = append(entering, id)
			}
		}
	}
	byHarm := func(a, b fleet.NodeID) int {
		return cmp.Compare(harm[x.slotOf[a]+1]*float64(x.added[a]), harm[x.slotOf[b]+1]*float64(x.added[b]))
	}
	slices.SortStableFunc(leaving, func(a, b fleet.NodeID) int { return byHarm(b, a) })
	slices.SortStableFunc(entering, byHarm)
	return leaving[:min(len(leaving), shortlist)], entering[:min(len(entering), shortlist)]
}

// norm returns the p-norm, for a p of 2 to the power of squarings. With none it returns the peak.
func norm(rises []float64, squarings int) float64 {
	most := maxRise(rises)
	if squarings == 0 || most == 0 {
		return most
	}
	var sum float64
	for _, rise := range rises {
		sum += squared(rise/most, squarings)
	}
	for range squarings {
		sum = math.Sqrt(sum)
	}
	return most * sum
}

func squared(x float64, times int) float64 {
	for range times {
		x *= x
	}
	return x
}
