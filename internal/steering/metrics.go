package steering

import (
	"math"

	"github.com/napctl/napctl/fleet"
)

// Reading is the state of a node when a request arrives.
type Reading struct {
	// Free says that the request may have it.
	Free, On bool
	// IsAvoided keeps a free node for the requests that the other nodes cannot serve.
	IsAvoided bool
	// Drawbacks ranks the free nodes of a group. Those with the fewest are given first.
	Drawbacks int
	// Inlet is in °C, and means something only with HasInlet.
	Inlet    float64
	HasInlet bool
}

// tally holds the sums that metrics are made from. A part's tally is the sum of its children's tallies.
type tally struct {
	nodes, free int
	// efficiency and headroom are summed over the free nodes, which are what a request would get. fitness is summed over all
	// nodes.
	efficiency, headroom, fitness float64
}

func (t tally) plus(u tally) tally {
	return tally{t.nodes + u.nodes, t.free + u.free, t.efficiency + u.efficiency, t.headroom + u.headroom, t.fitness + u.fitness}
}

func (t tally) minus(u tally) tally {
	return t.plus(tally{-u.nodes, -u.free, -u.efficiency, -u.headroom, -u.fitness})
}

func (t tally) metrics() Vector {
	nodes, free := float64(max(t.nodes, 1)), float64(max(t.free, 1))
	return Vector{rounded(float64(t.free) / nodes), rounded(t.efficiency / free), rounded(t.headroom / free), rounded(t.fitness / nodes)}
}

// fitness is the management cost metric of a group whose size is ratio times the mean size.
func (s Size) fitness(ratio float64) float64 {
	switch s {
	case Small:
		return math.Erfc(2*ratio-2) / 2
	case Large:
		return math.Erfc(2-2*ratio) / 2
	case Extreme:
		return 1 - Medium.fitness(ratio)
	default:
		return math.Exp(-8 * (ratio - 1) * (ratio - 1))
	}
}

// perCore takes a node that declares no cores to have one.
func perCore(node *fleet.Node, draw fleet.Milliwatts) float64 {
	if cores := node.Capacity[fleet.Cores]; cores > 0 {
		return float64(draw) * fleet.Unit / float64(cores)
	}
	return float64(draw)
}

// updateTallies recomputes every tally from the readings.
func (t *Tree) updateTallies(readings []Reading) {
	for _, router := range t.cell.children {
		scale, groups, nodes := t.scales[router.kind], router.groups(), 0
		for _, group := range groups {
			nodes += len(group.children)
			for _, leaf := range group.children {
				leaf.tally, leaf.drawbacks = t.tallyOf(leaf.node, readings[leaf.node], scale), readings[leaf.node].Drawbacks
			}
		}
		scale.meanGroup = float64(nodes) / float64(len(groups))
		t.recount(groups...)
		t.recount(router.children...)
		t.recount(router)
	}
	t.recount(t.cell)
}

func (t *Tree) tallyOf(id fleet.NodeID, reading Reading, scale *scale) tally {
	if !reading.Free {
		return tally{nodes: 1}
	}
	node, free := &t.fleet.Nodes[id], tally{nodes: 1, free: 1, efficiency: 1, headroom: 1}
	present := node.StandbyWatts
	if reading.On {
		present = node.DrawAt(0, 0)
	}
	if scale.maxDrawPerCore > 0 {
		free.efficiency = min(1-perCore(node, node.DrawAt(0, 1)-present)/scale.maxDrawPerCore, 1)
	}
	if room := t.thermal; reading.HasInlet && room != nil && room.RedLine > room.MinSupply {
		free.headroom = min(max((room.RedLine-reading.Inlet)/(room.RedLine-room.MinSupply), 0), 1)
	}
	return free
}

func (t *Tree) recount(parts ...*part) {
	for _, p := range parts {
		var sum tally
		for _, child := range p.children {
			sum = sum.plus(child.tally)
		}
		p.tally = t.withFitness(p, sum)
	}
}

// withFitness completes a tally that a part has, or might have.
func (t *Tree) withFitness(p *part, sum tally) tally {
	if p.level == groupLevel {
		sum.fitness = float64(sum.nodes) * t.settings.FavouredSize.fitness(float64(sum.nodes)/t.scales[p.kind].meanGroup)
	}
	return sum
}

// index is the suitability index.
func (t *Tree) index(p *part) float64 { return t.indexWith(p, p.tally) }

func (t *Tree) indexWith(p *part, sum tally) float64 {
	return rounded(t.weights[p.level].dot(sum.metrics()))
}

// Vector holds metrics, or their weights. A metric is from 0 to 1 and more is better, so a high ManagementCost is a cheap part.
type Vector struct {
	FreeCapacity, EnergyEfficiency, ThermalHeadroom, ManagementCost float64
}

func (v Vector) dot(w Vector) float64 {
	return v.FreeCapacity*w.FreeCapacity + v.EnergyEfficiency*w.EnergyEfficiency + v.ThermalHeadroom*w.ThermalHeadroom + v.ManagementCost*w.ManagementCost
}

func (v Vector) combine(w Vector, f func(a, b float64) float64) Vector {
	return Vector{
		rounded(f(v.FreeCapacity, w.FreeCapacity)), rounded(f(v.EnergyEfficiency, w.EnergyEfficiency)),
		rounded(f(v.ThermalHeadroom, w.ThermalHeadroom)), rounded(f(v.ManagementCost, w.ManagementCost)),
	}
}

// rounded keeps rounding errors from breaking a tie, and keeps stored numbers short.
func rounded(x float64) float64 { return math.Round(x*1e6) / 1e6 }

// scaled multiplies each weight by a factor, and makes them add up to 1. It ignores factors that would leave no weight.
func (v Vector) scaled(factors Vector) Vector {
	if v.dot(factors) == 0 {
		factors = Vector{1, 1, 1, 1}
	}
	sum := v.dot(factors)
	return v.combine(factors, func(weight, factor float64) float64 { return weight * factor / sum })
}

// goal is the weights that the cell heads for. At half load they are those of the settings.
func (s *Settings) goal(load float64) Vector {
	if !s.FollowLoad {
		load = 0.5
	}
	return s.Weights.scaled(Vector{FreeCapacity: 2 * load, EnergyEfficiency: 2 * (1 - load), ThermalHeadroom: 1, ManagementCost: 1})
}

// steer moves the weights of each level towards those of the level above. The parts of a level
// share their weights, or their indexes could not be compared.
func (t *Tree) steer(load float64) {
	above, kept := t.settings.goal(load), t.settings.Smoothing
	for level := range t.weights {
		t.weights[level] = t.weights[level].combine(above, func(own, sent float64) float64 { return kept*own + (1-kept)*sent })
		above = t.weights[level]
	}
}
