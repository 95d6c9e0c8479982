package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/internal/devices"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/sensor"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/providers"
)

// numberRead is the reading of one number, under the name that its row has.
type numberRead struct {
	name, unit string
	read       func() (float64, error)
}

// connectSensors reads each meter, each signal, and the sensors of each declared object. nodes has the nodes' connections.
func (c *Checker) connectSensors(ctx context.Context, nodes []Connection) []Connection {
	site := c.workspace.Config
	var reads []numberRead
	add := func(name, unit string, s *policy.Sensor, lookup policy.Lookup) {
		reads = append(reads, numberRead{name, unit, func() (float64, error) {
			bound, err := s.Bind(lookup)
			if err != nil {
				return 0, err
			}
			return sensor.Read(ctx, bound, c.workspace.Dir)
		}})
	}
	for _, meter := range site.Meters {
		add(meter.Subject(), " W", meter.Sensor, nil)
	}
	for _, signal := range site.Signals {
		add(signal.Subject(), "", signal.Sensor, nil)
	}
	if model := site.Management; model != nil {
		for _, o := range model.Objects {
			for _, s := range collect.Filter(model.Classes[o.Class].Sensors, (*policy.Sensor).HasSource) {
				add(fmt.Sprintf("sensor %q of %s", s.Name, o.Name), "", s, model.Declared(o))
			}
		}
		reads = append(reads, c.measuredSensors(ctx, nodes)...)
	}
	connections := make([]Connection, len(reads))
	observe.InParallel(len(reads), func(i int) {
		value, err := reads[i].read()
		connections[i] = connectionOf(reads[i].name, err)
		if err == nil {
			connections[i].Detail = fmt.Sprintf("%.10g%s", value, reads[i].unit)
		} else if errors.Is(err, errAllOff) {
			connections[i].Fault = Untried
		}
	})
	return connections
}

var errAllOff = errors.New("its nodes are off, and give no temperature while they are")

// measuredSensors returns a read for each measured sensor that an object's manager, or that manager's parent, uses.
func (c *Checker) measuredSensors(ctx context.Context, nodes []Connection) (reads []numberRead) {
	site, isOn := c.workspace.Config, map[string]bool{}
	for _, found := range nodes {
		isOn[found.Name] = isOn[found.Name] || found.State == providers.On
	}
	measure := sync.OnceValue(func() []providers.Measurement {
		all := make([]providers.Measurement, len(site.Fleet.Nodes))
		observe.InParallel(len(all), func(id int) { all[id] = c.devices.Measure(ctx, &site.Fleet.Nodes[id], devices.Lockout{}) })
		return all
	})
	for _, o := range site.Management.Objects {
		ids := o.Nodes
		if len(ids) == 0 && o.Parent == "" {
			ids = nodeset.All(site.Fleet)
		}
		running := collect.Filter(ids, func(id fleet.NodeID) bool { return isOn[site.Fleet.Nodes[id].Name] })
		if site.Management.IsReadOf(o, policy.MeasuredInlet) {
			reads = append(reads, numberRead{fmt.Sprintf("sensor %q of %s", policy.MeasuredInlet, o.Name), " °C", func() (float64, error) {
				return hottestInlet(measure(), ids, len(running) > 0)
			}})
		}
		if site.Management.IsReadOf(o, policy.MeasuredWatts) {
			reads = append(reads, numberRead{fmt.Sprintf("sensor %q of %s", policy.MeasuredWatts, o.Name), " W from devices", func() (float64, error) {
				return devicesWatts(site, measure(), running)
			}})
		}
	}
	return reads
}

func hottestInlet(measured []providers.Measurement, ids []fleet.NodeID, isAnyOn bool) (float64, error) {
	var inlets []float64
	for _, id := range ids {
		if celsius := measured[id].InletCelsius; celsius != nil {
			inlets = append(inlets, *celsius)
		}
	}
	switch {
	case len(inlets) > 0:
		return slices.Max(inlets), nil
	case isAnyOn:
		return 0, errors.New("none of its nodes gives an inlet temperature")
	default:
		return 0, errAllOff
	}
}

func devicesWatts(site *config.Site, measured []providers.Measurement, running []fleet.NodeID) (watts float64, _ error) {
	var unread []fleet.NodeID
	for _, id := range running {
		if draw := measured[id].Draw; draw != nil {
			watts += draw.Watts()
		} else if !slices.ContainsFunc(site.Meters, func(meter config.Meter) bool { return nodeset.Has(meter.Nodes, id) }) {
			unread = append(unread, id)
		}
	}
	if len(unread) > 0 {
		return 0, fmt.Errorf("no device and no meter gives the watts of %s", nodeset.Fold(site.Fleet, unread))
	}
	return watts, nil
}
