package planner

import (
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/recirculation"
)

// The total draw, cooling included, depends on the hottest inlet. It is therefore not a sum of prices, which is all that the
// solver can minimise. So the solver runs with several sets of prices, and its targets are compared by their true total.
// Every candidate comes from the solver, so no candidate can break a rule.

// maxLookAheads bounds how often a plan is made again from its own target.
const maxLookAheads = 4

// thermalSearch looks for the target with the least total draw. Its fields do not depend on which nodes are on.
type thermalSearch struct {
	*fleet.Thermal
	within searchLimits
	// added is the milliwatts that having each node on adds, at the planning load.
	added []int64
	// withHeat is added, plus a charge for how much the node warms the average inlet.
	withHeat []int64
	// slotOf is -1 for a node in no slot.
	slotOf []int
}

// thermalScore orders states by their avoided nodes, then by their total draw, and then by their hottest inlet.
type thermalScore struct {
	avoided int64
	total   fleet.Milliwatts
	rise    float64
}

func (score thermalScore) isBetter(other thermalScore) bool {
	if score.avoided != other.avoided {
		return score.avoided < other.avoided
	}
	return score.total < other.total || score.total == other.total && score.rise < other.rise*(1-1e-9)
}

// leastTotalRoute returns the route to the least total draw that it can find, and a lower bound on that total.
func leastTotalRoute(in Input, within searchLimits) (*route, int64) {
	m := newThermalSearch(in, within)
	best, leastIT := m.choose(in)
	// What the next plan would improve is better done now, so that one apply settles the fleet.
	for range maxLookAheads {
		if len(m.Slots) == 0 || slices.Equal(best.target, best.poweredNow()) {
			break
		}
		next, _ := m.choose(inputAfter(in, best))
		next = m.reach(in, best, next.target)
		if !m.scoreOf(next).isBetter(m.scoreOf(best)) {
			break
		}
		best = next
	}
	// No inlet is cooler than with every node off.
	_, rises := m.state(&in, make(nodeSet, len(in.Nodes)))
	return best, int64(m.score(fleet.Milliwatts(max(leastIT, 0)), maxRise(rises)).total)
}

func newThermalSearch(in Input, within searchLimits) *thermalSearch {
	n := len(in.Nodes)
	m := &thermalSearch{Thermal: in.Objective.Thermal, within: within, added: make([]int64, n), withHeat: make([]int64, n), slotOf: slices.Repeat([]int{-1}, n)}
	for i, slot := range m.Slots {
		for _, id := range slot.Nodes {
			m.slotOf[id] = i
		}
	}
	// The price of a kelvin is taken with every node on, so that prices do not move with the state.
	allOn := slices.Repeat(nodeSet{true}, n)
	it, rises := m.state(&in, allOn)
	span := m.RedLine - m.MinSupply
	rise := min(maxRise(rises), span*0.99)
	wattsPerKelvin := it.Watts() * (heatFor(m.Thermal, 1, rise+span/100).PUE/heatFor(m.Thermal, 1, rise).PUE - 1) / (span / 100)
	warming := recirculation.ByNode(in.Fleet, m.Thermal)
	for id, draw := range in.loadedDraws(allOn) {
		m.added[id] = int64(draw - in.Fleet.Nodes[id].StandbyWatts)
		m.withHeat[id] = m.added[id]
		if warming[id] > 0 {
			// The cap keeps an absurd matrix from overflowing the solver's sums.
			m.withHeat[id] += int64(float64(m.added[id]) * min(wattsPerKelvin*warming[id]/float64(len(m.Slots)), 4))
		}
	}
	return m
}

// choose returns the best candidate route, and a lower bound on the IT draw in milliwatts.
func (m *thermalSearch) choose(in Input) (*route, int64) {
	if len(m.Slots) == 0 {
		// The total is a fixed multiple of the draw, and the solver's solution stands.
		return m.solve(in, m.added, fleet.Milliwatts(float64(in.Objective.MinSaving)/heatFor(m.Thermal, 1, 0).PUE))
	}
	// kept replaces no running node. Another target has to save enough to justify its swaps.
	kept, _ := m.solve(in, m.withHeat, math.MaxInt64/4)
	if tidied := m.reach(in, kept, m.exchange(kept, true)); m.scoreOf(tidied).isBetter(m.scoreOf(kept)) {
		kept = tidied
	}
	leanest, leastIT := m.solve(in, m.added, 0)
	priced, _ := m.solve(in, m.withHeat, 0)
	candidates := []*route{leanest, priced, m.reach(in, priced, m.exchange(priced, false))}

	best, bestScore := kept, m.scoreOf(kept)
	keptAvoided := bestScore.avoided
	mostForSwap := bestScore.total - max(in.Objective.MinSaving, 1)
	for _, r := range candidates {
		if score := m.scoreOf(r); score.isBetter(bestScore) && (score.total <= mostForSwap || score.avoided < keptAvoided || !r.swapsAgainst(kept)) {
			best, bestScore = r, score
		}
	}
	return best, leastIT
}

func (m *thermalSearch) solve(in Input, prices []int64, minSaving fleet.Milliwatts) (*route, int64) {
	in.prices, in.Objective.MinSaving = prices, minSaving
	return routeWithWants(in, m.within)
}

// reach returns a route to the target nearest to wanted that the rules allow. It returns known if that reaches wanted.
func (m *thermalSearch) reach(in Input, known *route, wanted nodeSet) *route {
	if slices.Equal(known.target, wanted) {
		return known
	}
	prices := make([]int64, len(wanted))
	for id, isWanted := range wanted {
		prices[id] = 1
		if !isWanted {
			prices[id] += int64(len(wanted))
		}
	}
	r, _ := m.solve(in, prices, 0)
	return r
}

// swapsAgainst reports whether r starts some node, and stops one that kept does not.
func (r *route) swapsAgainst(kept *route) bool {
	var starts, stops bool
	for id, role := range r.roles {
		starts = starts || role == startable && r.target[id]
		stops = stops || role != startable && kept.target[id] && !r.target[id]
	}
	return starts && stops
}

// inputAfter returns the input as it will be once the route has been followed.
func inputAfter(in Input, r *route) Input {
	in.Nodes = slices.Clone(in.Nodes)
	for id, role := range r.roles {
		switch status := &in.Nodes[id]; {
		case role == unknown:
			status.Power = fleet.Unknown
		case !r.target[id]:
			status.Power, status.Phase = fleet.Off, Steady
		case role != running:
			status.Power, status.Phase, status.Adopted, status.MayBeRunning = fleet.On, Steady, true, false
		}
	}
	return in
}

// state returns the IT draw and each inlet's rise when exactly the given nodes are on.
func (m *thermalSearch) state(in *Input, on nodeSet) (it fleet.Milliwatts, rises []float64) {
	draws := in.loadedDraws(on)
	for _, draw := range draws {
		it += draw
	}
	return it, risesOf(m.Thermal, draws)
}

func (m *thermalSearch) scoreOf(r *route) thermalScore {
	it, rises := m.state(&r.Input, r.target)
	score := m.score(it, maxRise(rises))
	score.avoided = r.countAvoided(r.target)
	return score
}

func (m *thermalSearch) score(it fleet.Milliwatts, rise float64) thermalScore {
	return thermalScore{total: fleet.FromWatts(heatFor(m.Thermal, it.Watts(), rise).TotalWatts), rise: rise}
}

func maxRise(rises []float64) (most float64) {
	for _, rise := range rises {
		if rise > most {
			most = rise
		}
	}
	return most
}
