package metering

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/sensor"
	"github.com/napctl/napctl/internal/sources/signal"
	"github.com/napctl/napctl/providers"
)

// A reading outside these bounds is a fault of the sensor, such as 65535 for "not available".
const (
	// mostNodeWatts is for a node that declares less than a third of it.
	mostNodeWatts, mostMeterWatts = 30_000, 1e9

	coldestInlet, hottestInlet = -30, 80
)

// Readings is what a site's sensors gave.
type Readings struct {
	// Nodes is by NodeID, and Meters by index into the site's.
	Nodes  []providers.Measurement
	Meters []MeterReading
}

// MeterReading is a meter's draw, or why it gave none.
type MeterReading struct {
	Draw fleet.Milliwatts
	Err  error
}

// ReadMeters reads all of a site's meters at once. Relative paths start at dir.
func ReadMeters(ctx context.Context, site *config.Site, dir string) []MeterReading {
	readings := make([]MeterReading, len(site.Meters))
	observe.InParallel(len(readings), func(i int) {
		watts, err := sensor.Read(ctx, site.Meters[i].Sensor, dir)
		if err == nil && (watts < 0 || watts > mostMeterWatts) {
			err = fmt.Errorf("it reads %g W, which cannot be right", watts)
		}
		readings[i] = MeterReading{fleet.FromWatts(watts), err}
	})
	return readings
}

// samplesOf keeps the plausible readings of the nodes that are on.
func samplesOf(site *config.Site, readings *Readings, statuses []accounts.Status) *accounts.Samples {
	n := len(statuses)
	samples := &accounts.Samples{Milliwatts: make([]int32, n), Inlets: make([]int32, n), Meters: map[string]fleet.Milliwatts{}}
	supplies := suppliesOf(site.Fleet)
	for id, measured := range readings.Nodes {
		if statuses[id]&accounts.IsOn == 0 {
			continue
		}
		if draw := measured.Draw; draw != nil && isPlausible(&site.Fleet.Nodes[id], *draw) && !supplies[fleet.NodeID(id)] {
			samples.Milliwatts[id] = int32(*draw)
		}
		if inlet := measured.InletCelsius; isPlausibleInlet(inlet) {
			samples.Inlets[id] = int32(math.Round(10 * *inlet))
		}
	}
	for i, meter := range site.Meters {
		if reading := readings.Meters[i]; reading.Err == nil {
			samples.Meters[meter.Name] = reading.Draw
		}
	}
	return samples
}

func isPlausibleInlet(celsius *float64) bool {
	return celsius != nil && *celsius >= coldestInlet && *celsius <= hottestInlet
}

func isPlausible(node *fleet.Node, draw fleet.Milliwatts) bool {
	return draw > 0 && draw <= min(max(1000*mostNodeWatts, 3*max(node.Watts, node.PeakWatts)), math.MaxInt32)
}

// feedsOf groups the meters that have the same nodes, by their index. Groups with fewer nodes come first.
func feedsOf(meters []config.Meter) (groups [][]int) {
	for i, meter := range meters {
		if group := slices.IndexFunc(groups, func(feeds []int) bool { return slices.Equal(meters[feeds[0]].Nodes, meter.Nodes) }); group >= 0 {
			groups[group] = append(groups[group], i)
		} else if len(meter.Nodes) > 0 {
			groups = append(groups, []int{i})
		}
	}
	slices.SortStableFunc(groups, func(a, b []int) int { return len(meters[a[0]].Nodes) - len(meters[b[0]].Nodes) })
	return groups
}

// total adds some meters up. isWhole is false if one of them has no reading.
func (r *Readings) total(feeds []int) (draw fleet.Milliwatts, isWhole bool) {
	for _, i := range feeds {
		if r.Meters[i].Err != nil {
			return 0, false
		}
		draw += r.Meters[i].Draw
	}
	return draw, true
}

// refuseMisfits fails the meters whose readings are off by a factor of ten from what their nodes can draw, as with a wrong scale.
func (r *Readings) refuseMisfits(site *config.Site, statuses []accounts.Status) {
	for _, feeds := range feedsOf(site.Meters) {
		var least, most fleet.Milliwatts
		for _, id := range site.Meters[feeds[0]].Nodes {
			node := &site.Fleet.Nodes[id]
			most += cmp.Or(10*max(node.Watts, node.PeakWatts), 1000*mostNodeWatts)
			if statuses[id]&accounts.IsOn != 0 {
				least += max(node.Watts/10, 500)
			}
		}
		if draw, isWhole := r.total(feeds); isWhole && (draw < least || draw > most) {
			for _, i := range feeds {
				r.Meters[i].Err = fmt.Errorf("it reads %g W, which does not fit its nodes. Check its scale, its nodes and their watts", r.Meters[i].Draw.Watts())
			}
		}
	}
}

// suppliesOf returns the nodes that others are powered by. The reading of such a node includes the draw of those others.
func suppliesOf(f *fleet.Fleet) map[fleet.NodeID]bool {
	supplies, seen := map[fleet.NodeID]bool{}, map[*fleet.Need]bool{}
	for id := range f.Nodes {
		if need := f.Nodes[id].PoweredBy; !seen[need] {
			seen[need] = true
			for supply := range need.Names() {
				supplies[supply] = true
			}
		}
	}
	return supplies
}

// apportion gives each meter's draw to those of its running nodes that have no reading yet, less what its other nodes draw.
func apportion(site *config.Site, readings *Readings, samples *accounts.Samples, statuses []accounts.Status) {
	for _, feeds := range feedsOf(site.Meters) {
		if draw, isWhole := readings.total(feeds); isWhole {
			share(site.Fleet, site.Meters[feeds[0]].Nodes, draw, samples, statuses)
		}
	}
}

// share goes by the nodes' watts, or gives equal shares if any of them has none.
func share(f *fleet.Fleet, nodes []fleet.NodeID, total fleet.Milliwatts, samples *accounts.Samples, statuses []accounts.Status) {
	var unread []fleet.NodeID
	var weights fleet.Milliwatts
	for _, id := range nodes {
		switch {
		case statuses[id]&accounts.IsOn == 0:
			total -= f.Nodes[id].StandbyWatts
		case samples.Milliwatts[id] > 0:
			total -= fleet.Milliwatts(samples.Milliwatts[id])
		default:
			unread, weights = append(unread, id), weights+f.Nodes[id].Watts
		}
	}
	isEqual := slices.ContainsFunc(unread, func(id fleet.NodeID) bool { return f.Nodes[id].Watts == 0 })
	for _, id := range unread {
		draw := total / fleet.Milliwatts(len(unread))
		if !isEqual {
			draw = fleet.Milliwatts(float64(total) * float64(f.Nodes[id].Watts) / float64(weights))
		}
		if isPlausible(&f.Nodes[id], draw) {
			samples.Milliwatts[id] = int32(draw)
			if len(nodes) > 1 {
				statuses[id] |= accounts.IsApportioned
			}
		}
	}
}

// signalsOf returns the signals that have a present value, and the supply's temperature if that is declared and known.
func signalsOf(site *config.Site, o *observe.Observation) map[string]float64 {
	values, isWhole := map[string]float64{}, true
	for _, each := range site.Signals {
		if value, err := signal.Value(site, o.Ledger, each.Name, o.At); err == nil {
			values[each.Name] = value
		}
	}
	for e := range site.Supply.All() {
		_, isRead := values[e.Name]
		isWhole = isWhole && (isRead || e.Op != policy.SignalRef)
	}
	if thermal := signal.Thermal(site, o.Ledger); thermal != nil && thermal.Supply != nil && isWhole {
		values[supplySeries] = *thermal.Supply
	}
	return values
}
