package planner

import (
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/recirculation"
)

// The total draw follows the hottest inlet, so it is no sum of prices, which is all that
// the solver minimises. Several sets of prices are therefore tried, and their targets judged
// by the true total. Every candidate comes from the solver, so none can break a rule.

// maxLookAheads bounds how often a plan is made again from its own target.
const maxLookAheads = 4

// room is what the search for the least total knows of a fleet, whatever its state.
type room struct {
	*fleet.Thermal
	within limits
	// added is the milliwatts that having each node on adds, at the planning load.
	added []int64
	// withHeat also charges each node for what it adds to the average inlet.
	withHeat []int64
	// slotOf is -1 for a node in no slot.
	slotOf []int
}

// worth orders states by their total, and then by their hottest inlet.
type worth struct {
	total fleet.Milliwatts
	rise  float64
}

func (w worth) beats(other worth) bool {
	return w.total < other.total || w.total == other.total && w.rise < other.rise*(1-1e-9)
}

// coolestRoute returns the route to the least total that it can find, and a total that no target is below.
func coolestRoute(in Input, within limits) (*route, int64) {
	m := newRoom(in, within)
	best, leastIT := m.choose(in)
	// What the next plan would improve is better done now, so that one apply settles the fleet.
	for range maxLookAheads {
		if len(m.Slots) == 0 || slices.Equal(best.target, best.poweredNow()) {
			break
		}
		next, _ := m.choose(afterwards(in, best))
		next = m.reach(in, best, next.target)
		if !m.worthOf(next).beats(m.worthOf(best)) {
			break
		}
		best = next
	}
	// No inlet is cooler than with every node off.
	_, rises := m.state(&in, make(nodeSet, len(in.Nodes)))
	return best, int64(m.worth(fleet.Milliwatts(leastIT), peak(rises)).total)
}

func newRoom(in Input, within limits) *room {
	n := len(in.Nodes)
	m := &room{Thermal: in.Objective.Thermal, within: within, added: make([]int64, n), withHeat: make([]int64, n), slotOf: slices.Repeat([]int{-1}, n)}
	for i, slot := range m.Slots {
		for _, id := range slot.Nodes {
			m.slotOf[id] = i
		}
	}
	// The price of a kelvin is taken with every node on, so that prices do not move with the state.
	allOn := slices.Repeat(nodeSet{true}, n)
	it, rises := m.state(&in, allOn)
	span := m.RedLine - m.MinSupply
	rise := min(peak(rises), span*0.99)
	wattsPerKelvin := it.Watts() * (cool(m.Thermal, 1, rise+span/100).PUE/cool(m.Thermal, 1, rise).PUE - 1) / (span / 100)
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

// choose also returns an IT draw, in milliwatts, that no target is below.
func (m *room) choose(in Input) (*route, int64) {
	if len(m.Slots) == 0 {
		// The total is a fixed multiple of the draw, and the solver's answer stands.
		return m.solve(in, m.added, fleet.Milliwatts(float64(in.Objective.MinSaving)/cool(m.Thermal, 1, 0).PUE))
	}
	// kept replaces no running node. Another target has to earn the swaps that it makes.
	kept, _ := m.solve(in, m.withHeat, math.MaxInt64/4)
	if tidied := m.reach(in, kept, m.exchange(kept, true)); m.worthOf(tidied).beats(m.worthOf(kept)) {
		kept = tidied
	}
	leanest, leastIT := m.solve(in, m.added, 0)
	priced, _ := m.solve(in, m.withHeat, 0)
	candidates := []*route{leanest, priced, m.reach(in, priced, m.exchange(priced, false))}

	best, bestWorth := kept, m.worthOf(kept)
	mostForSwap := bestWorth.total - max(in.Objective.MinSaving, 1)
	for _, r := range candidates {
		if w := m.worthOf(r); w.beats(bestWorth) && (w.total <= mostForSwap || !r.swapsAgainst(kept)) {
			best, bestWorth = r, w
		}
	}
	return best, leastIT
}

func (m *room) solve(in Input, prices []int64, minSaving fleet.Milliwatts) (*route, int64) {
	in.prices, in.Objective.MinSaving = prices, minSaving
	return routeWithWants(in, m.within)
}

// reach returns a route to as nearly the wanted target as the rules allow. That may be known.
func (m *room) reach(in Input, known *route, wanted nodeSet) *route {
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

// afterwards returns the input as it will be once the route has been followed.
func afterwards(in Input, r *route) Input {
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
func (m *room) state(in *Input, on nodeSet) (it fleet.Milliwatts, rises []float64) {
	draws := in.loadedDraws(on)
	for _, draw := range draws {
		it += draw
	}
	return it, risesOf(m.Thermal, draws)
}

func (m *room) worthOf(r *route) worth {
	it, rises := m.state(&r.Input, r.target)
	return m.worth(it, peak(rises))
}

func (m *room) worth(it fleet.Milliwatts, rise float64) worth {
	return worth{milliwatts(cool(m.Thermal, it.Watts(), rise).TotalWatts), rise}
}

func peak(rises []float64) (most float64) {
	for _, rise := range rises {
		if rise > most {
			most = rise
		}
	}
	return most
}
