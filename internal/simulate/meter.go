package simulate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/planner"
	"github.com/napctl/napctl/providers"
)

const maxPoints = 1_100_000

// meter adds up power over time.
type meter struct {
	run   *run
	all   []fleet.NodeID
	draws []fleet.Milliwatts
	// byNode has each node's part of sums.
	byNode []usage
	sums   usage
	// heat is nil once it is out of date. hottest is its hottest inlet.
	heat    *planner.Heat
	hottest float64
	wasOver bool
	// points holds sums over time until the end, and then means.
	points []Point
	// spans is the power over time for pricing. It is separate from points, so that the price does not depend on --step.
	spans []energy.Span
}

type usage struct {
	draw     fleet.Milliwatts
	cost     fleet.Money
	on, busy int
}

func newMeter(r *run) meter {
	n := len(r.fleet.Nodes)
	return meter{run: r, all: nodeset.All(r.fleet), draws: make([]fleet.Milliwatts, n), byNode: make([]usage, n)}
}

// set updates a node's draw. A node that is starting or stopping is charged as an idle node.
func (m *meter) set(id fleet.NodeID) {
	r := m.run
	node, machine := &r.fleet.Nodes[id], &r.machines[id]
	now, load, hasGuests := usage{draw: node.StandbyWatts}, machine.totalLoad(), machine.guests > 0
	if r.input.Baseline == Floor {
		load, hasGuests = machine.load, machine.leastDraw > 0
	}
	if machine.state != providers.Off && (r.input.Baseline != Floor || load > 0 || node.AlwaysOn) {
		now = usage{draw: node.DrawAt(machine.level, load), cost: node.CostPerHour, on: 1}
	}
	now.draw += machine.leastDraw
	if load > 0 || hasGuests {
		now.on, now.busy = 1, 1
	}
	old := m.byNode[id]
	m.sums = usage{m.sums.draw + now.draw - old.draw, m.sums.cost + now.cost - old.cost, m.sums.on + now.on - old.on, m.sums.busy + now.busy - old.busy}
	m.byNode[id], m.draws[id] = now, now.draw
	if now.draw != old.draw {
		m.heat = nil
	}
}

func (m *meter) estimate() *planner.Heat {
	if m.heat != nil {
		return m.heat
	}
	thermal := m.run.controller.Thermal()
	m.heat = new(planner.EstimateHeat(m.run.fleet, thermal, m.draws))
	m.hottest = m.heat.SupplyCelsius
	if m.heat.HasSupply {
		for _, slot := range thermal.Slots {
			if len(slot.Nodes) > 0 {
				inlet, _ := m.heat.InletOf(slot.Nodes[0])
				m.hottest = max(m.hottest, inlet)
			}
		}
	}
	return m.heat
}

// advance counts the present power from now until a later time.
func (m *meter) advance(until time.Duration) error {
	r := m.run
	if until/r.input.Step >= maxPoints {
		return fmt.Errorf("the series would have more than %d points. Give a longer --step", maxPoints)
	}
	if r.input.Baseline == Floor {
		r.guests.chargeFloor()
	}
	heat, waiting := m.estimate(), 0
	for _, s := range r.systems {
		if b, isBatch := s.(*batch); isBatch {
			waiting += len(b.queue)
		}
	}
	vms := r.guests.measure(until - r.now)
	if heat.OverRedLine {
		r.result.OverRedLine += until - r.now
		if !m.wasOver {
			r.result.RedLineCrossings++
		}
	}
	m.wasOver, r.result.HasTemperatures = heat.OverRedLine, heat.HasSupply
	m.addSpan(energy.Span{
		Interval: energy.Interval{From: r.clock(), To: r.start.Add(until)},
		Draw:     fleet.FromWatts(heat.ITWatts + heat.CoolingWatts), CostPerHour: m.sums.cost,
	})
	for from := r.now; from < until; {
		i := int(from / r.input.Step)
		if i == len(m.points) {
			m.points = append(m.points, Point{At: time.Duration(i) * r.input.Step, HottestInlet: math.Inf(-1)})
		}
		p := &m.points[i]
		to := min(until, p.At+r.input.Step)
		seconds := (to - from).Seconds()
		p.Length += to - from
		p.ITWatts += seconds * heat.ITWatts
		p.CoolingWatts += seconds * heat.CoolingWatts
		p.SupplyCelsius += seconds * heat.SupplyCelsius
		p.NodesOn += seconds * float64(m.sums.on)
		p.NodesBusy += seconds * float64(m.sums.busy)
		p.JobsWaiting += seconds * float64(waiting)
		p.VMsMigrating += seconds * float64(vms.migrating)
		p.HostsOverloaded += seconds * float64(vms.overloaded)
		p.HottestInlet, from = max(p.HottestInlet, m.hottest), to
	}
	return nil
}

// addSpan averages the spans that lie within one minute of the clock, to bound their number.
func (m *meter) addSpan(s energy.Span) {
	if len(m.spans) > 0 {
		last := &m.spans[len(m.spans)-1]
		if last.Draw == s.Draw && last.CostPerHour == s.CostPerHour || s.To.Sub(last.From.Truncate(time.Minute)) <= time.Minute {
			share := float64(s.To.Sub(s.From)) / float64(max(s.To.Sub(last.From), 1))
			last.Draw += fleet.Milliwatts(math.Round(share * float64(s.Draw-last.Draw)))
			last.CostPerHour += fleet.Money(math.Round(share * float64(s.CostPerHour-last.CostPerHour)))
			last.To = s.To
			return
		}
	}
	m.spans = append(m.spans, s)
}

func (m *meter) report() {
	const joulesPerKWh = 3.6e6
	r, result := m.run, &m.run.result
	for i := range m.points {
		p := &m.points[i]
		result.ITKWh, result.CoolingKWh = result.ITKWh+p.ITWatts/joulesPerKWh, result.CoolingKWh+p.CoolingWatts/joulesPerKWh
		for _, sum := range []*float64{&p.ITWatts, &p.CoolingWatts, &p.SupplyCelsius, &p.NodesOn, &p.NodesBusy, &p.JobsWaiting, &p.VMsMigrating, &p.HostsOverloaded} {
			*sum /= p.Length.Seconds()
		}
	}
	if r.now > 0 && result.ITKWh == 0 && !slices.ContainsFunc(r.fleet.Nodes, func(n fleet.Node) bool { return n.Watts > 0 }) {
		r.warn("No energy is counted, since the nodes declare no watts.")
	}
	var amount energy.Amount
	amount, result.Basis = r.rates.Price(m.spans...)
	result.Money, result.CO2Kg, result.Series = amount.Money, amount.CO2Kg, m.points
}

// coreSupply is a host's cores, with the least power per core that the host reaches at any load.
type coreSupply struct {
	host              fleet.NodeID
	cores             int64
	milliwattsForEach float64
}

// cheapestCores returns the hosts' cores, in order of power per core.
func cheapestCores(f *fleet.Fleet, hosts []fleet.NodeID) (offers []coreSupply) {
	for _, id := range hosts {
		node := &f.Nodes[id]
		o, paidAnyway := coreSupply{id, node.Capacity[fleet.Cores], math.Inf(1)}, node.StandbyWatts
		if node.AlwaysOn {
			paidAnyway = node.DrawAt(0, 0)
		}
		// The curve is straight between its points, so the best load is one of them.
		for i, points := 1, max(len(node.LoadWatts)-1, 1); i <= points && o.cores > 0; i++ {
			load := float64(i) / float64(points)
			o.milliwattsForEach = min(o.milliwattsForEach, float64(max(node.DrawAt(0, load)-paidAnyway, 0))/(load*float64(o.cores)))
		}
		if o.cores > 0 {
			offers = append(offers, o)
		}
	}
	slices.SortStableFunc(offers, func(a, b coreSupply) int { return cmp.Compare(a.milliwattsForEach, b.milliwattsForEach) })
	return offers
}

// chargeFloor charges the hosts, in the Floor baseline, the least power that could serve the VMs. It assumes that VMs and
// hosts can be split freely, and that only cores count.
func (g *guests) chargeFloor() {
	demand := int64(0)
	for i := range g.hosts {
		demand += g.hosts[i].demand
	}
	for _, o := range g.supplies {
		served := min(demand, o.cores)
		g.run.machines[o.host].leastDraw, demand = fleet.Milliwatts(math.Round(float64(served)*o.milliwattsForEach)), demand-served
		g.run.meter.set(o.host)
	}
}
