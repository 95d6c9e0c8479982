package simulate

import (
	"fmt"
	"math"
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
	all   []fleet.NodeID
	draws []fleet.Milliwatts
	// byNode has what each node adds to sums.
	byNode []usage
	sums   usage
	// heat is nil once it is out of date. hottest is its hottest inlet.
	heat    *planner.Heat
	hottest float64
	wasOver bool
	// points holds sums over time until the end, and then means.
	points []Point
	// spans is for pricing, which must not depend on the length of a point.
	spans []energy.Span
}

type usage struct {
	draw     fleet.Milliwatts
	cost     fleet.Money
	on, busy int
}

func newMeter(r *run) meter {
	n := len(r.fleet.Nodes)
	return meter{all: nodeset.All(r.fleet), draws: make([]fleet.Milliwatts, n), byNode: make([]usage, n)}
}

// set charges a node that is starting or stopping as one that is idle.
func (m *meter) set(r *run, id fleet.NodeID) {
	node, machine := &r.fleet.Nodes[id], &r.machines[id]
	now, load, hasGuests := usage{draw: node.StandbyWatts}, machine.totalLoad(), machine.guests > 0
	if r.Baseline == Floor {
		load, hasGuests = machine.load, machine.leastDraw > 0
	}
	if machine.state != providers.Off && (r.Baseline != Floor || load > 0 || node.AlwaysOn) {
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

func (m *meter) estimate(r *run) *planner.Heat {
	if m.heat != nil {
		return m.heat
	}
	thermal := r.Site.Thermal
	m.heat = new(planner.EstimateHeat(r.fleet, thermal, m.draws))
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

// advance holds the present power until a time.
func (m *meter) advance(r *run, until time.Duration) error {
	if until/r.Step >= maxPoints {
		return fmt.Errorf("the series would have more than %d points. Give a longer --step", maxPoints)
	}
	if r.Baseline == Floor {
		r.guests.chargeFloor()
	}
	heat, waiting := m.estimate(r), 0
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
		Draw:     fleet.Milliwatts(math.Round(1000 * (heat.ITWatts + heat.CoolingWatts))), CostPerHour: m.sums.cost,
	})
	for from := r.now; from < until; {
		i := int(from / r.Step)
		if i == len(m.points) {
			m.points = append(m.points, Point{At: time.Duration(i) * r.Step, HottestInlet: math.Inf(-1)})
		}
		p := &m.points[i]
		to := min(until, p.At+r.Step)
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

func (m *meter) report(r *run) {
	const joulesPerKWh = 3.6e6
	result := &r.result
	for i := range m.points {
		p := &m.points[i]
		result.ITKWh, result.CoolingKWh = result.ITKWh+p.ITWatts/joulesPerKWh, result.CoolingKWh+p.CoolingWatts/joulesPerKWh
		for _, sum := range []*float64{&p.ITWatts, &p.CoolingWatts, &p.SupplyCelsius, &p.NodesOn, &p.NodesBusy, &p.JobsWaiting, &p.VMsMigrating, &p.HostsOverloaded} {
			*sum /= p.Length.Seconds()
		}
	}
	if result.ITKWh == 0 && r.now > 0 {
		r.warn("No energy is counted, since the nodes declare no watts.")
	}
	var amount energy.Amount
	amount, result.Basis = r.rates.Price(m.spans...)
	result.Money, result.CO2Kg, result.Series = amount.Money, amount.CO2Kg, m.points
}
