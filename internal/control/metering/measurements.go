package metering

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Measurements is what the plausible readings say of each node. Members of a cluster send it to each other as JSON.
type Measurements struct {
	// Draws is by NodeID. It has a node's own reading or its share of a meter's, or its standby_watts if it is off.
	// It is negative for a running node with no reading.
	Draws []fleet.Milliwatts `json:"draws"`
	// Inlets is in °C, and includes the nodes that are off.
	Inlets map[fleet.NodeID]float64 `json:"inlets"`
	// Meters has the meters that gave a reading, by name.
	Meters map[string]fleet.Milliwatts `json:"meters"`
}

// Measure makes sense of the readings that were taken of an observation's nodes.
func Measure(site *config.Site, o *observe.Observation, taken *Readings) *Measurements {
	readings, statuses := &Readings{Nodes: taken.Nodes, Meters: slices.Clone(taken.Meters)}, statusesOf(o)
	readings.refuseMisfits(site, statuses)
	samples := samplesOf(site, readings, statuses)
	apportion(site, readings, samples, statuses)
	m := &Measurements{Draws: make([]fleet.Milliwatts, len(statuses)), Inlets: map[fleet.NodeID]float64{}, Meters: samples.Meters}
	supplies := suppliesOf(site.Fleet)
	for _, id := range nodeset.All(site.Fleet) {
		switch node := &site.Fleet.Nodes[id]; {
		case samples.Milliwatts[id] > 0:
			m.Draws[id] = fleet.Milliwatts(samples.Milliwatts[id])
		case statuses[id]&accounts.IsOn == 0:
			m.Draws[id] = node.StandbyWatts
		case supplies[id] || len(node.Devices) == 0:
			// A supply's reading is that of the nodes behind it, and a node with no device has none to give.
			m.Draws[id] = node.Watts
		default:
			m.Draws[id] = -1
		}
		if celsius := readings.Nodes[id].InletCelsius; isPlausibleInlet(celsius) {
			m.Inlets[id] = *celsius
		}
	}
	return m
}

// DrawOf returns what some nodes draw together, by the meters that have exactly those nodes or else node by node.
// unread has the running nodes that are left out of that sum.
func (m *Measurements) DrawOf(site *config.Site, ids []fleet.NodeID) (draw fleet.Milliwatts, unread []fleet.NodeID) {
	feeds := collect.Filter(site.Meters, func(meter config.Meter) bool { return len(ids) > 0 && slices.Equal(meter.Nodes, ids) })
	isSilent := func(meter config.Meter) bool { _, isRead := m.Meters[meter.Name]; return !isRead }
	if len(feeds) > 0 && !slices.ContainsFunc(feeds, isSilent) {
		for _, meter := range feeds {
			draw += m.Meters[meter.Name]
		}
		return draw, nil
	}
	for _, id := range ids {
		draw += max(m.Draws[id], 0)
	}
	return draw, collect.Filter(ids, func(id fleet.NodeID) bool { return m.Draws[id] < 0 })
}

// HottestInlet is false if none of the nodes gave a temperature.
func (m *Measurements) HottestInlet(ids []fleet.NodeID) (hottest float64, isKnown bool) {
	for _, id := range ids {
		if celsius, isRead := m.Inlets[id]; isRead && (!isKnown || celsius > hottest) {
			hottest, isKnown = celsius, true
		}
	}
	return hottest, isKnown
}
